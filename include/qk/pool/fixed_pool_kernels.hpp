// Pooling in the fixed-point roundings.
#pragma once

#include "qk/pool/pool_kernels.hpp"
#include "qk/simd/rescale.hpp"

namespace qk::detail {

struct FixedPoolKernels {
  PoolKernels::Kernel maximum;
  PoolKernels::Kernel sum;
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/pool/fixed_pool_kernels.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE FixedPoolKernels
#define QK_KERNEL_TABLE fixed_pool_kernels
#define QK_KERNEL_FINDER fixed_pool_kernels_for
#include "qk/simd/each_isa.inl"
