// What the kernels of the fixed-point roundings share.
#pragma once

#include "qk/core/rescale.hpp"
#include "qk/simd/common.hpp"

#if QK_COMPILES_KERNELS
#include "qk/simd/wide_multiply.hpp"
#if QK_BUILT_AVX2
#include "qk/simd/wide_multiply_avx2.hpp"
#endif
#if QK_BUILT_AVX512
#include "qk/simd/wide_multiply_avx512.hpp"
#endif
#if QK_BUILT_SETS & QK_SET_NEON
#include "qk/simd/wide_multiply_neon.hpp"
#endif
#endif

#define QK_KERNEL_FILE "qk/simd/rescale.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#include "qk/simd/each_isa.inl"
