// Multiplying 16-bit values, which any instruction set can do exactly. The rows are widened, and
// lose their zero point on the way. The panels hold words, or bytes that the kernel widens.
#pragma once

#include <cstdint>

#include "qk/product/product.hpp"
#include "qk/product/words/word_kernels.hpp"
#include "qk/product/zero_point_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Columns whose sums wait for the output stage at once.
inline constexpr size_t word_span = 2 * panel_width;

struct WordScratch {
  size_t stride;
  size_t rows;
  size_t sums;
  size_t row_sums;
  size_t total;
};

QK_INLINE WordScratch word_scratch(size_t depth, size_t most_rows) {
  const size_t stride = spread_stride(depth + run_slack / 2, 2);
  Carver carver{};
  return {stride, carver.take<std::int16_t>(capped_product(most_rows, stride)),
          carver.take<std::int32_t>(most_rows * word_span), carver.take<std::int32_t>(most_rows),
          carver.size};
}

// Half of the cache holds the rows, while the weights stream through the rest.
inline size_t most_word_rows(size_t depth, size_t l2_size) {
  return clamped<size_t>(l2_size / 2 / (2 * depth + 1) / word_tile_rows, 2, 16) * word_tile_rows;
}

inline ProductPace word_pace(Isa isa) {
  return {word_tile_rows, word_kernels_for(isa)->rate, 3, 2};
}

inline void take_word_rows(ProductTask& task) {
  const RowSource& source = task.product.rows;
  const size_t depth = task.shape().depth;
  const WordScratch at = word_scratch(depth, task.product.most_rows);
  Byte* rows = task.at<Byte>(at.rows);
  define_row_ends(task, rows, 2 * at.stride, {2 * depth, 2 * round_up(depth, 2)});
  task.taken = rows;
  const size_t at_once = source.zero_points.row_step != 0 ? 1 : task.rows.size();
  for (size_t row = task.rows.begin; row < task.rows.end; row += at_once, rows += 2 * at.stride) {
    source.copy(task.group, {row, row + at_once}, depth,
                {run_kernels_for(task.isa())->widen, rows, 2 * at.stride, 2,
                 source.zero_points.at(row, task.channel_of(0)), 0, source.readable_end});
  }
  if (task.product.panels.zero_points == nullptr) return;
  zero_point_kernels_for(task.isa())
      ->sum_words(task.at<std::int16_t>(at.rows), at.stride, task.rows.size(), depth,
                  task.at<std::int32_t>(at.row_sums));
}

QK_NOINLINE void multiply_word_rows(ProductTask& task, Range columns, Target target,
                                    size_t value_bytes) {
  const Panels& panels = task.product.panels;
  const WordKernels& kernels = *word_kernels_for(task.isa());
  const size_t depth = task.shape().depth;
  const WordScratch at = word_scratch(depth, task.product.most_rows);
  const size_t panel_bytes = bytes_of_panel(pair_format(depth, value_bytes));
  auto* sums = task.at<std::int32_t>(at.sums);
  for (size_t column = columns.begin; column < columns.end; column += word_span) {
    SumBlock block{sums, word_span, task.rows.size(), task.channel_of(column),
                   lesser(word_span, columns.end - column)};
    for (size_t done = 0; done < block.width; done += panel_width) {
      (value_bytes == 2 ? kernels.multiply_words : kernels.multiply_bytes)(
          {task.at<std::int16_t>(at.rows), at.stride, block.rows,
           panels.data + task.panel_of(column + done) * panel_bytes, divide_up(depth, 2),
           lesser(panel_width, block.width - done), sums + done, word_span});
    }
    if (panels.zero_points != nullptr) {
      zero_point_kernels_for(task.isa())
          ->subtract({sums, sums, word_span, block.rows, block.width,
                      task.at<std::int32_t>(at.row_sums), panels.zero_points + block.channel});
    }
    task.write(block, 0, column - columns.begin, target);
  }
}

template <size_t value_bytes>
void multiply_word_rows_by(ProductTask& task, Range columns, Target target) {
  multiply_word_rows(task, columns, target, value_bytes);
}

inline constexpr ProductMethod word_method{word_pace, take_word_rows, multiply_word_rows_by<2>};
inline constexpr ProductMethod widening_method{word_pace, take_word_rows, multiply_word_rows_by<1>};

}  // namespace QK_BUILD
}  // namespace qk::detail
