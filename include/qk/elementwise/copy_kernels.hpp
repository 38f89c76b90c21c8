// The copies between a tensor and a buffer that plain loops do badly.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// to[column * to_stride + row] = from[row * from_stride + column]
struct ByteTransposition {
  Byte* to;
  size_t to_stride;
  const Byte* from;
  size_t from_stride;
  size_t rows;
  size_t columns;
};

struct CopyKernels {
  // Does nothing, and returns false, if the matrix is too small or has gaps between short rows.
  bool (*transpose)(const ByteTransposition&);
  // The same for elements of four bytes.
  bool (*transpose_quads)(const ByteTransposition&);
  // Fills each of some packed rows with one element, of `size` 1 or 4, from every `stride` bytes of
  // `from`. May write up to a cache line beyond the last row.
  void (*repeat)(Byte* to, const Byte* from, size_t stride, size_t size, size_t rows,
                 size_t columns);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/copy_kernels.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE CopyKernels
#define QK_KERNEL_TABLE copy_kernels
#define QK_KERNEL_FINDER copy_kernels_for
#include "qk/simd/each_isa.inl"
