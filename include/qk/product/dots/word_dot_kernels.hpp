// The tiles of tiles.hpp on pairs of 16-bit values, where one instruction multiplies and adds those
// too. A pair takes the place of four bytes, and the set has it as add_word_dots.
#pragma once

#include "qk/product/dots/tiles.hpp"

namespace qk::detail {

struct WordDotKernels {
  size_t row_unit;  // Of its largest tile.
  void (*multiply)(const StripProduct&);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/dots/word_dot_kernels.inl"
#define QK_KERNEL_SETS (QK_SET_AVX_VNNI | QK_SET_AVX512_VNNI)
#define QK_KERNEL_TYPE WordDotKernels
#define QK_KERNEL_TABLE word_dot_kernels
#define QK_KERNEL_FINDER word_dot_kernels_for
#include "qk/simd/each_isa.inl"
