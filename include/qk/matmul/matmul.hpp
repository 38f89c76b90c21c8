// The product of two operands that are both known only at run time. Each task widens a block of
// a's rows, and packs b one panel at a time.
#pragma once

#include "qk/conv/depthwise/cell_kernels.hpp"
#include "qk/elementwise/strided_copy.hpp"
#include "qk/output/fixed_point_kernels.hpp"
#include "qk/output/prepare.hpp"
#include "qk/product/words/vnni_word_kernels.hpp"
#include "qk/product/words/words.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// 33,025 * 255 * 255 is the last such product below 2^31.
inline constexpr size_t deepest_matmul = 33025;

struct MatmulScratch {
  size_t most_rows;
  GemmScratch gemm;
  size_t panel;
  size_t staged;
  size_t total;
};

inline MatmulScratch matmul_scratch(size_t depth) {
  constexpr size_t most_rows = 96;
  const GemmScratch gemm = gemm_scratch(depth, most_rows);
  Carver carver{gemm.total};
  return {most_rows, gemm, carver.take<std::int16_t>(panel_size(depth)),
          carver.take<Byte>(depth * panel_width), carver.size};
}

// One matrix of a batch.
QK_INLINE Plane matrix_of(const Strided& view, size_t batch) {
  const size_t rank = view.rank;
  return {entry_address(view, rank - 2, batch), view.strides[rank - 2], view.strides[rank - 1]};
}

struct MatmulRun {
  Strided a;  // Their batch axes are stretched to y's.
  Strided b;
  Strided y;
  const ChannelQuantization* a_quantization;
  const ChannelQuantization* b_quantization;
  float gain;
  Rounding rounding;
  const ChannelFixedPoint* given_multipliers;  // Or null.
  OutputRule rule;
  Isa isa;
  size_t depth;
  MatmulScratch at;

  void run(const Context& context, Byte* scratch) const {
    const size_t rows = y.shape[y.rank - 2];
    const size_t columns = y.shape[y.rank - 1];
    const size_t batches = y.elements / (rows * columns);
    const size_t panels = divide_up(columns, panel_width);
    const size_t workers = useful_workers(context, capped_product(y.elements, depth + 8) / 24);
    const Grid grid = split_grid({rows, at.most_rows, panels * panel_width, 3, 8}, panels,
                                 workers / common_divisor(workers, batches));
    run_tasks(context, workers, batches * grid.tasks(), [&](size_t task, size_t worker) {
      const size_t part = task % grid.tasks();
      compute(task / grid.tasks(), share_of(rows, grid.row_parts, part / grid.column_parts),
              share_of(panels, grid.column_parts, part % grid.column_parts),
              scratch + worker * at.total);
    });
  }

  void compute(size_t batch, Range rows, Range panels, Byte* scratch) const {
    auto* widened = reinterpret_cast<std::int16_t*>(scratch + at.gemm.rows);
    auto* panel = reinterpret_cast<std::int16_t*>(scratch + at.panel);
    auto* sums = reinterpret_cast<std::int32_t*>(scratch + at.gemm.sums);
    if (depth != 0) widen_rows(matrix_of(a, batch), rows, widened, scratch + at.staged);
    const Plane out = matrix_of(y, batch);
    for (size_t index = panels.begin; index < panels.end; ++index) {
      const size_t first = index * panel_width;
      const Range columns{first, lesser(first + panel_width, y.shape[y.rank - 1])};
      if (depth != 0) pack_panel(matrix_of(b, batch), columns, panel, scratch + at.staged);
      multiply_words(isa, {widened, at.gemm.row_stride, rows.size(), panel, divide_up(depth, 2),
                           columns.size(), sums});
      finish(sums, rows, columns, out);
    }
  }

  void widen_rows(Plane from, Range rows, std::int16_t* widened, Byte* staged) const {
    for (size_t row = rows.begin; row < rows.end; ++row, widened += at.gemm.row_stride) {
      Byte* codes = from.data + row * from.row_stride;
      if (from.column_stride != 1) {
        copy_elements<1>({staged, 0, 1}, {codes, 0, from.column_stride}, 1, depth);
        codes = staged;
      }
      run_kernels_for(isa)->widen({codes, 0, reinterpret_cast<Byte*>(widened), 0, 1, depth, 1, 0, 0,
                                   input_codes(a.type, a_quantization->zero_point[row]), nullptr});
      widened[depth] = 0;
    }
  }

  // A panel of weights has the layout of a row of depthwise cells.
  void pack_panel(Plane from, Range columns, std::int16_t* panel, Byte* staged) const {
    CellCodes codes{{}, flip_of(b.type)};
    for (size_t i = 0; i < columns.size(); ++i) {
      codes.padding[i] = static_cast<Byte>(b_quantization->zero_point[columns.begin + i]);
    }
    from.data += columns.begin * from.column_stride;
    if (from.column_stride != 1 || columns.size() != panel_width) {
      if (columns.size() != panel_width) std::memset(staged, 0, depth * panel_width);
      copy_elements<1>({staged, panel_width, 1}, from, depth, columns.size());
      from = {staged, panel_width, 1};
    }
    pair_kernels_for(isa)->make_cells(
        {from.data, 1, 0, from.row_stride, 0, depth, divide_up(depth, 2), panel}, codes);
  }

  void finish(std::int32_t* sums, Range rows, Range columns, Plane out) const {
    const std::int32_t no_bias[panel_width] = {};
    const float no_offsets[panel_width] = {};
    float scales[panel_width] = {};
    float gains[panel_width] = {};
    float multipliers[panel_width] = {};
    OutputRule own = rule;
    own.fits_int32 = true;
    std::int32_t planes[Rescale::fields * panel_width];
    const bool fixed = is_fixed_point(rounding, y.type);
    if (fixed) {
      fill_planes(columns, planes, own);
      own.fixed.bias = no_bias;
      for (float& multiplier : multipliers) multiplier = 1.0F;
    }
    for (size_t i = 0; i < columns.size() && !fixed; ++i) {
      scales[i] = weight_scale(b_quantization->scale[columns.begin + i]);
      gains[i] = gain;
      if (i != 0 && b_quantization->scale.size() == 1) {
        multipliers[i] = multipliers[0];
        continue;
      }
      multipliers[i] = multiplier_of(a_quantization->scale[0], scales[i], gain, rule.output_scale);
      own.fits_int32 =
          own.fits_int32 && stays_small(signed_size(depth) * 255 * 255, multipliers[i], 0.0F);
    }
    own.bias = no_bias;
    own.offsets = no_offsets;
    own.weight_scales = scales;
    own.gains = gains;
    own.multipliers = multipliers;
    Tile tile{};
    tile.sums = sums;
    tile.rows = rows.size();
    tile.lines = 1;
    tile.width = columns.size();
    tile.y = out.data + rows.begin * out.row_stride + columns.begin * size_of(y.type);
    tile.y_stride = out.row_stride;
    if (a_quantization->scale.size() > 1) {
      tile.input_scales = a_quantization->scale.data() + rows.begin;
      tile.input_scale_step = 1;
    }
    rescale_if_fixed(own, tile);
    output_kernels_for(isa)->finish(own, tile);
  }

  void fill_planes(Range columns, std::int32_t* planes, OutputRule& own) const {
    const bool varies = given_multipliers != nullptr || b_quantization->scale.size() > 1;
    Rescale rescale{};
    for (size_t i = 0; i < panel_width; ++i) {
      const size_t column = columns.begin + i;
      if (i == 0 || (varies && column < columns.end)) {
        rescale = rescale_by(
            given_multipliers != nullptr
                ? of_channel(*given_multipliers, column)
                : fixed_point_of(ratio_of_product(a_quantization->scale[0],
                                                  weight_scale(b_quantization->scale[column]),
                                                  rule.output_scale, rounding)),
            rounding, own.fixed.needs);
        if (given_multipliers == nullptr)
          rescale = with_sign_of(b_quantization->scale[column], rescale, own.fixed.needs);
      }
      put_rescale(rescale, planes + i, panel_width);
    }
    own.fixed.rescale = fixed_output_kernels_for(isa)->rescale;
    own.fixed.planes = {planes, panel_width};
    ignore_sign_if_clamped(own);
  }
};

}  // namespace QK_BUILD
}  // namespace qk::detail
