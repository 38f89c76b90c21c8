// The primitives of portable.hpp and product/dots/dot_kernels.hpp for the NEON of every 64-bit Arm
// CPU.
#pragma once

#include <arm_neon.h>

#include <cstdint>
#include <cstring>

#include "qk/core/exact_float.hpp"
#include "qk/simd/dot_format.hpp"

namespace qk::detail {
inline namespace QK_BUILD {
namespace neon {

using Ints = int32x4_t;
using Floats = float32x4_t;

inline constexpr size_t lanes = 4;
inline constexpr bool has_masks = false;
inline constexpr bool has_byte_products = true;

template <class Vector>
QK_INLINE Ints as_ints(Vector v) {
  return reinterpret_cast<Ints>(v);
}
QK_INLINE Floats as_floats(Ints v) { return vreinterpretq_f32_s32(v); }
QK_INLINE uint32x4_t u32(Ints v) { return vreinterpretq_u32_s32(v); }
QK_INLINE uint16x8_t u16(Ints v) { return vreinterpretq_u16_s32(v); }
QK_INLINE int16x8_t s16(Ints v) { return vreinterpretq_s16_s32(v); }
QK_INLINE uint8x16_t u8(Ints v) { return vreinterpretq_u8_s32(v); }

QK_INLINE uint8x8_t load64(const void* from) { return vld1_u8(static_cast<const Byte*>(from)); }
QK_INLINE Ints load(const void* from) { return as_ints(vld1q_u8(static_cast<const Byte*>(from))); }
QK_INLINE void store(void* to, Ints v) { vst1q_u8(static_cast<Byte*>(to), u8(v)); }
QK_INLINE Floats load_floats(const void* from) { return as_floats(load(from)); }
QK_INLINE void store(void* to, Floats v) { store(to, as_ints(v)); }
QK_INLINE void store_rows(Byte* to, size_t /*stride*/, Ints v) { store(to, v); }
QK_INLINE Ints load_rows(const Byte* from, size_t /*stride*/) { return load(from); }
QK_INLINE Ints load_rows_at(const Byte* from, const std::uint32_t* places) {
  return load(from + places[0]);
}
QK_INLINE Ints load_half_rows(const Byte* from, size_t /*stride*/) {
  return as_ints(vcombine_u8(load64(from), vdup_n_u8(0)));
}
QK_INLINE void store_half_rows(Byte* to, size_t /*stride*/, Ints v) {
  vst1_u8(to, vget_low_u8(u8(v)));
}

QK_INLINE Ints splat32(std::int32_t value) { return vdupq_n_s32(value); }
QK_INLINE Ints splat16(std::int32_t v) {
  return as_ints(vdupq_n_s16(static_cast<std::int16_t>(v)));
}
QK_INLINE Ints splat8(Byte value) { return as_ints(vdupq_n_u8(value)); }
QK_INLINE Floats splat(float value) { return vdupq_n_f32(value); }
QK_INLINE Ints splat_from(const void* from) { return splat32(read_int32(from)); }

QK_INLINE Ints add32(Ints a, Ints b) { return as_ints(u32(a) + u32(b)); }
QK_INLINE Ints sub32(Ints a, Ints b) { return as_ints(u32(a) - u32(b)); }
QK_INLINE Ints mul32(Ints a, Ints b) { return as_ints(u32(a) * u32(b)); }
QK_INLINE Ints min32(Ints a, Ints b) { return vminq_s32(a, b); }
QK_INLINE Ints max32(Ints a, Ints b) { return vmaxq_s32(a, b); }
QK_INLINE Ints shift_left32(Ints v, int bits) { return as_ints(u32(v) << u32(splat32(bits))); }
QK_INLINE Ints shift_right32(Ints v, int bits) { return v >> splat32(bits); }
QK_INLINE Ints add16(Ints a, Ints b) { return as_ints(u16(a) + u16(b)); }
QK_INLINE Ints sub16(Ints a, Ints b) { return as_ints(u16(a) - u16(b)); }
QK_INLINE Ints mul16(Ints a, Ints b) { return as_ints(u16(a) * u16(b)); }
QK_INLINE Ints shift_left16(Ints v, int bits) { return as_ints(u16(v) << u16(splat16(bits))); }
QK_INLINE Ints high_bytes(Ints v) { return as_ints(vshrq_n_u16(u16(v), 8)); }
QK_INLINE Ints add16_saturating(Ints a, Ints b) { return as_ints(vqaddq_s16(s16(a), s16(b))); }
QK_INLINE Ints min_u8(Ints a, Ints b) { return as_ints(vminq_u8(u8(a), u8(b))); }
QK_INLINE Ints max_u8(Ints a, Ints b) { return as_ints(vmaxq_u8(u8(a), u8(b))); }
QK_INLINE Ints min_u16(Ints a, Ints b) { return as_ints(vminq_u16(u16(a), u16(b))); }
QK_INLINE bool any_negative32(Ints v) { return vminvq_s32(v) < 0; }
QK_INLINE Ints bit_and(Ints a, Ints b) { return a & b; }
QK_INLINE Ints bit_xor(Ints a, Ints b) { return a ^ b; }
QK_INLINE Ints bit_or(Ints a, Ints b) { return a | b; }
QK_INLINE std::int32_t sum32(Ints v) { return static_cast<std::int32_t>(vaddvq_u32(u32(v))); }

QK_INLINE Byte largest_u8(Ints v) { return vmaxvq_u8(u8(v)); }
QK_INLINE Ints even_lanes(Ints a, Ints b) { return vuzp1q_s32(a, b); }
QK_INLINE Ints odd_lanes(Ints a, Ints b) { return vuzp2q_s32(a, b); }
QK_INLINE Ints lanes_twice(Ints v, size_t half) {
  return half == 0 ? vzip1q_s32(v, v) : vzip2q_s32(v, v);
}
template <size_t distance>
QK_INLINE Ints swap_lanes(Ints v) {
  return distance == 1 ? vrev64q_s32(v) : vextq_s32(v, v, 2);
}

QK_INLINE Ints zip_low8(Ints a, Ints b) { return as_ints(vzip1q_u8(u8(a), u8(b))); }
QK_INLINE Ints zip_high8(Ints a, Ints b) { return as_ints(vzip2q_u8(u8(a), u8(b))); }
QK_INLINE Ints zip_low16(Ints a, Ints b) { return as_ints(vzip1q_u16(u16(a), u16(b))); }
QK_INLINE Ints zip_high16(Ints a, Ints b) { return as_ints(vzip2q_u16(u16(a), u16(b))); }
QK_INLINE Ints zip_low32(Ints a, Ints b) { return vzip1q_s32(a, b); }
QK_INLINE Ints zip_high32(Ints a, Ints b) { return vzip2q_s32(a, b); }
QK_INLINE Ints shuffle8(Ints v, Ints order) { return as_ints(vqtbl1q_u8(u8(v), u8(order))); }

struct Spreader {
  Ints orders[4];
};
QK_INLINE Spreader spreader(bool is_signed) {
  const Ints unused = splat32(is_signed ? 0x00FFFFFF : ~0xFF);
  Spreader result;
  QK_UNROLL
  for (int i = 0; i < 4; ++i)
    result.orders[i] = shift_left32(Ints{0, 1, 2, 3} + 4 * i, is_signed ? 24 : 0) | unused;
  return result;
}
QK_INLINE Ints spread(Ints bytes, size_t quarter, const Spreader& how) {
  return as_ints(vqtbl1q_u8(u8(bytes), u8(how.orders[quarter])));
}

QK_INLINE uint8x8_t load32(const void* from) {
  return vreinterpret_u8_s32(vdup_n_s32(read_int32(from)));
}
QK_INLINE Ints load_u8_as16(const void* from) { return as_ints(vmovl_u8(load64(from))); }
QK_INLINE Ints load_s8_as16(const void* from) {
  return as_ints(vmovl_s8(vreinterpret_s8_u8(load64(from))));
}
QK_INLINE Ints load_u8_as32(const void* from) {
  return as_ints(vmovl_u16(vget_low_u16(vmovl_u8(load32(from)))));
}
QK_INLINE Ints load_s8_as32(const void* from) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(load32(from)))));
}

QK_INLINE Ints in_register(Ints v) { return v; }

inline constexpr bool has_word_dots = false;

// NEON multiplies and adds lane by lane, so the two products of a pair meet only at the end.
struct PairSums {
  Ints low;
  Ints high;
};
QK_INLINE PairSums as_pair_sums(Ints totals) {
  return {zip_low32(totals, splat32(0)), zip_high32(totals, splat32(0))};
}
QK_INLINE Ints total(PairSums sums) { return vpaddq_s32(sums.low, sums.high); }
QK_INLINE PairSums dot16(Ints a, Ints b) {
  return {vmull_s16(vget_low_s16(s16(a)), vget_low_s16(s16(b))), vmull_high_s16(s16(a), s16(b))};
}
QK_INLINE PairSums add_dot16(PairSums sums, Ints a, Ints b) {
  __asm__("smlal %0.4s, %1.4h, %2.4h" : "+w"(sums.low) : "w"(a), "w"(b));
  __asm__("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sums.high) : "w"(a), "w"(b));
  return sums;
}
QK_INLINE PairSums add_dot16_at(PairSums sums, Ints a, const void* b) {
  return add_dot16(sums, a, load(b));
}
QK_INLINE Ints mul16_high(Ints a, Ints b) {
  const PairSums products = dot16(a, b);
  return as_ints(vuzp2q_s16(s16(products.low), s16(products.high)));
}

QK_INLINE Ints pack_s16(Ints a, Ints b) { return as_ints(vqmovn_high_s32(vqmovn_s32(a), b)); }
QK_INLINE Ints pack_u8(Ints a, Ints b) {
  return as_ints(vqmovun_high_s16(vqmovun_s16(s16(a)), s16(b)));
}
QK_INLINE Ints pack_high16(Ints a, Ints b) { return as_ints(vuzp2q_s16(s16(a), s16(b))); }
QK_INLINE Ints pack_high_u8(const Ints (&v)[4]) {
  return pack_u8(pack_high16(v[0], v[1]), pack_high16(v[2], v[3]));
}
QK_INLINE Ints unscramble(Ints v) { return v; }
QK_INLINE Ints scramble(Ints v) { return v; }
QK_INLINE Ints close_up_threes(Ints v) { return v; }

inline constexpr bool has_word_tables = false;

// Each instruction reads 64 entries, and leaves the bytes whose index lies beyond them.
QK_INLINE Ints look_up(const Byte* table, Ints v) {
  uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), u8(v));
  QK_UNROLL
  for (size_t first = 64; first < 256; first += 64) {
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), u8(v ^ splat8(static_cast<Byte>(first))));
  }
  return as_ints(found);
}

// Float steps are assembly, which no compiler flag can fuse, reorder or approximate.
#define QK_NEON_FLOAT_STEP(name, instruction)                                     \
  QK_INLINE Floats name(Floats a, Floats b) {                                     \
    Floats result;                                                                \
    __asm__(#instruction " %0.4s, %1.4s, %2.4s" : "=w"(result) : "w"(a), "w"(b)); \
    return result;                                                                \
  }
QK_NEON_FLOAT_STEP(add, fadd)
QK_NEON_FLOAT_STEP(sub, fsub)
QK_NEON_FLOAT_STEP(mul, fmul)
QK_NEON_FLOAT_STEP(div, fdiv)
QK_NEON_FLOAT_STEP(least_number, fminnm)
QK_NEON_FLOAT_STEP(greatest_number, fmaxnm)
QK_NEON_FLOAT_STEP(greater_mask, fcmgt)
QK_NEON_FLOAT_STEP(equal_mask, fcmeq)
#undef QK_NEON_FLOAT_STEP

QK_INLINE Floats to_floats(Ints v) { return vcvtq_f32_s32(v); }
QK_INLINE Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
  return vbslq_f32(u32(as_ints(greater_mask(b, a))), then, otherwise);
}
QK_INLINE Floats clamp(Floats v, Floats low, Floats high) {
  return if_less(high, v, high, if_less(v, low, low, v));
}
QK_INLINE Floats min_or_second(Floats a, Floats b) { return if_less(a, b, a, b); }
QK_INLINE Floats max_or_second(Floats a, Floats b) { return if_less(b, a, a, b); }
QK_INLINE Floats same_nan(Floats v) { return as_floats(as_ints(v) | ~as_ints(equal_mask(v, v))); }

inline constexpr bool has_true_fma = true;
QK_INLINE Floats fma(Floats a, Floats b, Floats c) {
  __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
  return c;
}

QK_INLINE Floats add_product(Floats sum, Floats a, Floats b) { return fma(a, b, sum); }

QK_INLINE Ints round_small_to_ints(Floats v) { return vcvtnq_s32_f32(v); }
QK_INLINE Ints to_near_ints(Floats v) { return round_small_to_ints(v); }
// `v` comes from arithmetic, so a NaN is quiet, and gives way to the lower bound.
QK_INLINE Ints round_to_ints(Floats v) {
  return round_small_to_ints(least_number(greatest_number(v, splat(-32768.0F)), splat(32767.0F)));
}

// A product of two bytes fits 16 bits. A sum of two may not, so each is widened at once.
using DotInputs = int8x8_t;
inline constexpr DotFormat dot_format{2, 1, 1, true, 2};
// In-order cores need the products well before their adds, and those take registers too.
inline constexpr TileShape dot_tiles[] = {{1, 1}, {1, 2}, {2, 1}, {3, 1}};
inline constexpr TileShape finishing_shapes[] = {{3, 1}};

QK_INLINE int8x8_t load_inputs(const Byte* from) {
  std::int16_t pair;
  std::memcpy(&pair, from, sizeof pair);
  return vreinterpret_s8_s16(vdup_n_s16(pair));
}
QK_INLINE int8x8_t load_weights(const Byte* from) { return vreinterpret_s8_u8(load64(from)); }
template <size_t part>
QK_INLINE Ints add_dots(Ints sums, int8x8_t inputs, int8x8_t weights) {
  return vpadalq_s16(sums, vmull_s8(inputs, weights));
}

template <size_t quarters>
QK_INLINE void store_piece(Byte* to, Ints codes, size_t /*piece*/, size_t /*count*/) {
  store(to, codes);
}

}  // namespace neon
}  // namespace QK_BUILD
}  // namespace qk::detail
