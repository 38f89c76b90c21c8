// A row times a matrix that stays as the caller has it. For so few rows, packing would take longer
// than the product. Both operands are widened to 16 bits, which is still faster than b arrives from
// the third-level cache.
#pragma once

#include "qk/core/prefetch.hpp"
#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

inline constexpr size_t widest_unpacked = 512;

// Each line of b is contiguous.
struct UnpackedProduct {
  const std::int16_t* row;  // An odd depth is followed by a zero.
  size_t depth;
  const Byte* b;
  size_t stride;  // Between its lines.
  size_t width;
  Byte flip;  // Makes a code unsigned, which is how it counts.
  std::int32_t* sums;
};

struct UnpackedKernels {
  using Kernel = void (*)(const UnpackedProduct&);
  Kernel by_rows;     // A line is one depth of all columns, of which there are at least 4 * lanes.
  Kernel by_columns;  // A line is one column. There are at least `lanes`, and twice as many depths.
  size_t lanes;
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/matmul/unpacked_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE UnpackedKernels
#define QK_KERNEL_TABLE unpacked_kernels
#define QK_KERNEL_FINDER unpacked_kernels_for
#include "qk/simd/each_isa.inl"
