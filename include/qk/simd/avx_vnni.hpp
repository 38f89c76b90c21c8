// What AVX-VNNI adds to AVX2: the primitives that product/dots/dot_kernels.hpp describes.
#pragma once

#include "qk/simd/avx2.hpp"

#define QK_BEGIN_AVX_VNNI QK_BEGIN_NEWER_TARGET("avx2,fma,avxvnni")

QK_BEGIN_AVX_VNNI
namespace qk::detail {
inline namespace QK_BUILD {
namespace avx_vnni {

using namespace avx2;
using DotInputs = Ints;

inline constexpr DotFormat dot_format{4, 1, 1, false, 2};
inline constexpr TileShape dot_tiles[] = {{2, 2}, {1, 4}, {6, 1}, {3, 2}};
inline constexpr TileShape finishing_shapes[] = {{6, 1}, {3, 2}};

// With the intrinsics, GCC copies and spills the sums of a tile in its inner loop.
QK_INLINE Ints add_quads(Ints sums, Ints inputs, Ints weights) {
#if QK_NEWER_ASSEMBLY
  __asm__(QK_ASM3("%{vex%} vpdpbusd", "%0", "%1", "%2") : "+x"(sums) : "x"(inputs), "x"(weights));
  return sums;
#else
  return _mm256_dpbusd_avx_epi32(sums, inputs, weights);
#endif
}

inline constexpr bool has_word_dots = true;
QK_INLINE Ints add_word_dots(Ints sums, Ints inputs, Ints weights) {
#if QK_NEWER_ASSEMBLY
  __asm__(QK_ASM3("%{vex%} vpdpwssd", "%0", "%1", "%2") : "+x"(sums) : "x"(inputs), "x"(weights));
  return sums;
#else
  return _mm256_dpwssd_avx_epi32(sums, inputs, weights);
#endif
}

QK_INLINE Ints load_inputs(const Byte* from) { return splat_from(from); }
QK_INLINE Ints load_weights(const Byte* from) { return load(from); }
template <size_t part>
QK_INLINE Ints add_dots(Ints sums, Ints inputs, Ints weights) {
  return add_quads(sums, inputs, weights);
}

template <size_t quarters>
QK_INLINE void store_piece(Byte* to, Ints codes, size_t piece, size_t /*count*/) {
  if (quarters == 4) return store(to, codes);
  store128(to, piece == 0 ? _mm256_castsi256_si128(codes) : _mm256_extracti128_si256(codes, 1));
}

}  // namespace avx_vnni
}  // namespace QK_BUILD
}  // namespace qk::detail
QK_END_TARGET
