// Turning the pairs of a head's elements.
#pragma once

#include "qk/simd/row_sums.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// One head of one token, and the row of each table for its position. y may be x.
struct RotaryHead {
  const Byte* x;
  Byte* y;
  const Byte* cosines;
  const Byte* sines;
};

// Call these within a QuietFloats.
struct RotaryKernels {
  using Kernel = void (*)(const RotaryHead* heads, size_t count, size_t pairs);
  Kernel halves;
  Kernel neighbours;
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/rotary/rotary_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE RotaryKernels
#define QK_KERNEL_TABLE rotary_kernels
#define QK_KERNEL_FINDER rotary_kernels_for
#include "qk/simd/each_isa.inl"
