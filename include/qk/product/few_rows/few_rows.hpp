// Multiplying two to four rows of one group on CPUs whose byte multiply saturates. After panels of
// bytes in pairs comes a list of their heavy pairs:
//
//   | panels | the index at which each panel's pairs start, and one more | pairs |
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/product/byte_rows.hpp"
#include "qk/product/few_rows/few_rows_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// With more than one pair in 64, the 16-bit product is about as fast.
QK_INLINE size_t most_heavy_pairs(const ProductShape& shape) {
  return shape.width * shape.depth / 128;
}

inline bool can_list_heavy_pairs(const ProductShape& shape) {
  return shape.groups == 1 && shape.depth / 2 <= UINT16_MAX &&
         most_heavy_pairs(shape) <= UINT32_MAX;
}

struct HeavyPairLayout {
  size_t starts;
  size_t pairs;
  size_t most_bytes;
};

QK_INLINE HeavyPairLayout heavy_pair_layout(const ProductShape& shape) {
  Carver carver{};
  carver.take<Byte>(bytes_of_panels(shape, pair_format(shape.depth, 1)));
  return {carver.take<std::uint32_t>(panels_in_group(shape) + 1),
          carver.take<HeavyPair>(most_heavy_pairs(shape)), carver.size};
}

// Returns the bytes of the panels and the list, or 0 if there are too many pairs.
inline size_t list_heavy_pairs(const ProductShape& shape, Byte* panels) {
  const HeavyPairLayout layout = heavy_pair_layout(shape);
  auto* starts = reinterpret_cast<std::uint32_t*>(panels + layout.starts);
  auto* list = reinterpret_cast<HeavyPair*>(panels + layout.pairs);
  std::uint32_t count = 0;
  // In the panels' own order, neighbours in the list seldom wait for the same column's total.
  const auto* weights = reinterpret_cast<const std::int8_t*>(panels);
  for (size_t panel = 0; panel < panels_in_group(shape); ++panel) {
    *starts++ = count;
    for (size_t i = 0; i < divide_up(shape.depth, 2) * panel_width; ++i, weights += 2) {
      // Weights of opposite signs never add up to this much.
      const int total = weights[0] + weights[1];
      if (total >= -128 && total <= 128) continue;
      if (count == most_heavy_pairs(shape)) return 0;
      list[count++] = {{weights[0], weights[1]},
                       static_cast<std::uint16_t>(i / panel_width),
                       static_cast<std::uint16_t>(i % panel_width)};
    }
  }
  *starts = count;
  return layout.pairs + count * sizeof(HeavyPair);
}

struct FewRowsScratch {
  ByteRowScratch rows;
  size_t quads;
  size_t words;
  size_t total;
};

QK_INLINE FewRowsScratch few_rows_scratch(size_t depth) {
  Carver carver{};
  return {take_byte_row_scratch(carver, depth, most_few_rows),
          carver.take<InputQuads>(divide_up(depth, 4)),
          carver.take<InputPairs>(2 * divide_up(depth, 4)), carver.size};
}

inline ProductPace few_rows_pace(Isa /*isa*/) { return {most_few_rows, 32, 8, 1}; }

inline void take_few_rows(ProductTask& task) {
  const size_t depth = task.shape().depth;
  const FewRowsScratch at = few_rows_scratch(depth);
  ByteRows{task, at.rows, 0}.take(depth);
  auto* quads = task.at<InputQuads>(at.quads);
  std::memset(quads, 0, divide_up(depth, 4) * sizeof *quads);
  for (size_t row = 0; row < task.rows.size(); ++row) {
    const Byte* from = task.taken + row * task.taken_stride;
    for (size_t i = 0; i < depth / 4; ++i) std::memcpy(quads[i].rows[row], from + 4 * i, 4);
    if (depth % 4 != 0) copy_short(quads[depth / 4].rows[row], from + depth / 4 * 4, depth % 4);
  }
  few_rows_kernels_for(task.isa())
      ->widen(quads, divide_up(depth, 4), task.at<InputPairs>(at.words));
}

inline void multiply_few_rows(ProductTask& task, Range columns, Target target) {
  const Byte* panels = task.product.panels.data;
  const size_t depth = task.shape().depth;
  const FewRowsScratch at = few_rows_scratch(depth);
  const HeavyPairLayout layout = heavy_pair_layout(task.shape());
  const auto* starts = reinterpret_cast<const std::uint32_t*>(panels + layout.starts);
  const auto* list = reinterpret_cast<const HeavyPair*>(panels + layout.pairs);
  alignas(cache_line) std::int32_t sums[most_few_rows * strip_width];
  for (size_t column = columns.begin; column < columns.end; column += strip_width) {
    SumBlock block{sums, strip_width, task.rows.size(), column,
                   lesser(strip_width, columns.end - column)};
    const size_t panel = task.panel_of(column);
    few_rows_kernels_for(task.isa())
        ->multiply({task.at<InputQuads>(at.quads), task.at<InputPairs>(at.words), block.rows,
                    divide_up(depth, 2), panels + panel * bytes_of_panel(pair_format(depth, 1)),
                    divide_up(block.width, panel_width), list, starts + panel, sums});
    ByteRows{task, at.rows, 0}.write(block, 0, column - columns.begin, target);
  }
}

inline constexpr ProductMethod few_rows_method{few_rows_pace, take_few_rows, multiply_few_rows};

}  // namespace QK_BUILD
}  // namespace qk::detail
