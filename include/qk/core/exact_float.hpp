// Scalar float steps that round exactly once, under -ffast-math and FMA contraction too.
#pragma once

#include <cfloat>
#include <cstdint>
#include <cstring>

#include "qk/core/config.hpp"
#include "qk/core/sizes.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Hides a value from the optimizer, which then cannot merge the steps on either side of it.
template <class T>
QK_INLINE T opaque(T value) {
#if QK_GNU && QK_X86_64
  __asm__ volatile("" : "+x"(value));
  return value;
#elif QK_GNU && defined(__aarch64__)
  __asm__ volatile("" : "+w"(value));
  return value;
#elif QK_GNU && defined(__arm__) && defined(__ARM_FP) && __ARM_FP & 8 && !defined(__SOFTFP__)
  if constexpr (sizeof value == 4) {
    __asm__ volatile("" : "+t"(value));
  } else {
    __asm__ volatile("" : "+w"(value));
  }
  return value;
#elif QK_GNU && defined(__riscv_flen) && __riscv_flen >= 64
  __asm__ volatile("" : "+f"(value));
  return value;
#elif defined(__wasm__)
  __asm__ volatile("" : "+r"(value));
  return value;
#else
  volatile T stored = value;
  return stored;
#endif
}

template <class To, class From>
QK_INLINE To bits_as(const From& value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  std::memcpy(&result, &value, sizeof result);
  return result;
}

// Floats are classified by their bits, because -ffast-math assumes that all are finite.
QK_INLINE std::uint32_t bits_of(float value) { return bits_as<std::uint32_t>(opaque(value)); }
QK_INLINE std::uint32_t magnitude_bits(float value) { return bits_of(value) & 0x7FFFFFFFU; }
QK_INLINE bool is_nan(float value) { return magnitude_bits(value) > 0x7F800000U; }
QK_INLINE bool is_finite(float value) { return magnitude_bits(value) < 0x7F800000U; }
QK_INLINE bool is_zero(float value) { return magnitude_bits(value) == 0; }
QK_INLINE bool is_zero_or_subnormal(float value) { return magnitude_bits(value) < 0x00800000U; }
QK_INLINE bool is_negative(float value) { return bits_of(value) > 0x80000000U; }
QK_INLINE bool is_one(float value) { return bits_of(value) == 0x3F800000U; }

QK_INLINE float limit_magnitude(float value, float limit = FLT_MAX) {
  const std::uint32_t sign = bits_of(value) & 0x80000000U;
  return bits_as<float>(sign | lesser(magnitude_bits(value), bits_of(limit)));
}

template <class T>
QK_INLINE T exact_add(T a, T b) {
  return opaque(opaque(a) + opaque(b));
}

template <class T>
QK_INLINE T exact_multiply(T a, T b) {
  return opaque(opaque(a) * opaque(b));
}

QK_INLINE double exact_divide(double a, double b) { return opaque(opaque(a) / opaque(b)); }

// A float division may become a reciprocal estimate. Through double it rounds to the same value.
QK_INLINE float exact_divide(float a, float b) {
  return opaque(static_cast<float>(exact_divide(static_cast<double>(a), static_cast<double>(b))));
}

// The product is exact in double. Rounding the sum to odd makes the second rounding harmless.
inline float exact_fma(float a, float b, float c) {
  const double product = exact_multiply<double>(a, b);
  const double sum = exact_add<double>(product, c);
  auto bits = bits_as<std::uint64_t>(sum);
  if ((bits >> 52U & 0x7FFU) == 0x7FFU) return opaque(static_cast<float>(sum));  // Not finite.
  const double c_share = exact_add(sum, -product);
  const double error =
      exact_add(exact_add(product, -exact_add(sum, -c_share)), exact_add<double>(c, -c_share));
  if (error != 0.0 && bits % 2 == 0) bits = (error < 0.0) == (sum < 0.0) ? bits + 1 : bits - 1;
  return opaque(static_cast<float>(bits_as<double>(bits)));
}

// To nearest even, saturating at +-32768, which is far outside any code. Not for NaN.
QK_INLINE std::int32_t round_to_even(float value) {
  constexpr float no_fraction_bits = 12582912.0F;  // 1.5 * 2^23
  const float shifted = exact_add(limit_magnitude(value, 32768.0F), no_fraction_bits);
  return static_cast<std::int32_t>(shifted) - 12582912;
}

// a / b for scales: finite, so that a zero input never meets an infinite factor.
QK_INLINE float scale_ratio(float a, float b) { return limit_magnitude(exact_divide(a, b)); }

}  // namespace QK_BUILD
}  // namespace qk::detail
