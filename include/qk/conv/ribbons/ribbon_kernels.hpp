// Convolutions in which each output reads few channels, with neighbouring outputs in the lanes.
//
// A line of pixels is one flat array of bytes, and a ribbon is one register of it, whichever pixels
// and channels that holds. Each tap of a ribbon is then a plain load at a fixed distance:
//
//   24 channels   | pixel 0 | pixel 1 | pixel 2 | pixel 3 | pixel 4 | ...
//   32 bytes      |  ribbon 0   |   ribbon 1   |  ribbon 2   |  ribbon 0 again
//                 '--------------- a period --------------'
//
// A ribbon's sums take four registers. One instruction adds a cell to each 32-bit lane:
//   quads   Four products of bytes, for the sets that have them. Weights must fit int8.
//   pairs   Two products of 16-bit values.
//
// Widening the inputs for pairs takes longer than it saves in most depthwise windows. So where a
// set can multiply bytes into 16 bits, each weight is split into two digits, 16 * high + low, which
// are summed apart. Packing finds a span of cells in which a channel's positive digits of either
// kind add up to at most 128, and the negative ones likewise. No sum within a span can then
// overflow.
//
// Depthwise, a cell holds several taps of one channel. It is made by zipping their loads, and zips
// work within 16 bytes, so register r gets outputs 4r to 4r + 3 of each 16. Packing the results
// restores the order. In groups, a cell holds several inputs of one tap, and all four registers
// share it: lane n of register r is output 4n + r. Where groups have a multiple of three outputs, a
// lane may take only three, so that it never spans two groups. It is then output 3n + r, and a
// ribbon has three quarters of the outputs.
#pragma once

#include "qk/conv/ribbons/staging_kernels.hpp"
#include "qk/core/prefetch.hpp"
#include "qk/output/steps.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

inline constexpr int digit_base = 16;

// With these, the 3x3 kernels read the caller's x in place of staged lines.
struct RibbonEdges {
  Range periods[3];  // In which each tap of a row lies inside the image.
  bool above;        // Whether the first row is padding, so that x begins at the second.
  bool below;
  const Byte* padding;  // A pixel of it, in the type of x.
  Byte flip;
};

// All the ribbons of an area. Distances are in bytes.
struct RibbonProduct {
  const Byte* x;       // If staged, it is readable for a register past the end.
  const size_t* taps;  // From a ribbon to each of its loads, cell by cell.
  size_t cells;
  size_t tap_cells;
  size_t digit_span;
  size_t x_row_step;    // From one row of outputs to the next.
  size_t x_period;      // From a ribbon to its next turn.
  const Byte* weights;  // [ribbon][cell][register]
  const Byte* factors;  // [ribbon][RibbonFactor][register]
  size_t ribbons;       // In a period.
  size_t rows;
  size_t periods;
  // The outputs from the start of period p on that may be written are extent - p * shrinkage.
  size_t extent;
  size_t shrinkage;
  const Stage* stage;  // It is bounded. Without one, y gets the sums, in whole ribbons.
  Byte* y;
  size_t y_row_step;
  size_t y_period;
  const RibbonEdges* edges;  // Null if x is staged.
};

using RibbonKernel = void (*)(const RibbonProduct&);

struct RibbonKernels {
  size_t ribbon_bytes;
  bool signed_inputs;
  RibbonKernel depthwise;
  // For a vertical stride of 1 and 2. Its weights are as sliding_place has them.
  RibbonKernel depthwise_3x3[2];
  // Likewise, 5x5 and 7x7 for a vertical stride of 1. Only quads have them, and only with 32
  // registers.
  RibbonKernel depthwise_wide[2];
  RibbonKernel grouped;
  RibbonKernel grouped_in_threes;
  // It shuffles each of a tap's cells out of the same load. Only quads have it.
  RibbonKernel grouped_in_place;
};

struct DigitKernels {
  RibbonKernel depthwise;
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/conv/ribbons/pairs.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE RibbonKernels
#define QK_KERNEL_TABLE pair_ribbon_kernels
#define QK_KERNEL_FINDER pair_ribbon_kernels_for
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/conv/ribbons/digits.inl"
#define QK_KERNEL_SETS (QK_SET_AVX2 | QK_SET_AVX512)
#define QK_KERNEL_TYPE DigitKernels
#define QK_KERNEL_TABLE digit_kernels
#define QK_KERNEL_FINDER digit_kernels_for
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/conv/ribbons/quads.inl"
#define QK_KERNEL_SETS QK_QUAD_SETS
#define QK_KERNEL_TYPE RibbonKernels
#define QK_KERNEL_TABLE quad_ribbon_kernels
#define QK_KERNEL_FINDER quad_ribbon_kernels_for
#include "qk/simd/each_isa.inl"
