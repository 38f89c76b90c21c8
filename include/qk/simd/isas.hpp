// The primitives of each instruction set, in the files that compile kernels.
#pragma once

#include "qk/cpu/built_isas.hpp"
#include "qk/cpu/isa_list.hpp"

#if QK_COMPILES_KERNELS
#include "qk/simd/portable.hpp"
#if QK_BUILT_AVX2
#include "qk/simd/avx2.hpp"
#endif
#endif

// For each_isa.inl.
#define QK_COMPILES(set) (QK_KERNEL_SETS & QK_BUILT_SETS & QK_SET_##set)
#define QK_PASTE_FINDER(table) table##_for
#define QK_FINDER_OF(table) QK_PASTE_FINDER(table)
