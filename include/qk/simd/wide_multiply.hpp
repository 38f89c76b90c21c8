// Primitives with 64-bit products, for the fixed-point roundings. This file documents them, and has
// the portable form.
#pragma once

#include <cstdint>

#include "qk/simd/portable.hpp"

namespace qk::detail {
inline namespace QK_BUILD {
namespace portable {

// 64 bits for each lane of an Ints, in an order that only these primitives know.
struct Longs {
  Ints first;
  Ints second;
};

QK_INLINE Longs longs_of(Ints low, Ints high) {
  return {zip_low32(low, high), zip_high32(low, high)};
}

// (a * b + c) >> 32, for b of at least zero and a sum that fits int64.
QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c) {
#if QK_PORTABLE_USES_XSIMD && XSIMD_WITH_SSE2
  const Longs wide_a = longs_of(a, a);
  const Longs wide_b = longs_of(b, b);
  const __m128i first = _mm_add_epi64(_mm_mul_epu32(wide_a.first, wide_b.first), c.first);
  const __m128i second = _mm_add_epi64(_mm_mul_epu32(wide_a.second, wide_b.second), c.second);
  const Ints high =
      _mm_castps_si128(_mm_shuffle_ps(_mm_castsi128_ps(first), _mm_castsi128_ps(second), 0xDD));
  return sub32(high, (a >> 31) & b);  // SSE2 took a negative a for 2^32 more.
#else
  std::int32_t values[2][lanes];
  std::uint32_t words[2 * lanes];
  store(values[0], a);
  store(values[1], b);
  store(words, c.first);
  store(words + lanes, c.second);
  for (size_t i = 0; i < lanes; ++i) {
    const auto product = static_cast<std::uint64_t>(std::int64_t{values[0][i]} * values[1][i]);
    words[i] = static_cast<std::uint32_t>((product + words[2 * i]) >> 32U) + words[2 * i + 1];
  }
  return load(words);
#endif
}

// The same without c, and with b in the form that the set multiplies by.
using WideFactors = Ints;
QK_INLINE WideFactors wide_factors(Ints b) { return b; }
QK_INLINE Ints multiply_high(Ints a, WideFactors b) {
  return multiply_high(a, b, longs_of(splat32(0), splat32(0)));
}

// The same, with `negative_c` in place of c where a is negative.
QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c, const Longs& negative_c) {
  const Longs sign = longs_of(shift_right32(a, 31), shift_right32(a, 31));
  return multiply_high(
      a, b,
      {bit_xor(c.first, bit_and(sign.first, bit_xor(c.first, negative_c.first))),
       bit_xor(c.second, bit_and(sign.second, bit_xor(c.second, negative_c.second)))});
}

// Each lane by its own count, from 0 to 31. Keeps the sign. plain.hpp has its own.
#if QK_PORTABLE_USES_XSIMD
QK_INLINE Ints shift_right_by(Ints v, Ints bits) {
#if XSIMD_WITH_SSE2
  const Longs counts = longs_of(bits, Ints(0));
  const __m128i low =
      _mm_unpacklo_epi64(_mm_sra_epi32(v, counts.first),
                         _mm_sra_epi32(v, _mm_unpackhi_epi64(counts.first, counts.first)));
  const __m128i high =
      _mm_unpackhi_epi64(_mm_sra_epi32(v, counts.second),
                         _mm_sra_epi32(v, _mm_unpackhi_epi64(counts.second, counts.second)));
  return _mm_castps_si128(_mm_shuffle_ps(_mm_castsi128_ps(low), _mm_castsi128_ps(high), 0xCC));
#else
  return v >> bits;
#endif
}
#endif

// a times the doubles whose bits are b, rounded to double, and then toward zero within +-2^30.
QK_INLINE Ints multiply_truncated(Ints a, const Longs& b) {
#if QK_PORTABLE_USES_XSIMD && XSIMD_WITH_SSE2
  __m128i halves[2] = {a, _mm_unpackhi_epi64(a, a)};
  QK_UNROLL
  for (size_t i = 0; i < 2; ++i) {
    const __m128d product =
        _mm_mul_pd(_mm_cvtepi32_pd(halves[i]), _mm_castsi128_pd(i == 0 ? b.first : b.second));
    halves[i] = _mm_cvttpd_epi32(
        _mm_min_pd(_mm_max_pd(product, _mm_set1_pd(-0x1p30)), _mm_set1_pd(0x1p30)));
  }
  return _mm_unpacklo_epi64(halves[0], halves[1]);
#else
  std::int32_t values[lanes];
  std::uint32_t words[2 * lanes];
  store(values, a);
  store(words, b.first);
  store(words + lanes, b.second);
  for (size_t i = 0; i < lanes; ++i) {
    const auto factor = bits_as<double>(std::uint64_t{words[2 * i + 1]} << 32U | words[2 * i]);
    values[i] = static_cast<std::int32_t>(
        clamped(exact_multiply<double>(values[i], factor), -0x1p30, 0x1p30));
  }
  return load(values);
#endif
}

}  // namespace portable
}  // namespace QK_BUILD
}  // namespace qk::detail
