/// @file
/// Between floats and codes.
#pragma once

#include <cstdint>

#include "qk/elementwise/convert.hpp"
#include "qk/elementwise/dynamic.hpp"
#include "qk/isa.hpp"

namespace qk {

/// For `quantize` and `dequantize`.
struct QuantizeParams {
  ChannelQuantization quantization{};  ///< Of the integer tensor: per tensor, or along `axis`.
  Activation activation{};
  int axis = -1;  ///< Of the channels. Negative counts from the end.
  Rounding rounding = Rounding::ort;
};

namespace detail {
inline namespace QK_BUILD {

inline Fault check_quantize_types(Type x, Type y) {
  return x == Type::float32 ? check_8_bit("y", y) : invalid("x", "type must be float32");
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// From float32 x to int8 or uint8 y, of one shape and any strides. NaN gives the lowest code that
/// the activation allows.
/// @snippet conversions.cpp quantize
inline Status quantize(const ConstTensor& x, const Tensor& y, const QuantizeParams& params,
                       const Context& context = {}) {
  QK_TRY(detail::check_quantize_types(x.data.type, y.data.type));
  detail::ConvertRequest request{{}, {}, {}, params.quantization, params.activation, 0};
  QK_TRY(detail::resolve_unary(x, y, request.x, request.y));
  QK_TRY(detail::check_conversion(request, params.axis, params.rounding));
  detail::convert(request, active_isa(), context);
  return {};
}

/// From int8, uint8 or int32 x to float32 y, of one shape and any strides. Scales may be zero or
/// negative. The zero point of int32 must be 0.
/// @snippet conversions.cpp dequantize
inline Status dequantize(const ConstTensor& x, const Tensor& y, const QuantizeParams& params,
                         const Context& context = {}) {
  if (x.data.type == Type::float32)
    return detail::invalid("x", "type must be int32, int8 or uint8");
  if (y.data.type != Type::float32) return detail::invalid("y", "type must be float32");
  detail::ConvertRequest request{{}, {}, params.quantization, {}, params.activation, 0};
  QK_TRY(detail::resolve_unary(x, y, request.x, request.y));
  QK_TRY(detail::check_conversion(request, params.axis, params.rounding));
  detail::convert(request, active_isa(), context);
  return {};
}

/// As `quantize`, to the range of x and zero, and returns the quantization that it chose. All zeros
/// get scale 1. It refuses NaN and infinity.
/// @snippet conversions.cpp quantize_dynamic
inline Result<Quantization> quantize_dynamic(const ConstTensor& x, const Tensor& y,
                                             const Context& context = {}) {
  using namespace detail;
  QK_TRY(check_quantize_types(x.data.type, y.data.type));
  ConvertRequest request{};
  QK_TRY(resolve_unary(x, y, request.x, request.y));
  const Isa isa = active_isa();
  Quantization quantization{};
  QK_TRY(quantization_for(range_of(request.x, isa, context), y.data.type, quantization));
  request.to = quantization;
  convert(request, isa, context);
  return quantization;
}

/// As `quantize_dynamic`, for each row of x and y `[rows, columns]`. `scales` and `zero_points`
/// receive a value for each row.
/// @snippet conversions.cpp quantize_dynamic_rows
inline Status quantize_dynamic_rows(const ConstMatrix& x, const Matrix& y, float* scales,
                                    std::int32_t* zero_points, const Context& context = {}) {
  using namespace detail;
  QK_TRY(check_quantize_types(x.data.type, y.data.type));
  Strided in{};
  Strided out{};
  QK_TRY(resolve("x", as_image(x), in));
  QK_TRY(resolve("y", as_image(y), out));
  if (!same_shape(in, out)) {
    return invalid("y", "is % by %, and x is % by %", y.rows, y.columns, x.rows, x.columns);
  }
  QK_TRY(check_apart(out, in));
  Strided scale_list{};
  Strided zero_point_list{};
  QK_TRY(resolve("scales", ConstTensor{scales, {x.rows}}, scale_list));
  QK_TRY(resolve("zero_points", ConstTensor{zero_points, {x.rows}}, zero_point_list));
  if (overlap(scale_list, in) || overlap(scale_list, out))
    return invalid("scales", "overlaps x or y");
  if (overlap(zero_point_list, in) || overlap(zero_point_list, out) ||
      overlap(zero_point_list, scale_list)) {
    return invalid("zero_points", "overlaps x, y or the scales");
  }
  return quantize_rows(in, out, scales, zero_points, active_isa(), context);
}

}  // namespace QK_BUILD
}  // namespace qk
