// Primitives for block-scaled weights, on each set that has a form of its own.
//
//   load_halves   Widens `lanes` finite float16 values.
//   add_codes     Adds to each lane the four products of its codes and its signed inputs.
//
// Codes are unsigned, unless the set has `signed_codes`. A set that `adds_in_words` adds each two
// products to 16 bits of the lane instead, and needs codes below 128.
#pragma once

#include "qk/simd/isas.hpp"

#define QK_HAS_KERNELS_FOR(set) (QK_COMPILES_KERNELS && (QK_BUILT_SETS & (set)))

#if QK_HAS_KERNELS_FOR(QK_SET_PORTABLE)
#include "qk/simd/portable.hpp"
QK_BEGIN_SET(portable)
inline constexpr bool signed_codes = false;
inline constexpr bool adds_in_words = false;

// No step meets a subnormal float, which the CPU may be set to flush.
QK_INLINE Floats load_halves(const void* from) {
  const Ints halves = zip_low16(splat32(0), load_low<std::int64_t>(from));
  const Ints magnitude = bit_and(halves, splat32(INT32_MAX));
  const Floats if_normal = as_floats(add32(shift_right32(magnitude, 3), splat32(112 << 23)));
  const Floats if_subnormal = sub(add(if_normal, if_normal), splat(0x1p-14F));
  return as_floats(
      bit_or(min32(as_ints(if_normal), as_ints(if_subnormal)), bit_xor(halves, magnitude)));
}
QK_INLINE Ints add_codes(Ints sums, Ints codes, Ints inputs) {
  const Ints even = mul16_high(shift_left16(inputs, 8), splat16(256));
  const Ints odd = mul16_high(inputs, splat16(256));
  return add_dot16(add_dot16(sums, bit_and(codes, splat16(0xFF)), even), high_bytes(codes), odd);
}
QK_END_SET
#endif

#if QK_HAS_KERNELS_FOR(QK_SET_AVX2)
#include "qk/simd/avx2.hpp"
QK_BEGIN_AVX2
QK_BEGIN_SET(avx2)
inline constexpr bool signed_codes = false;
inline constexpr bool adds_in_words = true;

QK_INLINE Floats load_halves(const void* from) {
#if QK_GNU
  // As assembly, F16C need not be among the features of every function that inlines this.
  Floats result;
  __asm__(QK_ASM2("vcvtph2ps", "%0", "%1") : "=x"(result) : "x"(load128(from)));
  return result;
#else
  return _mm256_cvtph_ps(load128(from));
#endif
}
QK_INLINE Ints add_codes(Ints sums, Ints codes, Ints inputs) {
  return add_dot8(sums, codes, inputs);
}
QK_END_SET
QK_END_TARGET
#endif

#if QK_HAS_KERNELS_FOR(QK_SET_AVX_VNNI)
#include "qk/simd/avx_vnni.hpp"
QK_BEGIN_AVX_VNNI
QK_BEGIN_SET(avx_vnni)
inline constexpr bool adds_in_words = false;
QK_INLINE Ints add_codes(Ints sums, Ints codes, Ints inputs) {
  return add_quads(sums, codes, inputs);
}
QK_END_SET
QK_END_TARGET
#endif

#if QK_HAS_KERNELS_FOR(QK_SET_AVX512_VNNI)
#include "qk/simd/avx512_vnni.hpp"
QK_BEGIN_AVX512_VNNI
QK_BEGIN_SET(avx512_vnni)
inline constexpr bool signed_codes = false;
inline constexpr bool adds_in_words = false;

QK_INLINE Floats load_halves(const void* from) {
#if QK_NEWER_ASSEMBLY
  Floats result;
  __asm__(QK_ASM2("vcvtph2ps", "%0", "%1") : "=v"(result) : "v"(avx2::load(from)));
  return result;
#else
  return _mm512_cvtph_ps(avx2::load(from));
#endif
}
QK_INLINE Ints add_codes(Ints sums, Ints codes, Ints inputs) {
  return add_quads(sums, codes, inputs);
}
QK_END_SET
QK_END_TARGET
#endif

#if QK_HAS_KERNELS_FOR(QK_SET_NEON)
#include "qk/simd/neon.hpp"
QK_BEGIN_SET(neon)
inline constexpr bool signed_codes = true;
inline constexpr bool adds_in_words = false;

QK_INLINE Floats load_halves(const void* from) {
  return vcvt_f32_f16(vreinterpret_f16_u8(load64(from)));
}
// No input is -128, so two products fit 16 bits.
QK_INLINE Ints add_codes(Ints sums, Ints codes, Ints inputs) {
  const int8x16_t a = vreinterpretq_s8_s32(codes);
  const int8x16_t b = vreinterpretq_s8_s32(inputs);
  return vpadalq_s16(sums,
                     vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
}
QK_END_SET
#endif

#if QK_HAS_KERNELS_FOR(QK_SET_NEON_DOT)
#include "qk/simd/neon_dot.hpp"
QK_BEGIN_SET(neon_dot)
QK_INLINE Ints add_codes(Ints sums, Ints codes, Ints inputs) {
  return add_quads(sums, inputs, codes);
}
QK_END_SET
#endif

#undef QK_HAS_KERNELS_FOR
