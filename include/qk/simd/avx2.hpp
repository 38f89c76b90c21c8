// The primitives of portable.hpp for AVX2 with FMA.
#pragma once

#include <cstdint>

#include "qk/core/sizes.hpp"
#include "qk/simd/dot_format.hpp"
#include "qk/simd/x86.hpp"

#define QK_BEGIN_AVX2 QK_BEGIN_TARGET("avx2,fma")

QK_BEGIN_AVX2
namespace qk::detail {
inline namespace QK_BUILD {
namespace avx2 {

using Ints = __m256i;
using Floats = __m256;

inline constexpr size_t lanes = 8;
inline constexpr bool has_masks = false;
inline constexpr bool has_byte_products = true;

QK_INLINE __m128i load64(const void* p) { return _mm_loadl_epi64(static_cast<const __m128i*>(p)); }
QK_INLINE __m128i load128(const void* p) { return _mm_loadu_si128(static_cast<const __m128i*>(p)); }
QK_INLINE void store64(void* to, __m128i v) { _mm_storel_epi64(static_cast<__m128i*>(to), v); }
QK_INLINE void store128(void* to, __m128i v) { _mm_storeu_si128(static_cast<__m128i*>(to), v); }

QK_INLINE Ints load(const void* from) { return _mm256_loadu_si256(static_cast<const Ints*>(from)); }
QK_INLINE void store(void* to, Ints v) { _mm256_storeu_si256(static_cast<Ints*>(to), v); }
QK_INLINE Floats load_floats(const void* from) { return _mm256_castsi256_ps(load(from)); }
QK_INLINE void store(void* to, Floats v) { store(to, _mm256_castps_si256(v)); }
QK_INLINE void store_rows(Byte* to, size_t stride, Ints v) {
  store128(to, _mm256_castsi256_si128(v));
  store128(to + stride, _mm256_extracti128_si256(v, 1));
}
QK_INLINE Ints load_rows(const Byte* from, size_t stride) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(load128(from)), load128(from + stride), 1);
}
QK_INLINE Ints load_rows_at(const Byte* from, const std::uint32_t* places) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(load128(from + places[0])),
                                 load128(from + places[1]), 1);
}

QK_INLINE Ints load_half_rows(const Byte* from, size_t stride) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(load64(from)), load64(from + stride), 1);
}
QK_INLINE void store_half_rows(Byte* to, size_t stride, Ints v) {
  store64(to, _mm256_castsi256_si128(v));
  store64(to + stride, _mm256_extracti128_si256(v, 1));
}

QK_INLINE Ints splat32(std::int32_t value) { return _mm256_set1_epi32(value); }
QK_INLINE Ints splat16(std::int32_t value) { return _mm256_set1_epi16(static_cast<short>(value)); }
QK_INLINE Ints splat8(Byte value) { return _mm256_set1_epi8(static_cast<char>(value)); }
QK_INLINE Floats splat(float value) { return _mm256_set1_ps(value); }
QK_INLINE Ints splat_from(const void* from) { return splat32(read_int32(from)); }

QK_INLINE Ints add32(Ints a, Ints b) { return _mm256_add_epi32(a, b); }
QK_INLINE Ints sub32(Ints a, Ints b) { return _mm256_sub_epi32(a, b); }
QK_INLINE Ints mul32(Ints a, Ints b) { return _mm256_mullo_epi32(a, b); }
QK_INLINE Ints min32(Ints a, Ints b) { return _mm256_min_epi32(a, b); }
QK_INLINE Ints max32(Ints a, Ints b) { return _mm256_max_epi32(a, b); }
QK_INLINE Ints shift_left32(Ints v, int bits) { return _mm256_slli_epi32(v, bits); }
QK_INLINE Ints shift_right32(Ints v, int bits) { return _mm256_srai_epi32(v, bits); }
QK_INLINE Ints add16(Ints a, Ints b) { return _mm256_add_epi16(a, b); }
QK_INLINE Ints sub16(Ints a, Ints b) { return _mm256_sub_epi16(a, b); }
QK_INLINE Ints mul16(Ints a, Ints b) { return _mm256_mullo_epi16(a, b); }
QK_INLINE Ints mul16_high(Ints a, Ints b) { return _mm256_mulhi_epi16(a, b); }
QK_INLINE Ints shift_left16(Ints v, int bits) { return _mm256_slli_epi16(v, bits); }
QK_INLINE Ints high_bytes(Ints v) { return _mm256_srli_epi16(v, 8); }
QK_INLINE Ints add16_saturating(Ints a, Ints b) { return _mm256_adds_epi16(a, b); }
QK_INLINE Ints min_u8(Ints a, Ints b) { return _mm256_min_epu8(a, b); }
QK_INLINE Ints max_u8(Ints a, Ints b) { return _mm256_max_epu8(a, b); }
QK_INLINE Ints min_u16(Ints a, Ints b) { return _mm256_min_epu16(a, b); }
QK_INLINE bool any_negative32(Ints v) { return _mm256_movemask_ps(_mm256_castsi256_ps(v)) != 0; }
QK_INLINE Ints bit_and(Ints a, Ints b) { return _mm256_and_si256(a, b); }
QK_INLINE Ints bit_xor(Ints a, Ints b) { return _mm256_xor_si256(a, b); }
QK_INLINE Ints bit_or(Ints a, Ints b) { return _mm256_or_si256(a, b); }
QK_INLINE std::int32_t sum32(Ints v) {
  __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
  sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
  return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_srli_epi64(sum, 32)));
}

QK_INLINE Byte largest_u8(Ints v) {
  // The least of eight words takes one instruction, so this looks for the least complement.
  __m128i half = _mm_max_epu8(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
  half = _mm_xor_si128(half, _mm_set1_epi32(-1));
  half = _mm_minpos_epu16(_mm_min_epu8(half, _mm_srli_epi16(half, 8)));
  return static_cast<Byte>(~_mm_cvtsi128_si32(half));
}
template <int pick>
QK_INLINE Ints alternate_lanes(Ints a, Ints b) {
  const Floats by_halves = _mm256_shuffle_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b), pick);
  return _mm256_permute4x64_epi64(_mm256_castps_si256(by_halves), 0xD8);
}
QK_INLINE Ints even_lanes(Ints a, Ints b) { return alternate_lanes<0x88>(a, b); }
QK_INLINE Ints odd_lanes(Ints a, Ints b) { return alternate_lanes<0xDD>(a, b); }
QK_INLINE Ints lanes_twice(Ints v, size_t half) {
  const Ints places = _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3);
  return _mm256_permutevar8x32_epi32(v, add32(places, splat32(half == 0 ? 0 : 4)));
}
template <size_t distance>
QK_INLINE Ints swap_lanes(Ints v) {
  if (distance == 4) return _mm256_permute2x128_si256(v, v, 1);
  return _mm256_shuffle_epi32(v, distance == 1 ? 0xB1 : 0x4E);
}

QK_INLINE Ints zip_low8(Ints a, Ints b) { return _mm256_unpacklo_epi8(a, b); }
QK_INLINE Ints zip_high8(Ints a, Ints b) { return _mm256_unpackhi_epi8(a, b); }
QK_INLINE Ints zip_low16(Ints a, Ints b) { return _mm256_unpacklo_epi16(a, b); }
QK_INLINE Ints zip_high16(Ints a, Ints b) { return _mm256_unpackhi_epi16(a, b); }
QK_INLINE Ints zip_low32(Ints a, Ints b) { return _mm256_unpacklo_epi32(a, b); }
QK_INLINE Ints zip_high32(Ints a, Ints b) { return _mm256_unpackhi_epi32(a, b); }
QK_INLINE Ints shuffle8(Ints v, Ints order) { return _mm256_shuffle_epi8(v, order); }

struct Spreader {
  Ints orders[4];
};
QK_INLINE Spreader spreader(bool is_signed) {
  const Ints places = _mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3);
  const Ints shift = splat32(is_signed ? 24 : 0);
  const Ints unused = splat32(is_signed ? 0x00808080 : static_cast<std::int32_t>(0x80808000U));
  Spreader result;
  QK_UNROLL
  for (int i = 0; i < 4; ++i)
    result.orders[i] = bit_xor(_mm256_sllv_epi32(add32(places, splat32(4 * i)), shift), unused);
  return result;
}
QK_INLINE Ints spread(Ints bytes, size_t quarter, const Spreader& how) {
  return _mm256_shuffle_epi8(bytes, how.orders[quarter]);
}

QK_INLINE Ints load_u8_as16(const void* from) { return _mm256_cvtepu8_epi16(load128(from)); }
QK_INLINE Ints load_s8_as16(const void* from) { return _mm256_cvtepi8_epi16(load128(from)); }
QK_INLINE Ints load_u8_as32(const void* from) { return _mm256_cvtepu8_epi32(load64(from)); }
QK_INLINE Ints load_s8_as32(const void* from) { return _mm256_cvtepi8_epi32(load64(from)); }

QK_INLINE Ints in_register(Ints v) {
#if QK_GNU
  __asm__("" : "+x"(v));
#endif
  return v;
}

inline constexpr bool has_word_dots = false;
using PairSums = Ints;
QK_INLINE PairSums as_pair_sums(Ints totals) { return totals; }
QK_INLINE Ints total(PairSums sums) { return sums; }
QK_INLINE Ints dot16(Ints a, Ints b) { return _mm256_madd_epi16(a, b); }
QK_INLINE Ints add_dot16(Ints sum, Ints a, Ints b) {
#if QK_GNU
  // Left to themselves, compilers hoist the products of a tile and then spill its sums.
  Ints product;
  __asm__(QK_ASM3("vpmaddwd", "%1", "%2", "%3") QK_ASM3("vpaddd", "%0", "%0", "%1")
          : "+x"(sum), "=x"(product)
          : "x"(a), "x"(b));
  return sum;
#else
  return add32(sum, dot16(a, b));
#endif
}

QK_INLINE Ints add_dot16_at(Ints sum, Ints a, const void* b) {
#if QK_GNU
  Ints product;
  __asm__(QK_ASM3("vpmaddwd", "%1", "%2", "%3") QK_ASM3("vpaddd", "%0", "%0", "%1")
          : "+x"(sum), "=x"(product)
          : "x"(a), "m"(*static_cast<const __m256i_u*>(b)));
  return sum;
#else
  return add32(sum, dot16(a, load(b)));
#endif
}

QK_INLINE Ints pack_s16(Ints a, Ints b) { return _mm256_packs_epi32(a, b); }
QK_INLINE Ints pack_u8(Ints a, Ints b) { return _mm256_packus_epi16(a, b); }
QK_INLINE Ints pack_high16(Ints a, Ints b) {
  return pack_s16(shift_right32(a, 16), shift_right32(b, 16));
}
QK_INLINE Ints pack_high_u8(const Ints (&v)[4]) {
  // Blends interleave two registers in fewer steps than packs join them, and one shuffle sorts
  // both.
  const Ints first = _mm256_blend_epi16(_mm256_srli_epi32(v[0], 16), v[1], 0xAA);
  const Ints second = _mm256_blend_epi16(_mm256_srli_epi32(v[2], 16), v[3], 0xAA);
  const __m128i order = _mm_setr_epi8(0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
  return _mm256_shuffle_epi8(pack_u8(first, second), _mm256_broadcastsi128_si256(order));
}
QK_INLINE Ints unscramble(Ints v) {
  return _mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

QK_INLINE Ints scramble(Ints v) {
  return _mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
}

QK_INLINE Ints close_up_threes(Ints v) {
  return _mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 3, 7));
}

inline constexpr bool has_word_tables = false;

// A shuffle reads 16 entries, and gives 0 where the index has its top bit set. So each sixteenth
// of the table's halves is tried with an index that saturates past 127 unless it falls inside.
QK_INLINE Ints look_up(const Byte* table, Ints v) {
  Ints halves[2] = {splat32(0), splat32(0)};
  Ints index = bit_and(v, splat8(0x7F));
  QK_UNROLL
  for (size_t part = 0; part < 8; ++part) {
    const Ints inside = _mm256_adds_epu8(index, splat8(0x70));
    QK_UNROLL
    for (size_t half = 0; half < 2; ++half) {
      const Ints entries = _mm256_broadcastsi128_si256(load128(table + 128 * half + 16 * part));
      halves[half] = bit_xor(halves[half], _mm256_shuffle_epi8(entries, inside));
    }
    index = _mm256_sub_epi8(index, splat8(16));
  }
  return _mm256_blendv_epi8(halves[0], halves[1], v);
}

// Float steps are assembly, which no compiler flag can fuse, reorder or approximate.
#if QK_GNU
#define QK_AVX2_FLOAT_STEP(name, instruction)                                                  \
  QK_INLINE Floats name(Floats a, Floats b) {                                                  \
    Floats result;                                                                             \
    __asm__(QK_ASM3("v" #instruction "ps", "%0", "%1", "%2") : "=x"(result) : "x"(a), "x"(b)); \
    return result;                                                                             \
  }
#else
#define QK_AVX2_FLOAT_STEP(name, instruction) \
  QK_INLINE Floats name(Floats a, Floats b) { return _mm256_##instruction##_ps(a, b); }
#endif
QK_AVX2_FLOAT_STEP(add, add)
QK_AVX2_FLOAT_STEP(sub, sub)
QK_AVX2_FLOAT_STEP(mul, mul)
QK_AVX2_FLOAT_STEP(div, div)
QK_AVX2_FLOAT_STEP(min_or_second, min)
QK_AVX2_FLOAT_STEP(max_or_second, max)
#undef QK_AVX2_FLOAT_STEP

QK_INLINE Floats as_floats(Ints v) { return _mm256_castsi256_ps(v); }
QK_INLINE Ints as_ints(Floats v) { return _mm256_castps_si256(v); }
QK_INLINE Floats to_floats(Ints v) { return _mm256_cvtepi32_ps(v); }
QK_INLINE Floats clamp(Floats v, Floats low, Floats high) {
  return min_or_second(high, max_or_second(low, v));
}
QK_INLINE Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
  return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}
QK_INLINE Floats same_nan(Floats v) {
#if QK_GNU
  Floats is_nan;
  __asm__(QK_ASM3("vcmpunordps", "%0", "%1", "%1") : "=x"(is_nan) : "x"(v));
#else
  const Floats is_nan = _mm256_cmp_ps(v, v, _CMP_UNORD_Q);
#endif
  return _mm256_or_ps(v, is_nan);
}

inline constexpr bool has_true_fma = true;
QK_INLINE Floats fma(Floats a, Floats b, Floats c) {
#if QK_GNU
  __asm__(QK_ASM3("vfmadd213ps", "%0", "%1", "%2") : "+x"(a) : "x"(b), "x"(c));
  return a;
#else
  return _mm256_fmadd_ps(a, b, c);
#endif
}

QK_INLINE Floats add_product(Floats sum, Floats a, Floats b) {
#if QK_GNU
  __asm__(QK_ASM3("vfmadd231ps", "%0", "%1", "%2") : "+x"(sum) : "x"(a), "x"(b));
  return sum;
#else
  return _mm256_fmadd_ps(a, b, sum);
#endif
}

// The conversion turns NaN and very negative values into INT32_MIN.
QK_INLINE Ints round_to_ints(Floats v) {
  return _mm256_cvtps_epi32(min_or_second(splat(32767.0F), v));
}
QK_INLINE Ints round_small_to_ints(Floats v) { return _mm256_cvtps_epi32(v); }
QK_INLINE Ints to_near_ints(Floats v) { return round_small_to_ints(v); }

// The rest is only for the kernels that multiply bytes in 16 bits.

// Each 16 bits is a0 * b0 + a1 * b1 for unsigned bytes a and signed bytes b, saturated.
QK_INLINE Ints dot8(Ints a, Ints b) { return _mm256_maddubs_epi16(a, b); }

QK_INLINE Ints add_dot8(Ints sum, Ints a, Ints b) {
#if QK_GNU
  Ints product;
  __asm__(QK_ASM3("vpmaddubsw", "%1", "%2", "%3") QK_ASM3("vpaddw", "%0", "%0", "%1")
          : "+x"(sum), "=x"(product)
          : "x"(a), "x"(b));
  return sum;
#else
  return add16(sum, dot8(a, b));
#endif
}
// Adds dot16(dot8(a, b), ones).
QK_INLINE Ints add_saturated_quads(Ints sum, Ints a, Ints b, Ints ones) {
#if QK_GNU
  Ints product;
  // clang-format off
  __asm__(QK_ASM3("vpmaddubsw", "%1", "%2", "%3")
          QK_ASM3("vpmaddwd", "%1", "%1", "%4")
          QK_ASM3("vpaddd", "%0", "%0", "%1")
          : "+x"(sum), "=&x"(product)
          : "x"(a), "x"(b), "x"(ones));
  // clang-format on
  return sum;
#else
  return add_dot16(sum, dot8(a, b), ones);
#endif
}

// Adds to four totals by how much the dot product of each one's two words exceeds int16.
QK_INLINE void add_overflows(std::int32_t* totals, const void* words, const void* two_weights) {
  const __m128i exact = _mm_madd_epi16(load128(words), _mm_set1_epi32(read_int32(two_weights)));
  const __m128i kept =
      _mm_max_epi32(_mm_min_epi32(exact, _mm_set1_epi32(INT16_MAX)), _mm_set1_epi32(INT16_MIN));
  store128(totals, _mm_add_epi32(load128(totals), _mm_sub_epi32(exact, kept)));
}

QK_INLINE Ints splat64_from(const void* from) { return _mm256_broadcastq_epi64(load64(from)); }
QK_INLINE Ints shift_each_right32(Ints v, Ints bits) { return _mm256_srlv_epi32(v, bits); }

// For c of 0 and 1, each 16 bits of sums[c] is the products of two unsigned bytes at a with w[c],
// and of those at b with w[2 + c]. That must fit int16. It takes four registers, or else three and
// a second load of b.
QK_INLINE void dot8_twice(Ints (&sums)[2], const Byte* a, const Byte* b, const Ints (&w)[4],
                          [[maybe_unused]] bool has_four_registers) {
#if QK_GNU
  if (!has_four_registers) {
    Ints spare;
    // clang-format off
    __asm__(QK_ASM2("vmovdqa", "%[s1]", "%[a]")
            QK_ASM3("vpmaddubsw", "%[s0]", "%[s1]", "%[w0]")
            QK_ASM3("vpmaddubsw", "%[s1]", "%[s1]", "%[w1]")
            QK_ASM2("vmovdqa", "%[t]", "%[b]")
            QK_ASM3("vpmaddubsw", "%[t]", "%[t]", "%[w2]")
            QK_ASM3("vpaddw", "%[s0]", "%[s0]", "%[t]")
            QK_ASM2("vmovdqa", "%[t]", "%[b]")
            QK_ASM3("vpmaddubsw", "%[t]", "%[t]", "%[w3]")
            QK_ASM3("vpaddw", "%[s1]", "%[s1]", "%[t]")
            : [s0] "=&x"(sums[0]), [s1] "=&x"(sums[1]), [t] "=&x"(spare)
            : [a] "m"(*reinterpret_cast<const Ints*>(a)), [b] "m"(*reinterpret_cast<const Ints*>(b)),
              [w0] "x"(w[0]), [w1] "x"(w[1]), [w2] "x"(w[2]), [w3] "x"(w[3]));
    // clang-format on
    return;
  }
#endif
  const Ints first = load(a);
  const Ints second = load(b);
  QK_UNROLL
  for (size_t c = 0; c < 2; ++c) sums[c] = add_dot8(dot8(first, w[c]), second, w[2 + c]);
}

// Adds each two 16-bit values of halves[c] to sums[c].
QK_INLINE void add_halves(Ints (&sums)[2], Ints (&halves)[2], Ints ones) {
#if QK_GNU
  // clang-format off
  __asm__(QK_ASM3("vpmaddwd", "%2", "%2", "%4") QK_ASM3("vpmaddwd", "%3", "%3", "%4")
          QK_ASM3("vpaddd", "%0", "%0", "%2") QK_ASM3("vpaddd", "%1", "%1", "%3")
          : "+x"(sums[0]), "+x"(sums[1]), "+&x"(halves[0]), "+&x"(halves[1])
          : "x"(ones));
  // clang-format on
#else
  for (size_t c = 0; c < 2; ++c) sums[c] = add_dot16(sums[c], halves[c], ones);
#endif
}

// As transpose_fours, and a few percent faster in a loop that does little else.
QK_INLINE void transpose(Ints (&v)[4]) {
  const Ints low01 = _mm256_unpacklo_epi32(v[0], v[1]);
  const Ints high01 = _mm256_unpackhi_epi32(v[0], v[1]);
  const Ints low23 = _mm256_unpacklo_epi32(v[2], v[3]);
  const Ints high23 = _mm256_unpackhi_epi32(v[2], v[3]);
  v[0] = _mm256_unpacklo_epi64(low01, low23);
  v[1] = _mm256_unpackhi_epi64(low01, low23);
  v[2] = _mm256_unpacklo_epi64(high01, high23);
  v[3] = _mm256_unpackhi_epi64(high01, high23);
}

}  // namespace avx2
}  // namespace QK_BUILD
}  // namespace qk::detail
QK_END_TARGET
