// Depthwise convolution, two taps to a multiply.
//
// Each two neighbouring pixels of a row become one cell: a pair of 16-bit values for each of a
// panel's channels. A window that starts on the second pixel of a cell uses weights shifted by one.
#pragma once

#include "qk/kernels/common.hpp"

namespace qk::detail {

inline constexpr size_t cell_words = 2 * panel_width;

// Turns rows of pixels into rows of cells. Pixels outside [first, end), which is not empty, are
// padding.
struct CellRows {
  const Byte* x;  // Pixel `first` of the first row.
  size_t count;
  size_t row_step;
  size_t pixel_step;
  size_t first;
  size_t end;
  size_t cell_count;  // In each row.
  std::int16_t* cells;
};

struct CellCodes {
  Byte padding[panel_width];  // Each channel's zero point, as stored.
  Byte flip;
};

// `rows` rows of `count` outputs. Steps count cells, or rows of the tile of sums.
struct CellProduct {
  const std::int16_t* cells;
  size_t cells_per_row;
  size_t row_step;
  size_t cell_step;
  const std::int16_t* weights;  // [window_rows][window_cells][cell_words]
  size_t window_rows;
  size_t window_cells;
  size_t rows;
  size_t count;
  std::int32_t* sums;
  size_t sum_row_step;
  size_t sum_step;
};

struct DepthwiseKernels {
  void (*make_cells)(const CellRows&, const CellCodes&);
  void (*multiply)(const CellProduct&);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/kernels/depthwise.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE DepthwiseKernels
#define QK_KERNEL_TABLE depthwise_kernels
#include "qk/simd/each_isa.inl"
