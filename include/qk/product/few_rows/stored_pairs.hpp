// Checking the list of heavy pairs of few_rows.hpp.
#pragma once

#include <cstdint>

#include "qk/product/few_rows/few_rows.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE size_t end_of_pair_starts(const ProductShape& shape) {
  return heavy_pair_layout(shape).starts + sizeof(std::uint32_t) * (panels_in_group(shape) + 1);
}

// What list_heavy_pairs returned for these panels, or 0 if the list is unsafe or passes `bytes`.
inline size_t end_of_safe_pairs(const ProductShape& shape, const Byte* panels, size_t bytes) {
  const HeavyPairLayout layout = heavy_pair_layout(shape);
  if (bytes < layout.pairs) return 0;
  const auto* starts = reinterpret_cast<const std::uint32_t*>(panels + layout.starts);
  for (size_t panel = 0; panel < panels_in_group(shape); ++panel) {
    if (starts[panel] > starts[panel + 1]) return 0;
  }
  const size_t count = starts[panels_in_group(shape)];
  if (count > (bytes - layout.pairs) / sizeof(HeavyPair)) return 0;
  const auto* list = reinterpret_cast<const HeavyPair*>(panels + layout.pairs);
  for (size_t i = 0; i < count; ++i) {
    if (list[i].pair >= divide_up(shape.depth, 2) || list[i].channel >= panel_width) return 0;
  }
  return layout.pairs + count * sizeof(HeavyPair);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
