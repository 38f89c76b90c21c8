// A layer's bias and multiplier in the fixed-point roundings. This turns a tile's sums into steps
// of the output, in place, and leaves the rest to the usual output stage.
#pragma once

#include "qk/output/stage_kernels.hpp"
#include "qk/simd/rescale.hpp"

namespace qk::detail {

struct FixedOutputKernels {
  void (*rescale)(const FixedRule&, const Tile&);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/output/fixed_point_kernels.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE FixedOutputKernels
#define QK_KERNEL_TABLE fixed_output_kernels
#define QK_KERNEL_FINDER fixed_output_kernels_for
#include "qk/simd/each_isa.inl"
