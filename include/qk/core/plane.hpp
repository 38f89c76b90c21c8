// A matrix with any strides, and the plain loop that copies one.
#pragma once

#include <cstring>

#include "qk/core/sizes.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Strides are in bytes.
struct Plane {
  Byte* data;
  size_t row_stride;
  size_t column_stride;
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

template <size_t size>
inline void copy_elements(Plane to, Plane from, size_t rows, size_t columns) {
  if (columns * size >= 3 && to.column_stride == size && from.column_stride == size) {
    for (size_t row = 0; row < rows; ++row) {
      Byte* const out = to.data + row * to.row_stride;
      const Byte* const in = from.data + row * from.row_stride;
      if (columns * size <= 32) {
        copy_short(out, in, columns * size);
      } else {
        std::memcpy(out, in, columns * size);
      }
    }
    return;
  }
  if (rows > columns) {  // The longer loop goes inside.
    return copy_elements<size>({to.data, to.column_stride, to.row_stride},
                               {from.data, from.column_stride, from.row_stride}, columns, rows);
  }
  for (size_t row = 0; row < rows; ++row) {
    Byte* out = to.data + row * to.row_stride;
    const Byte* in = from.data + row * from.row_stride;
    for (size_t i = 0; i < columns; ++i, out += to.column_stride, in += from.column_stride) {
      std::memcpy(out, in, size);
    }
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
