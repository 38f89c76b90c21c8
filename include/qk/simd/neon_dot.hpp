// What the dot product extension adds to NEON: the primitives that product/dots/dot_kernels.hpp
// describes.
#pragma once

#include "qk/simd/neon.hpp"

// An instruction on the registers %0, %1 and %2, by its encoding. Compilers and assemblers differ
// in how a function may use an extension that the file's flags lack, and some have no way at all.
#define QK_NEON_ENCODED(encoding)                                                                \
  ".ifndef .Lqk_v0\n"                                                                            \
  ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31" \
  "\n.set .Lqk_v\\n, \\n\n.endr\n.endif\n"                                                       \
  ".inst " encoding " + .Lqk_%0 + .Lqk_%1 * 32 + .Lqk_%2 * 65536"

namespace qk::detail {
inline namespace QK_BUILD {
namespace neon_dot {

using namespace neon;
using DotInputs = Ints;

inline constexpr DotFormat dot_format{4, 4, 1, true, 4};
inline constexpr TileShape dot_tiles[] = {{1, 1}, {1, 4}, {2, 2}, {4, 1}};

// sdot sums.4s, inputs.16b, weights.16b
QK_INLINE Ints add_quads(Ints sums, Ints inputs, Ints weights) {
  __asm__(QK_NEON_ENCODED("0x4E809400") : "+w"(sums) : "w"(inputs), "w"(weights));
  return sums;
}

QK_INLINE Ints load_piece(const Byte* from, size_t /*count*/) { return load(from); }
QK_INLINE Ints swap_lane_pairs(Ints v) { return vrev64q_s32(v); }
QK_INLINE Ints zip_low32(Ints a, Ints b) { return vzip1q_s32(a, b); }
QK_INLINE Ints zip_high32(Ints a, Ints b) { return vzip2q_s32(a, b); }

QK_INLINE Ints load_inputs(const Byte* from) { return load(from); }
QK_INLINE Ints load_weights(const Byte* from) { return load(from); }
// sdot sums.4s, weights.16b, inputs.4b[part]
template <size_t part>
QK_INLINE Ints add_dots(Ints sums, Ints inputs, Ints weights) {
  __asm__(QK_NEON_ENCODED("0x4F80E000 + %c3")
          : "+w"(sums)
          : "w"(weights), "w"(inputs), "n"(part % 2 << 21U | part / 2 << 11U));
  return sums;
}

struct PixelPair {
  Ints halves[2];
};
QK_INLINE PixelPair pair_pixels(const Byte* a, const Byte* b, Byte flip) {
  return {{zip_low8(load(a), load(b)) ^ splat8(flip), zip_high8(load(a), load(b)) ^ splat8(flip)}};
}
QK_INLINE void store_quads(Byte* to, const PixelPair& first, const PixelPair& second) {
  QK_UNROLL
  for (size_t half = 0; half < 2; ++half) {
    store(to + 32 * half, zip_low16(first.halves[half], second.halves[half]));
    store(to + 32 * half + 16, zip_high16(first.halves[half], second.halves[half]));
  }
}

}  // namespace neon_dot
}  // namespace QK_BUILD
}  // namespace qk::detail
