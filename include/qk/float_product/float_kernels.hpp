// The kernels of float products. Neighbouring columns lie in the lanes of a register, so each sum
// is one chain of fused multiply-adds along the depth, whatever the register's width.
//
// The right operand is read in strips, of as many columns as the widest tile has:
//
//             strip 0            strip 1
//   depth 0  | 0  1  ...  63 |  | 64 65 ... 127 |     A packed strip is contiguous. A row-major
//   depth 1  | 0  1  ...  63 |  | 64 65 ... 127 |     matrix also serves as it lies.
//    ...
#pragma once

#include "qk/core/plane.hpp"
#include "qk/core/strided.hpp"
#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// No instruction set has wider strips or registers, so scratch sizes can ignore the set.
inline constexpr size_t widest_float_strip = 64;
inline constexpr size_t most_float_lanes = 16;

// Here and below, strides are in bytes, and nothing is aligned.
struct FloatStrips {
  Byte* data;
  size_t depth_stride;
  size_t strip_stride;
};

// sums = a * b, or with `continues`, the same chains begun at the sums.
struct FloatTiles {
  Plane a;
  FloatStrips b;
  Byte* sums;
  size_t sums_stride;
  size_t rows;
  size_t depth;
  size_t width;  // Reading b and writing sums go on to a whole register.
  bool continues;
  size_t ahead;  // How far after each value of b lies one to fetch meanwhile.
};

// y = clamp(sum * scale + bias, low, high), with every bit of a NaN set.
struct FloatFinish {
  float scale;
  const float* bias;  // By column, or null.
  float low;
  float high;
};

// Output pixels in a row whose windows have the same taps on the image.
struct DepthwiseFloats {
  const Byte* x;  // The first pixel's first such tap.
  const Byte* weights;
  Byte* y;
  size_t pixels;
  size_t channels;
  size_t x_step;  // From one pixel to the next.
  size_t y_step;
  size_t taps[2];  // Down, and across.
  size_t x_tap_steps[2];
  size_t weight_tap_steps[2];
};

struct FloatKernels {
  size_t lanes;
  size_t strip_width;
  void (*multiply)(const FloatTiles&);
  // Fills the last register of each depth with zeros.
  void (*pack)(Plane from, size_t depth, size_t width, const FloatStrips& to);
  // y may be the sums.
  void (*finish)(const FloatFinish&, Plane sums, Plane y, size_t rows, size_t width);
  void (*depthwise)(const DepthwiseFloats&, const FloatFinish&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/float_product/float_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE FloatKernels
#define QK_KERNEL_TABLE float_kernels
#define QK_KERNEL_FINDER float_kernels_for
#include "qk/simd/each_isa.inl"
