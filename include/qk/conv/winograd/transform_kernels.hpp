// The input and output transforms of exact integer Winograd convolution, F(2,3) and F(4,3).
// conv/winograd/winograd.hpp explains why they are exact.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// One patch of (side + 2)^2 pixels becomes as many rows of 16-bit values, one for each position.
struct InputPatch {
  const Byte* const* pixels;
  size_t channels;  // At least two for each of the instruction set's lanes.
  Byte flip;
  std::int16_t* rows;
  size_t position_stride;
};

// The sums of `count` patches that lie side by side become `side` lines of pixels.
struct OutputPatches {
  const std::int32_t* sums;  // [position][patch][stride]
  size_t position_stride;
  size_t stride;
  size_t width;  // Channels in use.
  size_t count;
  std::int32_t* pixels;  // [side][count * side][stride]
};

// The products of a band of half a panel that reads `narrow_band_inputs`, at every position. Its
// few weights stay in registers while the patches go by.
inline constexpr size_t narrow_band_inputs = 8;
struct NarrowBand {
  const std::int16_t* rows;
  size_t row_stride;
  size_t rows_position_stride;
  const Byte* weights;
  std::int32_t* sums;  // [position][patch][panel_width]
  size_t sums_position_stride;
  size_t positions;
  size_t patches;  // Even.
};

struct PatchTransforms {
  void (*transform_input)(const InputPatch&);
  void (*transform_output)(const OutputPatches&);
};

struct WinogradKernels {
  PatchTransforms side2;
  PatchTransforms side4;
  void (*multiply_narrow_band)(const NarrowBand&);  // Null where a register is wider than that.
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/conv/winograd/transform_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE WinogradKernels
#define QK_KERNEL_TABLE winograd_kernels
#define QK_KERNEL_FINDER winograd_kernels_for
#include "qk/simd/each_isa.inl"
