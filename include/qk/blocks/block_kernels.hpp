// The products of block-scaled weights. A single row decodes a panel in registers as it streams
// past. More rows first unpack part of a strip to a byte for each code, which all their tiles
// share:
//
//   codes     [block][slice][plane][step][channel][4]
//   factors   [block][scale, shift][channel]            floats
//
// AVX2 adds a slice's products in 16 bits, where they may wrap. The sums that it ends with are
// those of centred codes, and fit: 16 products of 127 with at most 16, or 8 with at most 32. Codes
// of 8 bits would saturate its multiply, so there they take two planes of 4 bits each.
#pragma once

#include "qk/blocks/activation_kernels.hpp"
#include "qk/core/strided.hpp"
#include "qk/simd/code_products.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

inline constexpr size_t widest_block_strip = 64;
inline constexpr size_t block_tile_rows = 6;
inline constexpr size_t block_span = 256;  // The columns whose sums wait in scratch.
// An odd number of cache lines spreads a tile's rows over the cache's sets.
inline constexpr size_t block_sums_stride = block_span + 16;

struct BlockRow {
  const Byte* panel;
  size_t panels;
  const Byte* records;
  size_t record_stride;
  float* sums;
};

struct UnpackedBlocks {
  Byte* codes;
  float* factors;
  size_t blocks;
};

struct BlockUnpacking {
  const Byte* panel;
  size_t panels;  // If they do not fill the strip, the last repeats.
  size_t first_block;
  bool for_floats;  // The codes and the factors stay as the source had them.
  UnpackedBlocks to;
};

// It adds to the sums. With an odd count of rows it reads a record more, and adds to a row more.
struct BlockTile {
  UnpackedBlocks weights;
  const Byte* records;
  size_t rows;
  float* sums;
};

// Call them within a QuietFloats.
struct BlockDenseKernels {
  size_t strip_width;
  bool adds_in_words;
  bool signed_codes;
  void (*multiply_row)(const BlockLayout&, const BlockRow&);
  void (*unpack)(const BlockLayout&, const BlockUnpacking&);
  void (*multiply_tile)(const BlockLayout&, const BlockTile&);
  // Writes the weights as [depth][strip].
  void (*dequantize)(const BlockLayout&, const UnpackedBlocks&, size_t depth, float* to);
  // Adds the products of one row of floats with those to its sums.
  void (*multiply_float_row)(const BlockLayout&, const UnpackedBlocks&, size_t depth, const Byte* x,
                             float* sums);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/blocks/block_kernels.inl"
#define QK_KERNEL_SETS (QK_BASE_SETS | QK_QUAD_SETS)
#define QK_KERNEL_TYPE BlockDenseKernels
#define QK_KERNEL_TABLE block_dense_kernels
#define QK_KERNEL_FINDER block_dense_kernels_for
#include "qk/simd/each_isa.inl"
