// The three passes of softmax over an array of codes.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {

// The exponential of a code is exponentials[largest - code], at most 2^23.
struct SoftmaxRow {
  const std::int32_t* exponentials;
  Byte flip;
  Byte largest;
  float multiplier;
  OutputCodes codes;
};

struct SoftmaxKernels {
  Byte (*largest)(const Byte* x, size_t count, Byte flip);
  std::int64_t (*sum)(const SoftmaxRow&, const Byte* x, size_t count);
  void (*normalize)(const SoftmaxRow&, const Byte* x, Byte* y, size_t count);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/softmax/softmax_kernels.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE SoftmaxKernels
#define QK_KERNEL_TABLE softmax_kernels
#define QK_KERNEL_FINDER softmax_kernels_for
#include "qk/simd/each_isa.inl"
