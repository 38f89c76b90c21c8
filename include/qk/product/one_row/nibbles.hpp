// Multiplying a single row by panels of bytes in pairs, on CPUs whose byte multiply saturates.
#pragma once

#include "qk/product/byte_rows.hpp"
#include "qk/product/one_row/nibble_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct NibbleScratch {
  ByteRowScratch row;
  size_t nibbles;
  size_t total;
};

QK_INLINE NibbleScratch nibble_scratch(size_t depth) {
  Carver carver{};
  return {take_byte_row_scratch(carver, depth, 1), carver.take<NibblePair>(depth / 2 + 4),
          carver.size};
}

inline ProductPace nibble_pace(Isa /*isa*/) { return {1, 32, 4, 1}; }

inline void take_nibbles(ProductTask& task) {
  const size_t depth = task.shape().depth;
  const NibbleScratch at = nibble_scratch(depth);
  ByteRows{task, at.row, 0}.take(depth);
  nibble_kernels_for(task.isa())->split(task.taken, depth, task.at<NibblePair>(at.nibbles));
}

inline void multiply_nibble_row(ProductTask& task, Range columns, Target target) {
  constexpr size_t span = 4 * strip_width;
  const size_t depth = task.shape().depth;
  const NibbleScratch at = nibble_scratch(depth);
  const size_t panel_bytes = bytes_of_panel(pair_format(depth, 1));
  alignas(cache_line) std::int32_t sums[span];
  for (size_t column = columns.begin; column < columns.end; column += span) {
    const size_t width = lesser(span, columns.end - column);
    nibble_kernels_for(task.isa())
        ->multiply({task.at<NibblePair>(at.nibbles), divide_up(depth, 2),
                    task.product.panels.data + task.panel_of(column) * panel_bytes, panel_bytes,
                    divide_up(width, panel_width), sums});
    SumBlock block{sums, span, 1, task.channel_of(column), width};
    ByteRows{task, at.row, 0}.write(block, 0, column - columns.begin, target);
  }
}

inline constexpr ProductMethod nibble_method{nibble_pace, take_nibbles, multiply_nibble_row};

}  // namespace QK_BUILD
}  // namespace qk::detail
