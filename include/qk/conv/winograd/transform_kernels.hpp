// The input and output transforms of exact integer Winograd convolution, F(2,3) and F(4,3).
// conv/winograd/winograd.hpp explains why they are exact.
#pragma once

#include "qk/simd/common.hpp"

namespace qk::detail {

// One tile of (side + 2)^2 pixels becomes as many rows of 16-bit values, one for each position.
struct InputTile {
  const Byte* const* pixels;
  size_t channels;  // At least two for each of the instruction set's lanes.
  Byte flip;
  std::int16_t* rows;
  size_t position_stride;
};

// The sums of `count` tiles that lie side by side become `side` rows of pixels.
struct OutputTiles {
  const std::int32_t* sums;  // [position][tile][panel_width]
  size_t position_stride;
  size_t count;
  std::int32_t* pixels;  // [side][count * side][panel_width]
};

struct TileTransforms {
  void (*transform_input)(const InputTile&);
  void (*transform_output)(const OutputTiles&);
};

struct WinogradKernels {
  TileTransforms side2;
  TileTransforms side4;
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/conv/winograd/transform_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE WinogradKernels
#define QK_KERNEL_TABLE winograd_kernels
#define QK_KERNEL_FINDER winograd_kernels_for
#include "qk/simd/each_isa.inl"
