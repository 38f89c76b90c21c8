// Matrix products on 16-bit operands, which are exact for every 8-bit value.
#pragma once

#include "qk/kernels/common.hpp"

namespace qk::detail {

// Copies `count` runs of codes, as 16-bit steps above the zero point. Each run may be followed by
// up to widen_slack values of no meaning.
struct Widening {
  const Byte* from;
  size_t from_step;
  std::int16_t* to;
  size_t to_step;
  size_t count;
  size_t length;
  InputCodes codes;
  const Byte* readable_end;  // Reads may run past a run up to here. Null if they may not.
};
inline constexpr size_t widen_slack = 16;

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
};

struct GemmKernels {
  void (*widen)(const Widening&);
  void (*multiply_bytes)(const PanelProduct&);
  void (*multiply_words)(const PanelProduct&);
  void (*sum_rows)(const std::int16_t* rows, size_t row_stride, size_t row_count, size_t depth,
                   std::int32_t* row_sums);
  // sums[row][channel] -= row_sums[row] * zero_points[channel]
  void (*remove_zero_points)(std::int32_t* sums, size_t row_count, const std::int32_t* row_sums,
                             const std::int32_t* zero_points);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/kernels/gemm.inl"
#include "qk/simd/each_isa.inl"
