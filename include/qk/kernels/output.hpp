// The output stage: from a tile of exact sums to the caller's tensor. Every layer ends here.
#pragma once

#include "qk/kernels/add.hpp"
#include "qk/kernels/common.hpp"
#include "qk/kernels/lookup.hpp"

namespace qk::detail {

// Arrays have one value per output channel, and are readable for a panel past the last.
struct OutputRule {
  Type type;
  const std::int32_t* bias;
  const float* multipliers;
  const float* offsets;
  const float* slopes;  // Null if all are 1.
  bool has_offsets;
  bool bias_can_overflow;
  bool small;  // No scaled value can leave int32.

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
};

struct Tile {
  const std::int32_t* sums;  // [rows][panel_width], and readable for three more rows.
  size_t rows;
  size_t channel;  // The first.
  size_t width;
  const std::int32_t* corrections;  // Null, or what the sums of each column still lack.
  Byte* y;
  size_t y_stride;  // In bytes.
  const Byte* residual;
  size_t residual_stride;
  bool residual_signed;
  const float* input_scales;  // Null: the rule's multipliers hold.
  size_t input_scale_step;    // 1 for a scale per row, or 0.
};

struct OutputKernels {
  void (*finish)(const OutputRule&, const Tile&);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/kernels/output.inl"
#include "qk/simd/each_isa.inl"
