// Finding the range of floats, and quantizing rows that each have their own.
#pragma once

#include "qk/elementwise/convert_kernels.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// The least and the greatest of some floats and zero. Their magnitudes' bits are ordered like the
// values, with infinity and NaN last.
struct FloatRange {
  std::int32_t negative_bits;
  std::int32_t positive_bits;
};

// Strides are in bytes. There is at least one column, and each row's range is finite.
struct DynamicRows {
  const Byte* x;
  size_t x_stride;
  Byte* y;
  size_t y_stride;
  Byte y_flip;
  size_t rows;
  size_t columns;
  float* scales;
  std::int32_t* zero_points;
};

struct DynamicKernels {
  void (*widen_range)(const Byte* x, size_t count, FloatRange& range);
  void (*quantize_rows)(const DynamicRows&);  // Within a QuietFloats.
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/dynamic_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE DynamicKernels
#define QK_KERNEL_TABLE dynamic_kernels
#define QK_KERNEL_FINDER dynamic_kernels_for
#include "qk/simd/each_isa.inl"
