// Matrix products on 16-bit operands, which are exact for every 8-bit value.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// A tile is six rows by two registers: twelve sums, two registers of weights, an input and a
// product fill sixteen. In whole tiles, the base sets write no sums past the first half of a panel
// if only that is in use.
inline constexpr size_t word_tile_rows = 6;

// Rows times one panel. For each two depths, a panel holds two weights for each of its columns, as
// int8 or as int16.
struct PanelProduct {
  const std::int16_t* rows;
  size_t row_stride;
  size_t row_count;
  const void* panel;
  size_t pairs;
  size_t width;  // Columns in use.
  std::int32_t* sums;
  size_t sums_stride;
  struct {
    size_t count;
    size_t rows_step;
    size_t sums_step;
  } repeats{1, 0, 0};  // With further rows, each time by the next panel. Only for int16.
};

struct WordKernels {
  size_t rate;  // Multiply-adds in a cycle, at best.
  void (*multiply_bytes)(const PanelProduct&);
  void (*multiply_words)(const PanelProduct&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/words/word_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE WordKernels
#define QK_KERNEL_TABLE word_kernels
#define QK_KERNEL_FINDER word_kernels_for
#include "qk/simd/each_isa.inl"
