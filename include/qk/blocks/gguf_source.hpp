// GGUF's types, as a source for pack.hpp.
#pragma once

#include <cstdint>

#include "qk/block_desc.hpp"
#include "qk/blocks/pack.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Four bytes at once: `count` bits of each, from bit `first`.
QK_INLINE std::uint32_t fields_at(const Byte* from, size_t first, size_t count) {
  return read_uint32(from) >> first & ((1U << count) - 1) * 0x01010101U;
}

// 16 bytes, whose low halves are the first 16 codes and whose high halves are the rest.
QK_INLINE void decode_halves(const Byte* from, DecodedBlock& block) {
  for (size_t step = 0; step < 8; ++step)
    block.steps[step] = fields_at(from + 4 * (step % 4), 4 * (step / 4), 4);
}

// | scale | offset, in the _1 types | a fifth bit for each code, in the Q5 types | halves |
template <size_t bits, bool has_offset>
void decode_plain(const Byte* from, size_t /*part*/, DecodedBlock& block) {
  block.scale = read_uint16(from);
  block.shift = read_uint16(from + 2);
  from += has_offset ? 4 : 2;
  decode_halves(bits == 5 ? from + 4 : from, block);
  for (size_t step = 0; bits == 5 && step < 8; ++step) {
    // The product moves each of four bits to a byte of its own.
    block.steps[step] |= ((read_uint32(from) >> (4 * step) & 0xFU) * 0x00204081U & 0x01010101U)
                         << 4U;
  }
}

inline void decode_q8_0(const Byte* from, size_t /*part*/, DecodedBlock& block) {
  block.scale = read_uint16(from);
  for (size_t step = 0; step < 8; ++step)
    block.steps[step] = read_uint32(from + 2 + 4 * step) ^ 0x80808080U;
}

inline void decode_mxfp4(const Byte* from, size_t /*part*/, DecodedBlock& block) {
  block.scale = from[0];
  decode_halves(from + 1, block);
}

// | multipliers | 8 scales and 8 minimums of 6 bits | fifth bits, in Q5_K | halves, 32 apart |
template <size_t bits>
void decode_k(const Byte* from, size_t part, DecodedBlock& block) {
  block.multipliers[0] = read_uint16(from);
  block.multipliers[1] = read_uint16(from + 2) ^ 0x8000U;  // The minimum is subtracted.
  const Byte* const packed = from + 4 + part % 4;
  const auto six_bits = [&](size_t which) -> std::uint32_t {
    const std::uint32_t own = packed[4 * which];
    return part < 4 ? own & 63U : (std::uint32_t{packed[8]} >> (4 * which) & 15U) | own >> 6U << 4U;
  };
  block.scale = six_bits(0);
  block.shift = six_bits(1);
  const Byte* const halves = from + (bits == 5 ? 48 : 16) + 32 * (part / 2);
  for (size_t step = 0; step < 8; ++step) {
    block.steps[step] = fields_at(halves + 4 * step, 4 * (part % 2), 4);
    if (bits == 5) block.steps[step] |= fields_at(from + 16 + 4 * step, part, 1) << 4U;
  }
}

// | halves, 64 apart | upper pairs of bits, 32 apart | 16 scales | multiplier |
inline void decode_q6_k(const Byte* from, size_t part, DecodedBlock& block) {
  block.multipliers[0] = read_uint16(from + 208);
  block.scale = from[192 + part];
  const size_t half = part / 8;
  const size_t quarter = part % 8 / 2;
  for (size_t step = 0; step < 4; ++step) {
    const size_t place = 16 * (part % 2) + 4 * step;
    block.steps[step] =
        fields_at(from + 64 * half + 32 * (quarter % 2) + place, 4 * (quarter / 2), 4) |
        fields_at(from + 128 + 32 * half + place, 2 * quarter, 2) << 4U;
  }
}

// The file's unit is a record, which the K types divide into several blocks.
struct GgufFormat {
  GgufType type;
  size_t record_bytes;
  size_t block;
  Range halves;  // The bytes of a record that are float16.
  void (*decode)(const Byte* record, size_t part, DecodedBlock&);
  BlockKind kind;

  [[nodiscard]] size_t record_depths() const {
    return kind.has_multipliers ? multiplied_depths : block;
  }
};

// The tables' entries are 128 above the formats' values.
// clang-format off
inline constexpr GgufFormat gguf_formats[] = {
    {GgufType::q4_0, 18, 32, {0, 2}, decode_plain<4, false>, {4, 8, Stored::float16}},
    {GgufType::q5_0, 22, 32, {0, 2}, decode_plain<5, false>, {5, 16, Stored::float16}},
    {GgufType::q8_0, 34, 32, {0, 2}, decode_q8_0, {8, 128, Stored::float16}},
    {GgufType::q4_1, 20, 32, {0, 4}, decode_plain<4, true>,
     {4, 8, Stored::float16, Shift::offset, Stored::float16}},
    {GgufType::q5_1, 24, 32, {0, 4}, decode_plain<5, true>,
     {5, 16, Stored::float16, Shift::offset, Stored::float16}},
    {GgufType::q4_k, 144, 32, {0, 4}, decode_k<4>,
     {4, 8, Stored::uint8, Shift::offset, Stored::uint8, /*has_multipliers=*/true}},
    {GgufType::q5_k, 176, 32, {0, 4}, decode_k<5>,
     {5, 16, Stored::uint8, Shift::offset, Stored::uint8, /*has_multipliers=*/true}},
    {GgufType::q6_k, 210, 16, {208, 210}, decode_q6_k,
     {6, 32, Stored::int8, Shift::none, Stored::none, /*has_multipliers=*/true}},
    {GgufType::iq4_nl, 18, 32, {0, 2}, decode_plain<4, false>,
     {4, 128, Stored::float16, Shift::none, Stored::none, false, /*has_table=*/true,
      {1, 24, 45, 63, 79, 93, 106, 118, 129, 141, 153, 166, 181, 197, 217, 241}}},
    {GgufType::mxfp4, 17, 32, {0, 0}, decode_mxfp4,
     {4, 128, Stored::exponent, Shift::none, Stored::none, false, /*has_table=*/true,
      {128, 129, 130, 131, 132, 134, 136, 140, 128, 127, 126, 125, 124, 122, 120, 116}}},
};
// clang-format on

class GgufSource {
 public:
  // Checks all but the data.
  Fault open(const GgufDesc& desc) {
    for (const GgufFormat& format : gguf_formats) {
      if (format.type == desc.type) format_ = &format;
    }
    if (format_ == nullptr) return unsupported("type", "GGUF type % has no kernel", desc.type);
    if (greater(desc.output_channels, desc.input_channels) >= too_large)
      return invalid("desc", "its size overflows");
    if (desc.input_channels % format_->record_depths() != 0) {
      return invalid("input_channels", "% is no multiple of the type's %", desc.input_channels,
                     format_->record_depths());
    }
    desc_ = desc;
    records_ = desc.input_channels / format_->record_depths();
    return greater(size(), layout().bytes) >= too_large ? invalid("desc", "its size overflows")
                                                        : Fault{};
  }

  [[nodiscard]] size_t size() const {
    return capped_product(capped_product(desc_.output_channels, records_), format_->record_bytes);
  }
  [[nodiscard]] BlockLayout layout() const {
    return block_layout(format_->kind, desc_.output_channels, desc_.input_channels, format_->block);
  }

  Fault check_data(Memory memory) const {
    if (desc_.size != size())
      return invalid("data", "has % bytes, and the shape needs %", desc_.size, size());
    if (size() == 0) return {};
    if (desc_.data == nullptr) return invalid("data", "is null");
    QK_TRY(check_source_apart(memory, desc_.data, desc_.size));
    for (size_t i = 0; i < desc_.output_channels * records_; ++i) {
      for (size_t at = format_->halves.begin; at < format_->halves.end; at += 2) {
        if (is_finite_half(record(i) + at)) continue;
        return invalid("data", "a scale or offset of channel %, block % is NaN or infinite",
                       i / records_, i % records_);
      }
    }
    return {};
  }

  QK_INLINE void decode(size_t channel, size_t index, DecodedBlock& block) const {
    const size_t part_bits = !format_->kind.has_multipliers ? 0 : format_->block == 32 ? 3 : 4;
    format_->decode(record(channel * records_ + (index >> part_bits)),
                    index & ((size_t{1} << part_bits) - 1), block);
  }

 private:
  [[nodiscard]] QK_INLINE const Byte* record(size_t index) const {
    return static_cast<const Byte*>(desc_.data) + index * format_->record_bytes;
  }

  const GgufFormat* format_ = nullptr;
  GgufDesc desc_{};
  size_t records_ = 0;  // Of a channel.
};

}  // namespace QK_BUILD
}  // namespace qk::detail
