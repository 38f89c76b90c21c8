// Kernels see unsigned codes only. An int8 code with its top bit flipped is that code plus 128, so
// signedness becomes a mask and a shift of the zero point.
#pragma once

#include <cstdint>

#include "qk/core/exact_float.hpp"
#include "qk/core/quantization.hpp"
#include "qk/core/sizes.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct InputCodes {
  std::int32_t zero;
  Byte flip;
};

struct OutputCodes {
  std::int32_t zero;
  Byte flip;
  Byte low;  // The activation's bounds.
  Byte high;
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

QK_INLINE Byte flip_of(Type type) { return type == Type::int8 ? 0x80 : 0; }

QK_INLINE InputCodes input_codes(Type type, std::int32_t zero_point) {
  return {zero_point + flip_of(type), flip_of(type)};
}

QK_INLINE bool is_unbounded(float bound) { return magnitude_bits(bound) >= bits_of(FLT_MAX); }

QK_INLINE float float_bound(float bound) {
  return is_unbounded(bound) ? bits_as<float>((bits_of(bound) & 0x80000000U) | 0x7F800000U) : bound;
}

// Every fixed-point convention quantizes with ties away from zero. A tie's lowest bit is clear, so
// setting that bit moves ties outward, and makes no new ones.
QK_INLINE std::int32_t round_as(Rounding rounding, float value) {
  const std::uint32_t outward = rounding == Rounding::ort ? 0 : 1;
  return round_to_even(bits_as<float>(bits_of(limit_magnitude(value)) | outward));
}

QK_INLINE Byte code_of_bound(float bound, float scale, std::int32_t zero, Rounding rounding) {
  if (is_unbounded(bound)) return is_negative(bound) ? 0 : 255;
  return static_cast<Byte>(clamped(round_as(rounding, exact_divide(bound, scale)) + zero, 0, 255));
}

inline OutputCodes output_codes(Type type, Quantization quantization, Activation activation,
                                Rounding rounding = Rounding::ort) {
  const std::int32_t zero = quantization.zero_point + flip_of(type);
  return {zero, flip_of(type), code_of_bound(activation.min, quantization.scale, zero, rounding),
          code_of_bound(activation.max, quantization.scale, zero, rounding)};
}

// The stored byte for `steps` above the zero point.
QK_INLINE Byte encode(std::int32_t steps, const OutputCodes& codes) {
  return static_cast<Byte>(clamped<std::int32_t>(steps + codes.zero, codes.low, codes.high) ^
                           codes.flip);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
