// The primitives of each instruction set, in the files that compile kernels.
#pragma once

#include "qk/cpu/built_isas.hpp"
#include "qk/cpu/isa_list.hpp"

#if QK_COMPILES_KERNELS
#include "qk/simd/portable.hpp"
#if QK_BUILT_AVX2
#include "qk/simd/avx2.hpp"
#endif
#if QK_BUILT_AVX_VNNI
#include "qk/simd/avx_vnni.hpp"
#endif
#if QK_BUILT_AVX512
#include "qk/simd/avx512.hpp"
#endif
#if QK_BUILT_AVX512_VNNI
#include "qk/simd/avx512_vnni.hpp"
#endif
#if QK_BUILT_AMX
#include "qk/simd/amx.hpp"
#endif
#if QK_BUILT_NEON
#include "qk/simd/neon.hpp"
#endif
#if QK_BUILT_NEON_DOT
#include "qk/simd/neon_dot.hpp"
#endif
#if QK_BUILT_NEON_I8MM
#include "qk/simd/neon_i8mm.hpp"
#endif
#endif

// For each_isa.inl.
#define QK_COMPILES(set) (QK_KERNEL_SETS & QK_BUILT_SETS & QK_SET_##set)
#define QK_PASTE_FINDER(table) table##_for
#define QK_FINDER_OF(table) QK_PASTE_FINDER(table)
