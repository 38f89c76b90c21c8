// Softmax along one axis. Exponentials are integers, so their sum is the same in any order, and the
// layout can choose the order:
//
//   columns   short, or along a strided axis    a lane for each softmax; short rows are transposed
//   rows      up to softmax_capacity            several rows at a time
//   parts     longer                            three passes, each of which threads can share
#pragma once

#include "qk/core/exp.hpp"
#include "qk/core/merged_axes.hpp"
#include "qk/core/parallel.hpp"
#include "qk/elementwise/strided_copy.hpp"
#include "qk/softmax/softmax_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Entry d is 2^23 * e^(-d * scale), rounded.
inline void fill_exponentials(float scale, Exponentials& table) {
  const double ratio = exp_negative(scale);
  double value = 0x1p23;
  for (size_t d = 0; d < 256; ++d) {
    const auto entry = static_cast<std::int32_t>(exact_add(value, 0.5));
    table.whole[d] = entry;
    table.low[d] = static_cast<std::uint16_t>(entry);
    table.high[d] = static_cast<std::uint16_t>(entry >> 16);
    value = value < 0.25 ? 0.0 : exact_multiply(value, ratio);
  }
}

class SoftmaxRun {
 public:
  // x and y have one shape, which is not empty.
  SoftmaxRun(const Strided& x, const Strided& y, size_t axis, const SoftmaxConstants& constants,
             Isa isa)
      : others_(x, {x.strides, y.strides}, axis),
        data_{x.data, y.data},
        along_{x.strides[axis], y.strides[axis]},
        length_(x.shape[axis]),
        constants_(constants),
        kernels_(*softmax_kernels_for(isa)),
        copying_(*copy_kernels_for(isa)) {
    // Kernels take many softmaxes from the first of the other axes, so that should not be short.
    for (size_t other = 1; other < others_.rank; ++other) {
      if (others_.shape[0] < 8 && others_.shape[other] > others_.shape[0]) others_.swap(0, other);
    }
  }

  void run(const Context& context) const {
    const size_t cycles = others_.entries(0) * (length_ + 8) / 2;
    const bool side_by_side =
        others_.strides[0][0] == 1 && others_.strides[0][1] == 1 && others_.shape[0] >= 8;
    const bool by_columns =
        length_ <= short_softmax || (side_by_side && length_ <= longest_softmax_column);
    if (!by_columns && length_ > softmax_capacity) return run_long_rows(context, cycles);
    const size_t group = by_columns
                             ? greater(cache_line, buffer_bytes / length_ / cache_line * cache_line)
                             : buffer_bytes / length_;
    const size_t groups = divide_up(others_.shape[0], group);
    run_ranges(context, groups * others_.entries(1), cycles, [&](Range range, size_t /*worker*/) {
      for (size_t index = range.begin; index < range.end; ++index) {
        const size_t first = index % groups * group;
        run_group(index / groups * others_.shape[0] + first,
                  lesser(group, others_.shape[0] - first), by_columns);
      }
    });
  }

 private:
  static constexpr size_t buffer_bytes = 4096;

  // `count` softmaxes from the one numbered `first`, which differ only along the first other axis.
  void run_group(size_t first, size_t count, bool by_columns) const {
    size_t offsets[2];
    others_.locate(0, first, offsets);
    const size_t rows = by_columns ? length_ : count;
    const size_t columns = by_columns ? count : length_;
    // Both tensors can use it, since kernels work in place.
    alignas(cache_line) Byte buffer[buffer_bytes];
    const Plane packed{buffer, columns, 1};
    Plane planes[2];
    for (size_t i = 0; i < 2; ++i) {
      const size_t across = others_.strides[0][i];
      planes[i] = {data_[i] + offsets[i], by_columns ? along_[i] : across,
                   by_columns ? across : along_[i]};
    }
    const bool packs_x = planes[0].column_stride != 1;
    const bool packs_y = planes[1].column_stride != 1;
    const Plane x = packs_x ? packed : planes[0];
    const Plane y = packs_y ? packed : planes[1];
    if (packs_x) copy_bytes(copying_, packed, planes[0], rows, columns);
    (by_columns ? kernels_.down_columns : kernels_.along_rows)(
        constants_, {x.data, x.row_stride, y.data, y.row_stride, count, length_});
    if (packs_y) copy_bytes(copying_, planes[1], packed, rows, columns);
  }

  void run_long_rows(const Context& context, size_t cycles) const {
    const size_t rows = others_.entries(0);
    if (rows < useful_workers(context, cycles / rows)) {
      for (size_t row = 0; row < rows; ++row) run_long_row(row, context);
      return;
    }
    run_ranges(context, rows, cycles, [&](Range range, size_t /*worker*/) {
      for (size_t row = range.begin; row < range.end; ++row) run_long_row(row, {});
    });
  }

  void run_long_row(size_t row, const Context& context) const {
    constexpr size_t most_tasks = 64;
    size_t offsets[2];
    others_.locate(0, row, offsets);
    const size_t parts = divide_up(length_, softmax_capacity);
    const size_t tasks = lesser(lesser(most_tasks, parts), useful_workers(context, length_ / 2));
    // Calls visit(task, x, y, count) on each part. y is written only if `writes`.
    const auto pass = [&](bool writes, const auto& visit) {
      run_tasks(context, tasks, tasks, [&](size_t task, size_t /*worker*/) {
        alignas(cache_line) Byte buffer[softmax_capacity];
        const Range own = share_of(parts, tasks, task);
        for (size_t part = own.begin; part < own.end; ++part) {
          const size_t first = part * softmax_capacity;
          const size_t count = lesser(softmax_capacity, length_ - first);
          Byte* const x = data_[0] + offsets[0] + first * along_[0];
          Byte* const y = data_[1] + offsets[1] + first * along_[1];
          if (along_[0] != 1) copy_elements<1>({buffer, 0, 1}, {x, 0, along_[0]}, 1, count);
          visit(task, along_[0] != 1 ? buffer : x, along_[1] != 1 ? buffer : y, count);
          if (along_[1] != 1 && writes)
            copy_elements<1>({y, 0, along_[1]}, {buffer, 0, 1}, 1, count);
        }
      });
    };
    std::int64_t found[most_tasks] = {};
    pass(false, [&](size_t task, const Byte* x, Byte* /*y*/, size_t count) {
      found[task] =
          greater<std::int64_t>(found[task], kernels_.largest(x, count, constants_.x_flip));
    });
    Byte largest = 0;
    for (size_t task = 0; task < tasks; ++task) {
      largest = greater(largest, static_cast<Byte>(found[task]));
      found[task] = 0;
    }
    pass(false, [&](size_t task, const Byte* x, Byte* /*y*/, size_t count) {
      found[task] += kernels_.sum(constants_, largest, x, count);
    });
    std::int64_t sum = 0;
    for (size_t task = 0; task < tasks; ++task) sum += found[task];
    const float multiplier =
        scale_ratio(1.0F, exact_multiply(static_cast<float>(sum), constants_.y_scale));
    pass(true, [&](size_t /*task*/, const Byte* x, Byte* y, size_t count) {
      kernels_.normalize(constants_, largest, multiplier, x, y, count);
    });
  }

  MergedAxes<2> others_;  // Here and below, x comes first and y second.
  Byte* data_[2];
  size_t along_[2];  // The strides of the softmax's own axis.
  size_t length_;
  const SoftmaxConstants& constants_;
  const SoftmaxKernels& kernels_;
  const CopyKernels& copying_;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
