// Pooling over runs of pixels whose windows have the same shape.
#pragma once

#include "qk/core/rescale.hpp"
#include "qk/simd/common.hpp"

namespace qk::detail {

// Steps are in bytes. Only taps that lie inside the image are counted here.
struct PoolRun {
  const Byte* x;
  size_t rows;
  size_t row_step;
  size_t columns;
  size_t column_step;
  size_t pixels;
  size_t x_pixel_step;
  Byte* y;
  size_t y_pixel_step;
  size_t channels;
};

// A window's total is its sum or its maximum, plus an offset. The result is that total rescaled.
struct FixedPool {
  Rescale rescale;
  RescaleNeeds needs;  // With `doubles`, the result is the total over a count instead.
  bool truncates;      // In that division.
  bool rescales_taps;  // And not the total.
  std::int32_t offset_per_tap;
  std::int32_t offset_per_padding;
  std::int32_t offset_if_empty;
  std::int32_t offset;
  Rescale divisor;
};

struct PoolFactors {
  InputCodes x;
  float x_scale;
  float y_scale;
  float multiplier;  // For the maximum, or for the integer sum of a global average.
  float divisor;     // For the float sum of a windowed average.
  OutputCodes codes;
  bool same_steps;  // x and y differ at most in signedness, so a maximum needs no arithmetic.
  FixedPool fixed;
};

struct PoolKernels {
  using Kernel = void (*)(const PoolFactors&, const PoolRun&);
  Kernel maximum;
  Kernel average;
  Kernel global_average;
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/pool/pool_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE PoolKernels
#define QK_KERNEL_TABLE pool_kernels
#define QK_KERNEL_FINDER pool_kernels_for
#include "qk/simd/each_isa.inl"
