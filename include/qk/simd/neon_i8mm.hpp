// What the matrix extension adds to NEON: the primitives that product/dots/dot_kernels.hpp
// describes.
#pragma once

#include "qk/simd/neon_dot.hpp"

namespace qk::detail {
inline namespace QK_BUILD {
namespace neon_i8mm {

using namespace neon;
using neon_dot::DotInputs;
using neon_dot::load_inputs;
using neon_dot::load_weights;

inline constexpr DotFormat dot_format{8, 4, 2, true, 8};
inline constexpr TileShape dot_tiles[] = {{2, 1}, {2, 2}, {4, 1}};
inline constexpr TileShape finishing_shapes[] = {{4, 1}};

// smmla sums.4s, inputs.16b, weights.16b: two rows by two channels, over a depth of eight.
template <size_t part>
QK_INLINE Ints add_dots(Ints sums, Ints inputs, Ints weights) {
  __asm__(QK_NEON_ENCODED("0x4E80A400") : "+w"(sums) : "w"(inputs), "w"(weights));
  return sums;
}

// Turns two rows into registers that hold half of each, or back.
QK_INLINE void swap_halves(Ints& a, Ints& b) {
  const int64x2_t first = vreinterpretq_s64_s32(a);
  const int64x2_t second = vreinterpretq_s64_s32(b);
  a = as_ints(vzip1q_s64(first, second));
  b = as_ints(vzip2q_s64(first, second));
}

}  // namespace neon_i8mm
}  // namespace QK_BUILD
}  // namespace qk::detail
