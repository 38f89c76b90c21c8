// The sweeps of a normalization: real values, their sums, their squares, and the result.
#pragma once

#include "qk/simd/row_sums.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Rows of floats or of codes.
struct RealRows {
  const Byte* data;
  size_t stride;
  Type type;
  Quantization quantization;
};

// A gain or a shift: one for each column, or else values[row * row_step].
struct NormFactors {
  const float* values;
  bool by_column;
  size_t row_step;
};

// y = (x - mean) * inverse * gain + shift, with a mean and an inverse deviation for each row.
struct RowNormalization {
  const float* means;
  const float* inverses;
  NormFactors gain;
  NormFactors shift;
};

// In an NHWC image a channel is a column, and takes a lane. These have room for a strip of them.
inline constexpr size_t norm_strip = 64;
struct StripSums {
  alignas(cache_line) float partial[partial_sums][norm_strip];
};
struct StripNormalization {
  float means[norm_strip];
  float inverses[norm_strip];
  float gains[norm_strip];
  float shifts[norm_strip];
};

// Call these within a QuietFloats. Each y may be its x. With `means`, sums are of the squared
// distances from them.
struct NormKernels {
  void (*to_reals)(const RealRows& x, const RealRows* residual, const FloatRows& y);
  void (*sum_rows)(const FloatRows& piece, const float* means, double* totals);
  void (*normalize_rows)(const FloatRows& x, const RowNormalization&, const FloatRows& y);
  // `first` counts the rows of the same piece before these.
  void (*sum_columns)(const FloatRows& x, size_t first, const float* means, StripSums& sums);
  // Ends a piece: adds its sums to the totals, and clears them.
  void (*total_columns)(StripSums& sums, size_t columns, double* totals);
  void (*normalize_columns)(const FloatRows& x, const StripNormalization&, const FloatRows& y);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/norm/norm_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE NormKernels
#define QK_KERNEL_TABLE norm_kernels
#define QK_KERNEL_FINDER norm_kernels_for
#include "qk/simd/each_isa.inl"
