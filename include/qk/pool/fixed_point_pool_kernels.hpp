// Pooling in the fixed-point roundings.
#pragma once

#include "qk/pool/pool_kernels.hpp"
#include "qk/simd/rescale.hpp"

#define QK_KERNEL_FILE "qk/pool/fixed_point_pool_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE PoolKernels
#define QK_KERNEL_TABLE fixed_point_pool_kernels
#define QK_KERNEL_FINDER fixed_point_pool_kernels_for
#include "qk/simd/each_isa.inl"
