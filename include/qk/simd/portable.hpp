// The primitives that kernels are written in, on xsimd's 128-bit batches for whatever the file is
// compiled for. This file documents them; each tuned instruction set defines the same names.
//
// Ints is a register of integers, read as 8, 16 or 32 bits wide as each name says. Operations
// marked "by halves" act within each 128 bits of a wider register.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/exact_float.hpp"
#include "qk/core/sizes.hpp"
#include "qk/cpu/built_isas.hpp"

#if !QK_PORTABLE_USES_XSIMD
#include "qk/simd/plain.hpp"
#else
#include "qk/core/xsimd.hpp"
#include "qk/simd/x86_assembly.hpp"

namespace qk::detail {
inline namespace QK_BUILD {
namespace portable {

// A fixed width keeps the packed layout the same in files built with different flags.
#if XSIMD_WITH_SSE2
// The later SSE registers have out-of-line constructors, which such files would share.
using Arch = xsimd::sse2;
#else
using Arch = xsimd::make_sized_batch_t<std::int32_t, 4>::arch_type;
#endif
using Ints = xsimd::batch<std::int32_t, Arch>;
using Floats = xsimd::batch<float, Arch>;
using UnsignedInts = xsimd::batch<std::uint32_t, Arch>;
using Words = xsimd::batch<std::int16_t, Arch>;
using UnsignedWords = xsimd::batch<std::uint16_t, Arch>;
using Bytes = xsimd::batch<std::uint8_t, Arch>;

inline constexpr size_t lanes = 4;        // Of 32 bits.
inline constexpr bool has_masks = false;  // If true, load_first and store_first take a byte count.
inline constexpr bool has_byte_products = false;  // Only those make tiles of several panels.

template <class Batch, class From>
QK_INLINE Batch as(From value) {
  return xsimd::bitwise_cast<typename Batch::value_type>(value);
}

// Memory. Nothing needs alignment.

QK_INLINE Ints load(const void* from) {
  return as<Ints>(Bytes::load_unaligned(static_cast<const Byte*>(from)));
}
QK_INLINE void store(void* to, Ints v) { as<Bytes>(v).store_unaligned(static_cast<Byte*>(to)); }
QK_INLINE Floats load_floats(const void* from) { return as<Floats>(load(from)); }
QK_INLINE void store(void* to, Floats v) { store(to, as<Ints>(v)); }
// Without these, a call would find xsimd's store of the same name, which needs alignment.
QK_INLINE void store(std::int32_t* to, Ints v) { store(static_cast<void*>(to), v); }
QK_INLINE void store(float* to, Floats v) { store(static_cast<void*>(to), v); }
// Stores each 16 bytes of `v` `stride` after the last.
QK_INLINE void store_rows(Byte* to, size_t /*stride*/, Ints v) { store(to, v); }
QK_INLINE Ints load_rows(const Byte* from, size_t /*stride*/) { return load(from); }
// Each 16 bytes come from their own place.
QK_INLINE Ints load_rows_at(const Byte* from, const std::uint32_t* places) {
  return load(from + places[0]);
}

QK_INLINE Ints splat32(std::int32_t value) { return Ints(value); }
QK_INLINE Ints splat16(std::int32_t v) { return as<Ints>(Words(static_cast<std::int16_t>(v))); }
QK_INLINE Ints splat8(Byte value) { return as<Ints>(Bytes(value)); }
QK_INLINE Floats splat(float value) { return Floats(value); }
QK_INLINE Ints splat_from(const void* from) { return splat32(read_int32(from)); }

// Integer arithmetic, which wraps.

QK_INLINE Ints add32(Ints a, Ints b) { return as<Ints>(as<UnsignedInts>(a) + as<UnsignedInts>(b)); }
QK_INLINE Ints sub32(Ints a, Ints b) { return as<Ints>(as<UnsignedInts>(a) - as<UnsignedInts>(b)); }
QK_INLINE Ints mul32(Ints a, Ints b) {
#if XSIMD_WITH_SSE2
  // xsimd would multiply lane by lane.
  const __m128i even = _mm_mul_epu32(a, b);
  const __m128i odd = _mm_mul_epu32(_mm_srli_epi64(a, 32), _mm_srli_epi64(b, 32));
  return _mm_unpacklo_epi32(_mm_shuffle_epi32(even, 8), _mm_shuffle_epi32(odd, 8));
#else
  return as<Ints>(as<UnsignedInts>(a) * as<UnsignedInts>(b));
#endif
}
QK_INLINE Ints min32(Ints a, Ints b) { return (xsimd::min)(a, b); }
QK_INLINE Ints max32(Ints a, Ints b) { return (xsimd::max)(a, b); }
QK_INLINE Ints shift_left32(Ints v, int bits) { return as<Ints>(as<UnsignedInts>(v) << bits); }
QK_INLINE Ints shift_right32(Ints v, int bits) { return v >> bits; }  // Keeps the sign.
QK_INLINE Ints add16(Ints a, Ints b) { return as<Ints>(as<Words>(a) + as<Words>(b)); }
QK_INLINE Ints sub16(Ints a, Ints b) { return as<Ints>(as<Words>(a) - as<Words>(b)); }
QK_INLINE Ints mul16(Ints a, Ints b) { return as<Ints>(as<Words>(a) * as<Words>(b)); }
QK_INLINE Ints shift_left16(Ints v, int bits) { return as<Ints>(as<Words>(v) << bits); }
// The upper byte of each 16 bits, unsigned.
QK_INLINE Ints high_bytes(Ints v) { return as<Ints>(as<UnsignedWords>(v) >> 8); }
QK_INLINE Ints add16_saturating(Ints a, Ints b) {
  return as<Ints>(xsimd::sadd(as<Words>(a), as<Words>(b)));
}
QK_INLINE Ints min_u8(Ints a, Ints b) { return as<Ints>((xsimd::min)(as<Bytes>(a), as<Bytes>(b))); }
QK_INLINE Ints max_u8(Ints a, Ints b) { return as<Ints>((xsimd::max)(as<Bytes>(a), as<Bytes>(b))); }
QK_INLINE Ints min_u16(Ints a, Ints b) {
  return as<Ints>((xsimd::min)(as<UnsignedWords>(a), as<UnsignedWords>(b)));
}
QK_INLINE bool any_negative32(Ints v) { return xsimd::any(v < Ints(0)); }
QK_INLINE Ints bit_and(Ints a, Ints b) { return a & b; }
QK_INLINE Ints bit_xor(Ints a, Ints b) { return a ^ b; }
QK_INLINE Ints bit_or(Ints a, Ints b) { return a | b; }
QK_INLINE std::int32_t sum32(Ints v) { return xsimd::reduce_add(v); }
QK_INLINE Byte largest_u8(Ints v) {
  v = max_u8(v, high_bytes(v));
  std::int32_t words[lanes];
  store(words, max_u8(v, v >> 16) & Ints(0xFF));
  return static_cast<Byte>(greater(greater(words[0], words[1]), greater(words[2], words[3])));
}

// Lanes 0, 2, 4... or 1, 3, 5... of a, and then those of b.
QK_INLINE Ints even_lanes(Ints a, Ints b) {
  const Ints low = xsimd::zip_lo(a, b);
  const Ints high = xsimd::zip_hi(a, b);
  return xsimd::zip_lo(low, high);
}
QK_INLINE Ints odd_lanes(Ints a, Ints b) {
  const Ints low = xsimd::zip_lo(a, b);
  const Ints high = xsimd::zip_hi(a, b);
  return xsimd::zip_hi(low, high);
}

// Each lane of the lower or upper half, twice: 0 0 1 1, or 2 2 3 3.
QK_INLINE Ints lanes_twice(Ints v, size_t half) {
  return half == 0 ? xsimd::zip_lo(v, v) : xsimd::zip_hi(v, v);
}
// Lane i takes lane i ^ distance, for a power of two below `lanes`.
template <size_t distance>
QK_INLINE Ints swap_lanes(Ints v) {
#if XSIMD_WITH_SSE2
  return _mm_shuffle_epi32(v, distance == 1 ? 0xB1 : 0x4E);
#else
  std::int32_t values[2][lanes];
  store(values[0], v);
  for (size_t i = 0; i < lanes; ++i) values[1][i] = values[0][i ^ distance];
  return load(values[1]);
#endif
}

// Elements of a and b in turn, from their low or high halves. By halves.
QK_INLINE Ints zip_low8(Ints a, Ints b) {
  return as<Ints>(xsimd::zip_lo(as<Bytes>(a), as<Bytes>(b)));
}
QK_INLINE Ints zip_high8(Ints a, Ints b) {
  return as<Ints>(xsimd::zip_hi(as<Bytes>(a), as<Bytes>(b)));
}
QK_INLINE Ints zip_low16(Ints a, Ints b) {
  return as<Ints>(xsimd::zip_lo(as<Words>(a), as<Words>(b)));
}
QK_INLINE Ints zip_high16(Ints a, Ints b) {
  return as<Ints>(xsimd::zip_hi(as<Words>(a), as<Words>(b)));
}
QK_INLINE Ints zip_low32(Ints a, Ints b) { return xsimd::zip_lo(a, b); }
QK_INLINE Ints zip_high32(Ints a, Ints b) { return xsimd::zip_hi(a, b); }

// Each byte of `order` is below 16 and picks one of v, or is 128 for a zero. By halves.
QK_INLINE Ints shuffle8(Ints v, Ints order) {
  Byte choices[32] = {};
  Byte bytes[16];
  store(choices, v);
  store(bytes, min_u8(order, splat8(16)));
  for (Byte& byte : bytes) byte = choices[byte];
  return load(bytes);
}

// A quarter of some bytes as 32-bit values, in the order that packing by halves undoes. Signed
// bytes come out times 2^24.
struct Spreader {
  bool is_signed;
};
QK_INLINE Spreader spreader(bool is_signed) { return {is_signed}; }
QK_INLINE Ints spread(Ints bytes, size_t quarter, const Spreader& how) {
  const Ints words = quarter < 2 ? zip_low8(bytes, Ints(0)) : zip_high8(bytes, Ints(0));
  const Ints values = quarter % 2 == 0 ? zip_low16(words, Ints(0)) : zip_high16(words, Ints(0));
  return values << (how.is_signed ? 24 : 0);
}

// Loads that widen, and read only the bytes that they return.

template <class Scalar>
QK_INLINE Ints load_low(const void* from) {
  Scalar value;
  std::memcpy(&value, from, sizeof value);
  return as<Ints>(xsimd::batch<Scalar, Arch>(value));
}
// Like load_rows and store_rows, for the first 8 of each 16 bytes.
QK_INLINE Ints load_half_rows(const Byte* from, size_t /*stride*/) {
  return load_low<std::int64_t>(from);
}
QK_INLINE void store_half_rows(Byte* to, size_t /*stride*/, Ints v) { std::memcpy(to, &v, 8); }

QK_INLINE Ints load_u8_as16(const void* from) {
  return zip_low8(load_low<std::int64_t>(from), Ints(0));
}
QK_INLINE Ints load_s8_as16(const void* from) {
  const Ints bytes = load_low<std::int64_t>(from);
  return as<Ints>(as<Words>(zip_low8(bytes, bytes)) >> 8);
}
QK_INLINE Ints load_u8_as32(const void* from) {
  return zip_low16(zip_low8(load_low<std::int32_t>(from), Ints(0)), Ints(0));
}
QK_INLINE Ints load_s8_as32(const void* from) { return (load_u8_as32(from) << 24) >> 24; }

// Hides where a value came from, on sets where the compiler would load it again for each use.
QK_INLINE Ints in_register(Ints v) { return v; }

// xsimd has no dot product and no saturating pack, so SSE2 lends its own.

// Each lane of the total is a0 * b0 + a1 * b1 over its two signed 16-bit values. A set may keep
// such sums in another form until then.
using PairSums = Ints;
QK_INLINE PairSums as_pair_sums(Ints totals) { return totals; }
QK_INLINE Ints total(PairSums sums) { return sums; }
QK_INLINE Ints dot16(Ints a, Ints b) {
#if XSIMD_WITH_SSE2
  return _mm_madd_epi16(a, b);
#else
  return (a >> 16) * (b >> 16) + ((a << 16) >> 16) * ((b << 16) >> 16);
#endif
}
QK_INLINE Ints add_dot16(Ints sum, Ints a, Ints b) { return add32(sum, dot16(a, b)); }

// If true, add_word_dots does the same in one instruction.
inline constexpr bool has_word_dots = false;

QK_INLINE Ints add_dot16_at(Ints sum, Ints a, const void* b) {
  return add32(sum, dot16(a, load(b)));
}

// The upper 16 bits of each signed 16-bit product.
QK_INLINE Ints mul16_high(Ints a, Ints b) {
#if XSIMD_WITH_SSE2
  return _mm_mulhi_epi16(a, b);
#else
  const Ints even = (((a << 16) >> 16) * ((b << 16) >> 16)) >> 16;
  return (even & Ints(0xFFFF)) | (((a >> 16) * (b >> 16)) & Ints(~0xFFFF));
#endif
}

template <class To, class From>
QK_INLINE Ints pack_by_element(Ints a, Ints b, From low, From high) {
  constexpr size_t count = 32 / sizeof(From);
  From wide[count];
  To narrow[count];
  store(wide, a);
  store(wide + count / 2, b);
  for (size_t i = 0; i < count; ++i) narrow[i] = static_cast<To>(clamped(wide[i], low, high));
  return load(narrow);
}

// a's elements and then b's, saturated to half the width. By halves.
QK_INLINE Ints pack_s16(Ints a, Ints b) {
#if XSIMD_WITH_SSE2
  return _mm_packs_epi32(a, b);
#else
  return pack_by_element<std::int16_t, std::int32_t>(a, b, -32768, 32767);
#endif
}
QK_INLINE Ints pack_u8(Ints a, Ints b) {
#if XSIMD_WITH_SSE2
  return _mm_packus_epi16(a, b);
#else
  return pack_by_element<Byte, std::int16_t>(a, b, 0, 255);
#endif
}
// The upper 16 bits of each lane, in the same order.
QK_INLINE Ints pack_high16(Ints a, Ints b) { return pack_s16(a >> 16, b >> 16); }
// Those of four registers, saturated to bytes.
QK_INLINE Ints pack_high_u8(const Ints (&v)[4]) {
  return pack_u8(pack_high16(v[0], v[1]), pack_high16(v[2], v[3]));
}
// Puts the bytes of four registers that were packed by halves back in order.
QK_INLINE Ints unscramble(Ints v) { return v; }
// Its inverse: afterwards, widening by halves gives four registers in order.
QK_INLINE Ints scramble(Ints v) { return v; }
// Brings the first three lanes of each four to the front.
QK_INLINE Ints close_up_threes(Ints v) { return v; }

// Replaces each byte with its entry in a table of 256.
QK_INLINE Ints look_up(const Byte* table, Ints v) {
  Byte bytes[4 * lanes];
  store(bytes, v);
  for (Byte& byte : bytes) byte = table[byte];
  return load(bytes);
}

// If true, look_up_words replaces each 16 bits, which are below 256, with its entry in a table.
inline constexpr bool has_word_tables = false;

// Floats. Each operation rounds once, whatever the compiler's flags.

QK_INLINE Floats hidden(Floats v) {
#if QK_GNU && (QK_X86_64 || defined(__aarch64__))
  return opaque(v.data);
#elif QK_GNU
  __asm__ volatile("" : "+m"(v));
  return v;
#else
  return v;
#endif
}

QK_INLINE Floats as_floats(Ints v) { return as<Floats>(v); }
QK_INLINE Ints as_ints(Floats v) { return as<Ints>(v); }
QK_INLINE Floats to_floats(Ints v) { return xsimd::to_float(v); }
// With -ffast-math, a zero that the compiler could see would be dropped, whatever the other's sign.
QK_INLINE Floats add(Floats a, Floats b) { return hidden(hidden(a) + hidden(b)); }
QK_INLINE Floats sub(Floats a, Floats b) { return hidden(hidden(a) - hidden(b)); }
QK_INLINE Floats mul(Floats a, Floats b) { return hidden(a * b); }
QK_INLINE Floats div(Floats a, Floats b) {
#if QK_GNU && QK_X86_64 && defined(__AVX__)
  __asm__(QK_ASM3("vdivps", "%0", "%0", "%1") : "+x"(a.data) : "x"(b.data));
#elif QK_GNU && QK_X86_64
  __asm__(QK_ASM2("divps", "%0", "%1") : "+x"(a.data) : "x"(b.data));
#elif QK_X86_64
  a /= b;
#else
  // On Arm, xsimd's division only refines a reciprocal.
  float values[2][lanes];
  store(values[0], a);
  store(values[1], b);
  for (size_t i = 0; i < lanes; ++i) values[0][i] = exact_divide(values[0][i], values[1][i]);
  a = load_floats(values[0]);
#endif
  return a;
}
// a < b ? then : otherwise. Unlike min and max, this treats zeros of either sign alike everywhere.
QK_INLINE Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
  const Ints mask = as_ints(hidden(xsimd::bitwise_cast(a < b)));
  return as_floats((as_ints(then) & mask) | (as_ints(otherwise) & ~mask));
}
QK_INLINE Floats clamp(Floats v, Floats low, Floats high) {
  return if_less(high, v, high, if_less(v, low, low, v));
}
// These give b if the two are equal, or if either is a NaN.
QK_INLINE Floats min_or_second(Floats a, Floats b) { return if_less(a, b, a, b); }
QK_INLINE Floats max_or_second(Floats a, Floats b) { return if_less(b, a, a, b); }
// Sets every bit of a NaN. CPUs differ in the NaN that they make, and in which of two they pass on.
QK_INLINE Floats same_nan(Floats v) {
  const Ints bits = as_ints(hidden(v));
  return as_floats(bits | ((Ints(0x7F800000) - (bits & Ints(0x7FFFFFFF))) >> 31));
}

// If false, fma is right only where a * b + c is exact in double.
inline constexpr bool has_true_fma = false;
QK_INLINE Floats fma(Floats a, Floats b, Floats c) {
#if XSIMD_WITH_SSE2
  const __m128d low = _mm_add_pd(_mm_mul_pd(_mm_cvtps_pd(a), _mm_cvtps_pd(b)), _mm_cvtps_pd(c));
  const __m128d high =
      _mm_add_pd(_mm_mul_pd(_mm_cvtps_pd(_mm_movehl_ps(a, a)), _mm_cvtps_pd(_mm_movehl_ps(b, b))),
                 _mm_cvtps_pd(_mm_movehl_ps(c, c)));
  return hidden(_mm_movelh_ps(_mm_cvtpd_ps(opaque(low)), _mm_cvtpd_ps(opaque(high))));
#else
  float values[3][lanes];
  store(values[0], a);
  store(values[1], b);
  store(values[2], c);
  for (size_t i = 0; i < lanes; ++i) {
    values[0][i] = static_cast<float>(
        exact_add<double>(exact_multiply<double>(values[0][i], values[1][i]), values[2][i]));
  }
  return load_floats(values[0]);
#endif
}

QK_NOINLINE Floats add_product_by_lanes(Floats sum, Floats a, Floats b) {
  float values[3][lanes];
  store(values[0], a);
  store(values[1], b);
  store(values[2], sum);
  for (size_t i = 0; i < lanes; ++i)
    values[2][i] = exact_fma(values[0][i], values[1][i], values[2][i]);
  return load_floats(values[2]);
}

// sum + a * b with one rounding, for all values and on every instruction set.
QK_INLINE Floats add_product(Floats sum, Floats a, Floats b) {
#if XSIMD_WITH_SSE2
  const __m128 low = _mm_castpd_ps(opaque(_mm_add_pd(
      opaque(_mm_mul_pd(opaque(_mm_cvtps_pd(a)), opaque(_mm_cvtps_pd(b)))), _mm_cvtps_pd(sum))));
  const __m128 high =
      _mm_castpd_ps(opaque(_mm_add_pd(opaque(_mm_mul_pd(opaque(_mm_cvtps_pd(_mm_movehl_ps(a, a))),
                                                        opaque(_mm_cvtps_pd(_mm_movehl_ps(b, b))))),
                                      _mm_cvtps_pd(_mm_movehl_ps(sum, sum)))));
  // Rounding twice does harm only if the double lies halfway between two floats. Its last 29 bits
  // show that, unless the float is subnormal. Both are rare, and take the long way.
  const Ints last_bits = as_ints(_mm_shuffle_ps(low, high, 0x88)) & Ints(0x1FFFFFFF);
  const Ints magnitude = as_ints(_mm_shuffle_ps(low, high, 0xDD)) & Ints(0x7FFFFFFF);
  const auto is_subnormal = add32(magnitude, Ints(INT32_MAX)) < Ints(INT32_MIN + 0x380FFFFF);
  if (!xsimd::any((last_bits == Ints(0x10000000)) | is_subnormal))
    return hidden(
        _mm_movelh_ps(_mm_cvtpd_ps(_mm_castps_pd(low)), _mm_cvtpd_ps(_mm_castps_pd(high))));
#endif
  return add_product_by_lanes(sum, a, b);
}

// To nearest even within +-32767. Anything beyond stays beyond, and NaN counts as very negative.
QK_INLINE Ints round_to_ints(Floats v) {
#if QK_GNU && QK_X86_64 && !defined(__AVX__)
  // minps passes NaN on from its source operand, and the conversion turns it into INT32_MIN.
  Floats limited(32767.0F);
  __asm__(QK_ASM2("minps", "%0", "%1") : "+x"(limited.data) : "x"(v.data));
  return _mm_cvtps_epi32(limited);
#else
  const Ints bits = as_ints(hidden(v));
  const Ints magnitude = bits & Ints(0x7FFFFFFF);
  const Ints sign = (bits | (Ints(0x7F800000) - magnitude)) & Ints(INT32_MIN);
  const Floats limited = as_floats(sign | (xsimd::min)(magnitude, as_ints(Floats(32767.0F))));
  const Floats no_fraction_bits(12582912.0F);  // 1.5 * 2^23
  return as_ints(add(limited, no_fraction_bits)) - as_ints(no_fraction_bits);
#endif
}

// An integer less than 1 away, for any value that fits int32.
QK_INLINE Ints to_near_ints(Floats v) { return xsimd::to_int(v); }

// As round_to_ints, for values known to fit int32.
QK_INLINE Ints round_small_to_ints(Floats v) {
#if XSIMD_WITH_SSE2
  return _mm_cvtps_epi32(v);
#else
  return round_to_ints(v);
#endif
}

}  // namespace portable
}  // namespace QK_BUILD
}  // namespace qk::detail

#endif
