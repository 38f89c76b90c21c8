// Sums along a row of floats, in an order that does not depend on the width of a register.
//
// A row is cut into pieces. Within one, element i goes to partial sum i % 32, and then the upper
// half of those is added to the lower until one is left. The pieces add up in double, so the error
// does not grow with the row.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

inline constexpr size_t piece_columns = 1024;
inline constexpr size_t partial_sums = 32;

// A row's reductions are chains of slow steps. Kernels take up to this many rows through each
// sweep, so that the chains overlap.
inline constexpr size_t most_swept_rows = 8;

struct FloatRows {
  Byte* data;
  size_t stride;  // In bytes.
  size_t rows;
  size_t columns;

  [[nodiscard]] QK_INLINE Byte* row(size_t index) const { return data + index * stride; }
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/simd/row_sums.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#include "qk/simd/each_isa.inl"
