// From rows of floats to codes: the Hadamard rotation, each row's range, and the rounding.
#pragma once

#include "qk/elementwise/convert_kernels.hpp"
#include "qk/simd/row_sums.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// The magnitudes of the least and the greatest of some floats and zero, as bits. Those are ordered
// like the values, with infinity and NaN last.
struct RowExtremes {
  std::int32_t below;
  std::int32_t above;
};

// Call these within a QuietFloats. Rows are not empty.
struct RowCodeKernels {
  // `y` may be x. `factor` is 1 / sqrt(block).
  void (*rotate)(const FloatRows& x, size_t block, float factor, const FloatRows& y);
  void (*widen)(const FloatRows& x, RowExtremes* each);
  void (*encode)(const Byte* x, size_t count, float scale, const OutputCodes& codes, Byte* y);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/norm/row_code_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE RowCodeKernels
#define QK_KERNEL_TABLE row_code_kernels
#define QK_KERNEL_FINDER row_code_kernels_for
#include "qk/simd/each_isa.inl"
