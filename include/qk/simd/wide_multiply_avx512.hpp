// The primitives of wide_multiply.hpp for AVX-512.
#pragma once

#include "qk/simd/avx512.hpp"

// GCC 12 warns about the undefined values in its own intrinsics.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

QK_BEGIN_AVX512
namespace qk::detail {
inline namespace QK_BUILD {
namespace avx512 {

struct Longs {
  Ints first;
  Ints second;
};

QK_INLINE Longs longs_of(Ints low, Ints high) {
  return {zip_low32(low, high), zip_high32(low, high)};
}

QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c) {
  const Longs wide_a = longs_of(a, a);
  const Longs wide_b = longs_of(b, b);
  const Ints first = _mm512_add_epi64(_mm512_mul_epi32(wide_a.first, wide_b.first), c.first);
  const Ints second = _mm512_add_epi64(_mm512_mul_epi32(wide_a.second, wide_b.second), c.second);
  return as_ints(_mm512_shuffle_ps(as_floats(first), as_floats(second), 0xDD));
}

struct WideFactors {
  Ints even;
  Ints odd;
};

QK_INLINE WideFactors wide_factors(Ints b) { return {b, _mm512_srli_epi64(b, 32)}; }

QK_INLINE Ints multiply_high(Ints a, const WideFactors& b) {
  const Ints odd = _mm512_mul_epi32(_mm512_srli_epi64(a, 32), b.odd);
  return _mm512_mask_shuffle_epi32(odd, 0x5555, _mm512_mul_epi32(a, b.even), _MM_PERM_DDBB);
}

QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c, const Longs& negative_c) {
  const Longs sign = longs_of(a, a);
  return multiply_high(
      a, b,
      {_mm512_mask_blend_epi64(_mm512_movepi64_mask(sign.first), c.first, negative_c.first),
       _mm512_mask_blend_epi64(_mm512_movepi64_mask(sign.second), c.second, negative_c.second)});
}

QK_INLINE Ints shift_right_by(Ints v, Ints bits) { return _mm512_srav_epi32(v, bits); }

QK_INLINE __m256i multiply_truncated(__m256i a, Ints b) {
  const __m512d product = _mm512_mul_pd(_mm512_cvtepi32_pd(a), _mm512_castsi512_pd(b));
  return _mm512_cvttpd_epi32(
      _mm512_min_pd(_mm512_max_pd(product, _mm512_set1_pd(-0x1p30)), _mm512_set1_pd(0x1p30)));
}

QK_INLINE Ints multiply_truncated(Ints a, const Longs& b) {
  const Ints low =
      _mm512_permutex2var_epi64(b.first, _mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0), b.second);
  const Ints high =
      _mm512_permutex2var_epi64(b.first, _mm512_set_epi64(15, 14, 7, 6, 13, 12, 5, 4), b.second);
  return join(multiply_truncated(_mm512_castsi512_si256(a), low),
              multiply_truncated(_mm512_extracti64x4_epi64(a, 1), high));
}

}  // namespace avx512
}  // namespace QK_BUILD
}  // namespace qk::detail
QK_END_TARGET

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
