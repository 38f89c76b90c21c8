// The tiles of tiles.hpp on pairs of 16-bit values, where one instruction multiplies and adds those
// too. A pair takes the place of four bytes, and the set has it as add_word_dots.
#pragma once

#include "qk/product/dots/tiles.hpp"

#define QK_KERNEL_FILE "qk/product/dots/word_dot_kernels.inl"
#define QK_KERNEL_SETS (QK_SET_AVX_VNNI | QK_SET_AVX512_VNNI)
#define QK_KERNEL_TYPE TileKernels
#define QK_KERNEL_TABLE words::tile_kernels
#define QK_KERNEL_FINDER word_dot_kernels_for
#include "qk/simd/each_isa.inl"
