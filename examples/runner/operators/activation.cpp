// Functions of one float.
#include <xsimd/xsimd.hpp>

#include "operators/operators.hpp"

namespace runner {
namespace {

using Batch = xsimd::batch<float>;
using Function = Batch (*)(Batch x, float alpha, float beta);

void map(const float* x, float* y, Index size, Function function, float alpha, float beta) {
  constexpr Index lanes = Batch::size;
  Index i = 0;
  for (; i + lanes <= size; i += lanes) {
    function(Batch::load_unaligned(x + i), alpha, beta).store_unaligned(y + i);
  }
  float tail[lanes] = {};
  std::copy(x + i, x + size, tail);
  function(Batch::load_unaligned(tail), alpha, beta).store_unaligned(tail);
  std::copy_n(tail, size - i, y + i);
}

void apply(Site& site, Function function, float alpha = 0, float beta = 0) {
  const Shape order = memory_order(site.input(0));
  const Tensor x = site.packed(site.input(0, DType::f32), order);
  const Tensor y = site.output(DType::f32, x.shape, order);
  site.run([=](const qk::Context&) {
    map(x.data<float>(), y.data<float>(), y.size(), function, alpha, beta);
  });
}

template <Batch (*function)(const Batch&)>
void plain(Site& site) {
  apply(site, [](Batch x, float, float) { return function(x); });
}

Batch reciprocal(const Batch& x) { return 1.0F / x; }
Batch sigmoid(const Batch& x) { return 1.0F / (1.0F + xsimd::exp(-x)); }
Batch softplus(const Batch& x) {
  return xsimd::max(x, Batch(0)) + xsimd::log1p(xsimd::exp(-xsimd::abs(x)));
}
Batch mish(const Batch& x) { return x * xsimd::tanh(softplus(x)); }
Batch gelu(const Batch& x) { return 0.5F * x * (1.0F + xsimd::erf(x * 0.70710678F)); }
Batch gelu_tanh(const Batch& x) {
  return 0.5F * x * (1.0F + xsimd::tanh(0.79788456F * (x + 0.044715F * x * x * x)));
}
Batch hard_sigmoid(Batch x, float alpha, float beta) {
  return xsimd::clip(x * alpha + beta, Batch(0), Batch(1));
}
Batch hard_swish(const Batch& x) { return x * hard_sigmoid(x, 1.0F / 6, 0.5F); }
Batch leaky_relu(Batch x, float alpha, float /*beta*/) {
  return xsimd::select(x < 0.0F, x * alpha, x);
}
Batch selu(Batch x, float alpha, float gamma) {
  return gamma * xsimd::select(x < 0.0F, alpha * xsimd::expm1(x), x);
}

void prepare_gelu(Site& site) {
  const std::string form = site.node.get_text("approximate", "none");
  require(form == "none" || form == "tanh", "approximate is '", form, "'");
  (form == "tanh" ? plain<gelu_tanh> : plain<gelu>)(site);
}

void prepare_hard_sigmoid(Site& site) {
  apply(site, hard_sigmoid, site.node.get_float("alpha", 0.2F), site.node.get_float("beta", 0.5F));
}

void prepare_leaky_relu(Site& site) {
  apply(site, leaky_relu, site.node.get_float("alpha", 0.01F));
}

void prepare_elu(Site& site) { apply(site, selu, site.node.get_float("alpha", 1), 1); }

void prepare_selu(Site& site) {
  apply(site, selu, site.node.get_float("alpha", 1.67326324F),
        site.node.get_float("gamma", 1.05070102F));
}

}  // namespace

void exponentials(float* values, Index size) {
  const Function exp = [](Batch x, float, float) { return xsimd::exp(x); };
  map(values, values, size, exp, 0, 0);
}

Operators activation_operators() {
  Operators list{{"Ceil", plain<xsimd::ceil>},
                 {"Cos", plain<xsimd::cos>},
                 {"Elu", prepare_elu},
                 {"Erf", plain<xsimd::erf>},
                 {"Exp", plain<xsimd::exp>},
                 {"Floor", plain<xsimd::floor>},
                 {"Gelu", prepare_gelu},
                 {"HardSigmoid", prepare_hard_sigmoid},
                 {"HardSwish", plain<hard_swish>},
                 {"LeakyRelu", prepare_leaky_relu},
                 {"Log", plain<xsimd::log>},
                 {"Mish", plain<mish>},
                 {"Reciprocal", plain<reciprocal>},
                 {"Round", plain<xsimd::nearbyint>},
                 {"Selu", prepare_selu},
                 {"Sigmoid", plain<sigmoid>},
                 {"Sin", plain<xsimd::sin>},
                 {"Softplus", plain<softplus>},
                 {"Sqrt", plain<xsimd::sqrt>},
                 {"Tanh", plain<xsimd::tanh>}};
  for (Operator& each : list) each.role = Role::elementwise;
  return list;
}

}  // namespace runner
