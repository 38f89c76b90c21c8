// The product of two arrays of codes in the fixed-point roundings.
#pragma once

#include "qk/simd/rescale.hpp"

namespace qk::detail {

struct FixedMultiply {
  InputCodes a;
  InputCodes b;
  Rescale rescale;
  RescaleNeeds needs;
  OutputCodes codes;
};

struct FixedMultiplyKernels {
  void (*multiply)(const FixedMultiply&, const Byte* a, const Byte* b, Byte* y, size_t count);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/fixed_multiply_kernels.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE FixedMultiplyKernels
#define QK_KERNEL_TABLE fixed_multiply_kernels
#define QK_KERNEL_FINDER fixed_multiply_kernels_for
#include "qk/simd/each_isa.inl"
