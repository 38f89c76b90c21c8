// Functions of one float.
#include <cmath>

#include "operators/float_loops.hpp"
#include "operators/operators.hpp"

namespace runner {
namespace {

void apply_to_row(Site& site, const std::function<void(const float*, float*, Index)>& function) {
  const Shape order = memory_order(site.input(0));
  const Tensor x = site.packed(site.input(0, DType::f32), order);
  const Tensor y = site.output(DType::f32, x.shape, order);
  site.run([=](const qk::Context&) { function(x.data<float>(), y.data<float>(), y.size()); });
}

template <class Function>
void apply(Site& site, Function function) {
  apply_to_row(site, [=](const float* x, float* y, Index size) {
    std::transform(x, x + size, y, function);
  });
}

template <float (*function)(float)>
void plain(Site& site) {
  apply(site, [](float x) { return function(x); });
}

float reciprocal(float x) { return 1 / x; }
float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }
float softplus(float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x))); }
float hard_swish(float x) { return x * std::clamp(x * (1.0F / 6) + 0.5F, 0.0F, 1.0F); }
float gelu_tanh(float x) {
  return 0.5F * x * (1 + std::tanh(0.79788456F * (x + 0.044715F * x * x * x)));
}

void prepare_erf(Site& site) { apply_to_row(site, erf_row); }

void prepare_gelu(Site& site) {
  if (site.node.get_text("approximate", "none") == "tanh") return plain<gelu_tanh>(site);
  apply_to_row(site, [](const float* x, float* y, Index size) {
    for (Index i = 0; i < size; ++i) y[i] = x[i] * 0.70710678F;
    erf_row(y, y, size);
    for (Index i = 0; i < size; ++i) y[i] = 0.5F * x[i] * (1 + y[i]);
  });
}

void prepare_hard_sigmoid(Site& site) {
  const float alpha = site.node.get_float("alpha", 0.2F);
  const float beta = site.node.get_float("beta", 0.5F);
  apply(site, [=](float x) { return std::clamp(x * alpha + beta, 0.0F, 1.0F); });
}

void prepare_leaky_relu(Site& site) {
  const float alpha = site.node.get_float("alpha", 0.01F);
  apply(site, [=](float x) { return x < 0 ? x * alpha : x; });
}

void prepare_elu(Site& site) {
  const float alpha = site.node.get_float("alpha", 1);
  apply(site, [=](float x) { return x < 0 ? alpha * std::expm1(x) : x; });
}

}  // namespace

Operators activation_operators() {
  Operators list{{"Ceil", plain<ceilf>},
                 {"Cos", plain<cosf>},
                 {"Elu", prepare_elu, "alpha:float"},
                 {"Erf", prepare_erf},
                 {"Exp", plain<expf>},
                 {"Floor", plain<floorf>},
                 {"Gelu", prepare_gelu, "approximate:none|tanh"},
                 {"HardSigmoid", prepare_hard_sigmoid, "alpha:float beta:float"},
                 {"HardSwish", plain<hard_swish>},
                 {"LeakyRelu", prepare_leaky_relu, "alpha:float"},
                 {"Log", plain<logf>},
                 {"Reciprocal", plain<reciprocal>},
                 {"Round", plain<nearbyintf>},
                 {"Sigmoid", plain<sigmoid>},
                 {"Sin", plain<sinf>},
                 {"Softplus", plain<softplus>},
                 {"Sqrt", plain<sqrtf>},
                 {"Tanh", plain<tanhf>}};
  for (Operator& each : list) each.role = Role::elementwise;
  return list;
}

}  // namespace runner
