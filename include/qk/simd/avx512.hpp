// The primitives of portable.hpp for AVX-512 with BW, DQ and VL.
#pragma once

#include "qk/simd/avx2.hpp"

#define QK_BEGIN_AVX512 QK_BEGIN_NEWER_TARGET("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")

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

using Ints = __m512i;
using Floats = __m512;
using avx2::load128;
using avx2::load64;
using avx2::store128;
using avx2::store64;

inline constexpr size_t lanes = 16;
inline constexpr bool has_masks = true;
inline constexpr bool has_byte_products = true;

QK_INLINE Floats as_floats(Ints v) { return _mm512_castsi512_ps(v); }
QK_INLINE Ints as_ints(Floats v) { return _mm512_castps_si512(v); }
QK_INLINE Ints load(const void* from) { return _mm512_loadu_si512(from); }
QK_INLINE void store(void* to, Ints v) { _mm512_storeu_si512(to, v); }
QK_INLINE Floats load_floats(const void* from) { return as_floats(load(from)); }
QK_INLINE void store(void* to, Floats v) { store(to, as_ints(v)); }

// `count` is below 64. The bytes outside a mask cannot fault.
QK_INLINE __mmask64 first_bytes(size_t count) { return (std::uint64_t{1} << count) - 1; }
QK_INLINE Ints load_first(const void* from, size_t count) {
  return _mm512_maskz_loadu_epi8(first_bytes(count), from);
}
QK_INLINE void store_first(void* to, Ints v, size_t count) {
  _mm512_mask_storeu_epi8(to, first_bytes(count), v);
}
QK_INLINE void store_first(void* to, Floats v, size_t count) { store_first(to, as_ints(v), count); }
// Hides the scalar function of this name.
QK_INLINE void copy_short(Byte* to, const Byte* from, size_t count) {
  const auto mask = static_cast<__mmask32>(first_bytes(count));
  _mm256_mask_storeu_epi8(to, mask, _mm256_maskz_loadu_epi8(mask, from));
}

QK_INLINE Ints join(__m256i low, __m256i high) {
  return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}
QK_INLINE Ints load_rows(const Byte* from, size_t stride) {
  return join(avx2::load_rows(from, stride), avx2::load_rows(from + 2 * stride, stride));
}
QK_INLINE Ints load_rows_at(const Byte* from, const std::uint32_t* places) {
  return join(avx2::load_rows_at(from, places), avx2::load_rows_at(from, places + 2));
}
QK_INLINE Ints load_half_rows(const Byte* from, size_t stride) {
  return join(avx2::load_half_rows(from, stride), avx2::load_half_rows(from + 2 * stride, stride));
}
QK_INLINE void store_rows(Byte* to, size_t stride, Ints v) {
  avx2::store_rows(to, stride, _mm512_castsi512_si256(v));
  store128(to + 2 * stride, _mm512_extracti32x4_epi32(v, 2));
  store128(to + 3 * stride, _mm512_extracti32x4_epi32(v, 3));
}
QK_INLINE void store_half_rows(Byte* to, size_t stride, Ints v) {
  avx2::store_half_rows(to, stride, _mm512_castsi512_si256(v));
  avx2::store_half_rows(to + 2 * stride, stride, _mm512_extracti64x4_epi64(v, 1));
}

template <size_t quarters>
QK_INLINE void store_piece(Byte* to, Ints v, size_t piece, size_t count) {
  const __mmask64 mask = ~std::uint64_t{0} >> (64 - count);
  if (quarters == 4) return _mm512_mask_storeu_epi8(to, mask, v);
  const __m256i half =
      piece * quarters < 2 ? _mm512_castsi512_si256(v) : _mm512_extracti64x4_epi64(v, 1);
  if (quarters == 2) return _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(mask), half);
  _mm_mask_storeu_epi8(
      to, static_cast<__mmask16>(mask),
      piece % 2 == 0 ? _mm256_castsi256_si128(half) : _mm256_extracti128_si256(half, 1));
}

QK_INLINE Ints splat32(std::int32_t value) { return _mm512_set1_epi32(value); }
QK_INLINE Ints splat16(std::int32_t value) { return _mm512_set1_epi16(static_cast<short>(value)); }
QK_INLINE Ints splat8(Byte value) { return _mm512_set1_epi8(static_cast<char>(value)); }
QK_INLINE Floats splat(float value) { return _mm512_set1_ps(value); }
QK_INLINE Ints splat_from(const void* from) { return splat32(read_int32(from)); }

QK_INLINE Ints add32(Ints a, Ints b) { return _mm512_add_epi32(a, b); }
QK_INLINE Ints sub32(Ints a, Ints b) { return _mm512_sub_epi32(a, b); }
QK_INLINE Ints mul32(Ints a, Ints b) { return _mm512_mullo_epi32(a, b); }
QK_INLINE Ints min32(Ints a, Ints b) { return _mm512_min_epi32(a, b); }
QK_INLINE Ints max32(Ints a, Ints b) { return _mm512_max_epi32(a, b); }
QK_INLINE Ints shift_left32(Ints v, Byte bits) { return _mm512_slli_epi32(v, bits); }
QK_INLINE Ints shift_right32(Ints v, Byte bits) { return _mm512_srai_epi32(v, bits); }
QK_INLINE Ints add16(Ints a, Ints b) { return _mm512_add_epi16(a, b); }
QK_INLINE Ints sub16(Ints a, Ints b) { return _mm512_sub_epi16(a, b); }
QK_INLINE Ints mul16(Ints a, Ints b) { return _mm512_mullo_epi16(a, b); }
QK_INLINE Ints mul16_high(Ints a, Ints b) { return _mm512_mulhi_epi16(a, b); }
QK_INLINE Ints shift_left16(Ints v, Byte bits) { return _mm512_slli_epi16(v, bits); }
QK_INLINE Ints high_bytes(Ints v) { return _mm512_srli_epi16(v, 8); }
QK_INLINE Ints add16_saturating(Ints a, Ints b) { return _mm512_adds_epi16(a, b); }
QK_INLINE Ints min_u8(Ints a, Ints b) { return _mm512_min_epu8(a, b); }
QK_INLINE Ints max_u8(Ints a, Ints b) { return _mm512_max_epu8(a, b); }
QK_INLINE Ints min_u16(Ints a, Ints b) { return _mm512_min_epu16(a, b); }
QK_INLINE bool any_negative32(Ints v) { return _mm512_movepi32_mask(v) != 0; }
QK_INLINE Ints bit_and(Ints a, Ints b) { return _mm512_and_si512(a, b); }
QK_INLINE Ints bit_xor(Ints a, Ints b) { return _mm512_xor_si512(a, b); }
QK_INLINE Ints bit_or(Ints a, Ints b) { return _mm512_or_si512(a, b); }
QK_INLINE std::int32_t sum32(Ints v) {
  return avx2::sum32(avx2::add32(_mm512_castsi512_si256(v), _mm512_extracti64x4_epi64(v, 1)));
}

QK_INLINE Byte largest_u8(Ints v) {
  return avx2::largest_u8(avx2::max_u8(_mm512_castsi512_si256(v), _mm512_extracti64x4_epi64(v, 1)));
}
QK_INLINE Ints even_lanes(Ints a, Ints b) {
  return _mm512_permutex2var_epi32(
      a, _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0), b);
}
QK_INLINE Ints odd_lanes(Ints a, Ints b) {
  return _mm512_permutex2var_epi32(
      a, _mm512_set_epi32(31, 29, 27, 25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1), b);
}
QK_INLINE Ints lanes_twice(Ints v, size_t half) {
  const Ints places = _mm512_set_epi32(7, 7, 6, 6, 5, 5, 4, 4, 3, 3, 2, 2, 1, 1, 0, 0);
  return _mm512_permutexvar_epi32(add32(places, splat32(half == 0 ? 0 : 8)), v);
}
template <size_t distance>
QK_INLINE Ints swap_lanes(Ints v) {
  const Ints places = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
  return _mm512_permutexvar_epi32(bit_xor(places, splat32(distance)), v);
}

QK_INLINE Ints zip_low8(Ints a, Ints b) { return _mm512_unpacklo_epi8(a, b); }
QK_INLINE Ints zip_high8(Ints a, Ints b) { return _mm512_unpackhi_epi8(a, b); }
QK_INLINE Ints zip_low16(Ints a, Ints b) { return _mm512_unpacklo_epi16(a, b); }
QK_INLINE Ints zip_high16(Ints a, Ints b) { return _mm512_unpackhi_epi16(a, b); }
QK_INLINE Ints zip_low32(Ints a, Ints b) { return _mm512_unpacklo_epi32(a, b); }
QK_INLINE Ints zip_high32(Ints a, Ints b) { return _mm512_unpackhi_epi32(a, b); }
QK_INLINE Ints shuffle8(Ints v, Ints order) { return _mm512_shuffle_epi8(v, order); }

struct Spreader {
  Ints orders[4];
};
QK_INLINE Spreader spreader(bool is_signed) {
  const avx2::Spreader half = avx2::spreader(is_signed);
  Spreader result;
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) result.orders[i] = join(half.orders[i], half.orders[i]);
  return result;
}
QK_INLINE Ints spread(Ints bytes, size_t quarter, const Spreader& how) {
  return _mm512_shuffle_epi8(bytes, how.orders[quarter]);
}

QK_INLINE Ints load_u8_as16(const void* from) { return _mm512_cvtepu8_epi16(avx2::load(from)); }
QK_INLINE Ints load_s8_as16(const void* from) { return _mm512_cvtepi8_epi16(avx2::load(from)); }
QK_INLINE Ints load_u8_as32(const void* from) { return _mm512_cvtepu8_epi32(load128(from)); }
QK_INLINE Ints load_s8_as32(const void* from) { return _mm512_cvtepi8_epi32(load128(from)); }

QK_INLINE Ints in_register(Ints v) {
#if QK_NEWER_ASSEMBLY
  __asm__("" : "+v"(v));
#endif
  return v;
}

inline constexpr bool has_word_dots = false;
using PairSums = Ints;
QK_INLINE PairSums as_pair_sums(Ints totals) { return totals; }
QK_INLINE Ints total(PairSums sums) { return sums; }
QK_INLINE Ints dot16(Ints a, Ints b) { return _mm512_madd_epi16(a, b); }
QK_INLINE Ints add_dot16(Ints sum, Ints a, Ints b) { return add32(sum, dot16(a, b)); }
QK_INLINE Ints add_dot16_at(Ints sum, Ints a, const void* b) { return add_dot16(sum, a, load(b)); }

QK_INLINE Ints pack_s16(Ints a, Ints b) { return _mm512_packs_epi32(a, b); }
QK_INLINE Ints pack_u8(Ints a, Ints b) { return _mm512_packus_epi16(a, b); }
QK_INLINE Ints pack_high16(Ints a, Ints b) {
  static constexpr std::uint16_t order[] = {1,  3,  5,  7,  33, 35, 37, 39, 9,  11, 13,
                                            15, 41, 43, 45, 47, 17, 19, 21, 23, 49, 51,
                                            53, 55, 25, 27, 29, 31, 57, 59, 61, 63};
  return _mm512_permutex2var_epi16(a, load(order), b);
}
QK_INLINE Ints pack_high_u8(const Ints (&v)[4]) {
  return pack_u8(pack_high16(v[0], v[1]), pack_high16(v[2], v[3]));
}
QK_INLINE Ints unscramble(Ints v) {
  return _mm512_permutexvar_epi32(
      _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0), v);
}

QK_INLINE Ints scramble(Ints v) { return unscramble(v); }

QK_INLINE Ints close_up_threes(Ints v) {
  return _mm512_permutexvar_epi32(
      _mm512_set_epi32(15, 11, 7, 3, 14, 13, 12, 10, 9, 8, 6, 5, 4, 2, 1, 0), v);
}

inline constexpr bool has_word_tables = true;
QK_INLINE Ints look_up_words(const std::uint16_t* table, Ints v) {
  const __mmask32 odd_quarter = _mm512_test_epi16_mask(v, splat16(0x40));
  Ints halves[2];
  QK_UNROLL
  for (size_t i = 0; i < 2; ++i, table += 128) {
    halves[i] = _mm512_mask_blend_epi16(
        odd_quarter, _mm512_permutex2var_epi16(load(table), v, load(table + 32)),
        _mm512_permutex2var_epi16(load(table + 64), v, load(table + 96)));
  }
  return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(v, splat16(0x80)), halves[0], halves[1]);
}

// For the low byte of each 16 bits. A permute picks one of 64 pairs of entries.
QK_INLINE Ints look_up_low_bytes(const Byte* table, Ints v) {
  const Ints pair = _mm512_srli_epi16(v, 1);
  const Ints entries = _mm512_mask_blend_epi16(
      _mm512_test_epi16_mask(v, splat16(0x80)),
      _mm512_permutex2var_epi16(load(table), pair, load(table + 64)),
      _mm512_permutex2var_epi16(load(table + 128), pair, load(table + 192)));
  return _mm512_srlv_epi16(entries, bit_and(shift_left16(v, 3), splat16(8)));
}
QK_INLINE Ints look_up(const Byte* table, Ints v) {
  return bit_xor(bit_and(look_up_low_bytes(table, v), splat16(0xFF)),
                 shift_left16(look_up_low_bytes(table, high_bytes(v)), 8));
}

// As for AVX2, float steps are assembly.
#if QK_NEWER_ASSEMBLY
#define QK_AVX512_FLOAT_STEP(name, instruction)              \
  QK_INLINE Floats name(Floats a, Floats b) {                \
    Floats result;                                           \
    __asm__(QK_ASM3("v" #instruction "ps", "%0", "%1", "%2") \
            : "=v"(result)                                   \
            : "v"(a), QK_VECTOR_OR_MEMORY(b));               \
    return result;                                           \
  }
#else
#define QK_AVX512_FLOAT_STEP(name, instruction) \
  QK_INLINE Floats name(Floats a, Floats b) { return _mm512_##instruction##_ps(a, b); }
#endif
QK_AVX512_FLOAT_STEP(add, add)
QK_AVX512_FLOAT_STEP(sub, sub)
QK_AVX512_FLOAT_STEP(mul, mul)
QK_AVX512_FLOAT_STEP(div, div)
QK_AVX512_FLOAT_STEP(min_or_second, min)
QK_AVX512_FLOAT_STEP(max_or_second, max)
#undef QK_AVX512_FLOAT_STEP

QK_INLINE Floats to_floats(Ints v) { return _mm512_cvtepi32_ps(v); }
QK_INLINE Floats clamp(Floats v, Floats low, Floats high) {
  return min_or_second(high, max_or_second(low, v));
}
QK_INLINE Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
  return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
}
QK_INLINE Floats same_nan(Floats v) {
#if QK_NEWER_ASSEMBLY
  __mmask16 is_nan;
  __asm__(QK_ASM3("vcmpunordps", "%0", "%1", "%1") : "=k"(is_nan) : "v"(v));
#else
  const __mmask16 is_nan = _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q);
#endif
  return as_floats(_mm512_mask_blend_epi32(is_nan, as_ints(v), splat32(-1)));
}

inline constexpr bool has_true_fma = true;
QK_INLINE Floats fma(Floats a, Floats b, Floats c) {
#if QK_NEWER_ASSEMBLY
  __asm__(QK_ASM3("vfmadd213ps", "%0", "%1", "%2") : "+v"(a) : "v"(b), QK_VECTOR_OR_MEMORY(c));
  return a;
#else
  return _mm512_fmadd_ps(a, b, c);
#endif
}

QK_INLINE Floats add_product(Floats sum, Floats a, Floats b) {
#if QK_NEWER_ASSEMBLY
  __asm__(QK_ASM3("vfmadd231ps", "%0", "%1", "%2") : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return _mm512_fmadd_ps(a, b, sum);
#endif
}

QK_INLINE Ints round_small_to_ints(Floats v) { return _mm512_cvtps_epi32(v); }
QK_INLINE Ints to_near_ints(Floats v) { return round_small_to_ints(v); }
QK_INLINE Ints round_to_ints(Floats v) {
  return round_small_to_ints(min_or_second(splat(32767.0F), v));
}

// For the kernels that multiply bytes in 16 bits, as in avx2.hpp.
QK_INLINE Ints add_dot8(Ints sum, Ints a, Ints b) { return add16(sum, _mm512_maddubs_epi16(a, b)); }
QK_INLINE Ints add_saturated_quads(Ints sum, Ints a, Ints b, Ints ones) {
  return add_dot16(sum, _mm512_maddubs_epi16(a, b), ones);
}

QK_INLINE void add_halves(Ints (&sums)[2], Ints (&halves)[2], Ints ones) {
  QK_UNROLL
  for (size_t c = 0; c < 2; ++c) sums[c] = add_dot16(sums[c], halves[c], ones);
}

QK_INLINE void dot8_twice(Ints (&sums)[2], const Byte* a, const Byte* b, const Ints (&w)[4],
                          bool /*has_four_registers*/) {
  QK_UNROLL
  for (size_t c = 0; c < 2; ++c)
    sums[c] = add16(_mm512_maddubs_epi16(load(a), w[c]), _mm512_maddubs_epi16(load(b), w[2 + c]));
}

}  // namespace avx512
}  // namespace QK_BUILD
}  // namespace qk::detail
QK_END_TARGET

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
