// Packed block-scaled weights. The layout is the same for every instruction set, and is part of the
// stored format, so it never changes.
//
// Channels lie in the lanes, 16 to a panel, so each output adds its blocks in the order of the
// depth whatever the registers' width. A panel is one run of memory, which a single row streams:
//
//   | multipliers | scales | shifts | slice | slice | scales | shifts | slice | slice | ...
//    K types only  '----------- block 0 -----------' '----------- block 1 -----------'
//
// Scales and shifts are 16 values each, in the type that the source had. A shift is a zero point or
// an offset, and most formats have none. A slice is 16 or 32 depths, in lines of 64 bytes. A step
// is four depths, which a line holds as the four bytes of each channel's lane. The bits of a byte:
//
//   4 bits   line 0 | step 1 | step 0 |      6 bits   line 0 | 3a | step 0 |     Step 3 is 3c 3b
//   3a.
//            line 1 | step 3 | step 2 |               line 1 | 3b | step 1 |
//                                                     line 2 | 3c | step 2 |
//   5 bits   line 0 |   5a    | step 0 |
//            line 1 | 5b | 7b | step 1 |     So most steps take a single mask to decode.
//            line 2 |   6a    | step 2 |
//            line 3 | 6b | 7c | step 3 |
//            line 4 |   7a    | step 4 |
#pragma once

#include <cstdint>

#include "qk/core/exact_float.hpp"
#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

inline constexpr size_t smallest_block = 16;
inline constexpr size_t largest_block = 256;
inline constexpr size_t line_bytes = 4 * panel_width;
// A K type's small integers are multiplied by two halves for each 256 depths.
inline constexpr size_t multiplied_depths = 256;

// `exponent` stands for 2^(byte - 128).
enum class Stored : Byte { none, uint8, int8, exponent, float16, float32 };

// With q the code, or its entry in the table:
//   none         (q - centre) * scale
//   zero_point   (q - shift) * scale
//   offset       q * scale + shift
enum class Shift : Byte { none, zero_point, offset };

struct BlockKind {
  Byte bits;
  Byte centre;  // The integer sums are of q - centre.
  Stored scale;
  Shift shift = Shift::none;
  Stored stored_shift = Stored::none;
  bool has_multipliers = false;
  bool has_table = false;
  Byte table[16] = {};
};

// All that a layout follows from.
struct BlockShape {
  BlockKind kind;
  size_t outputs;
  size_t depth;
  size_t block;

  [[nodiscard]] QK_INLINE size_t activation_block() const { return block == 16 ? 32 : block; }
};

struct alignas(cache_line) BlockLayout {
  BlockKind kind;
  size_t outputs;
  size_t depth;
  size_t block;
  size_t blocks;        // Of a channel.
  size_t group_blocks;  // That share multipliers.
  size_t steps;         // Of a slice: 4 or 8.
  size_t slices;        // Of a block, which is padded to whole ones.
  size_t scale_bytes;
  size_t factor_bytes;  // The scales and the shifts.
  size_t block_bytes;
  size_t panel_bytes;
  size_t bytes;

  [[nodiscard]] QK_INLINE size_t slice_bytes() const { return steps * kind.bits / 8 * line_bytes; }
  [[nodiscard]] QK_INLINE size_t padded_block() const { return 4 * steps * slices; }
  // Whether the codes need all 8 bits.
  [[nodiscard]] QK_INLINE bool is_wide() const { return kind.bits == 8 || kind.has_table; }
  [[nodiscard]] QK_INLINE BlockShape shape() const { return {kind, outputs, depth, block}; }
  [[nodiscard]] QK_INLINE size_t activation_block() const { return shape().activation_block(); }

  [[nodiscard]] QK_INLINE size_t panel_at(size_t panel) const { return panel * panel_bytes; }
  // These two count from the start of a panel.
  [[nodiscard]] QK_INLINE size_t multipliers_at(size_t index) const {
    return index / group_blocks * (line_bytes + group_blocks * block_bytes);
  }
  [[nodiscard]] QK_INLINE size_t block_at(size_t index) const {
    return index * block_bytes +
           (kind.has_multipliers ? (index / group_blocks + 1) * line_bytes : 0);
  }
};

// Some bits of a step's codes: `count` of them, from bit `from` of a line's bytes to bit `to`.
struct CodeBits {
  size_t line;
  size_t from;
  size_t count;
  size_t to;

  [[nodiscard]] QK_INLINE constexpr std::uint32_t mask() const {
    return (((1U << count) - 1) << to) * 0x01010101U;
  }
};
inline constexpr size_t most_code_parts = 3;

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// A step with fewer parts has a count of 0 for the rest.
QK_INLINE constexpr CodeBits part_of_step(size_t bits, size_t step, size_t part) {
  if (bits == 6 && step == 3) return {part, 6, 2, 2 * part};
  if (bits == 5 && step >= 5) {
    if (part == 0) return {2 * (step - 5), 5, 3, 0};
    if (step == 7) return {2 * part - 1, 5, 1, 2 + part};
    return {2 * (step - 5) + 1, 6, part == 1 ? 2U : 0U, 3};
  }
  if (part != 0) return {0, 0, 0, 0};
  return bits == 4 ? CodeBits{step / 2, 4 * (step % 2), 4, 0} : CodeBits{step, 0, bits, 0};
}

QK_INLINE size_t size_of(Stored type) {
  return type == Stored::none ? 0 : type == Stored::float16 ? 2 : type == Stored::float32 ? 4 : 1;
}

inline BlockLayout block_layout(const BlockKind& kind, size_t outputs, size_t depth, size_t block) {
  BlockLayout layout{};
  layout.kind = kind;
  layout.outputs = outputs;
  layout.depth = depth;
  layout.block = block;
  layout.blocks = divide_up(depth, block);
  layout.group_blocks = multiplied_depths / block;
  layout.steps = round_up(block, 16) % 32 == 0 ? 8 : 4;
  layout.slices = divide_up(block, 4 * layout.steps);
  layout.scale_bytes = panel_width * size_of(kind.scale);
  layout.factor_bytes = layout.scale_bytes + panel_width * size_of(kind.stored_shift);
  layout.block_bytes = layout.factor_bytes + layout.slices * layout.slice_bytes();
  layout.panel_bytes = capped_product(layout.blocks, layout.block_bytes) +
                       (kind.has_multipliers ? depth / multiplied_depths * line_bytes : 0);
  layout.bytes = capped_product(divide_up(outputs, panel_width), layout.panel_bytes);
  return layout;
}

QK_INLINE std::uint32_t read_uint16(const Byte* from) { return from[0] | from[1] * 256U; }
QK_INLINE std::uint32_t read_uint32(const Byte* from) {
  return static_cast<std::uint32_t>(read_int32(from));
}

QK_INLINE bool is_finite_half(const Byte* half) { return (read_uint16(half) & 0x7C00U) != 0x7C00U; }

// For finite values.
inline float read_stored(Stored type, const Byte* from) {
  if (type == Stored::uint8) return *from;
  if (type == Stored::int8) return static_cast<std::int8_t>(*from);
  if (type == Stored::float32) return bits_as<float>(read_uint32(from));
  if (type == Stored::exponent)
    return bits_as<float>(*from < 2 ? (*from + 1U) << 21U : (*from - 1U) << 23U);
  const std::uint32_t half = read_uint16(from);
  const std::uint32_t magnitude = half & 0x7FFFU;
  const std::uint32_t bits = magnitude < 0x400U ? bits_of(static_cast<float>(magnitude) * 0x1p-24F)
                                                : (magnitude << 13U) + (112U << 23U);
  return bits_as<float>(bits | (half & 0x8000U) << 16U);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
