// Single roundings, and the steps between real values and codes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "qk/core/quantization.hpp"
#include "qk/core/views.hpp"

namespace qk::detail::reference {

inline constexpr float largest_float = (std::numeric_limits<float>::max)();

// Rounds to float32 here and now: the compiler cannot fuse what passes through a volatile.
inline float f32(float value) {
  const volatile float rounded = value;
  return rounded;
}

// a * b + c, rounded once.
inline float fused(float a, float b, float c) {
  const float result = std::fma(a, b, c);
#if defined(__wasm__)
  // Its C library rounds a subnormal float twice. Scaled so, that is a subnormal double with the
  // same last place, which it rounds once. It also drops the sign of a product that underflows.
  if (std::abs(result) <= (std::numeric_limits<float>::min)()) {
    const double scaled = std::fma(a * 0x1p-500, b * 0x1p-425, c * 0x1p-925);
    return static_cast<float>(std::copysign(scaled * 0x1p925, static_cast<double>(a) * b + c));
  }
#endif
  return result;
}

inline float limited(float value, float bound = largest_float) {
  return std::clamp(f32(value), -bound, bound);
}

inline float weight_scale(float scale) {
  return std::abs(scale) < (std::numeric_limits<float>::min)() ? 0.0F : scale;
}

struct CodeRange {
  std::int32_t lowest;
  std::int32_t highest;
};

inline CodeRange codes_of(Type type) {
  return type == Type::int8 ? CodeRange{-128, 127} : CodeRange{0, 255};
}

// sat(even(value) + zero_point). NaN gives the lowest code.
inline std::int32_t round_to_code(float value, std::int32_t zero_point, CodeRange range) {
  if (std::isnan(value)) return range.lowest;
  const auto nearest = static_cast<std::int32_t>(std::nearbyint(limited(value, 1024.0F)));
  return std::clamp(nearest + zero_point, range.lowest, range.highest);
}

inline std::int32_t quantize_value(float real, Quantization y, CodeRange range, Rounding rounding) {
  const float steps = f32(real / y.scale);
  return round_to_code(rounding == Rounding::ort ? steps : std::round(steps), y.zero_point, range);
}

inline float dequantize_value(std::int32_t code, Quantization x) {
  return f32(static_cast<float>(code - x.zero_point) * x.scale);
}

inline std::int32_t requantize_value(std::int32_t code, Quantization x, Quantization y,
                                     CodeRange range) {
  const float ratio = limited(x.scale / y.scale);
  return round_to_code(static_cast<float>(code - x.zero_point) * ratio, y.zero_point, range);
}

inline bool has_min(Activation activation) { return activation.min > -largest_float; }
inline bool has_max(Activation activation) { return activation.max < largest_float; }

inline CodeRange allowed_codes(Type type, Quantization y, Activation activation,
                               Rounding rounding) {
  const CodeRange all = codes_of(type);
  return {has_min(activation) ? quantize_value(activation.min, y, all, rounding) : all.lowest,
          has_max(activation) ? quantize_value(activation.max, y, all, rounding) : all.highest};
}

inline float clamp_real(float value, Activation activation) {
  if (has_min(activation) && value < activation.min) return activation.min;
  if (has_max(activation) && value > activation.max) return activation.max;
  return value;
}

inline Quantization of_channel(const ChannelQuantization& quantization, std::size_t channel) {
  return {quantization.scale[channel], quantization.zero_point[channel]};
}

}  // namespace qk::detail::reference
