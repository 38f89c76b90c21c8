// What VNNI adds to AVX-512: the primitives that product/dots/dot_kernels.hpp describes.
#pragma once

#include "qk/simd/avx512.hpp"

#define QK_BEGIN_AVX512_VNNI \
  QK_BEGIN_NEWER_TARGET("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")

QK_BEGIN_AVX512_VNNI
namespace qk::detail {
inline namespace QK_BUILD {
namespace avx512_vnni {

using namespace avx512;
using avx512::copy_short;
using DotInputs = Ints;

inline constexpr DotFormat dot_format{4, 1, 1, false, 2};
inline constexpr TileShape dot_tiles[] = {{1, 4}, {2, 4}, {8, 1}, {6, 2}, {4, 4}, {6, 4}};
inline constexpr TileShape finishing_shapes[] = {{8, 1}, {6, 2}, {6, 4}};

// With the intrinsics, GCC copies and spills the sums of a tile in its inner loop.
QK_INLINE Ints add_quads(Ints sums, Ints inputs, Ints weights) {
#if QK_NEWER_ASSEMBLY
  __asm__(QK_ASM3("vpdpbusd", "%0", "%1", "%2") : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
#else
  return _mm512_dpbusd_epi32(sums, inputs, weights);
#endif
}

inline constexpr bool has_word_dots = true;
QK_INLINE Ints add_word_dots(Ints sums, Ints inputs, Ints weights) {
#if QK_NEWER_ASSEMBLY
  __asm__(QK_ASM3("vpdpwssd", "%0", "%1", "%2") : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
#else
  return _mm512_dpwssd_epi32(sums, inputs, weights);
#endif
}

QK_INLINE Ints load_inputs(const Byte* from) { return splat_from(from); }
QK_INLINE Ints load_weights(const Byte* from) { return load(from); }
template <size_t part>
QK_INLINE Ints add_dots(Ints sums, Ints inputs, Ints weights) {
  return add_quads(sums, inputs, weights);
}

}  // namespace avx512_vnni
}  // namespace QK_BUILD
}  // namespace qk::detail
QK_END_TARGET
