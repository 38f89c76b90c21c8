// Pooling over runs of pixels whose windows have the same shape.
#pragma once

#include "qk/core/rescale.hpp"
#include "qk/simd/estimate.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Output pixels of one row. Steps are in bytes, and only taps that lie inside the image are
// counted.
//
//   x ->[t]-- column_step --[t]      <- the first window; the next is x_pixel_step further
//        |
//     row_step
//        |
//       [t]                 [t]      each tap is `channels` contiguous codes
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
struct FixedPointPool {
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

// A windowed average from the exact sum of its codes, as simd/estimate.hpp describes.
struct AverageEstimate {
  float slope;
  std::int32_t margin;  // Zero if the estimate is of no use.
};

struct PoolFactors {
  InputCodes x;
  float x_scale;
  float y_scale;
  float multiplier;             // For the maximum, or for the integer sum of a global average.
  std::int32_t total_of_zeros;  // What that is for real zeros.
  float divisor;                // For the float sum of a windowed average.
  AverageEstimate estimate;
  OutputCodes codes;
  bool same_steps;  // x and y differ at most in signedness, so a maximum needs no arithmetic.
  FixedPointPool fixed_point;
};

// For a pool of a whole image, the most channels that are totalled at a time.
inline constexpr size_t most_totals = 512;

struct PoolKernels {
  size_t register_bytes;
  bool masks_tails;  // So that part of a register costs no more than a whole one.

  using Windows = void (*)(const PoolFactors&, const PoolRun&);
  Windows maximum;
  Windows average;

  // These reduce one window to a total for each channel. Totals come in whole registers.
  using Totals = void (*)(const PoolFactors&, const PoolRun&, std::int32_t* totals);
  Totals largest;
  Totals sum;
  void (*encode_totals)(const PoolFactors&, const std::int32_t* totals, Byte* y, size_t count);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/pool/pool_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE PoolKernels
#define QK_KERNEL_TABLE pool_kernels
#define QK_KERNEL_FINDER pool_kernels_for
#include "qk/simd/each_isa.inl"
