// A table of 256 bytes applied to an array.
#pragma once

#include "qk/kernels/common.hpp"

namespace qk::detail {

struct LookupKernels {
  void (*look_up)(const Byte* table, const Byte* x, Byte* y, size_t count);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/kernels/lookup.inl"
#include "qk/simd/each_isa.inl"
