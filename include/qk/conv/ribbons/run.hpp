// Running a layer by ribbons: each block of each area is staged, multiplied and written.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/ribbons/in_place.hpp"
#include "qk/conv/ribbons/pace.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Whether the kernels apply the stage to their registers. Otherwise they leave sums.
QK_INLINE bool ends_in_registers(const Output& output) {
  const FixedPointScaling& scaling = output.stage->fixed_point;
  return is_bounded(*output.stage, output.input_scales) &&
         (scaling.rescale == nullptr || takes_quarters(scaling.needs));
}

// One worker's part of a call.
class RibbonWorker {
 public:
  // No area has more than `columns`.
  RibbonWorker(const LayerCall& call, size_t columns, Byte* scratch)
      : call_(call),
        shape_(call.shape()),
        layout_(*reinterpret_cast<const RibbonLayout*>(call.layer.data)),
        kernels_(*ribbon_kernels_for(layout_.method, call.layer.isa)),
        staging_(*staging_kernels_for(call.layer.isa)),
        stage_(ends_in_registers(call.output) ? call.output.stage : nullptr),
        run_pixels_(columns + layout_.halo),
        scratch_(scratch) {
    list_taps();
  }

  void run(const AreaRegion& region, Range channels) {
    const StagedLines lines = lines_of(region.area());
    if (!reads_in_place(layout_, call_)) return run_blocks(region, channels, lines, nullptr);
    const AreaInPlace in_place(call_, layout_, region.area(), lines,
                               lines.flip != 0 ? unflipped_padding_ : lines.padding);
    run_blocks(region, channels, lines, &in_place);
  }

 private:
  template <class T = Byte>
  [[nodiscard]] QK_INLINE T* at(size_t offset) const {
    return reinterpret_cast<T*>(scratch_ + offset);
  }
  [[nodiscard]] QK_INLINE size_t line_pixels() const { return layout_.runs * run_pixels_; }
  [[nodiscard]] QK_INLINE size_t padding_pixels() const {
    return layout_.planes == 0 ? layout_.period_pixels : 1;
  }

  void run_blocks(const AreaRegion& region, Range channels, StagedLines lines,
                  const AreaInPlace* in_place) {
    const Byte* const x = lines.x;
    for (size_t first = channels.begin; first < channels.end; first += layout_.block_width) {
      const Range block{first, lesser(first + layout_.block_width, channels.end)};
      const Range inputs = inputs_of(shape_, block);
      if (prepared_ != first) prepare(block, inputs);
      if (in_place != nullptr && in_place->has(block, layout_.ribbon_bytes)) {
        if (lines.flip != 0) unflip_padding(lines);
        multiply(region, block, in_place);
        continue;
      }
      lines.x = x + inputs.begin;
      lines.width = inputs.size();
      staging_.copy_lines(lines);
      if (layout_.planes != 0) shuffle(block, lines.rows);
      multiply(region, block, nullptr);
    }
  }

  QK_INLINE void unflip_padding(const StagedLines& lines) {
    Byte padding[sizeof unflipped_padding_];  // Stores cannot alias a local copy.
    std::memcpy(padding, lines.padding, sizeof padding);
    for (Byte& code : padding) code ^= lines.flip;
    std::memcpy(unflipped_padding_, padding, sizeof padding);
  }

  void list_taps() const {
    auto* tap = at<size_t>(layout_.scratch.taps);
    const size_t* const end = tap + layout_.cells * layout_.method.slots;
    for (size_t row = 0; row < shape_.window.kernel.height; ++row) {
      for (size_t column = 0, run = 0, pixel = 0; column < shape_.window.kernel.width; ++column) {
        for (size_t cell = 0; cell < layout_.tap_cells; ++cell) {
          *tap++ = (row * line_pixels() + run * run_pixels_ + pixel) * layout_.pixel_bytes +
                   (layout_.planes != 0 ? cell * layout_.plane_bytes() : 0);
        }
        run = run + 1 == layout_.across.stride ? 0 : run + 1;
        pixel += run == 0 ? 1 : 0;
      }
    }
    // Slots that are left over have weights of zero.
    while (!layout_.method.grouped && tap != end) *tap++ = 0;
  }

  // What depends on the block alone.
  void prepare(Range block, Range inputs) {
    prepared_ = block.begin;
    Byte* padding = at(layout_.scratch.padding);
    const RowZeroPoints& zero_points = call_.zero_points;
    const std::int32_t shift = flip_of(call_.x.type) - (kernels_.signed_inputs ? 128 : 0);
    staging_.make_factors(
        {stage_, block, call_.layer.weight_sums, zero_points.values, zero_points.channel_step != 0,
         shift, layout_.flat ? layout_.ribbons : divide_up(block.size(), layout_.ribbon_outputs()),
         layout_.method.grouped, layout_.method.lane_outputs(),
         at<std::int32_t>(layout_.scratch.spare), at(layout_.scratch.factors), padding});
    if (layout_.planes == 0) {
      for (size_t i = 1; i < padding_pixels(); ++i)
        std::memcpy(padding + i * block.size(), padding, block.size());
      return;
    }
    size_t output = block.begin / shape_.group_outputs * shape_.group_outputs;
    for (size_t i = 0; i < inputs.size(); i += shape_.group_inputs) {
      fill(padding + i,
           static_cast<Byte>(zero_points.values[output * zero_points.channel_step] + shift),
           shape_.group_inputs);
      output += shape_.group_outputs;
    }
  }

  // For the first channel, and still without a width.
  [[nodiscard]] StagedLines lines_of(const Area& area) const {
    const Slide& down = call_.placement.vertical;
    const Slide& across = call_.placement.horizontal;
    const Strided& x = call_.x;
    auto* runs = at<PixelRun>(layout_.scratch.runs);
    const size_t step = layout_.across.stride * across.dilation;
    for (size_t run = 0; run < layout_.runs; ++run) {
      const ptrdiff_t origin = across.position(area.corner.column, run);
      const size_t needed = area.count + (across.taps - 1 - run) / layout_.across.stride;
      const Range inside = steps_inside(origin, step, needed, x.shape[width_axis]);
      runs[run] = {inside,
                   (static_cast<size_t>(origin) + inside.begin * step) * x.strides[width_axis]};
    }
    StagedLines lines{};
    lines.rows = layout_.down.inputs_for(area.lines, down.taps);
    lines.rows_inside = steps_inside(down.position(area.corner.row), down.dilation, lines.rows,
                                     x.shape[height_axis]);
    const ptrdiff_t row =
        lines.rows_inside.size() == 0 ? 0 : down.position(area.corner.row, lines.rows_inside.begin);
    lines.x = address_in(x, {area.corner.image, static_cast<size_t>(row), 0});
    lines.line_step = down.dilation * x.strides[height_axis];
    lines.pixel_step = step * x.strides[width_axis];
    lines.flip = flip_of(x.type) ^ (kernels_.signed_inputs ? 0x80 : 0);
    lines.runs = runs;
    lines.run_count = layout_.runs;
    lines.run_pixels = run_pixels_;
    lines.pixel_bytes = layout_.input_bytes;
    lines.padding = at(layout_.scratch.padding);
    lines.padding_bytes = padding_pixels() * layout_.input_bytes;
    lines.to = at(layout_.scratch.staged);
    return lines;
  }

  void shuffle(Range block, size_t rows) const {
    const auto* shuffles = reinterpret_cast<const Shuffle*>(call_.layer.data + layout_.shuffles) +
                           block.begin / layout_.block_width * layout_.block_shuffles();
    for (size_t plane = 0; plane < layout_.planes; ++plane) {
      staging_.shuffle_pixels(
          {at(layout_.scratch.staged), layout_.input_bytes, rows * line_pixels(),
           shuffles + plane * layout_.registers() * layout_.sources,
           divide_up(block.size(), layout_.ribbon_outputs()), layout_.sources,
           at(layout_.scratch.planes + plane * layout_.plane_bytes()), layout_.pixel_bytes});
    }
  }

  void multiply(const AreaRegion& region, Range block, const AreaInPlace* in_place) const {
    const Area& area = region.area();
    const size_t width = block.size();
    const Target target = region.target(0, block.begin);
    const bool straight = stage_ != nullptr && (!layout_.flat || target.stride == width);
    const size_t size = stage_ != nullptr ? 1 : 4;
    const size_t y_pixel = straight ? target.stride : size * layout_.pixel_bytes;

    RibbonProduct p;
    p.x = at(layout_.planes == 0 ? layout_.scratch.staged : layout_.scratch.planes);
    p.taps = at<size_t>(layout_.scratch.taps);
    p.cells = layout_.cells;
    p.tap_cells = layout_.tap_cells;
    p.digit_span = layout_.digit_span;
    p.x_row_step = layout_.down.stride * line_pixels() * layout_.pixel_bytes;
    p.x_period = layout_.period_pixels * layout_.pixel_bytes;
    p.weights = call_.layer.data + sizeof layout_ +
                block.begin / layout_.block_width * layout_.block_weight_bytes();
    p.factors = at(layout_.scratch.factors);
    p.extent = layout_.flat ? area.count * width : width;
    p.shrinkage = layout_.flat ? p.x_period : 0;
    p.ribbons = lesser(layout_.ribbons, divide_up(p.extent, layout_.ribbon_outputs()));
    p.rows = area.lines;
    p.periods = divide_up(area.count, layout_.period_pixels);
    p.stage = stage_;
    p.y = straight ? target.data : at(layout_.scratch.results);
    // Sums are written in whole ribbons, which may pass the end of a flat line.
    p.y_row_step = straight
                       ? region.line_stride()
                       : area.count * y_pixel + (layout_.flat ? size * layout_.ribbon_bytes : 0);
    p.y_period = layout_.period_pixels * y_pixel;
    p.edges = nullptr;
    if (in_place != nullptr) in_place->aim(p, block);
    kernel()(p);
    if (!straight) write_results(region, block, p);
  }

  [[nodiscard]] QK_INLINE RibbonKernel kernel() const {
    if (layout_.method.in_threes) return kernels_.grouped_in_threes;
    if (layout_.method.grouped)
      return layout_.planes == 0 && layout_.tap_cells > 1 ? kernels_.grouped_in_place
                                                          : kernels_.grouped;
    if (layout_.has_digits) return digit_kernels_for(call_.layer.isa)->depthwise;
    if (layout_.sliding_side == 0) return kernels_.depthwise;
    return layout_.sliding_side == 3 ? kernels_.depthwise_3x3[layout_.down.stride - 1]
                                     : kernels_.depthwise_wide[layout_.sliding_side == 5 ? 0 : 1];
  }

  void write_results(const AreaRegion& region, Range block, const RibbonProduct& p) const {
    const size_t count = region.area().count;
    const size_t width = block.size();
    if (!layout_.flat) {
      return region.write(
          {reinterpret_cast<std::int32_t*>(p.y), layout_.pixel_bytes, count, block.begin, width},
          {0, p.rows}, count);
    }
    const auto copy_rows = write_kernels_for(call_.layer.isa)->copy_rows;
    for (size_t row = 0; row < p.rows; ++row) {
      Byte* line = p.y + row * p.y_row_step;
      if (stage_ != nullptr) {
        copy_rows(region.target(row, 0), line, width, count, width);
        continue;
      }
      // The stage works in place, in whole registers.
      const size_t stride = round_up(width, panel_width);
      if (stride != width) {
        copy_rows({at(layout_.scratch.padded_sums), 4 * stride}, line, 4 * width, count, 4 * width);
        line = at(layout_.scratch.padded_sums);
      }
      region.write({reinterpret_cast<std::int32_t*>(line), stride, count, 0, width}, {row, row + 1},
                   count);
    }
  }

  const LayerCall& call_;
  const LayerShape& shape_;
  const RibbonLayout& layout_;
  const RibbonKernels& kernels_;
  const StagingKernels& staging_;
  const Stage* stage_;  // Null if the kernels leave sums.
  size_t run_pixels_;
  Byte* scratch_;
  alignas(cache_line) Byte unflipped_padding_[64];
  size_t prepared_ = ~size_t{0};  // The first channel of the block that the scratch is ready for.
};

inline void run_ribbons(const LayerCall& call) {
  const auto& layout = *reinterpret_cast<const RibbonLayout*>(call.layer.data);
  const size_t cycles =
      capped_product(call.pixels() * call.shape().outputs / layout.ribbon_outputs(),
                     ribbon_cycles(layout)) +
      capped_product(call.pixels() * layout.runs * layout.down.stride,
                     staging_cycles(layout, call.shape(), call.layer.isa));
  const size_t workers = useful_workers(*call.workers.context, cycles);
  AreaGrid grid = ribbon_areas(layout, output_size(call.placement), call.placement.vertical.taps,
                               ends_in_registers(call.output) ? 1 : 4);
  if (workers > 1) {
    const size_t layers =
        call.x.shape[batch_axis] * divide_up(call.shape().outputs, layout.block_width);
    grid.refine(divide_up(4 * workers, layers));
  }
  run_areas(call, grid, layout.block_width, cycles,
            [&](Byte* scratch) { return RibbonWorker(call, grid.columns.longest(), scratch); });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
