// A table of 256 bytes applied to an array.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct LookupKernels {
  void (*look_up)(const Byte* table, const Byte* x, Byte* y, size_t count);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/lookup_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE LookupKernels
#define QK_KERNEL_TABLE lookup_kernels
#define QK_KERNEL_FINDER lookup_kernels_for
#include "qk/simd/each_isa.inl"
