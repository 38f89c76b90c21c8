// Transposing 32-bit values, into and out of the form that chains.hpp works on.
#pragma once

#include "qk/product/chains/chain_kernels.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// `rows` is a multiple of 8, and `columns` of 4. Strides are in bytes.
struct Transposition {
  const Byte* from;
  size_t from_stride;
  size_t rows;
  size_t columns;
  Byte* to;
  size_t to_stride;
};

struct TransposeKernels {
  void (*transpose)(const Transposition&);
  // Follows `bytes` of slices with as many in each of the other slice_forms.
  void (*add_slice_forms)(Byte* slices, size_t bytes);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/chains/transpose_kernels.inl"
#define QK_KERNEL_SETS QK_SET_AVX2
#define QK_KERNEL_TYPE TransposeKernels
#define QK_KERNEL_TABLE transpose_kernels
#define QK_KERNEL_FINDER transpose_kernels_for
#include "qk/simd/each_isa.inl"
