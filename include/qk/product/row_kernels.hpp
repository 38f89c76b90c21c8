// Copying runs of codes from an image into the rows of a matrix.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// `count` runs of `length` codes, in each of `lines` lines. Steps are in bytes. Each run may be
// followed by up to run_slack bytes of no meaning, so lines are done in order.
struct Runs {
  const Byte* from;
  size_t from_step;
  Byte* to;
  size_t to_step;
  size_t count;
  size_t length;
  size_t lines;
  size_t from_line_step;
  size_t to_line_step;
  InputCodes codes;
  const Byte* readable_end;  // Reads may run past a run up to here. Null if they may not.
};
inline constexpr size_t run_slack = 32;

struct RunKernels {
  void (*widen)(const Runs&);  // To int16 steps above the zero point.
  void (*copy)(const Runs&);   // As bytes, with only the flip applied.
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/row_kernels.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE RunKernels
#define QK_KERNEL_TABLE run_kernels
#define QK_KERNEL_FINDER run_kernels_for
#include "qk/simd/each_isa.inl"
