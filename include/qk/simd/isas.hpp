// The instruction sets that have kernels. each_isa.inl compiles a file of kernels for each.
#pragma once

#include "qk/cpu/isa_list.hpp"
#include "qk/simd/avx2.hpp"
#include "qk/simd/portable.hpp"

// The table of function pointers called `table`, for `isa`, and a pointer to one that exists only
// where has_dot8(isa).
#if QK_X86_64
#define QK_KERNELS_FOR(isa, table) ((isa) == Isa::avx2 ? avx2::table : portable::table)
#define QK_DOT8_KERNELS_FOR(isa, table) (static_cast<void>(isa), &avx2::table)
#else
#define QK_KERNELS_FOR(isa, table) (static_cast<void>(isa), portable::table)
#define QK_DOT8_KERNELS_FOR(isa, table) (static_cast<void>(isa), nullptr)
#endif

namespace qk::detail {
QK_INLINE bool has_dot8(Isa isa) { return QK_X86_64 && isa == Isa::avx2; }
}  // namespace qk::detail
