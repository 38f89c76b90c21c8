// Conversions between floats, int32 and codes, on arrays.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {

// Which parameters of a conversion have a value for each element, and not one for all.
enum class Varying { none, input, all };

// Float input is divided by its factor. Integer input loses its zero point and is multiplied.
struct Conversion {
  Type x_type;
  Varying varying;
  bool ties_away;  // For float input.
  const std::int32_t* x_zeros;
  const float* factors;
  OutputCodes codes;  // Under Varying::all, this only folds the sign, and the next three apply.
  const std::int32_t* y_zeros;
  const std::int32_t* lows;  // In steps above the zero point.
  const std::int32_t* highs;
  float float_low;  // For float output.
  float float_high;
};

// The least and the greatest of some floats and zero. Their magnitudes' bits are ordered like the
// values, with infinity and NaN last.
struct FloatRange {
  std::int32_t negative_bits;
  std::int32_t positive_bits;
};

// Arrays of parameters are readable up to `count` rounded up to 64.
struct ConvertKernels {
  void (*to_codes)(const Conversion&, const Byte* x, Byte* y, size_t count);
  void (*to_floats)(const Conversion&, const Byte* x, Byte* y, size_t count);
  void (*ratios)(const float* a, const float* b, float* ratios, size_t count);
  void (*bounds)(float bound, bool ties_away, const float* scales, std::int32_t* steps,
                 size_t count);
  void (*widen_range)(const Byte* x, size_t count, FloatRange& range);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/convert_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE ConvertKernels
#define QK_KERNEL_TABLE convert_kernels
#define QK_KERNEL_FINDER convert_kernels_for
#include "qk/simd/each_isa.inl"
