// Any dense layer or convolution as a matrix product on bytes, for the instruction sets that have
// one: each task copies the windows of some pixels, and multiplies them by strips of panels.
#pragma once

#include <cstdint>

#include "qk/core/parallel.hpp"
#include "qk/cpu/caches.hpp"
#include "qk/product/byte_rows.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// One worker's scratch.
struct DotScratch {
  size_t row_stride;
  size_t sums_panel_step;
  size_t rows;
  size_t sums;
  size_t row_terms;
  size_t total;
};

// `most_rows` is a multiple of the kernels' rows_at_once.
QK_INLINE DotScratch dot_scratch(const DotKernels& kernels, size_t padded_depth, size_t most_rows) {
  const size_t stride = spread_stride(padded_depth + run_slack, 1);
  const size_t step = tile_values(kernels.rows_at_once);
  Carver carver{};
  return {stride,
          step,
          carver.take<Byte>(capped_product(most_rows, stride)),
          carver.take<std::int32_t>(strip_panels * step),
          carver.take<std::int32_t>(2 * most_rows),
          carver.size};
}

inline Packer dot_packer(const LayerShape& shape, Isa isa) {
  const DotKernels& kernels = *dots_of(isa);
  const size_t depth = kernels.padded_depth(shape.depth);
  LayerPlan plan{};
  plan.algorithm = Algorithm::gemm;
  plan.data_bytes = gemm_data_bytes(shape, isa, false);
  // Shallow rows stay in the first-level cache. Deep ones take up to half of the second, so that
  // the weights stream through the rest less often.
  const size_t cache_bytes = depth <= 256 ? 16384 : l2_bytes() / 2;
  plan.most_rows = kernels.rows_at_once *
                   clamped<size_t>(cache_bytes / (depth + 1) / kernels.rows_at_once, 1, 6);
  plan.scratch_bytes = dot_scratch(kernels, depth, plan.most_rows).total;
  return {plan, pack_gemm, any_magnitude};
}

class DotRun {
 public:
  // `data` holds panels of the call's depth.
  DotRun(const LayerCall& call, const Byte* data)
      : call_(call),
        layer_(*call.layer),
        kernels_(dots_of(layer_.isa, pixel_count(call.y), depth_of(call))),
        data_(data),
        depth_(dots_of(layer_.isa)->padded_depth(depth_of(call))),
        at_(dot_scratch(*dots_of(layer_.isa), depth_, layer_.plan.most_rows)),
        rows_at_once_(dots_of(layer_.isa)->rows_at_once),
        shift_(kernels_.format.signed_inputs ? 0x80 : 0) {}

  void run() const {
    const size_t pixels = pixel_count(call_.y);
    const size_t panels = panel_count(layer_.shape);
    const size_t speedup = kernels_.format.speedup;
    const size_t workers = useful_workers(
        *call_.context, capped_product((pixels + 1) * panels, depth_ / speedup + 8) / 2);
    // Workers take whole strips, unless there are too few.
    const size_t unit = panels >= workers * strip_panels ? strip_panels : 1;
    const size_t units = divide_up(panels, unit);
    const size_t row_setup = layer_.shape.groups == 1 ? 2 * speedup : 0;
    const Grid grid = split_grid(
        {pixels, layer_.plan.most_rows, panels * panel_width, row_setup, speedup}, units, workers);
    if (const size_t depth = depth_of(call_); depth != depth_) {
      define_row_ends(call_, workers, at_.rows + depth, at_.row_stride,
                      lesser(pixels, layer_.plan.most_rows), depth_ - depth);
    }
    run_tasks(*call_.context, workers, grid.tasks(), [&](size_t task, size_t worker) {
      const Range own = share_of(units, grid.column_parts, task % grid.column_parts);
      run_task(share_of(pixels, grid.row_parts, task / grid.column_parts),
               {own.begin * unit, lesser(own.end * unit, panels)}, call_.scratch_of(worker));
    });
  }

 private:
  // Whether x itself is the matrix of windows.
  [[nodiscard]] QK_INLINE bool x_serves_as_rows() const {
    const auto passes_on = [](const Slide& slide) {
      return slide.taps == 1 && slide.stride == 1 && slide.origin == 0;
    };
    const Strided& x = call_.x;
    return !kernels_.takes_whole_tiles && flip_of(x.type) == shift_ &&
           depth_ == layer_.shape.group_inputs && passes_on(call_.placement.vertical) &&
           passes_on(call_.placement.horizontal) && is_one_row(x) && depth_ != 0 &&
           x.shape[height_axis] == call_.y.shape[height_axis] &&
           x.shape[width_axis] == call_.y.shape[width_axis];
  }

  [[nodiscard]] QK_INLINE bool kernels_can_finish() const {
    return !kernels_.takes_whole_tiles && can_finish_in_registers(call_) &&
           !layer_.has_zero_points && is_one_row(call_.y);
  }

  void run_task(Range pixels, Range panels, Byte* scratch) const {
    auto* row_terms = reinterpret_cast<std::int32_t*>(scratch + at_.row_terms);
    ByteRows rows{call_, nullptr, 0, shift_, row_terms, row_terms + layer_.plan.most_rows};
    const bool in_place = x_serves_as_rows();
    const bool finishes = kernels_can_finish();
    bool holds_tiles = false;
    size_t gathered_group = layer_.shape.groups;
    for (size_t panel = panels.begin; panel < panels.end;) {
      const PanelChannels strip =
          channels_of_panel(layer_.shape, panel, lesser(strip_panels, panels.end - panel));
      if (strip.group != gathered_group) {
        in_place ? rows.point_at_x(pixels, strip)
                 : rows.gather(pixels, strip, scratch + at_.rows, at_.row_stride);
      }
      gathered_group = strip.group;
      DotProduct product{rows.rows,
                         rows.row_stride,
                         pixels.size(),
                         data_ + panel * depth_ * panel_width,
                         divide_up(strip.width, panel_width),
                         depth_,
                         reinterpret_cast<std::int32_t*>(scratch + at_.sums),
                         at_.sums_panel_step,
                         &holds_tiles,
                         nullptr};
      if (finishes && (strip.width & (kernels_.output_unit - 1)) == 0) {
        multiply_to_codes(product, pixels, strip, rows.excess(strip.first));
      } else {
        multiply_then_finish(product, pixels, strip, rows);
      }
      panel += product.panel_count;
    }
    if (holds_tiles) kernels_.release_tiles();
  }

  QK_INLINE void multiply_to_codes(DotProduct& product, Range pixels, const PanelChannels& strip,
                                   std::int32_t excess) const {
    const OutputRule& rule = call_.stage->rule;
    const StripOutput output{rule.bias + strip.first,
                             layer_.weight_sums + strip.first,
                             excess,
                             rule.multipliers + strip.first,
                             rule.codes,
                             address_in(call_.y, {0, 0, pixels.begin}) + strip.first,
                             call_.y.strides[width_axis],
                             strip.width};
    product.output = &output;
    kernels_.multiply(product);
    product.output = nullptr;
  }

  QK_INLINE void multiply_then_finish(DotProduct& product, Range pixels, const PanelChannels& strip,
                                      const ByteRows& rows) const {
    for (size_t first = 0; first < pixels.size(); first += rows_at_once_) {
      const Range within{first, lesser(first + rows_at_once_, pixels.size())};
      product.rows = rows.rows + first * rows.row_stride;
      product.row_count = within.size();
      kernels_.multiply(product);
      for (size_t i = 0; i < product.panel_count && rows.needs_correcting(); ++i)
        rows.correct(product.sums + i * at_.sums_panel_step, within, strip.first + i * panel_width);
      PixelSums part{product.sums, {}, 0, strip.first, strip.width, rows.excess(strip.first)};
      part.panel_step = at_.sums_panel_step;
      finish_range(call_, {pixels.begin + within.begin, pixels.begin + within.end}, part);
    }
  }

  const LayerCall& call_;
  const PackedLayer& layer_;
  const DotKernels& kernels_;
  const Byte* data_;
  size_t depth_;  // Padded.
  DotScratch at_;
  size_t rows_at_once_;
  Byte shift_;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
