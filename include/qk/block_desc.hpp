/// @file
/// Descriptions of block-scaled weights as engines hold them. They own nothing.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qk/core/config.hpp"

namespace qk {

/// The block formats of GGUF that qk reads. The values are GGUF's own, so a file's type can be cast
/// to this. Calls refuse the others.
enum class GgufType : std::uint32_t {
  q4_0 = 2,
  q4_1 = 3,
  q5_0 = 6,
  q5_1 = 7,
  q8_0 = 8,
  q4_k = 12,
  q5_k = 13,
  q6_k = 14,
  iq4_nl = 20,
  mxfp4 = 39,
};

/// A tensor of a GGUF file: the blocks of one output channel after another.
struct GgufDesc {
  GgufType type = GgufType::q4_0;
  std::size_t output_channels = 0;
  std::size_t input_channels = 0;  ///< A multiple of 32, or of 256 for the K types.
  const void* data = nullptr;
  std::size_t size = 0;  ///< In bytes, as `gguf_size` gives it.
};

/// The type of a `BlockArray`. Two 4-bit elements share a byte, with the first in its low half.
enum class BlockElement { uint4, int4, uint8, int8, float16, float32 };

/// Codes `[output channels, input channels]`, or values `[output channels, blocks]`. It ends with
/// the last channel, and nothing is aligned.
struct BlockArray {
  const void* data = nullptr;
  std::size_t size = 0;  ///< In bytes.
  BlockElement type = BlockElement::uint4;
  std::size_t channel_stride = 0;  ///< In elements. 0 means the length of a channel.
  std::size_t depth_stride = 1;    ///< In elements, along a channel.
};

/// `weight = (code - zero point) * scale`, with a scale for each `block_size` inputs of a channel.
/// This is ONNX's blocked DequantizeLinear, in either order of axes.
struct BlockDesc {
  std::size_t output_channels = 0;
  std::size_t input_channels = 0;
  std::size_t block_size = 32;  ///< From 16 to 256. The last block may be short.
  BlockArray codes{};           ///< Of 4 or 8 bits.
  BlockArray scales{};          ///< float32 or float16, and may be negative or zero.
  BlockArray zero_points{};     ///< None, or of the codes' type, or floats for unsigned codes.
  std::int32_t zero_point = 0;  ///< For all blocks, if there is no array.
};

inline namespace QK_BUILD {

/// Fills in the strides and the zero point for the inputs of ONNX Runtime's MatMulNBits, which
/// stores the last block whole, starts each channel's zero points on a byte, and centres the codes.
/// @snippet blocks.cpp pack_blocks
inline BlockDesc as_matmul_nbits(BlockDesc desc) {
  if (desc.block_size == 0) return desc;  // Packing refuses it.
  const std::size_t blocks = (desc.input_channels + desc.block_size - 1) / desc.block_size;
  desc.codes.channel_stride = blocks * desc.block_size;
  if (desc.zero_points.type == BlockElement::uint4)
    desc.zero_points.channel_stride = blocks + blocks % 2;
  desc.zero_point = desc.codes.type == BlockElement::uint4 ? 8 : 128;
  return desc;
}

}  // namespace QK_BUILD
}  // namespace qk
