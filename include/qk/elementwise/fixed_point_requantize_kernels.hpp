// From int32 or codes to codes in the fixed-point roundings, on arrays.
#pragma once

#include "qk/simd/rescale.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct FixedPointConversion {
  // These follow the fields of a Rescale. y's are unsigned codes.
  enum Field : size_t { x_zero = Rescale::fields, y_zero, y_low, y_high, fields };

  Type x_type;
  Byte y_flip;
  RescaleNeeds needs;
  RescalePlanes planes;
  bool varies;  // The planes have a value for each element, up to `count` rounded up to 64.
};

struct FixedPointRequantizeKernels {
  void (*requantize)(const FixedPointConversion&, const Byte* x, Byte* y, size_t count);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/fixed_point_requantize_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE FixedPointRequantizeKernels
#define QK_KERNEL_TABLE fixed_point_requantize_kernels
#define QK_KERNEL_FINDER fixed_point_requantize_kernels_for
#include "qk/simd/each_isa.inl"
