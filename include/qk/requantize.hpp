/// @file
/// From int32 sums or 8-bit codes to 8-bit codes at another scale.
#pragma once

#include "qk/elementwise/convert.hpp"
#include "qk/elementwise/fixed_point_requantize.hpp"
#include "qk/isa.hpp"

namespace qk {

/// The quantization of `requantize`'s input and output, each per tensor or along `axis`.
struct RequantizeParams {
  ChannelQuantization x{};  ///< For int32, the zero point must be 0.
  ChannelQuantization y{};
  Activation activation{};
  int axis = -1;  ///< Of the channels. Negative counts from the end.
  Rounding rounding = Rounding::ort;
  const ChannelFixedPoint* multipliers = nullptr;  ///< In place of `x.scale / y.scale`.
};

inline namespace QK_BUILD {

/// From int32, int8 or uint8 x to int8 or uint8 y, of one shape and any strides. An 8-bit x may be
/// y itself.
/// @snippet conversions.cpp requantize
inline Status requantize(const ConstTensor& x, const Tensor& y, const RequantizeParams& params,
                         const Context& context = {}) {
  if (x.data.type == Type::float32)
    return detail::invalid("x", "type must be int32, int8 or uint8");
  QK_TRY(detail::check_8_bit("y", y.data.type));
  detail::ConvertRequest request{{}, {}, params.x, params.y, params.activation, 0};
  QK_TRY(detail::resolve_unary(x, y, request.x, request.y));
  QK_TRY(detail::check_conversion(request, params.axis, params.rounding, params.multipliers));
  if (params.rounding == Rounding::ort) {
    detail::convert(request, active_isa(), context);
  } else {
    detail::requantize_in_fixed_point(request, params.multipliers, active_isa(), context);
  }
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
