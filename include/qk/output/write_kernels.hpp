// Applying the output stage to a block of sums in memory.
#pragma once

#include "qk/output/steps.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct WriteKernels {
  // For a bounded stage, or else with `rounded` for sums that are already steps of the output.
  void (*write_codes)(const Stage&, const SumBlock&, Target, bool rounded);
  // For any stage but a fixed-point one. It writes 32 bits for each sum: int32, floats, or the
  // steps that write_codes takes. The target may be the sums themselves.
  void (*write_values)(const Stage&, const SumBlock&, const InputScales&, Target);
  // For a call that brings its input scale. It writes whole registers.
  void (*find_multipliers)(const Stage&, float input_scale, size_t channel, size_t width, float*);
  void (*copy_rows)(Target to, const Byte* from, size_t from_stride, size_t rows, size_t bytes);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/output/write_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE WriteKernels
#define QK_KERNEL_TABLE write_kernels
#define QK_KERNEL_FINDER write_kernels_for
#include "qk/simd/each_isa.inl"
