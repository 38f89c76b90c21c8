// Float steps.
#pragma once

#include "qk/core/float_step.hpp"
#include "qk/reference/elements.hpp"
#include "qk/reference/float_math.hpp"

namespace qk::detail::reference {

inline float function_value(FloatFunction function, float x) {
  if (function == FloatFunction::gelu) return gelu_value(x);
  if (function == FloatFunction::gelu_tanh) return gelu_tanh_value(x);
  if (function == FloatFunction::silu) return silu_value(x);
  if (function == FloatFunction::sigmoid) return sigmoid_value(x);
  if (function == FloatFunction::tanh) return tanh_value(x);
  if (function == FloatFunction::exp) return exp_value(x);
  return function == FloatFunction::erf ? erf_value(x) : x;
}

inline float step_value(const FloatStep& step, float x, float operand) {
  float value = function_value(step.function, x);
  if (step.combine == FloatCombine::add) value = f32(value + operand);
  if (step.combine == FloatCombine::multiply) value = f32(value * operand);
  return same_nan(clamp_real(value, step.activation));
}

inline void float_step(const ConstTensor& x, const ConstTensor& operand, const Tensor& y,
                       const FloatStep& step) {
  visit_indices(y.shape, [&](const Index& index) {
    write_as(y.data.address, offset_in(y, index),
             step_value(step, read_as<float>(x.data.address, offset_in(x, index)),
                        read_as<float>(operand.data.address, offset_in(operand, index))));
  });
}

inline void float_step(const ConstTensor& x, const Tensor& y, const FloatStep& step) {
  reference::float_step(x, x, y, step);
}

}  // namespace qk::detail::reference
