// The primitives of portable.hpp, wide_multiply.hpp and code_products.hpp for WebAssembly's
// SIMD128.
//
// An engine turns most of these into one instruction of its host. The forms here avoid those that
// take several on x86: float minimum and maximum with NaN, and the conversion of floats to
// integers.
#pragma once

#include <wasm_simd128.h>

#include <cstdint>

#include "qk/core/exact_float.hpp"

namespace qk::detail {
inline namespace QK_BUILD {
namespace wasm_simd128 {

using Ints = v128_t;
using Floats = float __attribute__((vector_size(16)));

inline constexpr size_t lanes = 4;
inline constexpr bool has_masks = false;
inline constexpr bool has_byte_products = false;
inline constexpr bool has_word_dots = false;
inline constexpr bool has_word_tables = false;

QK_INLINE Floats as_floats(Ints v) { return reinterpret_cast<Floats>(v); }
QK_INLINE Ints as_ints(Floats v) { return reinterpret_cast<Ints>(v); }

// Hides a value from the optimizer. It leaves nothing in the module.
template <class Vector>
QK_INLINE Vector hidden(Vector v) {
  __asm__("" : "+r"(v));
  return v;
}

// Memory.

QK_INLINE Ints load(const void* from) { return wasm_v128_load(from); }
QK_INLINE void store(void* to, Ints v) { wasm_v128_store(to, v); }
QK_INLINE Floats load_floats(const void* from) { return as_floats(load(from)); }
QK_INLINE void store(void* to, Floats v) { store(to, as_ints(v)); }
QK_INLINE void store_rows(Byte* to, size_t /*stride*/, Ints v) { store(to, v); }
QK_INLINE Ints load_rows(const Byte* from, size_t /*stride*/) { return load(from); }
QK_INLINE Ints load_rows_at(const Byte* from, const std::uint32_t* places) {
  return load(from + places[0]);
}
QK_INLINE Ints load_half_rows(const Byte* from, size_t /*stride*/) {
  return wasm_v128_load64_zero(from);
}
QK_INLINE void store_half_rows(Byte* to, size_t /*stride*/, Ints v) {
  wasm_v128_store64_lane(to, v, 0);
}
QK_INLINE Ints load_u8_as16(const void* from) { return wasm_u16x8_load8x8(from); }
QK_INLINE Ints load_s8_as16(const void* from) { return wasm_i16x8_load8x8(from); }
QK_INLINE Ints load_u8_as32(const void* from) {
  return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from)));
}
QK_INLINE Ints load_s8_as32(const void* from) {
  return wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from)));
}

QK_INLINE Ints splat32(std::int32_t value) { return wasm_i32x4_splat(value); }
QK_INLINE Ints splat16(std::int32_t v) { return wasm_i16x8_splat(static_cast<std::int16_t>(v)); }
QK_INLINE Ints splat8(Byte value) { return wasm_u8x16_splat(value); }
QK_INLINE Floats splat(float value) { return as_floats(wasm_f32x4_splat(value)); }
QK_INLINE Ints splat_from(const void* from) { return wasm_v128_load32_splat(from); }
QK_INLINE Ints in_register(Ints v) { return v; }

// Integer arithmetic.

QK_INLINE Ints add32(Ints a, Ints b) { return wasm_i32x4_add(a, b); }
QK_INLINE Ints sub32(Ints a, Ints b) { return wasm_i32x4_sub(a, b); }
QK_INLINE Ints mul32(Ints a, Ints b) { return wasm_i32x4_mul(a, b); }
QK_INLINE Ints min32(Ints a, Ints b) { return wasm_i32x4_min(a, b); }
QK_INLINE Ints max32(Ints a, Ints b) { return wasm_i32x4_max(a, b); }
QK_INLINE Ints shift_left32(Ints v, int bits) {
  return wasm_i32x4_shl(v, static_cast<std::uint32_t>(bits));
}
QK_INLINE Ints shift_right32(Ints v, int bits) {
  return wasm_i32x4_shr(v, static_cast<std::uint32_t>(bits));
}
QK_INLINE Ints add16(Ints a, Ints b) { return wasm_i16x8_add(a, b); }
QK_INLINE Ints sub16(Ints a, Ints b) { return wasm_i16x8_sub(a, b); }
QK_INLINE Ints mul16(Ints a, Ints b) { return wasm_i16x8_mul(a, b); }
QK_INLINE Ints shift_left16(Ints v, int bits) {
  return wasm_i16x8_shl(v, static_cast<std::uint32_t>(bits));
}
QK_INLINE Ints high_bytes(Ints v) { return wasm_u16x8_shr(v, 8); }
QK_INLINE Ints add16_saturating(Ints a, Ints b) { return wasm_i16x8_add_sat(a, b); }
QK_INLINE Ints min_u8(Ints a, Ints b) { return wasm_u8x16_min(a, b); }
QK_INLINE Ints max_u8(Ints a, Ints b) { return wasm_u8x16_max(a, b); }
QK_INLINE Ints min_u16(Ints a, Ints b) { return wasm_u16x8_min(a, b); }
QK_INLINE bool any_negative32(Ints v) { return wasm_i32x4_bitmask(v) != 0; }
QK_INLINE Ints bit_and(Ints a, Ints b) { return wasm_v128_and(a, b); }
QK_INLINE Ints bit_xor(Ints a, Ints b) { return wasm_v128_xor(a, b); }
QK_INLINE Ints bit_or(Ints a, Ints b) { return wasm_v128_or(a, b); }

using PairSums = Ints;
QK_INLINE PairSums as_pair_sums(Ints totals) { return totals; }
QK_INLINE Ints total(PairSums sums) { return sums; }
QK_INLINE Ints dot16(Ints a, Ints b) { return wasm_i32x4_dot_i16x8(a, b); }
QK_INLINE Ints add_dot16(Ints sum, Ints a, Ints b) { return add32(sum, dot16(a, b)); }
QK_INLINE Ints add_dot16_at(Ints sum, Ints a, const void* b) { return add_dot16(sum, a, load(b)); }

// Moving elements.

QK_INLINE Ints even_lanes(Ints a, Ints b) { return wasm_i32x4_shuffle(a, b, 0, 2, 4, 6); }
QK_INLINE Ints odd_lanes(Ints a, Ints b) { return wasm_i32x4_shuffle(a, b, 1, 3, 5, 7); }
template <size_t distance>
QK_INLINE Ints swap_lanes(Ints v) {
  return wasm_i32x4_shuffle(v, v, distance, 1 ^ distance, 2 ^ distance, 3 ^ distance);
}
// Clang would merge a chain of zips into shuffles that no host has an instruction for.
QK_INLINE Ints zip_low8(Ints a, Ints b) {
  return hidden(wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
}
QK_INLINE Ints zip_high8(Ints a, Ints b) {
  return hidden(
      wasm_i8x16_shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31));
}
QK_INLINE Ints zip_low16(Ints a, Ints b) {
  return hidden(wasm_i16x8_shuffle(a, b, 0, 8, 1, 9, 2, 10, 3, 11));
}
QK_INLINE Ints zip_high16(Ints a, Ints b) {
  return hidden(wasm_i16x8_shuffle(a, b, 4, 12, 5, 13, 6, 14, 7, 15));
}
QK_INLINE Ints zip_low32(Ints a, Ints b) { return wasm_i32x4_shuffle(a, b, 0, 4, 1, 5); }
QK_INLINE Ints zip_high32(Ints a, Ints b) { return wasm_i32x4_shuffle(a, b, 2, 6, 3, 7); }
QK_INLINE Ints lanes_twice(Ints v, size_t half) {
  return half == 0 ? zip_low32(v, v) : zip_high32(v, v);
}
QK_INLINE Ints shuffle8(Ints v, Ints order) { return wasm_i8x16_swizzle(v, order); }

QK_INLINE std::int32_t sum32(Ints v) {
  v = add32(v, swap_lanes<2>(v));
  return wasm_i32x4_extract_lane(add32(v, swap_lanes<1>(v)), 0);
}
QK_INLINE Byte largest_u8(Ints v) {
  v = max_u8(v, swap_lanes<2>(v));
  v = max_u8(v, swap_lanes<1>(v));
  v = max_u8(v, wasm_u32x4_shr(v, 16));
  return wasm_u8x16_extract_lane(max_u8(v, high_bytes(v)), 0);
}

struct Spreader {
  int shift;
};
QK_INLINE Spreader spreader(bool is_signed) { return {is_signed ? 24 : 0}; }
QK_INLINE Ints spread(Ints bytes, size_t quarter, const Spreader& how) {
  const Ints words =
      quarter < 2 ? wasm_u16x8_extend_low_u8x16(bytes) : wasm_u16x8_extend_high_u8x16(bytes);
  return shift_left32(
      quarter % 2 == 0 ? wasm_u32x4_extend_low_u16x8(words) : wasm_u32x4_extend_high_u16x8(words),
      how.shift);
}

QK_INLINE Ints pack_s16(Ints a, Ints b) { return wasm_i16x8_narrow_i32x4(a, b); }
QK_INLINE Ints pack_u8(Ints a, Ints b) { return wasm_u8x16_narrow_i16x8(a, b); }
QK_INLINE Ints pack_high16(Ints a, Ints b) {
  return pack_s16(shift_right32(a, 16), shift_right32(b, 16));
}
QK_INLINE Ints pack_high_u8(const Ints (&v)[4]) {
  return pack_u8(pack_high16(v[0], v[1]), pack_high16(v[2], v[3]));
}
QK_INLINE Ints mul16_high(Ints a, Ints b) {
  return pack_high16(wasm_i32x4_extmul_low_i16x8(a, b), wasm_i32x4_extmul_high_i16x8(a, b));
}
QK_INLINE Ints unscramble(Ints v) { return v; }
QK_INLINE Ints scramble(Ints v) { return v; }
QK_INLINE Ints close_up_threes(Ints v) { return v; }

// Sixteen swizzles would be slower.
QK_INLINE Ints look_up(const Byte* table, Ints v) {
  Byte bytes[4 * lanes];
  store(bytes, v);
  QK_UNROLL
  for (Byte& byte : bytes) byte = table[byte];
  return load(bytes);
}

// Floats.

QK_INLINE Floats to_floats(Ints v) { return as_floats(wasm_f32x4_convert_i32x4(v)); }
QK_INLINE Floats add(Floats a, Floats b) { return hidden(hidden(a) + hidden(b)); }
QK_INLINE Floats sub(Floats a, Floats b) { return hidden(hidden(a) - hidden(b)); }
QK_INLINE Floats mul(Floats a, Floats b) { return hidden(hidden(a) * hidden(b)); }
// As assembly, two divisions by one value cannot become products with its reciprocal.
QK_INLINE Floats div(Floats a, Floats b) {
  Floats quotient;
  __asm__("local.get %1\nlocal.get %2\nf32x4.div\nlocal.set %0" : "=r"(quotient) : "r"(a), "r"(b));
  return quotient;
}
QK_INLINE Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
  const Ints less = hidden(wasm_f32x4_lt(as_ints(a), as_ints(b)));
  return as_floats(wasm_v128_bitselect(as_ints(then), as_ints(otherwise), less));
}
// These two instructions give their first operand unless the second is less, or greater.
QK_INLINE Floats min_or_second(Floats a, Floats b) {
  return hidden(as_floats(wasm_f32x4_pmin(hidden(as_ints(b)), hidden(as_ints(a)))));
}
QK_INLINE Floats max_or_second(Floats a, Floats b) {
  return hidden(as_floats(wasm_f32x4_pmax(hidden(as_ints(b)), hidden(as_ints(a)))));
}
QK_INLINE Floats clamp(Floats v, Floats low, Floats high) {
  return min_or_second(high, max_or_second(low, v));
}
QK_INLINE Floats same_nan(Floats v) {
  const Ints bits = hidden(as_ints(v));
  return as_floats(
      bit_or(bits, wasm_i32x4_gt(bit_and(bits, splat32(INT32_MAX)), splat32(0x7F800000))));
}

// Even relaxed SIMD's multiply-add may round twice, so these work in double.
inline constexpr bool has_true_fma = false;

struct Longs {
  Ints first;
  Ints second;
};
QK_INLINE Ints upper_half(Ints v) { return wasm_i64x2_shuffle(v, v, 1, 1); }
QK_INLINE Ints multiply_add_lower_half(Ints a, Ints b, Ints c) {
  const Ints product = hidden(wasm_f64x2_mul(hidden(wasm_f64x2_promote_low_f32x4(a)),
                                             hidden(wasm_f64x2_promote_low_f32x4(b))));
  return hidden(wasm_f64x2_add(product, wasm_f64x2_promote_low_f32x4(c)));
}
QK_INLINE Longs multiply_add_in_double(Floats a, Floats b, Floats c) {
  return {multiply_add_lower_half(as_ints(a), as_ints(b), as_ints(c)),
          multiply_add_lower_half(upper_half(as_ints(a)), upper_half(as_ints(b)),
                                  upper_half(as_ints(c)))};
}
QK_INLINE Floats narrowed(const Longs& doubles) {
  return hidden(as_floats(wasm_i64x2_shuffle(wasm_f32x4_demote_f64x2_zero(doubles.first),
                                             wasm_f32x4_demote_f64x2_zero(doubles.second), 0, 2)));
}
QK_INLINE Floats fma(Floats a, Floats b, Floats c) {
  return narrowed(multiply_add_in_double(a, b, c));
}

QK_NOINLINE Floats add_product_by_lanes(Floats sum, Floats a, Floats b) {
  for (size_t i = 0; i < lanes; ++i) sum[i] = exact_fma(a[i], b[i], sum[i]);
  return sum;
}

// As in portable.hpp, the rare doubles that a second rounding could harm take the long way.
QK_INLINE Floats add_product(Floats sum, Floats a, Floats b) {
  const Longs wide = multiply_add_in_double(a, b, sum);
  const Ints last_bits = shift_left32(even_lanes(wide.first, wide.second), 3);
  const Ints magnitude = bit_and(odd_lanes(wide.first, wide.second), splat32(INT32_MAX));
  const Ints is_halfway = wasm_i32x4_eq(last_bits, splat32(INT32_MIN));
  const Ints is_subnormal =
      wasm_i32x4_lt(add32(magnitude, splat32(INT32_MAX)), splat32(INT32_MIN + 0x380FFFFF));
  if (QK_RARELY(wasm_v128_any_true(bit_or(is_halfway, is_subnormal))))
    return add_product_by_lanes(sum, a, b);
  return narrowed(wide);
}

// The bits of a positive float grow with it, so a large value stays large without a bound.
QK_INLINE Ints round_small_to_ints(Floats v) {
  const Floats no_fraction_bits = hidden(splat(12582912.0F));  // 1.5 * 2^23
  const Ints shifted = as_ints(hidden(hidden(v) + no_fraction_bits));
  return sub32(max32(shifted, splat32(0)), as_ints(no_fraction_bits));
}
QK_INLINE Ints round_to_ints(Floats v) {
  return round_small_to_ints(min_or_second(max_or_second(v, splat(-32768.0F)), splat(32767.0F)));
}
QK_INLINE Ints to_near_ints(Floats v) { return wasm_i32x4_trunc_sat_f32x4(as_ints(v)); }

// Products of 64 bits.

QK_INLINE Longs longs_of(Ints low, Ints high) {
  return {zip_low32(low, high), zip_high32(low, high)};
}
QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c) {
  return odd_lanes(wasm_i64x2_add(wasm_i64x2_extmul_low_i32x4(a, b), c.first),
                   wasm_i64x2_add(wasm_i64x2_extmul_high_i32x4(a, b), c.second));
}
using WideFactors = Ints;
QK_INLINE WideFactors wide_factors(Ints b) { return b; }
QK_INLINE Ints multiply_high(Ints a, WideFactors b) {
  return multiply_high(a, b, longs_of(splat32(0), splat32(0)));
}
QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c, const Longs& negative_c) {
  const Longs sign = longs_of(shift_right32(a, 31), shift_right32(a, 31));
  return multiply_high(a, b,
                       {wasm_v128_bitselect(negative_c.first, c.first, sign.first),
                        wasm_v128_bitselect(negative_c.second, c.second, sign.second)});
}
// No instruction has a count for each lane, so Clang shifts them one by one.
QK_INLINE Ints shift_right_by(Ints v, Ints bits) { return v >> bits; }
QK_INLINE Ints multiply_lower_half_truncated(Ints a, Ints b) {
  const Ints product = hidden(wasm_f64x2_mul(wasm_f64x2_convert_low_i32x4(a), b));
  return wasm_i32x4_trunc_sat_f64x2_zero(product);
}
QK_INLINE Ints multiply_truncated(Ints a, const Longs& b) {
  const Ints products =
      wasm_i64x2_shuffle(multiply_lower_half_truncated(a, b.first),
                         multiply_lower_half_truncated(upper_half(a), b.second), 0, 2);
  return min32(max32(products, splat32(-(1 << 30))), splat32(1 << 30));
}

// Block-scaled weights.

inline constexpr bool signed_codes = false;

// WebAssembly never flushes a subnormal, so one multiply moves the exponent.
QK_INLINE Floats load_halves(const void* from) {
  const Ints halves = shift_left32(wasm_i32x4_load16x4(from), 13);
  return mul(as_floats(bit_and(halves, splat32(INT32_MIN | 0x0FFFFFFF))), splat(0x1p112F));
}

#if defined(__wasm_relaxed_simd__)
// Hosts differ on a second operand of 128 or more, and on a sum of two products beyond 16 bits.
// These codes are below 64, so neither arises, and the result is the same everywhere.
inline constexpr bool adds_in_words = true;
QK_INLINE Ints add_codes(Ints sums, Ints codes, Ints inputs) {
  return add16(sums, wasm_i16x8_relaxed_dot_i8x16_i7x16(inputs, codes));
}
#else
inline constexpr bool adds_in_words = false;
QK_INLINE Ints add_codes(Ints sums, Ints codes, Ints inputs) {
  const Ints even = wasm_i16x8_shr(shift_left16(inputs, 8), 8);
  const Ints odd = wasm_i16x8_shr(inputs, 8);
  return add_dot16(add_dot16(sums, bit_and(codes, splat16(0xFF)), even), high_bytes(codes), odd);
}
#endif

}  // namespace wasm_simd128
}  // namespace QK_BUILD
}  // namespace qk::detail
