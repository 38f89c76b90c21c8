// From int32 or codes to codes in the fixed-point roundings, on arrays.
#pragma once

#include "qk/simd/rescale.hpp"

namespace qk::detail {

struct FixedConversion {
  // These follow the fields of a Rescale. y's are unsigned codes.
  enum Field : size_t { x_zero = Rescale::fields, y_zero, y_low, y_high, fields };

  Type x_type;
  Byte y_flip;
  RescaleNeeds needs;
  RescalePlanes planes;
  bool varies;  // The planes have a value for each element, up to `count` rounded up to 64.
};

struct FixedRequantizeKernels {
  void (*requantize)(const FixedConversion&, const Byte* x, Byte* y, size_t count);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/fixed_requantize_kernels.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE FixedRequantizeKernels
#define QK_KERNEL_TABLE fixed_requantize_kernels
#define QK_KERNEL_FINDER fixed_requantize_kernels_for
#include "qk/simd/each_isa.inl"
