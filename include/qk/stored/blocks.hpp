// Stored block-scaled weights. The body is the panels of blocks/layout.hpp, which suit every CPU.
// They hold no offsets or counts, so any bytes are safe in them, and opening need not read them.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/block_weights.hpp"
#include "qk/stored/envelope.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Offsets in the header.
inline constexpr size_t block_outputs_at = description_at;
inline constexpr size_t block_depth_at = description_at + 8;
inline constexpr size_t block_size_at = description_at + 16;
inline constexpr size_t block_kind_at = description_at + 24;
inline constexpr size_t block_kind_bytes = 24;

// The format has these numbers.
static_assert(Stored{1} == Stored::uint8 && Stored{2} == Stored::int8 &&
              Stored{3} == Stored::exponent && Stored{4} == Stored::float16 &&
              Stored{5} == Stored::float32);
static_assert(Shift{1} == Shift::zero_point && Shift{2} == Shift::offset);

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

inline void write_block_kind(const BlockKind& kind, Byte* to) {
  const Byte fields[8] = {kind.bits,
                          kind.centre,
                          static_cast<Byte>(kind.scale),
                          static_cast<Byte>(kind.shift),
                          static_cast<Byte>(kind.stored_shift),
                          static_cast<Byte>(kind.has_multipliers),
                          static_cast<Byte>(kind.has_table)};
  std::memcpy(to, fields, sizeof fields);
  std::memcpy(to + sizeof fields, kind.table, sizeof kind.table);
}

inline bool is_block_kind(const BlockKind& kind, const Byte* stored) {
  Byte bytes[block_kind_bytes];
  write_block_kind(kind, bytes);
  return std::memcmp(bytes, stored, sizeof bytes) == 0;
}

// Whether pack_blocks makes this kind.
inline bool is_array_kind(const BlockKind& kind) {
  const auto is_float = [](Stored type) {
    return type == Stored::float16 || type == Stored::float32;
  };
  if ((kind.bits != 4 && kind.bits != 8) || !is_float(kind.scale)) return false;
  if (kind.shift == Shift::none)
    return kind.stored_shift == Stored::none && kind.centre >> kind.bits == 0;
  return kind.shift == Shift::zero_point && kind.centre == 1 << (kind.bits - 1) &&
         (kind.stored_shift == Stored::uint8 || is_float(kind.stored_shift));
}

// Only what packing makes is accepted, since the kernels exist for nothing else.
inline Fault read_block_kind(const Byte* stored, size_t depth, size_t block, BlockKind& kind) {
  for (const GgufFormat& format : gguf_formats) {
    kind = format.kind;
    if (is_block_kind(kind, stored) && block == format.block && depth % format.record_depths() == 0)
      return {};
  }
  kind = {stored[0], stored[1], Stored{stored[2]}, Shift{stored[3]}, Stored{stored[4]}};
  if (is_array_kind(kind) && is_block_kind(kind, stored) && block >= smallest_block &&
      block <= largest_block)
    return {};
  return unsupported("data", "has an unknown type of %-bit codes in blocks of %, at a depth of %",
                     stored[0], block, depth);
}

inline Fault read_block_layout(const Envelope& envelope, BlockLayout& layout) {
  if (envelope.info.kind != StoredKind::blocks)
    return invalid("data", "holds the weights of an 8-bit layer, which are for open_weights");
  const size_t outputs = read_size(envelope.data + block_outputs_at);
  const size_t depth = read_size(envelope.data + block_depth_at);
  const size_t block = read_size(envelope.data + block_size_at);
  if (greater(outputs, depth) >= too_large) return check_length(envelope, too_large);
  BlockKind kind{};
  QK_TRY(read_block_kind(envelope.data + block_kind_at, depth, block, kind));
  layout = block_layout(kind, outputs, depth, block);
  return check_length(envelope, stored_header_bytes + layout.bytes);
}

QK_INLINE bool blocks_stay_in_place(const Envelope& envelope, const OpenOptions& options) {
  return envelope.is_aligned() && !options.copy;
}

QK_INLINE size_t stored_blocks_length(size_t panel_bytes) {
  return stored_length(stored_header_bytes + panel_bytes);
}

inline Fault store_blocks(const BlockWeights& weights, Memory memory) {
  Strided panels{};
  QK_TRY(resolve_weights(weights, panels));
  const BlockLayout layout = layout_of(weights);
  const size_t length = stored_blocks_length(layout.bytes);
  QK_TRY(begin_storing(memory, length, weights.detail_panels(), layout.bytes));
  auto* const to = static_cast<Byte*>(memory.data);
  write_value<std::uint64_t>(to + block_outputs_at, layout.outputs);
  write_value<std::uint64_t>(to + block_depth_at, layout.depth);
  write_value<std::uint64_t>(to + block_size_at, layout.block);
  write_block_kind(layout.kind, to + block_kind_at);
  std::memcpy(to + stored_header_bytes, weights.detail_panels(), layout.bytes);
  seal(to, StoredKind::blocks, length);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
