// For the methods that multiply bytes: rows that keep their zero point, and what their sums owe to
// it and to the zero points of the columns.
#pragma once

#include <cstdint>

#include "qk/product/product.hpp"
#include "qk/product/zero_point_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Offsets into the scratch.
struct ByteRowScratch {
  size_t stride;
  size_t rows;
  size_t sums;
  size_t zero_points;
};

QK_INLINE ByteRowScratch take_byte_row_scratch(Carver& carver, size_t padded_depth, size_t rows) {
  const size_t stride = spread_stride(padded_depth + run_slack, 1);
  return {stride, carver.take<Byte>(capped_product(rows, stride)), carver.take<std::int32_t>(rows),
          carver.take<std::int32_t>(rows)};
}

struct ByteRows {
  ProductTask& task;
  const ByteRowScratch& at;
  Byte shift;  // 128 if the kernel takes signed codes.

  // The kernel reads `padded_depth` bytes of each row, and those beyond its depth meet weights of
  // zero. If all that it reads is the tensor's own, the rows may stay in place.
  QK_INLINE void take(size_t padded_depth, bool reads_extra_rows = false) const {
    const RowSource& source = task.product.rows;
    const size_t depth = task.shape().depth;
    const size_t reach = (task.rows.end - 1) * source.stride + task.group * depth + padded_depth;
    if (source.gather == nullptr && flip_of(source.zero_points.type) == shift && depth != 0 &&
        !reads_extra_rows &&
        (depth == padded_depth || (source.readable_end != nullptr &&
                                   source.readable_end - source.matrix >= signed_size(reach)))) {
      task.taken = source.matrix + task.rows.begin * source.stride + task.group * depth;
      task.taken_stride = source.stride;
    } else {
      copy(padded_depth);
    }
    if (has_row_terms()) find_row_terms();
  }

  [[nodiscard]] QK_INLINE bool has_row_terms() const {
    return task.product.panels.zero_points != nullptr ||
           task.product.rows.zero_points.row_step != 0;
  }

  // What is left for the output stage once the row terms are off.
  [[nodiscard]] QK_INLINE std::int32_t excess() const {
    const RowZeroPoints& zero_points = task.product.rows.zero_points;
    return zero_points.row_step != 0 ? 0 : zero_points.at(0, task.channel_of(0)).zero - shift;
  }

  // `row` is the block's first among those taken.
  QK_NOINLINE void subtract_row_terms(const SumBlock& block, size_t row) const {
    const Panels& panels = task.product.panels;
    const auto subtract = [&](size_t by_row, const std::int32_t* by_channel) {
      zero_point_kernels_for(task.isa())
          ->subtract({block.sums, block.sums, block.stride, block.rows, block.width,
                      task.at<std::int32_t>(by_row) + row, by_channel + block.channel});
    };
    if (panels.zero_points != nullptr) subtract(at.sums, panels.zero_points);
    if (task.product.rows.zero_points.row_step != 0) subtract(at.zero_points, panels.sums);
  }

  // For sums of the taken rows from `row` on, and of the group's columns from `column` on.
  QK_INLINE void write(SumBlock& block, size_t row, size_t column, Target target) const {
    if (has_row_terms()) subtract_row_terms(block, row);
    block.excess = excess();
    task.write(block, row, column, target);
  }

  QK_NOINLINE void copy(size_t padded_depth) const {
    const RowSource& source = task.product.rows;
    const size_t depth = task.shape().depth;
    Byte* rows = task.at<Byte>(at.rows);
    define_row_ends(task, rows, at.stride, {depth, padded_depth});
    InputCodes codes = source.zero_points.at(task.rows.begin, task.channel_of(0));
    codes.flip ^= shift;
    source.copy(task.group, task.rows, depth,
                {run_kernels_for(task.isa())->copy, rows, at.stride, 1, codes,
                 static_cast<Byte>(codes.zero ^ shift), source.readable_end});
    task.taken = rows;
    task.taken_stride = at.stride;
  }

  QK_NOINLINE void find_row_terms() const {
    if (task.product.panels.zero_points != nullptr) {
      zero_point_kernels_for(task.isa())
          ->sum_bytes(task.taken, task.taken_stride, task.rows.size(), task.shape().depth, shift,
                      task.at<std::int32_t>(at.sums));
    }
    const RowZeroPoints& zero_points = task.product.rows.zero_points;
    for (size_t row = 0; row < task.rows.size() && zero_points.row_step != 0; ++row) {
      task.at<std::int32_t>(at.zero_points)[row] =
          zero_points.at(task.rows.begin + row, 0).zero - shift;
    }
  }
};

}  // namespace QK_BUILD
}  // namespace qk::detail
