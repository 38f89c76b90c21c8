// Matrix products on 16-bit operands, which are exact for every 8-bit value.
#pragma once

#include <utility>

#include "qk/simd/common.hpp"

namespace qk::detail {

// Twelve sums, two registers of weights, an activation and a product fill sixteen registers. In
// whole tiles, the base sets write no sums past the first half of a panel if only that is in use.
inline constexpr size_t tile_rows = 6;

// Rows times one panel. For each two steps of depth, a panel holds two weights for each of its
// channels, as int8 or as int16.
struct PanelProduct {
  const std::int16_t* rows;
  size_t row_stride;
  size_t row_count;
  const void* panel;
  size_t pairs;
  size_t width;        // Channels in use.
  std::int32_t* sums;  // [row_count][panel_width]
  struct {
    size_t count;
    size_t rows_step;
    size_t sums_step;
  } repeats{1, 0, 0};  // With further rows, each time by the next panel. Only for int16.
};

struct GemmKernels {
  void (*multiply_bytes)(const PanelProduct&);
  void (*multiply_words)(const PanelProduct&);
  void (*sum_rows)(const std::int16_t* rows, size_t row_stride, size_t row_count, size_t depth,
                   std::int32_t* row_sums);
  // sums[row][channel] -= row_sums[row] * zero_points[channel]
  void (*remove_zero_points)(std::int32_t* sums, size_t row_count, const std::int32_t* row_sums,
                             const std::int32_t* zero_points);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/words/word_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE GemmKernels
#define QK_KERNEL_TABLE gemm_kernels
#define QK_KERNEL_FINDER gemm_kernels_for
#include "qk/simd/each_isa.inl"
