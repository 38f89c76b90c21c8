// The bias and the multiplier of an output stage in the fixed-point roundings.
#pragma once

#include "qk/output/steps.hpp"
#include "qk/simd/rescale.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct FixedPointStageKernels {
  void (*rescale)(const Stage&, const SumBlock&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/output/fixed_point_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE FixedPointStageKernels
#define QK_KERNEL_TABLE fixed_point_stage_kernels
#define QK_KERNEL_FINDER fixed_point_stage_kernels_for
#include "qk/simd/each_isa.inl"
