// Copying a matrix of elements from any strides to any others.
#pragma once

#include <cstring>

#include "qk/core/plane.hpp"
#include "qk/elementwise/copy_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline void copy_bytes(const CopyKernels& kernels, Plane to, Plane from, size_t rows,
                       size_t columns) {
  if (from.column_stride == 1 && to.column_stride != 1 && to.row_stride == 1 &&
      kernels.transpose({to.data, to.column_stride, from.data, from.row_stride, rows, columns})) {
    return;
  }
  if (to.column_stride == 1 && from.column_stride != 1 && from.row_stride == 1 &&
      kernels.transpose({to.data, to.row_stride, from.data, from.column_stride, columns, rows})) {
    return;
  }
  copy_elements<1>(to, from, rows, columns);
}

inline void copy_quads(const CopyKernels& kernels, Plane to, Plane from, size_t rows,
                       size_t columns) {
  if (to.column_stride == 4 && from.column_stride != 4 && from.row_stride == 4 &&
      kernels.transpose_quads(
          {to.data, to.row_stride, from.data, from.column_stride, columns, rows})) {
    return;
  }
  copy_elements<4>(to, from, rows, columns);
}

// Into packed rows, after which there must be a cache line to spare. `size` is 1 or 4.
inline void pack_elements(const CopyKernels& kernels, Byte* to, Plane from, size_t size,
                          size_t rows, size_t columns) {
  if (from.column_stride == 0)
    return kernels.repeat(to, from.data, from.row_stride, size, rows, columns);
  if (size == 1) return copy_bytes(kernels, {to, columns, 1}, from, rows, columns);
  copy_quads(kernels, {to, 4 * columns, 4}, from, rows, columns);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
