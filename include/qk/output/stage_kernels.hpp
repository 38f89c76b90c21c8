// The output stage: from a tile of exact sums to the caller's tensor. Every layer ends here.
#pragma once

#include "qk/elementwise/add_kernels.hpp"
#include "qk/elementwise/fixed_add_kernels.hpp"
#include "qk/simd/common.hpp"

namespace qk::detail {

struct Tile;
struct OutputKernels;

// The bias and the multipliers of a fixed-point rounding. Those of its OutputRule are 0 and 1. It
// holds its kernels, so that a file that makes no such rule does not compile them.
struct FixedRule {
  void (*rescale)(const FixedRule&, const Tile&);  // Null in other roundings.
  RescalePlanes planes;
  RescaleNeeds needs;
  const std::int32_t* bias;
  bool bias_can_overflow;
  FixedAddKernels::Kernel add;  // Null without a residual.
  const FixedAdd* residual;
};

// Arrays have one value per output channel, and are readable for a panel past the last.
struct OutputRule {
  Type type;
  const std::int32_t* bias;
  const float* multipliers;
  const float* offsets;
  const float* slopes;  // Null if all are 1.
  bool has_offsets;
  bool bias_can_overflow;
  bool fits_int32;  // No scaled value can leave int32.

  // What the multipliers were made from, for calls that bring their own input scale.
  const float* weight_scales;
  const float* gains;
  float output_scale;  // 1 for float output.

  OutputCodes codes;
  float float_low;
  float float_high;

  const Byte* table;  // Or null.
  bool has_residual;
  bool residual_first;
  AddFactors residual_factors;
  const OutputKernels* (*fused_kernels_for)(Isa);  // Null without a table or a residual.

  FixedRule fixed;
};

struct Tile {
  // [rows][panel_width], and readable for three more rows. The stage may overwrite them.
  std::int32_t* sums;
  size_t rows;
  size_t channel;  // The first.
  size_t width;
  std::int32_t excess;  // The sums are too large by this many times weight_sums[channel].
  const std::int32_t* weight_sums;
  Byte* y;
  size_t y_stride;  // In bytes.
  const Byte* residual;
  size_t residual_stride;
  bool residual_signed;
  const float* input_scales;  // Null: the rule's multipliers hold.
  size_t input_scale_step;    // 1 for a scale per row, or 0.

  // All of the above, repeated at these distances. It saves a call for each short row of an image.
  size_t lines;
  size_t sums_line_step;
  size_t y_line_stride;
  size_t residual_line_stride;

  // The sums are [channel][by_channel_rows] instead, of any width and one line. Only if is_plain().
  bool by_channel;

  size_t sums_panel_step;  // For finish_wide.
};

inline constexpr size_t by_channel_rows = 32;

inline namespace QK_BUILD {
// Whether the rule is the usual one up to its table, with a multiplier that no call changes.
QK_INLINE bool is_plain(const OutputRule& rule, bool dynamic_input) {
  return rule.fits_int32 && !rule.bias_can_overflow && rule.slopes == nullptr &&
         size_of(rule.type) == 1 && !dynamic_input;
}
// Where a column's sums begin.
QK_INLINE size_t sums_offset(const Tile& tile, size_t column) {
  return column / panel_width * tile.sums_panel_step + column % panel_width;
}
QK_INLINE bool is_fused(const OutputRule& rule) { return rule.fused_kernels_for != nullptr; }
}  // namespace QK_BUILD

struct OutputKernels {
  void (*finish)(const OutputRule&, const Tile&);
  void (*finish_wide)(const OutputRule&, const Tile&);  // One line, of any width.
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/output/stage_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE OutputKernels
#define QK_KERNEL_TABLE output_kernels
#define QK_KERNEL_FINDER output_kernels_for
#include "qk/simd/each_isa.inl"
