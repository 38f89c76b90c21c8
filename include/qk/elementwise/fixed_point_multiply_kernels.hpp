// The product of two arrays of codes in the fixed-point roundings.
#pragma once

#include "qk/simd/rescale.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct FixedPointMultiply {
  InputCodes a;
  InputCodes b;
  Rescale rescale;
  RescaleNeeds needs;
  OutputCodes codes;
};

struct FixedPointMultiplyKernels {
  void (*multiply)(const FixedPointMultiply&, const Byte* a, const Byte* b, Byte* y, size_t count);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/fixed_point_multiply_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE FixedPointMultiplyKernels
#define QK_KERNEL_TABLE fixed_point_multiply_kernels
#define QK_KERNEL_FINDER fixed_point_multiply_kernels_for
#include "qk/simd/each_isa.inl"
