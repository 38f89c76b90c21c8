// Checks of types and quantization parameters.
#pragma once

#include "qk/core/exact_float.hpp"
#include "qk/core/params.hpp"
#include "qk/core/status.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Weights may have any finite scale: zero for a pruned channel, and negative ones from symmetric
// quantizers that use the code -128.
enum class AllowedScales { positive, finite };

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

QK_INLINE bool is_8_bit(Type type) { return type == Type::uint8 || type == Type::int8; }

QK_INLINE Fault check_8_bit(const char* name, Type type) {
  return is_8_bit(type) ? Fault{} : invalid(name, "type must be int8 or uint8");
}

QK_INLINE Fault check_float32(const char* name, Type type) {
  return type == Type::float32 ? Fault{} : invalid(name, "type must be float32");
}

inline Fault check_scale(const char* name, float scale,
                         AllowedScales allowed = AllowedScales::positive) {
  if (!is_finite(scale)) return invalid(name, "scale is NaN or infinite");
  if (allowed == AllowedScales::finite) return {};
  if (is_negative(scale)) return invalid(name, "scale is negative");
  if (is_zero(scale)) return invalid(name, "scale is zero");
  return {};
}

QK_INLINE Fault check_zero_point(const char* name, std::int32_t zero_point, Type type) {
  if (type == Type::uint8 && (zero_point < 0 || zero_point > 255)) {
    return invalid(name, "zero point % does not fit uint8", zero_point);
  }
  if (type == Type::int8 && (zero_point < -128 || zero_point > 127)) {
    return invalid(name, "zero point % does not fit int8", zero_point);
  }
  if (type == Type::int32 && zero_point != 0)
    return invalid(name, "zero point of int32 must be 0, and is %", zero_point);
  return {};
}

// For a tensor that must be 8-bit.
inline Fault check_quantization(const char* name, Quantization quantization, Type type) {
  QK_TRY(check_8_bit(name, type));
  QK_TRY(check_scale(name, quantization.scale));
  return check_zero_point(name, quantization.zero_point, type);
}

inline Fault check_scales(const char* name, const PerChannel<float>& scales, size_t channels,
                          AllowedScales allowed = AllowedScales::positive) {
  if (scales.size() != 1 && scales.size() != channels) {
    return invalid(name, "has % scales, and needs 1, or % for their axis", scales.size(), channels);
  }
  if (scales.size() == 1) return check_scale(name, scales[0], allowed);
  const float* const values = scales.data();
  for (size_t i = 0; i < scales.size(); ++i) {
    // A scale for each short row can make this loop as long as the call's own work.
    if (static_cast<std::uint32_t>(read_int32(values + i)) - 1 < 0x7F7FFFFFU) continue;
    if (!is_finite(values[i])) return invalid(name, "scale of channel % is NaN or infinite", i);
    if (allowed == AllowedScales::finite) continue;
    if (is_negative(values[i])) return invalid(name, "scale of channel % is negative", i);
    return invalid(name, "scale of channel % is zero", i);
  }
  return {};
}

inline Fault check_zero_point_count(const char* name, size_t count, size_t channels) {
  if (count == 1 || count == channels) return {};
  return invalid(name, "has % zero points, and needs 1, or % for their axis", count, channels);
}

inline Fault check_channels(const char* name, const ChannelQuantization& quantization, Type type,
                            size_t channels, AllowedScales allowed = AllowedScales::positive) {
  QK_TRY(check_scales(name, quantization.scale, channels, allowed));
  QK_TRY(check_zero_point_count(name, quantization.zero_point.size(), channels));
  const std::int32_t* const zero_points = quantization.zero_point.data();
  if (quantization.zero_point.size() == 1) return check_zero_point(name, *zero_points, type);
  const std::int32_t low = type == Type::int8 ? -128 : 0;
  const std::int32_t high = type == Type::int32 ? 0 : low + 255;
  for (size_t i = 0; i < quantization.zero_point.size() && type != Type::float32; ++i) {
    if (zero_points[i] >= low && zero_points[i] <= high) continue;
    return invalid(name, "zero point of channel % is %, and its type allows % to %", i,
                   zero_points[i], low, high);
  }
  return {};
}

QK_INLINE bool is_per_tensor(const ChannelQuantization& quantization) {
  return quantization.scale.size() == 1 && quantization.zero_point.size() == 1;
}

inline Fault check_activation(Activation activation) {
  if (is_nan(activation.min) || is_nan(activation.max)) {
    return invalid("activation", "a bound is NaN");
  }
  if (limit_magnitude(activation.min) > limit_magnitude(activation.max)) {
    return invalid("activation", "min is above max");
  }
  // Bounds of this magnitude stand for no bound, which they can do only on their own side.
  if (limit_magnitude(activation.min) == FLT_MAX || limit_magnitude(activation.max) == -FLT_MAX) {
    return invalid("activation", "min is FLT_MAX or more, or max is -FLT_MAX or less");
  }
  return {};
}

inline Fault check_rounding(Rounding rounding) {
  const bool known = rounding >= Rounding::ort && rounding <= Rounding::tvm_nearest;
  return known ? Fault{} : invalid("rounding", "unknown convention %", rounding);
}

inline Fault check_unary(const UnaryParams& params, Type x, Type y) {
  QK_TRY(check_quantization("x", params.x, x));
  QK_TRY(check_quantization("y", params.y, y));
  QK_TRY(check_activation(params.activation));
  return check_rounding(params.rounding);
}

// A negative axis counts from the end.
inline Fault resolve_axis(int axis, size_t rank, size_t& resolved) {
  const ptrdiff_t index = axis < 0 ? axis + signed_size(rank) : axis;
  if (index < 0 || index >= signed_size(rank))
    return invalid("axis", "% is outside a tensor of rank %", axis, rank);
  resolved = static_cast<size_t>(index);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
