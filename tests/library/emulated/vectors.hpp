// AVX-512 and VNNI on a CPU with AVX2: SIMDe, and models of the intrinsics that it lacks.
#pragma once

#include <immintrin.h>

#include <cstdint>
#include <cstring>

// SIMDe would declare this again, for Clang as another type.
#define __mmask64 __mmask64  // NOLINT(bugprone-reserved-identifier)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

namespace qk::emulated {

inline __m512i from_halves(__m256i low, __m256i high) {
  return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}
inline __m256 half_of(__m512 v, int index) {
  __m256 half;
  std::memcpy(&half, reinterpret_cast<const char*>(&v) + index * sizeof half, sizeof half);
  return half;
}

// Touches only the bytes of the mask, so it faults exactly where the instructions do.
inline void copy_masked(void* to, const void* from, std::uint64_t mask) {
  for (; mask != 0; mask &= mask - 1) {
    const int i = __builtin_ctzll(mask);
    static_cast<char*>(to)[i] = static_cast<const char*>(from)[i];
  }
}
inline __m256i maskz_load256(std::uint32_t mask, const void* from) {
  __m256i v{};
  copy_masked(&v, from, mask);
  return v;
}
inline __m512i maskz_load512(std::uint64_t mask, const void* from) {
  __m512i v{};
  copy_masked(&v, from, mask);
  return v;
}
inline void mask_store128(void* to, std::uint16_t mask, __m128i v) { copy_masked(to, &v, mask); }
inline void mask_store256(void* to, std::uint32_t mask, __m256i v) { copy_masked(to, &v, mask); }
inline void mask_store512(void* to, std::uint64_t mask, __m512i v) { copy_masked(to, &v, mask); }

inline __m512i widen_u8_to_16(__m256i v) {
  return from_halves(_mm256_cvtepu8_epi16(_mm256_castsi256_si128(v)),
                     _mm256_cvtepu8_epi16(_mm256_extracti128_si256(v, 1)));
}
inline __m512i widen_u8_to_32(__m128i v) {
  return from_halves(_mm256_cvtepu8_epi32(v), _mm256_cvtepu8_epi32(_mm_srli_si128(v, 8)));
}
inline __m512i widen_s8_to_32(__m128i v) {
  return from_halves(_mm256_cvtepi8_epi32(v), _mm256_cvtepi8_epi32(_mm_srli_si128(v, 8)));
}

inline __m512i shift_each_right(__m512i v, __m512i bits) {
  return from_halves(
      _mm256_srav_epi32(_mm512_castsi512_si256(v), _mm512_castsi512_si256(bits)),
      _mm256_srav_epi32(_mm512_extracti64x4_epi64(v, 1), _mm512_extracti64x4_epi64(bits, 1)));
}

inline __m512i mask_shuffle32(__m512i others, std::uint16_t mask, __m512i v, unsigned order) {
  std::int32_t lanes[16];
  std::int32_t picked[16];
  std::memcpy(lanes, &v, sizeof lanes);
  for (unsigned i = 0; i < 16; ++i) picked[i] = lanes[i / 4 * 4 + (order >> (i % 4 * 2) & 3U)];
  return _mm512_mask_blend_epi32(mask, others, _mm512_loadu_si512(picked));
}

inline __m512d ints_to_doubles(__m256i v) {
  return _mm512_castsi512_pd(
      from_halves(_mm256_castpd_si256(_mm256_cvtepi32_pd(_mm256_castsi256_si128(v))),
                  _mm256_castpd_si256(_mm256_cvtepi32_pd(_mm256_extracti128_si256(v, 1)))));
}
inline __m256i truncate_doubles(__m512d v) {
  const auto half = [&](int i) {
    return _mm256_cvttpd_epi32(_mm256_castps_pd(half_of(_mm512_castpd_ps(v), i)));
  };
  return _mm256_set_m128i(half(1), half(0));
}

// SIMDe's conversion does not give INT32_MIN for NaN and overflow, and its FMA may round twice.
inline __m512i round_to_ints(__m512 v) {
  return from_halves(_mm256_cvtps_epi32(half_of(v, 0)), _mm256_cvtps_epi32(half_of(v, 1)));
}
inline __m512 true_fma(__m512 a, __m512 b, __m512 c) {
  const auto half = [&](int i) {
    return _mm256_castps_si256(_mm256_fmadd_ps(half_of(a, i), half_of(b, i), half_of(c, i)));
  };
  return _mm512_castsi512_ps(from_halves(half(0), half(1)));
}

}  // namespace qk::emulated

// NOLINTBEGIN(bugprone-reserved-identifier): these stand in for the compiler's names.
#undef _mm512_cvtps_epi32
#undef _mm512_mask_shuffle_epi32
#undef _mm512_fmadd_ps
#undef _mm256_dpwssd_avx_epi32
#undef _mm256_dpbusd_avx_epi32
#define _mm512_cvtps_epi32 qk::emulated::round_to_ints
#define _mm512_cvtepi32_pd qk::emulated::ints_to_doubles
#define _mm512_cvttpd_epi32 qk::emulated::truncate_doubles
#define _mm512_srav_epi32 qk::emulated::shift_each_right
#define _mm512_mask_shuffle_epi32 qk::emulated::mask_shuffle32
#define _mm512_fmadd_ps qk::emulated::true_fma
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm256_maskz_loadu_epi8 qk::emulated::maskz_load256
#define _mm512_maskz_loadu_epi8 qk::emulated::maskz_load512
#define _mm_mask_storeu_epi8 qk::emulated::mask_store128
#define _mm256_mask_storeu_epi8 qk::emulated::mask_store256
#define _mm512_mask_storeu_epi8 qk::emulated::mask_store512
#define _mm512_cvtepu8_epi16 qk::emulated::widen_u8_to_16
#define _mm512_cvtepu8_epi32 qk::emulated::widen_u8_to_32
#define _mm512_cvtepi8_epi32 qk::emulated::widen_s8_to_32
// NOLINTEND(bugprone-reserved-identifier)
