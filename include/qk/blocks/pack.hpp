// Packing block-scaled weights, and reading them back. A format is a source: a class whose
// decode(channel, index, block) fills a DecodedBlock.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/blocks/layout.hpp"
#include "qk/core/block.hpp"
#include "qk/core/huge_pages.hpp"
#include "qk/core/strided.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Each value has the bits in which the layout stores it.
struct DecodedBlock {
  std::uint32_t steps[largest_block / 4];  // Unsigned codes, a byte each, up to the padded end.
  std::uint32_t scale;
  std::uint32_t shift;
  std::uint32_t multipliers[2];
};

QK_INLINE void write_in_lane(Byte* values, size_t size, size_t lane, std::uint32_t bits) {
  for (size_t i = 0; i < size; ++i) values[lane * size + i] = static_cast<Byte>(bits >> (8 * i));
}

template <size_t bits, size_t steps>
QK_INLINE void write_slices(const std::uint32_t* codes, size_t slices, Byte* lane) {
  for (size_t slice = 0; slice < slices; ++slice, codes += steps) {
    std::uint32_t lines[steps * bits / 8] = {};
    QK_UNROLL
    for (size_t step = 0; step < steps; ++step) {
      QK_UNROLL
      for (size_t i = 0; i < most_code_parts; ++i) {
        const CodeBits part = part_of_step(bits, step, i);
        lines[part.line] |= (codes[step] & part.mask()) << (part.from - part.to);
      }
    }
    for (const std::uint32_t line : lines) {
      std::memcpy(lane, &line, sizeof line);
      lane += line_bytes;
    }
  }
}

inline void write_block(const BlockLayout& layout, const DecodedBlock& block, size_t lane,
                        Byte* to) {
  write_in_lane(to, size_of(layout.kind.scale), lane, block.scale);
  write_in_lane(to + layout.scale_bytes, size_of(layout.kind.stored_shift), lane, block.shift);
  to += layout.factor_bytes + 4 * lane;
  const size_t quarters = layout.slices * layout.steps / 4;
  if (layout.kind.bits == 4) write_slices<4, 4>(block.steps, quarters, to);
  if (layout.kind.bits == 5) write_slices<5, 8>(block.steps, layout.slices, to);
  if (layout.kind.bits == 6) write_slices<6, 4>(block.steps, quarters, to);
  if (layout.kind.bits == 8) write_slices<8, 4>(block.steps, quarters, to);
}

inline Fault check_source_apart(Memory memory, const void* data, size_t size) {
  const bool meet = memory.data != nullptr && spans_meet(memory.data, memory.size, data, size);
  return meet ? invalid("memory", "overlaps the weights that it is to hold") : Fault{};
}

template <class Source>
Fault pack_source(const BlockLayout& layout, const Source& source, Memory memory, Block& packed) {
  QK_TRY(packed.acquire("memory", layout.bytes, memory));
  if (memory.data == nullptr) prefer_huge_pages(packed.at(), layout.bytes);
  DecodedBlock block{};
  for (size_t first = 0; first < layout.outputs; first += panel_width) {
    Byte* const panel = packed.at(layout.panel_at(first / panel_width));
    const size_t width = lesser(panel_width, layout.outputs - first);
    if (width < panel_width) std::memset(panel, 0, layout.panel_bytes);
    for (size_t index = 0; index < layout.blocks; ++index) {
      Byte* const to = panel + layout.block_at(index);
      const bool opens_group = layout.kind.has_multipliers && index % layout.group_blocks == 0;
      for (size_t lane = 0; lane < width; ++lane) {
        source.decode(first + lane, index, block);
        write_block(layout, block, lane, to);
        for (size_t i = 0; opens_group && i < 2; ++i)
          write_in_lane(to - line_bytes + i * line_bytes / 2, 2, lane, block.multipliers[i]);
      }
    }
  }
  return {};
}

// The scale for `which` 0, and the shift for 1.
inline float read_factor(const BlockLayout& layout, const Byte* panel, size_t index, size_t lane,
                         size_t which) {
  const Stored type = which == 0 ? layout.kind.scale : layout.kind.stored_shift;
  const float value = read_stored(
      type, panel + layout.block_at(index) + which * layout.scale_bytes + lane * size_of(type));
  if (!layout.kind.has_multipliers) return value;
  const Byte* multiplier = panel + layout.multipliers_at(index) + which * line_bytes / 2 + 2 * lane;
  return exact_multiply(read_stored(Stored::float16, multiplier), value);
}

// Writes a channel's weights as floats.
inline void read_channel(const BlockLayout& layout, const Byte* packed, size_t channel, Byte* to) {
  const BlockKind& kind = layout.kind;
  const Byte* const panel = packed + layout.panel_at(channel / panel_width);
  const size_t lane = channel % panel_width;
  for (size_t index = 0; index < layout.blocks; ++index) {
    const float scale = read_factor(layout, panel, index, lane, 0);
    const float shift = kind.shift == Shift::none ? static_cast<float>(kind.centre)
                                                  : read_factor(layout, panel, index, lane, 1);
    const Byte* const codes = panel + layout.block_at(index) + layout.factor_bytes + 4 * lane;
    const size_t count = lesser(layout.block, layout.depth - index * layout.block);
    for (size_t step = 0; 4 * step < count; ++step) {
      const Byte* const slice = codes + step / layout.steps * layout.slice_bytes();
      std::uint32_t four = 0;
      for (size_t i = 0; i < most_code_parts; ++i) {
        const CodeBits part = part_of_step(kind.bits, step % layout.steps, i);
        four |= read_uint32(slice + part.line * line_bytes) >> (part.from - part.to) & part.mask();
      }
      for (size_t i = 0; i < lesser<size_t>(4, count - 4 * step); ++i, four >>= 8U, to += 4) {
        const float code = kind.has_table ? kind.table[four & 0xFU] : static_cast<Byte>(four);
        const float weight = kind.shift == Shift::offset
                                 ? exact_add(exact_multiply(code, scale), shift)
                                 : exact_multiply(exact_add(code, -shift), scale);
        std::memcpy(to, &weight, sizeof weight);
      }
    }
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
