// Multiplying by a ratio of scales in integers, as TFLite and TVM do.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "qk/reference/arithmetic.hpp"

namespace qk::detail::reference {

inline bool of_tflite(Rounding rounding) {
  return rounding == Rounding::tflite || rounding == Rounding::tflite_single;
}

inline std::int64_t power_of_two(int bits) { return std::int64_t{1} << bits; }

// value / 2^bits to the nearest integer, with ties toward +infinity.
inline std::int64_t divide_ties_up(std::int64_t value, int bits) {
  const std::int64_t raised = value + power_of_two(bits) / 2;
  return raised / power_of_two(bits) - (raised % power_of_two(bits) < 0 ? 1 : 0);
}

inline std::int64_t divide_ties_away(std::int64_t value, int bits) {
  return value < 0 ? -divide_ties_up(-value, bits) : divide_ties_up(value, bits);
}

inline FixedPoint to_fixed_point(double ratio) {
  int shift = 0;
  std::int64_t multiplier = std::llround(std::frexp(ratio, &shift) * 0x1p31);
  if (multiplier == power_of_two(31)) {
    multiplier /= 2;
    ++shift;
  }
  return shift < -31 ? FixedPoint{0, 0} : FixedPoint{static_cast<std::int32_t>(multiplier), shift};
}

inline FixedPoint given_or(const ChannelFixedPoint* given, std::size_t channel, double ratio) {
  if (given == nullptr) return to_fixed_point(ratio);
  return {given->multiplier[channel], given->shift[channel]};
}

inline double ratio_in_double(float a, float y) { return double{a} / double{y}; }
inline double product_ratio(float a, float b, float y, Rounding rounding) {
  return of_tflite(rounding) ? double{a} * b / y : ratio_in_double(limited(a * b), y);
}

// x fits int32. With a shift above 31, all that is kept of the result is that it saturates.
inline std::int64_t times(std::int64_t x, FixedPoint by, Rounding rounding) {
  if (by.shift < -31) return 0;
  const std::int64_t product = x * by.multiplier;
  if (rounding == Rounding::tflite && by.shift < 0) {
    return divide_ties_away(divide_ties_up(product, 31), -by.shift);
  }
  const int bits = 31 - (std::min)(by.shift, 31);
  return rounding == Rounding::tvm_nearest ? divide_ties_away(product, bits)
                                           : divide_ties_up(product, bits);
}

inline std::int64_t times_in_double(std::int64_t x, double ratio) {
  return std::llround(std::clamp(static_cast<double>(x) * ratio, -1024.0, 1024.0));
}

inline std::int32_t saturated(std::int64_t code, CodeRange range) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(code, range.lowest, range.highest));
}

// ort goes by the scales, and the others by `by`.
inline std::int32_t requantize_code(std::int32_t code, Quantization x, Quantization y,
                                    CodeRange range, Rounding rounding, FixedPoint by) {
  if (rounding == Rounding::ort) return requantize_value(code, x, y, range);
  return saturated(times(code - x.zero_point, by, rounding) + y.zero_point, range);
}

}  // namespace qk::detail::reference
