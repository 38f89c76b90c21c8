// Pooling in the fixed-point roundings.
#pragma once

#include "qk/kernels/pool.hpp"
#include "qk/kernels/rescale.hpp"

namespace qk::detail {

struct FixedPoolKernels {
  PoolKernels::Kernel maximum;
  PoolKernels::Kernel sum;
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/kernels/fixed_pool.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE FixedPoolKernels
#define QK_KERNEL_TABLE fixed_pool_kernels
#include "qk/simd/each_isa.inl"
