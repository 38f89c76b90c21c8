// Separate arrays of codes, scales and zero points, as a source for pack.hpp.
#pragma once

#include <cstdint>

#include "qk/block_desc.hpp"
#include "qk/blocks/pack.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE bool is_float(BlockElement type) {
  return type == BlockElement::float16 || type == BlockElement::float32;
}
QK_INLINE bool is_signed(BlockElement type) {
  return type == BlockElement::int4 || type == BlockElement::int8;
}
QK_INLINE size_t width_of(BlockElement type) {
  if (is_float(type)) return type == BlockElement::float16 ? 16 : 32;
  return type == BlockElement::uint4 || type == BlockElement::int4 ? 4 : 8;
}
QK_INLINE Stored stored_as(BlockElement type) {
  if (!is_float(type)) return Stored::uint8;
  return type == BlockElement::float16 ? Stored::float16 : Stored::float32;
}

// Signed integers come out unsigned, with their top bit flipped.
QK_INLINE std::uint32_t element_of(const BlockArray& array, size_t channel, size_t place) {
  const auto* const data = static_cast<const Byte*>(array.data);
  const size_t index = channel * array.channel_stride + place * array.depth_stride;
  if (array.type == BlockElement::float32) return read_uint32(data + 4 * index);
  if (array.type == BlockElement::float16) return read_uint16(data + 2 * index);
  const std::uint32_t flip = is_signed(array.type) ? 0x80 : 0;
  if (width_of(array.type) == 8) return data[index] ^ flip;
  return (std::uint32_t{data[index / 2]} >> (4 * (index % 2)) & 0xFU) ^ flip >> 4U;
}

class ArraySource {
 public:
  // Checks all but the data.
  Fault open(const BlockDesc& desc) {
    desc_ = desc;
    const BlockElement codes = desc.codes.type;
    if (desc.block_size < smallest_block || desc.block_size > largest_block)
      return unsupported("block_size", "is %, and must be from 16 to 256", desc.block_size);
    if (codes < BlockElement::uint4 || codes > BlockElement::int8)
      return invalid("codes", "type must be an integer of 4 or 8 bits");
    if (!is_float(desc.scales.type)) return invalid("scales", "type must be float16 or float32");
    if (greater(desc.output_channels, desc.input_channels) >= too_large)
      return invalid("desc", "its size overflows");
    const auto middle = static_cast<std::int32_t>(1U << (width_of(codes) - 1));
    kind_ = {static_cast<Byte>(width_of(codes)), static_cast<Byte>(middle),
             stored_as(desc.scales.type)};
    if (desc.zero_points.data != nullptr || desc.zero_points.size != 0) {
      if (desc.zero_points.type != codes && (is_signed(codes) || !is_float(desc.zero_points.type)))
        return invalid("zero_points",
                       "type must be that of the codes, or float for unsigned codes");
      kind_.shift = Shift::zero_point;
      kind_.stored_shift = stored_as(desc.zero_points.type);
    } else {
      const std::int32_t lowest = is_signed(codes) ? -middle : 0;
      if (desc.zero_point < lowest || desc.zero_point >= lowest + 2 * middle) {
        return invalid("zero_point", "is %, and the codes go from % to %", desc.zero_point, lowest,
                       lowest + 2 * middle - 1);
      }
      kind_.centre = static_cast<Byte>(desc.zero_point - lowest);
    }
    const BlockLayout all = layout();
    padded_block_ = all.padded_block();
    if (desc.codes.channel_stride == 0) desc_.codes.channel_stride = desc.input_channels;
    if (desc.scales.channel_stride == 0) desc_.scales.channel_stride = all.blocks;
    if (desc.zero_points.channel_stride == 0) desc_.zero_points.channel_stride = all.blocks;
    return all.bytes >= too_large ? invalid("desc", "its size overflows") : Fault{};
  }

  [[nodiscard]] BlockLayout layout() const {
    return block_layout(kind_, desc_.output_channels, desc_.input_channels, desc_.block_size);
  }

  Fault check_data(Memory memory) const {
    const size_t blocks = divide_up(desc_.input_channels, desc_.block_size);
    QK_TRY(check_array("codes", desc_.codes, desc_.input_channels, memory));
    QK_TRY(check_array("scales", desc_.scales, blocks, memory));
    if (kind_.shift == Shift::none) return {};
    return check_array("zero_points", desc_.zero_points, blocks, memory);
  }

  QK_INLINE void decode(size_t channel, size_t index, DecodedBlock& block) const {
    block.scale = element_of(desc_.scales, channel, index);
    if (kind_.shift != Shift::none) block.shift = element_of(desc_.zero_points, channel, index);
    const size_t first = index * desc_.block_size;
    const size_t count = lesser(desc_.block_size, desc_.input_channels - first);
    for (size_t at = decode_whole_steps(channel, first, count, block); at < padded_block_; ++at) {
      if (at % 4 == 0) block.steps[at / 4] = 0;
      if (at < count)
        block.steps[at / 4] |= element_of(desc_.codes, channel, first + at) << (8 * (at % 4));
    }
  }

 private:
  // Says how many codes it took, which is none unless they lie side by side from a whole byte.
  QK_INLINE size_t decode_whole_steps(size_t channel, size_t first, size_t count,
                                      DecodedBlock& block) const {
    const BlockArray& codes = desc_.codes;
    const size_t first_bit = (channel * codes.channel_stride + first) * kind_.bits;
    if (codes.depth_stride != 1 || first_bit % 8 != 0) return 0;
    const Byte* const from = static_cast<const Byte*>(codes.data) + first_bit / 8;
    const std::uint32_t flip = is_signed(codes.type) ? 0x01010101U << (kind_.bits - 1U) : 0;
    for (size_t step = 0; step < count / 4; ++step) {
      if (kind_.bits == 8) {
        block.steps[step] = read_uint32(from + 4 * step) ^ flip;
      } else {
        const std::uint32_t pairs = from[2 * step] | std::uint32_t{from[2 * step + 1]} << 16U;
        block.steps[step] = ((pairs | pairs << 4U) & 0x0F0F0F0FU) ^ flip;
      }
    }
    return count / 4 * 4;
  }

  // Too many bytes are as sure a sign of a wrong shape as too few.
  Fault check_array(const char* name, const BlockArray& array, size_t length, Memory memory) const {
    const size_t channels = desc_.output_channels;
    if (channels == 0 || length == 0) return {};
    const size_t used = capped_product(channels - 1, array.channel_stride) +
                        capped_product(length - 1, array.depth_stride) + 1;
    const size_t spanned = greater(used, greater(capped_product(channels, array.channel_stride),
                                                 capped_product(length, array.depth_stride)));
    const auto bytes_of = [&](size_t count) {
      const size_t bits = width_of(array.type);
      return bits == 4 ? divide_up(count, 2) : capped_product(count, bits / 8);
    };
    // Elements are found by the number of their first bit.
    if (bytes_of(spanned) >= too_large / 4) return invalid(name, "its size overflows");
    if (array.size < bytes_of(used) || array.size > bytes_of(spanned))
      return invalid(name, "has % bytes, and the shape needs %", array.size, bytes_of(spanned));
    if (array.data == nullptr) return invalid(name, "data is null");
    QK_TRY(check_source_apart(memory, array.data, array.size));
    const std::uint32_t exponent = array.type == BlockElement::float16 ? 0x7C00U : 0x7F800000U;
    for (size_t channel = 0; is_float(array.type) && channel < channels; ++channel) {
      for (size_t index = 0; index < length; ++index) {
        if ((element_of(array, channel, index) & exponent) == exponent)
          return invalid(name, "that of channel %, block % is NaN or infinite", channel, index);
      }
    }
    return {};
  }

  BlockDesc desc_{};
  BlockKind kind_{};
  size_t padded_block_ = 0;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
