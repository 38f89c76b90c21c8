// The instruction sets that have kernels. each_isa.inl compiles a file of kernels for each.
#pragma once

#include "qk/cpu/isa_list.hpp"
#include "qk/simd/avx2.hpp"
#include "qk/simd/portable.hpp"

// The table of function pointers called `table`, for `isa`.
#if QK_X86_64
#define QK_KERNELS_FOR(isa, table) ((isa) == Isa::avx2 ? avx2::table : portable::table)
#else
#define QK_KERNELS_FOR(isa, table) (static_cast<void>(isa), portable::table)
#endif
