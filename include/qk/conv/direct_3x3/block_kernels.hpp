// 3x3 convolution in one pass, if it is depthwise or has groups of 2, 4 or 8 channels. It is for
// the instruction sets that add four products of bytes to each lane, where nothing saturates.
//
// A block is as many channels as a register has bytes, and its sums take four registers. Each
// column of three pixels is loaded once, and added to all the windows that hold it.
//   depthwise   The three pixels are interleaved. Zips work within 16 bytes, so register r has
//               channels 4r to 4r + 3 of each panel. Packing the results restores the order.
//   groups      A lane holds four channels of one pixel, and that of register r makes the rth of
//               their outputs. Swapping lanes brings the other half of a group of 8.
#pragma once

#include "qk/conv/footprint.hpp"
#include "qk/output/steps.hpp"

namespace qk::detail {

// Arrays by channel begin at the block, and are readable to the end of its last panel.
struct BlockProduct {
  Footprint x;
  Byte flip;  // Makes a code unsigned.
  const std::int32_t* zero_points;
  size_t quads;  // The lanes that a group spans, 1 or 2, or 0 for depthwise.
  // Depthwise: [column][register][lane][row, and a zero].
  // Groups: [row][quad][column][register][lane][input].
  const Byte* weights;
  const std::int32_t* weight_sums;
  size_t width;  // In channels.
  size_t rows;
  size_t columns;
  size_t row_stride;
  size_t column_stride;       // 1 or 2.
  std::int32_t* sums;         // [row][column][block_width]
  const PlainOutput* output;  // If not null, it and the rest take the place of the sums.
  const std::int32_t* bias;
  size_t y_line_stride;
};

struct BlockKernels {
  size_t block_width;
  size_t width_unit;  // A product's width is a multiple of this.
  void (*multiply)(const BlockProduct&);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/conv/direct_3x3/block_kernels.inl"
#define QK_KERNEL_SETS QK_QUAD_SETS
#define QK_KERNEL_TYPE BlockKernels
#define QK_KERNEL_TABLE block_kernels
#define QK_KERNEL_FINDER block_kernels_for
#include "qk/simd/each_isa.inl"
