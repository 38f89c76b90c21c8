// The output stage with a table or a residual. A rule that has either points here, so that a file
// that makes no such rule does not compile these kernels.
#pragma once

#include "qk/output/stage_kernels.hpp"

#define QK_KERNEL_FILE "qk/output/fusion_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE OutputKernels
#define QK_KERNEL_TABLE fused_output_kernels
#define QK_KERNEL_FINDER fused_output_kernels_for
#include "qk/simd/each_isa.inl"
