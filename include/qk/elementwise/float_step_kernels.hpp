// A float step on rows of floats.
#pragma once

#include "qk/core/float_step.hpp"
#include "qk/simd/float_math.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Strides are in bytes. y may be x or the operand, which is read only by a step that combines.
struct FloatStepRows {
  const Byte* x;
  size_t x_stride;
  const Byte* operand;
  size_t operand_stride;
  Byte* y;
  size_t y_stride;
  size_t rows;
  size_t columns;
};

// Call it within a QuietFloats.
struct FloatStepKernels {
  void (*apply)(const FloatStep&, const FloatStepRows&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/float_step_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE FloatStepKernels
#define QK_KERNEL_TABLE float_step_kernels
#define QK_KERNEL_FINDER float_step_kernels_for
#include "qk/simd/each_isa.inl"
