// Checking the chains of chains.hpp, and reading the weights back from them.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/product/chains/chains.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The lists of chains in one block of depth.
QK_INLINE size_t lists_in_block(const ProductShape& shape, const ChainLayout& layout) {
  return shape.groups * layout.group_pairs;
}

QK_INLINE size_t end_of_chain_starts(const ProductShape& shape, const ChainLayout& layout) {
  return sizeof(std::uint32_t) * (layout.blocks * lists_in_block(shape, layout) + 1);
}

// Whether all these chains point at the start of one of `slices` slices. Most of the time of
// opening goes here, so it tests both offsets at once, without a branch.
inline bool chains_stay_within(const Chain* chains, size_t count, size_t slices) {
  static_assert(most_slices * slice_bytes < 0x8000 && slice_bytes == 0x80);
  const auto last = static_cast<std::uint32_t>((slices - 1) * slice_bytes * 0x00010001U);
  std::uint32_t bits = 0;
  std::uint32_t borrows = 0;
  QK_UNROLL
  for (size_t i = 0; i < count; ++i) {
    const auto offsets = static_cast<std::uint32_t>(read_int32(chains[i].offsets));
    bits |= offsets;
    borrows |= last - offsets;
  }
  return (bits & 0x807F807FU) == 0 && (borrows & 0x80008000U) == 0;
}

inline bool chains_are_safe(const ProductShape& shape, const Byte* data, size_t bytes) {
  const ChainLayout layout = chain_layout(shape);
  if (bytes < layout.chains) return false;
  const size_t lists = lists_in_block(shape, layout);
  const auto* starts = reinterpret_cast<const std::uint32_t*>(data);
  // The kernel runs the first chain of a list before it looks for the end.
  for (size_t i = 0; i < layout.blocks * lists; ++i) {
    if (starts[i] >= starts[i + 1]) return false;
  }
  const std::uint64_t count = starts[layout.blocks * lists];
  if (starts[0] != 0 || count * sizeof(Chain) != bytes - layout.chains) return false;
  const auto* chains = reinterpret_cast<const Chain*>(data + layout.chains);
  for (size_t block = 0; block < layout.blocks && lists != 0; ++block, starts += lists) {
    const size_t slices = lesser(layout.block_slices, layout.slices - block * layout.block_slices);
    // Without any depth, a chain of zeros points at slice 0.
    if (!chains_stay_within(chains + starts[0], starts[lists] - starts[0],
                            greater<size_t>(1, slices * forms_of_slices(shape))))
      return false;
  }
  return true;
}

// Adds to zeros, since a heavy slice is in two chains with half of its weights each.
inline void unpack_chains(const ProductShape& shape, const Byte* data, Byte* values,
                          size_t stride) {
  const ChainLayout layout = chain_layout(shape);
  const size_t lists = lists_in_block(shape, layout);
  const auto* starts = reinterpret_cast<const std::uint32_t*>(data);
  const auto* chains = reinterpret_cast<const Chain*>(data + layout.chains);
  for (size_t list = 0; list < layout.blocks * lists; ++list) {
    const size_t first_slice = list / lists * layout.block_slices;
    const size_t column = list % layout.group_pairs * 2;
    const size_t width = lesser<size_t>(2, shape.width - column);
    Byte* const first =
        values + (list % lists / layout.group_pairs * shape.width + column) * stride;
    for (const Chain* chain = chains + starts[list]; chain != chains + starts[list + 1]; ++chain) {
      for (size_t link = 0; link < 2; ++link) {
        size_t slice = chain->offsets[link] / slice_bytes;
        size_t form = 0;
        for (; slice >= layout.slices; slice -= layout.slices) ++form;
        for (size_t i = 0; i < 4 * width; ++i) {
          const size_t depth = 4 * (first_slice + slice) + slice_forms[form][i % 4];
          if (depth >= shape.depth) continue;
          Byte& weight = first[i / 4 * stride + depth];
          weight = static_cast<Byte>(weight + chain->weights[link][i / 4][i % 4]);
        }
      }
    }
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
