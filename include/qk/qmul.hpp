/// @file
/// Element-wise product of two quantized tensors, with NumPy's broadcasting.
#pragma once

#include "qk/elementwise/binary.hpp"
#include "qk/elementwise/fixed_point_multiply_kernels.hpp"
#include "qk/elementwise/multiply_kernels.hpp"
#include "qk/isa.hpp"

namespace qk {

namespace detail {
inline namespace QK_BUILD {

inline Fault multiply_tensors_in_fixed_point(const BinaryViews& views, const BinaryParams& params,
                                             const Context& context) {
  FixedPoint multiplier = fixed_point_of(
      ratio_of_product(params.a.scale, params.b.scale, params.y.scale, params.rounding));
  if (params.multipliers != nullptr) {
    multiplier = params.multipliers->y;
    QK_TRY(check_fixed_point("multipliers", multiplier, params.rounding));
  }
  FixedPointMultiply multiply{
      input_codes(views.a.type, params.a.zero_point),
      input_codes(views.b.type, params.b.zero_point),
      {},
      {},
      output_codes(views.y.type, params.y, params.activation, params.rounding)};
  multiply.rescale = rescale_to_codes(multiplier, params.rounding, multiply.needs);
  const Isa isa = active_isa();
  const FixedPointMultiplyKernels& kernels = *fixed_point_multiply_kernels_for(isa);
  map_binary(views.a, views.b, views.y, isa, context,
             [&](const Byte* a, const Byte* b, Byte* y, size_t count) {
               kernels.multiply(multiply, a, b, y, count);
             });
  return {};
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// `y = a * b`, in any mix of int8 and uint8. y has the broadcast shape, and may be a or b.
/// @snippet elementwise.cpp qmul
inline Status qmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                   const BinaryParams& params, const Context& context = {}) {
  using namespace detail;
  BinaryViews views;
  QK_TRY(resolve_binary(a, b, y, params, views));
  if (params.rounding != Rounding::ort || params.multipliers != nullptr) {
    return multiply_tensors_in_fixed_point(views, params, context);
  }
  // From here on, any product but zero saturates. The limit keeps results inside int32.
  constexpr float saturating_multiplier = 1024.0F;
  MultiplyFactors factors{
      input_codes(a.data.type, params.a.zero_point), input_codes(b.data.type, params.b.zero_point),
      limit_magnitude(exact_divide(exact_multiply(params.a.scale, params.b.scale), params.y.scale),
                      saturating_multiplier),
      static_cast<float>(params.y.zero_point),
      output_codes(y.data.type, params.y, params.activation)};
  factors.codes.zero = factors.codes.flip;  // The zero point goes in before the rounding.
  const Isa isa = active_isa();
  const MultiplyKernels& kernels = *multiply_kernels_for(isa);
  map_binary(views.a, views.b, views.y, isa, context,
             [&](const Byte* from_a, const Byte* from_b, Byte* to, size_t count) {
               kernels.multiply(factors, from_a, from_b, to, count);
             });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
