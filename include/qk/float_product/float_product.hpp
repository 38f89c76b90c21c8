// The loops around the float kernels, for matrix products and convolutions:
//
//   for each span of columns
//     for each part of the depth     packs that much of b, to stay in the second-level cache
//       for each block of rows       gathers them, unless they can be read in place
//         multiply                   sums wait in y between parts, so their chains go on unbroken
#pragma once

#include "qk/core/float_views.hpp"
#include "qk/core/parallel.hpp"
#include "qk/core/quiet_floats.hpp"
#include "qk/float_product/float_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline constexpr size_t float_block_rows = 48;
inline constexpr size_t deepest_float_part = 384;
inline constexpr size_t float_span_values = 256 * deepest_float_part;

struct FloatScratch {
  alignas(cache_line) float strips[float_span_values];
  // An odd number of cache lines spreads the rows over the cache's sets.
  alignas(cache_line) float rows[float_block_rows][deepest_float_part + 16];
  alignas(cache_line) float edge[float_block_rows][most_float_lanes];
};

struct FloatProduct {
  Plane a;
  // If not null, it takes a's place: it writes these depths of these rows to `to`.
  void (*gather)(const void* state, Range rows, Range depths, Plane to);
  const void* state;
  Plane b;
  Plane y;  // Its rows are contiguous.
  size_t depth;
  FloatFinish finish;
};

QK_INLINE Plane plane_from(Plane plane, size_t row, size_t column) {
  plane.data += row * plane.row_stride + column * plane.column_stride;
  return plane;
}

QK_INLINE FloatFinish float_finish(float scale, const float* bias, Activation activation) {
  return {scale, bias, float_bound(activation.min), float_bound(activation.max)};
}

// Where a matrix of this size goes when it is packed at `data`.
QK_INLINE FloatStrips packed_strips(const FloatKernels& kernels, void* data, size_t depth,
                                    size_t width) {
  const size_t line = 4 * lesser(kernels.strip_width, round_up(width, kernels.lanes));
  return {static_cast<Byte*>(data), line, depth * line};
}

// One worker's part of a product.
class FloatWorker {
 public:
  FloatWorker(const FloatKernels& kernels, const FloatProduct& product, Byte* scratch)
      : kernels_(kernels), product_(product), scratch_(*reinterpret_cast<FloatScratch*>(scratch)) {}

  void multiply(Range rows, Range columns) const {
    const QuietFloats quiet;
    const size_t depth = product_.depth;
    // Few rows cannot pay for packing. They stream a few of b's lines at a time instead.
    const bool few_rows = rows.size() <= 12;
    const size_t in_place = few_rows && product_.b.column_stride == 4 && product_.gather == nullptr
                                ? columns.size() / kernels_.lanes * kernels_.lanes
                                : 0;
    if (in_place != 0) {
      multiply_span(rows, {columns.begin, columns.begin + in_place},
                    product_.b.row_stride <= 256 ? deepest_float_part : 16, false);
    }
    const size_t part = depth == 0 ? 1 : divide_up(depth, divide_up(depth, deepest_float_part));
    const size_t span = few_rows && product_.b.column_stride != 4
                            ? kernels_.strip_width
                            : lesser<size_t>(float_span_values / part / widest_float_strip, 16) *
                                  widest_float_strip;
    for (size_t first = columns.begin + in_place; first < columns.end; first += span)
      multiply_span(rows, {first, lesser(first + span, columns.end)}, part, true);
  }

 private:
  void multiply_span(Range rows, Range columns, size_t part, bool packs) const {
    const size_t depth = product_.depth;
    for (size_t first = 0; first < depth || first == 0; first += part) {
      const Range depths{first, lesser(first + part, depth)};
      FloatTiles tiles{};
      tiles.depth = depths.size();
      tiles.continues = first != 0;
      tiles.b = packed_strips(kernels_, scratch_.strips, tiles.depth, columns.size());
      if (depth != 0) {
        const Plane b = plane_from(product_.b, first, columns.begin);
        if (packs) kernels_.pack(b, tiles.depth, columns.size(), tiles.b);
        if (!packs) tiles.b = {b.data, b.row_stride, 4 * kernels_.strip_width};
        tiles.ahead = packs ? 16 * tiles.b.depth_stride : 1024;
      }
      for (size_t row = rows.begin; row < rows.end; row += float_block_rows) {
        tiles.rows = lesser(float_block_rows, rows.end - row);
        tiles.a = take_rows({row, row + tiles.rows}, depths);
        multiply_block(tiles, row, columns, depths.end == depth);
      }
    }
  }

  [[nodiscard]] Plane take_rows(Range rows, Range depths) const {
    const Plane gathered{reinterpret_cast<Byte*>(scratch_.rows), sizeof scratch_.rows[0], 4};
    if (depths.size() == 0) return gathered;
    if (product_.gather == nullptr) return plane_from(product_.a, rows.begin, depths.begin);
    product_.gather(product_.state, rows, depths, gathered);
    return gathered;
  }

  // Columns that fill no register go through scratch.
  void multiply_block(FloatTiles tiles, size_t row, Range columns, bool is_last) const {
    const size_t whole = columns.size() / kernels_.lanes * kernels_.lanes;
    const Plane y = plane_from(product_.y, row, columns.begin);
    tiles.sums = y.data;
    tiles.sums_stride = y.row_stride;
    tiles.width = whole;
    kernels_.multiply(tiles);
    if (is_last) kernels_.finish(finish_from(columns.begin), y, y, tiles.rows, whole);
    if (whole == columns.size()) return;

    const Plane edge{reinterpret_cast<Byte*>(scratch_.edge), sizeof scratch_.edge[0], 4};
    const Plane y_edge = plane_from(y, 0, whole);
    tiles.b.data +=
        whole / kernels_.strip_width * tiles.b.strip_stride + whole % kernels_.strip_width * 4;
    tiles.sums = edge.data;
    tiles.sums_stride = edge.row_stride;
    tiles.width = columns.size() - whole;
    if (tiles.continues)
      kernels_.pack(y_edge, tiles.rows, tiles.width, {edge.data, edge.row_stride, 0});
    kernels_.multiply(tiles);
    kernels_.finish(is_last ? finish_from(columns.begin + whole) : float_finish(1.0F, nullptr, {}),
                    edge, y_edge, tiles.rows, tiles.width);
  }

  [[nodiscard]] FloatFinish finish_from(size_t column) const {
    FloatFinish finish = product_.finish;
    if (finish.bias != nullptr) finish.bias += column;
    return finish;
  }

  const FloatKernels& kernels_;
  const FloatProduct& product_;
  FloatScratch& scratch_;
};

inline Fault acquire_float_scratch(const Context& context, Block& workspace) {
  return workspace.acquire("workspace",
                           capped_product(sizeof(FloatScratch), concurrency_of(context)),
                           context.workspace);
}

// `count` products of one shape, none of them empty.
struct FloatBatch {
  size_t count;
  size_t rows;
  size_t depth;
  size_t width;
};

// Calls body(index, rows, columns, scratch) over parts that cover each product.
template <class Body>
Fault split_float_products(const FloatKernels& kernels, const FloatBatch& batch,
                           const Context& context, const Body& body) {
  constexpr size_t row_unit = 6;
  constexpr size_t packing_cost = 8;  // Of a column, in rows that could be multiplied by it.
  Block workspace;
  QK_TRY(acquire_float_scratch(context, workspace));
  const size_t cycles =
      capped_product(capped_product(batch.count, batch.rows + packing_cost),
                     capped_product(divide_up(batch.width, kernels.lanes), batch.depth / 2 + 2));
  const size_t workers = useful_workers(context, cycles);
  const size_t row_units = divide_up(batch.rows, row_unit);
  const size_t strips = divide_up(batch.width, kernels.strip_width);
  const Grid grid =
      split_grid({row_units, row_units, batch.width, kernels.strip_width, 8, 2}, strips,
                 batch.count >= 8 * workers ? 1 : workers / common_divisor(workers, batch.count));
  run_ranges(context, batch.count * grid.tasks(), cycles, [&](Range tasks, size_t worker) {
    for (size_t task = tasks.begin; task < tasks.end; ++task) {
      const size_t part = task % grid.tasks();
      const Range down = share_of(row_units, grid.row_parts, part / grid.column_parts);
      const Range across = share_of(strips, grid.column_parts, part % grid.column_parts);
      body(task / grid.tasks(),
           Range{down.begin * row_unit, lesser(down.end * row_unit, batch.rows)},
           Range{across.begin * kernels.strip_width,
                 lesser(across.end * kernels.strip_width, batch.width)},
           workspace.at(worker * sizeof(FloatScratch)));
    }
  });
  return {};
}

inline Fault resolve_bias(const float* bias, size_t count, Strided& view) {
  return resolve("bias", ConstTensor{bias, {bias != nullptr ? count : 0}}, view);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
