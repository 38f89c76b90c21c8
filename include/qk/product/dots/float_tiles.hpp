// The ending for float output, as finishing.hpp describes them. The stage points to these tiles, so
// a file that makes only 8-bit stages does not compile them.
#pragma once

#include "qk/product/dots/dot_kernels.hpp"

#define QK_KERNEL_FILE "qk/product/dots/float_tiles.inl"
#define QK_KERNEL_SETS QK_DOT_SETS
#define QK_KERNEL_TYPE FinishingTiles
#define QK_KERNEL_TABLE float_tiles
#define QK_KERNEL_FINDER float_tiles_for
#include "qk/simd/each_isa.inl"
