// One row times panels of int8 weights, at the pace that memory delivers them.
//
// Widening the weights would cost more than multiplying them. So the inputs are split into their
// two nibbles instead: a byte multiply then gives at most 2 * 15 * 128 = 3,840, and eight of those
// fit 16 bits.
#pragma once

#include "qk/product/panels.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Two inputs, laid out for broadcasting: each array holds the first, the second, and both again.
struct NibblePair {
  Byte low[4];
  Byte high[4];
};

struct RowProduct {
  const NibblePair* row;
  size_t pairs;
  const Byte* panels;
  size_t panel_bytes;
  size_t panel_count;
  std::int32_t* sums;
};

struct NibbleKernels {
  // Writes up to three pairs more than it needs.
  void (*split)(const Byte* x, size_t depth, NibblePair* row);
  void (*multiply)(const RowProduct&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/one_row/nibble_kernels.inl"
#define QK_KERNEL_SETS QK_SET_AVX2
#define QK_KERNEL_TYPE NibbleKernels
#define QK_KERNEL_TABLE nibble_kernels
#define QK_KERNEL_FINDER nibble_kernels_for
#include "qk/simd/each_isa.inl"
