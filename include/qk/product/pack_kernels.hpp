// Packing panels of bytes during a call, for a product whose right operand is not known before.
#pragma once

#include "qk/core/strided.hpp"
#include "qk/product/panels.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Writes whole steps and whole strips. Depths past the last are zero, and columns past the last
// have no meaning.
struct PanelCopy {
  const Byte* from;
  size_t stride;  // Between the lines of the source, each of which is contiguous.
  size_t depth;
  size_t width;
  Byte flip;  // Makes a code signed.
  Byte* panels;
  size_t panel_bytes;
};

struct PackKernels {
  void (*from_rows)(const PanelCopy&);     // A line is one depth of all columns.
  void (*from_columns)(const PanelCopy&);  // A line is one column.
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/pack_pairs.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE PackKernels
#define QK_KERNEL_TABLE pair_pack_kernels
#define QK_KERNEL_FINDER pair_pack_kernels_for
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/product/pack_dots.inl"
#define QK_KERNEL_SETS (QK_QUAD_SETS | QK_SET_NEON_I8MM)
#define QK_KERNEL_TYPE PackKernels
#define QK_KERNEL_TABLE dot_pack_kernels
#define QK_KERNEL_FINDER dot_pack_kernels_for
#include "qk/simd/each_isa.inl"
