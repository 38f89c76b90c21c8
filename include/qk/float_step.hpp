/// @file
/// Element-wise steps on floats: GELU, SiLU and others, a residual add, and gating.
#pragma once

#include "qk/core/float_step.hpp"
#include "qk/core/row_cursor.hpp"
#include "qk/elementwise/float_step.hpp"
#include "qk/isa.hpp"
#include "qk/output/options.hpp"

namespace qk {
inline namespace QK_BUILD {

/// Runs a step that combines with nothing. x and y are float32 of one shape, with any strides, and
/// y may be x itself.
/// @snippet transformers.cpp float_step
inline Status float_step(const ConstTensor& x, const Tensor& y, const FloatStep& step,
                         const Context& context = {});

/// Runs a step that adds or multiplies. x and the operand broadcast to y, which may be either.
/// @snippet transformers.cpp float_step
inline Status float_step(const ConstTensor& x, const ConstTensor& operand, const Tensor& y,
                         const FloatStep& step, const Context& context = {});

/// Wraps a step for `StageOptions::float_step`. The layer's result is the step's x, and its call's
/// `residual` is the operand. The bytes are those of `float_step` afterwards.
/// @snippet layers.cpp stage_step
inline StageStep stage_step(const FloatStep& step) { return {step, detail::prepare_float_step}; }

inline Status float_step(const ConstTensor& x, const Tensor& y, const FloatStep& step,
                         const Context& context) {
  using namespace detail;
  QK_TRY(check_float_step("step", step));
  if (step.combine != FloatCombine::none)
    return invalid("step", "combines, so it needs an operand");
  QK_TRY(check_float32("x", x.data.type));
  QK_TRY(check_float32("y", y.data.type));
  Strided in{};
  Strided out{};
  QK_TRY(resolve_unary(x, y, in, out));
  run_float_step(step, in, in, out, active_isa(), context);
  return {};
}

inline Status float_step(const ConstTensor& x, const ConstTensor& operand, const Tensor& y,
                         const FloatStep& step, const Context& context) {
  using namespace detail;
  QK_TRY(check_float_step("step", step));
  if (step.combine == FloatCombine::none)
    return invalid("step", "has an operand, so it must add or multiply");
  QK_TRY(check_float32("x", x.data.type));
  QK_TRY(check_float32("operand", operand.data.type));
  QK_TRY(check_float32("y", y.data.type));
  Strided in{};
  Strided second{};
  Strided out{};
  QK_TRY(resolve("x", x, in));
  QK_TRY(resolve("operand", operand, second));
  QK_TRY(resolve("y", y, out));
  QK_TRY(broadcast_over("x", in, out));
  QK_TRY(broadcast_over("operand", second, out));
  QK_TRY(check_writable("y", out));
  QK_TRY(check_apart_or_same(out, in));
  QK_TRY(check_apart_or_same(out, second));
  run_float_step(step, in, second, out, active_isa(), context);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
