// The product of two arrays of codes.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// y = even(f32(f32((a - za) * (b - zb) * multiplier) + zero_point))
struct MultiplyFactors {
  InputCodes a;
  InputCodes b;
  float multiplier;
  float zero_point;
  OutputCodes codes;
};

struct MultiplyKernels {
  void (*multiply)(const MultiplyFactors&, const Byte* a, const Byte* b, Byte* y, size_t count);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/multiply_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE MultiplyKernels
#define QK_KERNEL_TABLE multiply_kernels
#define QK_KERNEL_FINDER multiply_kernels_for
#include "qk/simd/each_isa.inl"
