// The few rows that are not worth packing b for. unpacked_kernels.hpp has the idea.
#pragma once

#include <cstdint>

#include "qk/core/plane.hpp"
#include "qk/matmul/unpacked_kernels.hpp"
#include "qk/product/words/words.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Each row reads b again.
QK_INLINE size_t most_unpacked_rows(bool has_dots) { return has_dots ? 1 : 2; }

// The kernels for a span of b, or null if it must be packed. A narrow span takes narrower
// registers.
inline const UnpackedKernels* unpacked_kernels_taking(Isa isa, Plane b, size_t depth,
                                                      size_t width) {
  for (const Isa set : {isa, base_of(isa), Isa::portable}) {
    const UnpackedKernels* kernels = unpacked_kernels_for(set);
    if (b.column_stride == 1
            ? depth != 0 && width >= 4 * kernels->lanes
            : b.row_stride == 1 && width >= kernels->lanes && depth >= 2 * kernels->lanes)
      return kernels;
  }
  return nullptr;
}

// As multiply_part, with `b` in place of the product's panels. Their zero points are those of
// signed codes, and not null.
inline void multiply_unpacked(const Product& product, const UnpackedKernels& kernels, Plane b,
                              Byte flip, Range rows, Byte* scratch) {
  const Output& output = *product.output;
  const ProductShape& shape = product.panels.shape;
  const WordScratch at = word_scratch(shape.depth, product.most_rows);
  ProductTask task{product, scratch, rows.size(), rows, 0, nullptr, 0, false};
  take_word_rows(task);
  alignas(cache_line) std::int32_t zero_points[widest_unpacked];
  for (size_t i = 0; i < round_up(shape.width, panel_width); ++i)
    zero_points[i] = product.panels.zero_points[i] + 128;
  const bool by_rows = b.column_stride == 1;
  for (size_t row = 0; row < rows.size(); ++row) {
    alignas(cache_line) std::int32_t sums[widest_unpacked + panel_width];
    std::memset(sums + shape.width, 0, 4 * panel_width);
    std::int16_t* values = task.at<std::int16_t>(at.rows) + row * at.stride;
    values[shape.depth] = 0;
    (by_rows ? kernels.by_rows : kernels.by_columns)({values, shape.depth, b.data,
                                                      by_rows ? b.row_stride : b.column_stride,
                                                      shape.width, flip, sums});
    zero_point_kernels_for(output.isa)
        ->subtract(
            {sums, sums, 0, 1, shape.width, task.at<std::int32_t>(at.row_sums) + row, zero_points});
    SumBlock block{sums, widest_unpacked, 1, 0, shape.width};
    task.write(block, row, 0, {output.y.at({0, 0, rows.begin}), output.y.pixel_stride});
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
