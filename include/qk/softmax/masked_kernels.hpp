// Softmax on rows of floats.
#pragma once

#include "qk/simd/float_math.hpp"
#include "qk/simd/row_sums.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct MaskedRow {
  const Byte* x;
  const Byte* mask;  // Or null.
  Byte* y;           // It may be x.
  size_t visible;    // The columns after these get zeros.
};

struct MaskedRows {
  MaskedRow rows[most_swept_rows];
  size_t count;
  size_t columns;
  float scale;
  bool mask_repeats;  // One value serves the whole row.
};

// Call it within a QuietFloats.
struct MaskedSoftmaxKernels {
  void (*softmax)(const MaskedRows&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/softmax/masked_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE MaskedSoftmaxKernels
#define QK_KERNEL_TABLE masked_softmax_kernels
#define QK_KERNEL_FINDER masked_softmax_kernels_for
#include "qk/simd/each_isa.inl"
