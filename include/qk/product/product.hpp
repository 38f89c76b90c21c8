// The matrix product: rows times panels, through an output stage. It knows nothing of layers.
//
// This file has the loops that every way of multiplying shares:
//
//   for each task                   some rows by some panels; the host may run tasks at once
//     for each block of rows        as many as the scratch holds
//       for each group
//         method.take_rows          copies or widens them, unless they can be read in place
//         for each region           all the task's columns, unless results must wait in scratch
//           method.multiply         sums, and the stage up to its table
//           region.deliver          the table and the residual
#pragma once

#include <cstdint>

#include "qk/core/parallel.hpp"
#include "qk/output/output.hpp"
#include "qk/product/panels.hpp"
#include "qk/product/rows.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Each worker's scratch begins with this much for results that wait, and then has the method's.
inline constexpr size_t waiting_bytes = 32768;

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

struct Product {
  RowSource rows;
  Panels panels;
  const Output* output;  // Its channels are the columns of the panels.
  size_t most_rows;      // That the scratch was sized for.
};

// What a method has in hand on one worker.
struct ProductTask {
  const Product& product;
  Byte* scratch;      // After the waiting results.
  size_t block_rows;  // No block of this task has more.
  Range rows;
  size_t group;
  const Byte* taken;  // Where take_rows left them. Null before its first call.
  size_t taken_stride;
  bool holds_tiles;
  size_t delivered = 0;  // The first rows of a region, if multiply has taken them all the way to y.

  [[nodiscard]] QK_INLINE Isa isa() const { return product.output->isa; }
  [[nodiscard]] QK_INLINE const ProductShape& shape() const { return product.panels.shape; }
  [[nodiscard]] QK_INLINE size_t channel_of(size_t column) const {
    return group * shape().width + column;
  }
  [[nodiscard]] QK_INLINE size_t panel_of(size_t column) const {
    return group * panels_in_group(shape()) + column / panel_width;
  }
  template <class T>
  [[nodiscard]] QK_INLINE T* at(size_t offset) const {
    return reinterpret_cast<T*>(scratch + offset);
  }

  // Writes the sums of some of the rows and columns, counted from `target`.
  QK_INLINE void write(SumBlock& block, size_t row, size_t column, Target target) const {
    block.weight_sums = product.panels.sums;
    block.first_row = rows.begin + row;
    target.data += row * target.stride + column * size_of(product.output->stage->type);
    product.output->write(block, target);
  }
};

// What decides how a product is split among workers.
struct ProductPace {
  size_t row_unit;     // Rows go through the kernel this many at a time.
  size_t rate;         // Multiply-adds in a cycle.
  size_t row_cost;     // Taking a row costs as much as multiplying this many columns of it.
  size_t column_cost;  // Fetching a column costs as much as multiplying this many rows by it.
};

struct ProductMethod {
  ProductPace (*pace)(Isa);
  void (*take_rows)(ProductTask&);
  // `columns` count within the group, from the start of a panel. `target` is that of the first.
  void (*multiply)(ProductTask&, Range columns, Target target);
  void (*release_tiles)(Isa) = nullptr;  // After a task that holds them.
};

// Results that must wait are delivered fastest in whole rows, so fewer rows may be taken for that.
QK_INLINE size_t rows_in_block(const Product& product, size_t columns) {
  constexpr size_t unit = 24;  // Whole tiles for every method, and enough to share each weight.
  constexpr size_t with_floats = 4 * unit;  // That many rows of a strip still have room to wait.
  if (!RowRegion::waits(*product.output) || product.most_rows < 2 * unit) return product.most_rows;
  const size_t size = size_of(product.output->stage->type);
  const size_t fitting = waiting_bytes / (round_up(columns, strip_width) * size);
  return lesser(product.most_rows, fitting >= unit ? fitting / unit * unit : with_floats);
}

// The loops of multiply_part, where each has one turn. The shortest calls would feel them.
QK_INLINE bool multiply_at_once(const Product& product, const ProductMethod& method,
                                Byte* scratch) {
  const Output& output = *product.output;
  const size_t rows = product.rows.count;
  if (rows > product.most_rows || product.panels.shape.groups != 1 || RowRegion::waits(output))
    return false;
  ProductTask task{product, scratch + waiting_bytes, rows, {0, rows}, 0, nullptr, 0, false};
  method.take_rows(task);
  method.multiply(task, {0, product.panels.shape.width}, {output.y.data, output.y.pixel_stride});
  if (task.holds_tiles) method.release_tiles(task.isa());
  return true;
}

// On the calling thread. `panels` count through all groups.
inline void multiply_part(const Product& product, const ProductMethod& method, Range rows,
                          Range panels, Byte* scratch) {
  const ProductShape& shape = product.panels.shape;
  const Output& output = *product.output;
  const size_t group_panels = panels_in_group(shape);
  const size_t block_rows =
      lesser(rows.size(), rows_in_block(product, lesser(shape.width, panels.size() * panel_width)));
  const bool in_y =
      shape.groups == 1 && panels.size() == group_panels && output.waits_in_y(shape.width);
  const size_t region_width = RowRegion::waits(output) && !in_y
                                  ? output.most_waiting_channels(block_rows, waiting_bytes)
                                  : shape.width;
  ProductTask task{product, scratch + waiting_bytes, block_rows, {}, 0, nullptr, 0, false};
  for (size_t row = rows.begin; row < rows.end; row = task.rows.end) {
    task.rows = {row, lesser(row + block_rows, rows.end)};
    task.group = panels.begin < group_panels ? 0 : panels.begin / group_panels;
    for (size_t first = task.group * group_panels; first < panels.end;
         first += group_panels, ++task.group) {
      method.take_rows(task);
      const size_t end = lesser(shape.width, (panels.end - first) * panel_width);
      for (size_t column = (greater(panels.begin, first) - first) * panel_width; column < end;
           column += region_width) {
        const Range columns{column, lesser(column + region_width, end)};
        const RowRegion region(output, task.rows,
                               {task.channel_of(columns.begin), task.channel_of(columns.end)},
                               scratch);
        task.delivered = 0;
        method.multiply(task, columns, region.target());
        region.deliver(task.delivered);
      }
    }
  }
  if (task.holds_tiles) method.release_tiles(task.isa());
}

QK_INLINE size_t cycles_of(const ProductPace& pace, size_t rows, const ProductShape& shape) {
  constexpr size_t output_cycles = 3;  // For a row of a panel.
  return capped_product((rows + pace.column_cost) * shape.groups * panels_in_group(shape),
                        shape.depth * panel_width / pace.rate + output_cycles);
}

// A product's rows and panels, cut into tasks.
class ProductSplit {
 public:
  ProductSplit(const ProductPace& pace, size_t rows, const ProductShape& shape, size_t workers)
      : rows_(rows),
        row_unit_(pace.row_unit),
        panels_(shape.groups * panels_in_group(shape)),
        // Workers take whole strips, unless there are too few.
        panel_unit_(
            panels_ * divide_up(rows, 8 * row_unit_) >= workers * strip_panels ? strip_panels : 1) {
    const size_t row_units = divide_up(rows_, row_unit_);
    grid_ =
        split_grid({row_units, row_units, panels_ * panel_width, panel_unit_ * panel_width,
                    shape.groups == 1 ? pace.row_cost : 0, divide_up(pace.column_cost, row_unit_)},
                   divide_up(panels_, panel_unit_), workers);
    // With one task each, the call lasts as long as its longest, which whole units would lengthen.
    if (grid_.tasks() <= workers && row_units < 8 * grid_.row_parts) row_unit_ = 1;
  }

  [[nodiscard]] QK_INLINE size_t tasks() const { return grid_.tasks(); }
  [[nodiscard]] QK_INLINE Range rows_of(size_t task) const {
    return share(rows_, row_unit_, grid_.row_parts, task / grid_.column_parts);
  }
  [[nodiscard]] QK_INLINE Range panels_of(size_t task) const {
    return share(panels_, panel_unit_, grid_.column_parts, task % grid_.column_parts);
  }

 private:
  QK_INLINE static Range share(size_t count, size_t unit, size_t parts, size_t index) {
    const Range units = share_of(divide_up(count, unit), parts, index);
    return {units.begin * unit, lesser(units.end * unit, count)};
  }

  size_t rows_;
  size_t row_unit_;
  size_t panels_;
  size_t panel_unit_;
  Grid grid_{};
};

// False if it is too small for that.
QK_NOINLINE bool multiply_in_tasks(const Product& product, const ProductMethod& method,
                                   const Workers& workers) {
  const ProductShape& shape = product.panels.shape;
  const ProductPace pace = method.pace(product.output->isa);
  const size_t count = useful_workers(*workers.context, cycles_of(pace, product.rows.count, shape));
  if (count == 1) return false;
  const ProductSplit split(pace, product.rows.count, shape, count);
  run_tasks(*workers.context, count, split.tasks(), [&](size_t task, size_t worker) {
    multiply_part(product, method, split.rows_of(task), split.panels_of(task),
                  workers.scratch_of(worker));
  });
  return true;
}

// The product is not empty.
QK_INLINE void multiply(const Product& product, const ProductMethod& method,
                        const Workers& workers) {
  if (concurrency_of(*workers.context) > 1 && multiply_in_tasks(product, method, workers)) return;
  if (multiply_at_once(product, method, workers.scratch)) return;
  const ProductShape& shape = product.panels.shape;
  multiply_part(product, method, {0, product.rows.count},
                {0, shape.groups * panels_in_group(shape)}, workers.scratch);
}

// Kernels read a little past the depth of each row. Those weights are zero, but memory checkers
// would not know that, so the bytes get a value before a task first copies to `rows`.
QK_INLINE void define_row_ends(const ProductTask& task, Byte* rows, size_t stride, Range ends) {
  if (task.taken == rows || ends.size() == 0) return;
  for (size_t row = 0; row < task.block_rows; ++row)
    fill(rows + row * stride + ends.begin, 0, ends.size());
}

}  // namespace QK_BUILD
}  // namespace qk::detail
