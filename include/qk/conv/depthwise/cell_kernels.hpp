// Depthwise convolution, two or four taps to a multiply.
//
// Each two neighbouring pixels of a row start a cell, which has 32 bits for each of a panel's
// channels. A window that starts on the second pixel of a cell uses weights shifted by one.
//   pairs   The two pixels as 16-bit steps above the zero point.
//   quads   The two pixels and the next two as bytes, for the instruction sets of dots.hpp.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {

inline constexpr size_t cell_bytes = 4 * panel_width;

// Turns rows of pixels into rows of cells. Pixels outside [first, end) are padding. For pairs, that
// range is not empty.
struct CellRows {
  const Byte* x;  // Pixel `first` of the first row.
  size_t count;
  size_t row_step;
  size_t pixel_step;
  size_t first;
  size_t end;
  size_t cell_count;  // In each row.
  void* cells;
};

struct CellCodes {
  Byte padding[panel_width];  // Each channel's zero point, as stored.
  Byte flip;                  // Makes a code unsigned.
};

// `rows` rows of `count` outputs. Steps count cells, or rows of the tile of sums.
struct CellProduct {
  const Byte* cells;
  size_t cells_per_row;
  size_t row_step;
  size_t cell_step;
  const Byte* weights;  // [window_rows][window_cells][cell_bytes]
  size_t window_rows;
  size_t window_cells;
  size_t rows;
  size_t count;
  std::int32_t* sums;
  size_t sum_row_step;
  size_t sum_step;
  // Quads keep their zero point, so the sums start at what cancels it.
  const CellCodes* codes;
  const std::int32_t* weight_sums;
};

struct DepthwiseKernels {
  void (*make_cells)(const CellRows&, const CellCodes&);
  void (*multiply)(const CellProduct&);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/conv/depthwise/pairs.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE DepthwiseKernels
#define QK_KERNEL_TABLE pair_kernels
#define QK_KERNEL_FINDER pair_kernels_for
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/conv/depthwise/quads.inl"
#define QK_KERNEL_SETS QK_QUAD_SETS
#define QK_KERNEL_TYPE DepthwiseKernels
#define QK_KERNEL_TABLE quad_kernels
#define QK_KERNEL_FINDER quad_kernels_for
#include "qk/simd/each_isa.inl"
