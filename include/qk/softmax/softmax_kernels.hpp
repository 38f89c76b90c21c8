// Softmax over contiguous rows of codes, or down columns with one softmax in each lane.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Entry d, at most 2^23, is the exponential of a code that is d below the largest.
struct Exponentials {
  alignas(cache_line) std::int32_t whole[256];
  std::uint16_t low[256];  // The same in halves, for sets that look up words.
  std::uint16_t high[256];
};

struct SoftmaxConstants {
  Exponentials exponentials;
  Byte x_flip;
  float y_scale;
  OutputCodes codes;
};

// `count` softmaxes of `length` codes each. The strides lead from one row to the next.
struct SoftmaxMatrix {
  const Byte* x;
  size_t x_stride;
  Byte* y;  // May be x.
  size_t y_stride;
  size_t count;
  size_t length;
};

// The exponentials that a kernel keeps between summing and normalizing.
inline constexpr size_t softmax_capacity = 2048;
// Up to here, a softmax takes a lane and not a row, and its exponentials are kept.
inline constexpr size_t short_softmax = softmax_capacity / 64;
// Up to here, a column's sum over 2^16 is exact in a float.
inline constexpr size_t longest_softmax_column = size_t{1} << 17U;

struct SoftmaxKernels {
  // Each row is one softmax, of a length above short_softmax and up to softmax_capacity.
  void (*along_rows)(const SoftmaxConstants&, const SoftmaxMatrix&);
  // Each column is one.
  void (*down_columns)(const SoftmaxConstants&, const SoftmaxMatrix&);

  // The three passes over part of a longer row. `count` is from 1 to softmax_capacity.
  Byte (*largest)(const Byte* x, size_t count, Byte flip);
  std::int64_t (*sum)(const SoftmaxConstants&, Byte largest, const Byte* x, size_t count);
  void (*normalize)(const SoftmaxConstants&, Byte largest, float multiplier, const Byte* x, Byte* y,
                    size_t count);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/softmax/softmax_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE SoftmaxKernels
#define QK_KERNEL_TABLE softmax_kernels
#define QK_KERNEL_FINDER softmax_kernels_for
#include "qk/simd/each_isa.inl"
