// Conversions between floats, int32 and codes, on arrays.
#pragma once

#include "qk/core/prefetch.hpp"
#include "qk/simd/estimate.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Which constants of a conversion have a value for each element, and not one for all.
enum class Varying { none, input, all };

// Those arrays. They are readable up to `count` rounded up to 64.
struct SpreadConstants {
  const float* factors;
  const std::int32_t* x_zeros;
  const std::int32_t* y_zeros;  // From here on, for Varying::all.
  const std::int32_t* lows;     // In steps above the zero point.
  const std::int32_t* highs;
};

// Float input is divided by its factor. Integer input loses its zero point and is multiplied.
struct Conversion {
  Type x_type;
  Varying varying;
  bool ties_away;  // For float input.
  bool bounded;    // Whether `bounds`, or the spread lows and highs, apply.
  float factor;
  std::int32_t x_zero;
  OutputCodes codes;  // Under Varying::all, this only folds the sign.
  Activation bounds;  // For float output.
  SpreadConstants each;
};

// Call these within a QuietFloats.
struct ConvertKernels {
  using Kernel = void (*)(const Conversion&, const Byte* x, Byte* y, size_t count);
  Kernel to_codes;
  Kernel to_floats;
  // For these, `count` is a multiple of 64.
  void (*ratios)(const float* a, const float* b, float* ratios, size_t count);
  void (*bounds)(float bound, bool ties_away, const float* scales, std::int32_t* steps,
                 size_t count);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/convert_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE ConvertKernels
#define QK_KERNEL_TABLE convert_kernels
#define QK_KERNEL_FINDER convert_kernels_for
#include "qk/simd/each_isa.inl"
