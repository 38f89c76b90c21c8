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
inline constexpr TileShape finishing_shapes[] = {{4, 1}};

// sdot sums.4s, inputs.16b, weights.16b
QK_INLINE Ints add_quads(Ints sums, Ints inputs, Ints weights) {
  __asm__(QK_NEON_ENCODED("0x4E809400") : "+w"(sums) : "w"(inputs), "w"(weights));
  return sums;
}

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

}  // namespace neon_dot
}  // namespace QK_BUILD
}  // namespace qk::detail
