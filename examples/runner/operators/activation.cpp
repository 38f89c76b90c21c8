// Functions of one float.
#include <cmath>

#include "operators/loops.hpp"
#include "qk/float_step.hpp"

namespace runner {
namespace {

using qk::FloatFunction;

template <FloatFunction function>
void float_step(Site& site) {
  Tensor x = site.input(0, DType::f32);
  if (site.node.op.rfind("com.microsoft.", 0) == 0 &&
      (function == FloatFunction::gelu || site.has(1)))
    x = arithmetic(site, "Add", x, broadcast(site.input(1), x.shape));  // The bias.
  site.outputs = {float_function(site, function, x)};
}

template <class Function>
void apply(Site& site, Function function) {
  site.outputs = {map_elements<float, float>(site, function, site.input(0, DType::f32))};
}

template <float (*function)(float)>
void plain(Site& site) {
  apply(site, [](float x) { return function(x); });
}

float reciprocal(float x) { return 1 / x; }
float hard_swish(float x) { return x * std::clamp(x * (1.0F / 6) + 0.5F, 0.0F, 1.0F); }

void prepare_gelu(Site& site) {
  const bool exact = site.node.get_text("approximate", "none") == "none";
  (exact ? float_step<FloatFunction::gelu> : float_step<FloatFunction::gelu_tanh>)(site);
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

// function(x, e^-|x|), whose exponential cannot overflow.
template <class Function>
void apply_with_decay(Site& site, Function function) {
  const Tensor& x = site.input(0, DType::f32);
  const Tensor below = map_elements<float, float>(
      site, [](float v) { return -std::abs(v); }, x);
  site.outputs = {map_elements<float, float, float>(
      site, function, x, float_function(site, FloatFunction::exp, below))};
}

void prepare_softplus(Site& site) {
  apply_with_decay(site,
                   [](float x, float decay) { return std::max(x, 0.0F) + std::log1p(decay); });
}

void prepare_elu(Site& site) {
  const float alpha = site.node.get_float("alpha", 1);
  apply_with_decay(site, [=](float x, float decay) { return x < 0 ? alpha * (decay - 1) : x; });
}

}  // namespace

Tensor float_function(Site& site, FloatFunction function, const Tensor& x) {
  Tensor y = site.temporary(DType::f32, x.shape, memory_order(x));
  site.run([=](const Context& context) {
    check(qk::float_step(qk_tensor(x), qk_tensor(y), {function}, context));
  });
  return y;
}

Operators activation_operators() {
  Operators list{{"Ceil", plain<ceilf>},
                 {"Cos", plain<cosf>},
                 {"Elu", prepare_elu, "alpha:float"},
                 {"Erf", float_step<FloatFunction::erf>},
                 {"Exp", float_step<FloatFunction::exp>},
                 {"Floor", plain<floorf>},
                 {"Gelu", prepare_gelu, "approximate:none|tanh"},
                 {"HardSigmoid", prepare_hard_sigmoid, "alpha:float beta:float"},
                 {"HardSwish", plain<hard_swish>},
                 {"LeakyRelu", prepare_leaky_relu, "alpha:float"},
                 {"Log", plain<logf>},
                 {"Reciprocal", plain<reciprocal>},
                 {"Round", plain<nearbyintf>},
                 {"Sigmoid", float_step<FloatFunction::sigmoid>},
                 {"Sin", plain<sinf>},
                 {"Softplus", prepare_softplus},
                 {"Sqrt", plain<sqrtf>},
                 {"Tanh", float_step<FloatFunction::tanh>},
                 {"com.microsoft.BiasGelu", float_step<FloatFunction::gelu>},
                 {"com.microsoft.FastGelu", float_step<FloatFunction::gelu_tanh>}};
  for (Operator& each : list) each.role = Role::elementwise;
  return list;
}

}  // namespace runner
