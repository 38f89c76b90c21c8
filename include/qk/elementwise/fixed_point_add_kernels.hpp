// The sum of two arrays of codes in the fixed-point roundings.
#pragma once

#include "qk/elementwise/add_kernels.hpp"
#include "qk/simd/estimate.hpp"
#include "qk/simd/rescale.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct FixedPointAddend {
  std::int32_t zero_point;
  Byte left;  // Applies before the Rescale, and includes its lift.
  Rescale rescale;
  float slope;  // What one code adds to the result, in units of 2^-16, roughly.
};

struct FixedPointAdd {
  FixedPointAddend addends[2];
  bool subtract;
  bool rescales_sum;  // Otherwise each addend is rounded to y's steps on its own.
  Rescale sum;
  bool in_quarters;  // Whether there are three Rescales, and each takes_quarters.
  // A sum of slopes is off by less than this many of their units. Zero if they are of no use.
  std::int32_t margin;
  OutputCodes codes;
};

struct FixedPointAddKernels {
  using Kernel = void (*)(const FixedPointAdd&, const AddOperands&, Byte* y, size_t count);
  Kernel add;
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/fixed_point_add_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE FixedPointAddKernels
#define QK_KERNEL_TABLE fixed_point_add_kernels
#define QK_KERNEL_FINDER fixed_point_add_kernels_for
#include "qk/simd/each_isa.inl"
