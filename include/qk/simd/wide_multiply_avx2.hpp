// The primitives of wide_multiply.hpp for AVX2.
#pragma once

#include "qk/simd/avx2.hpp"

#if QK_X86_64

QK_BEGIN_AVX2
namespace qk::detail {
inline namespace QK_BUILD {
namespace avx2 {

struct Longs {
  Ints first;
  Ints second;
};

QK_INLINE Longs longs_of(Ints low, Ints high) {
  return {_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high)};
}

QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c) {
  const Longs wide_a = longs_of(a, a);
  const Longs wide_b = longs_of(b, b);
  const Ints first = _mm256_add_epi64(_mm256_mul_epi32(wide_a.first, wide_b.first), c.first);
  const Ints second = _mm256_add_epi64(_mm256_mul_epi32(wide_a.second, wide_b.second), c.second);
  return as_ints(_mm256_shuffle_ps(as_floats(first), as_floats(second), 0xDD));
}

struct WideFactors {
  Ints even;
  Ints odd;
};

QK_INLINE WideFactors wide_factors(Ints b) { return {b, _mm256_srli_epi64(b, 32)}; }

QK_INLINE Ints multiply_high(Ints a, const WideFactors& b) {
  const Ints odd = _mm256_mul_epi32(_mm256_srli_epi64(a, 32), b.odd);
  return _mm256_blend_epi32(odd, _mm256_shuffle_epi32(_mm256_mul_epi32(a, b.even), 0xF5), 0x55);
}

QK_INLINE Ints pick_by_sign(Ints sign, Ints positive, Ints negative) {
  return as_ints(_mm256_blendv_ps(as_floats(positive), as_floats(negative), as_floats(sign)));
}

QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c, const Longs& negative_c) {
  const Longs sign = longs_of(a, a);
  return multiply_high(a, b,
                       {pick_by_sign(sign.first, c.first, negative_c.first),
                        pick_by_sign(sign.second, c.second, negative_c.second)});
}

QK_INLINE Ints shift_right_by(Ints v, Ints bits) { return _mm256_srav_epi32(v, bits); }

QK_INLINE __m128i multiply_truncated(__m128i a, Ints b) {
  const __m256d product = _mm256_mul_pd(_mm256_cvtepi32_pd(a), _mm256_castsi256_pd(b));
  return _mm256_cvttpd_epi32(
      _mm256_min_pd(_mm256_max_pd(product, _mm256_set1_pd(-0x1p30)), _mm256_set1_pd(0x1p30)));
}

QK_INLINE Ints multiply_truncated(Ints a, const Longs& b) {
  const __m128i low = multiply_truncated(_mm256_castsi256_si128(a),
                                         _mm256_permute2x128_si256(b.first, b.second, 0x20));
  const __m128i high = multiply_truncated(_mm256_extracti128_si256(a, 1),
                                          _mm256_permute2x128_si256(b.first, b.second, 0x31));
  return _mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
}

}  // namespace avx2
}  // namespace QK_BUILD
}  // namespace qk::detail
QK_END_TARGET

#endif
