// Products of bytes sum x * w, where (x - zx) * (w - zw) is wanted. That is x * w, less
// zw * sum(x), less zx * sum(w - zw). These kernels find and take off such terms.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// to[row][column] = from[row][column] - by_row[row] * by_column[column], in whole registers.
struct OuterProduct {
  const std::int32_t* from;
  std::int32_t* to;
  size_t stride;
  size_t rows;
  size_t width;
  const std::int32_t* by_row;
  const std::int32_t* by_column;
};

struct ZeroPointKernels {
  // The bytes are unsigned, or else signed if `shift` is 128.
  void (*sum_bytes)(const Byte* rows, size_t stride, size_t count, size_t depth, Byte shift,
                    std::int32_t* sums);
  void (*sum_words)(const std::int16_t* rows, size_t stride, size_t count, size_t depth,
                    std::int32_t* sums);
  void (*subtract)(const OuterProduct&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/zero_point_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE ZeroPointKernels
#define QK_KERNEL_TABLE zero_point_kernels
#define QK_KERNEL_FINDER zero_point_kernels_for
#include "qk/simd/each_isa.inl"
