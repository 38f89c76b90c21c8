// Convolutions in which each output channel reads one input channel.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/parallel.hpp"
#include "qk/drivers/pack.hpp"
#include "qk/kernels/depthwise.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Outputs that lie `phases` apart read only every dilation-th input. On that sparser grid they are
// an undilated convolution with this stride, so the kernels know nothing of dilation.
struct Undilated {
  size_t phases;
  size_t stride;
};

QK_INLINE Undilated undilated(size_t stride, size_t dilation) {
  const size_t common = dilation == 1 ? 1 : common_divisor(stride, dilation);
  return {dilation / common, stride / common};
}

struct DepthwiseLayout {
  Undilated vertical;
  Undilated horizontal;
  size_t parities;  // 2 if windows may start on the second pixel of a cell.
  size_t window_cells;
  size_t window_words;  // Of one parity's weights.
  size_t most_cells;
  size_t cells;  // These are offsets into the scratch.
  size_t sums;
  size_t staged;
  size_t scratch_bytes;
};

inline constexpr size_t depthwise_sum_rows = 128;

inline DepthwiseLayout depthwise_layout(const Window& window) {
  DepthwiseLayout layout{};
  layout.vertical = undilated(window.stride.height, window.dilation.height);
  layout.horizontal = undilated(window.stride.width, window.dilation.width);
  layout.parities = layout.horizontal.stride % 2 + 1;
  layout.window_cells = (window.kernel.width + layout.parities) / 2;
  layout.window_words = window.kernel.height * layout.window_cells * cell_words;
  // 24 KiB, to stay in the first-level cache, but at least a few windows.
  layout.most_cells = greater<size_t>(384, window.kernel.height * (layout.window_cells + 12));
  Carver carver;
  layout.cells = carver.take<std::int16_t>(layout.most_cells * cell_words);
  layout.sums = carver.take<std::int32_t>(tile_values(depthwise_sum_rows));
  layout.staged = carver.take<Byte>(2 * layout.most_cells * panel_width);
  layout.scratch_bytes = carver.size;
  return layout;
}

inline void pack_depthwise(PackedLayer& layer, const std::int8_t* weights) {
  const DepthwiseLayout layout = depthwise_layout(layer.shape.window);
  const size_t width = layer.shape.window.kernel.width;
  std::memset(layer.data, 0, layer.plan.data_bytes);
  for (size_t channel = 0; channel < layer.shape.outputs; ++channel) {
    for (size_t parity = 0; parity < layout.parities; ++parity) {
      std::int16_t* window =
          reinterpret_cast<std::int16_t*>(layer.data) +
          (channel / panel_width * layout.parities + parity) * layout.window_words;
      for (size_t tap = 0; tap < layer.shape.depth; ++tap) {
        const size_t column = tap % width + parity;
        const size_t cell = tap / width * layout.window_cells + column / 2;
        window[cell * cell_words + 2 * (channel % panel_width) + column % 2] =
            static_cast<std::int16_t>(weights[channel * layer.shape.depth + tap] -
                                      layer.zero_points[channel]);
      }
    }
  }
}

inline Packer depthwise_packer(const LayerShape& shape) {
  const DepthwiseLayout layout = depthwise_layout(shape.window);
  LayerPlan plan{};
  plan.algorithm = Algorithm::depthwise;
  plan.wide = true;
  plan.data_bytes = capped_product(divide_up(shape.outputs, panel_width),
                                   2 * layout.parities * layout.window_words);
  plan.scratch_bytes = layout.scratch_bytes;
  return {plan, pack_depthwise, any_magnitude};
}

// How the outputs along one axis are cut into blocks.
struct AxisBlocks {
  size_t phases;  // That have outputs.
  size_t per_phase;

  [[nodiscard]] QK_INLINE size_t count() const { return phases * per_phase; }
};

struct AxisBlock {
  size_t first_output;
  size_t outputs;
};

QK_INLINE AxisBlocks axis_blocks(size_t outputs, size_t phases, size_t most) {
  return {lesser(phases, outputs), divide_up(divide_up(outputs, phases), most)};
}

QK_INLINE AxisBlock axis_block(const AxisBlocks& blocks, size_t outputs, size_t phases,
                               size_t index) {
  const size_t phase = index / blocks.per_phase;
  const Range range =
      share_of(divide_up(outputs - phase, phases), blocks.per_phase, index % blocks.per_phase);
  return {phase + range.begin * phases, range.size()};
}

class DepthwiseRun {
 public:
  explicit DepthwiseRun(const LayerCall& call)
      : call_(call),
        shape_(call.layer->shape),
        kernels_(QK_KERNELS_FOR(call.layer->isa, depthwise_kernels)),
        layout_(depthwise_layout(shape_.window)),
        down_(call.placement.vertical),
        across_(call.placement.horizontal) {
    const size_t spare_cells = layout_.most_cells / down_.taps - layout_.window_cells;
    const size_t most_columns = lesser<size_t>(64, 2 * spare_cells / layout_.horizontal.stride + 1);
    columns_ = axis_blocks(across_.outputs, layout_.horizontal.phases, most_columns);
    const size_t widest =
        axis_block(columns_, across_.outputs, layout_.horizontal.phases, 0).outputs;
    const size_t spare_rows = layout_.most_cells / cells_for(widest) - down_.taps;
    rows_ = axis_blocks(down_.outputs, layout_.vertical.phases,
                        spare_rows / layout_.vertical.stride + 1);
  }

  void run() const {
    const size_t panels = divide_up(shape_.outputs, panel_width);
    const size_t blocks = call_.y.shape[batch_axis] * rows_.count() * columns_.count();
    const size_t cycles = capped_product(call_.y.elements, shape_.depth + 8) / 16;
    run_ranges(*call_.context, blocks * panels, cycles, [&](Range units, size_t worker) {
      for (size_t unit = units.begin; unit < units.end;) {
        const size_t block = unit / panels;
        const size_t band = block / columns_.count();
        const Area area{
            band / rows_.count(),
            axis_block(rows_, down_.outputs, layout_.vertical.phases, band % rows_.count()),
            axis_block(columns_, across_.outputs, layout_.horizontal.phases,
                       block % columns_.count())};
        for (; unit < lesser(units.end, (block + 1) * panels); ++unit) {
          if (area.rows.outputs == 0 || area.columns.outputs == 0) continue;
          make_cells(area, (unit - block * panels) * panel_width, call_.scratch_of(worker));
          multiply(area, (unit - block * panels) * panel_width, call_.scratch_of(worker));
        }
      }
    });
  }

 private:
  struct Area {
    size_t image;
    AxisBlock rows;
    AxisBlock columns;
  };

  [[nodiscard]] size_t cells_for(size_t columns) const {
    return (columns - 1) * layout_.horizontal.stride / 2 + layout_.window_cells;
  }

  void make_cells(const Area& area, size_t channel, Byte* scratch) const {
    const size_t multiplier = shape_.group_outputs;
    const bool direct = multiplier == 1 && channel + panel_width <= shape_.outputs;
    CellCodes codes{};
    size_t sources[panel_width];
    codes.flip = flip_of(call_.x.type);
    for (size_t i = 0; i < panel_width; ++i) {
      const size_t output = lesser(channel + i, shape_.outputs - 1);
      codes.padding[i] = static_cast<Byte>(call_.codes_for(output).zero ^ codes.flip);
      sources[i] = multiplier == 1 ? output : output / multiplier;
    }
    const size_t cell_count = cells_for(area.columns.outputs);
    const ptrdiff_t left = across_.position(area.columns.first_output);
    const Range inside =
        steps_inside(left, across_.dilation, 2 * cell_count, call_.x.shape[width_axis]);
    const size_t step = across_.dilation * call_.x.strides[width_axis];
    const size_t rows = (area.rows.outputs - 1) * layout_.vertical.stride + down_.taps;
    auto* cells = reinterpret_cast<std::int16_t*>(scratch + layout_.cells);
    for (size_t row = 0; row < rows; ++row, cells += cell_count * cell_words) {
      const auto x_row = static_cast<size_t>(down_.position(area.rows.first_output, row));
      if (x_row >= call_.x.shape[height_axis] || inside.size() == 0) {
        std::memset(cells, 0, 2 * cell_count * cell_words);
        continue;
      }
      const auto column = static_cast<size_t>(left + signed_size(inside.begin * across_.dilation));
      const Byte* x = address_in(call_.x, {area.image, x_row, column});
      if (direct) {
        kernels_.make_cells({x + channel, step, inside.begin, inside.end, cell_count, cells},
                            codes);
        continue;
      }
      Byte* staged = scratch + layout_.staged;
      stage_pixels(x, step, inside.size(), sources, staged);
      kernels_.make_cells({staged, panel_width, inside.begin, inside.end, cell_count, cells},
                          codes);
    }
  }

  // Gives each output channel of a partial or multiplied panel its own copy of its input.
  void stage_pixels(const Byte* x, size_t step, size_t count, const size_t (&sources)[panel_width],
                    Byte* staged) const {
    const size_t width = sources[panel_width - 1] - sources[0] + 1;
    if (shape_.group_outputs == 1) {
      std::memset(staged, 0, count * panel_width);
      for (size_t pixel = 0; pixel < count; ++pixel) {
        copy_short(staged + pixel * panel_width, x + pixel * step + sources[0], width);
      }
      return;
    }
    for (size_t i = 0; i < panel_width; ++i) {
      const Byte* from = x + sources[i];
      for (size_t pixel = 0; pixel < count; ++pixel)
        staged[pixel * panel_width + i] = from[pixel * step];
    }
  }

  void multiply(const Area& area, size_t channel, Byte* scratch) const {
    const size_t columns = area.columns.outputs;
    const size_t cell_count = cells_for(columns);
    const size_t stride = layout_.horizontal.stride;
    const size_t parities = layout_.parities;
    const auto* cells = reinterpret_cast<const std::int16_t*>(scratch + layout_.cells);
    const auto* weights = reinterpret_cast<const std::int16_t*>(call_.layer->data) +
                          channel / panel_width * parities * layout_.window_words;
    auto* sums = reinterpret_cast<std::int32_t*>(scratch + layout_.sums);
    // Short rows go to the output stage several at a time.
    const bool joined =
        columns == across_.outputs && layout_.vertical.phases == 1 && output_rows_are_joined(call_);
    const size_t rows_at_once = joined ? depthwise_sum_rows / columns : 1;
    for (size_t first = 0; first < area.rows.outputs; first += rows_at_once) {
      const size_t rows = lesser(rows_at_once, area.rows.outputs - first);
      for (size_t row = 0; row < rows; ++row) {
        for (size_t parity = 0; parity < parities; ++parity) {
          const size_t cell =
              (first + row) * layout_.vertical.stride * cell_count + parity * stride / 2;
          kernels_.multiply({cells + cell * cell_words, cell_count, stride * parities / 2,
                             weights + parity * layout_.window_words, down_.taps,
                             layout_.window_cells,
                             parities == 1 ? columns : (columns + 1 - parity) / 2,
                             sums + (row * columns + parity) * panel_width, parities});
        }
      }
      const Pixel pixel{area.image, area.rows.first_output + first * layout_.vertical.phases,
                        area.columns.first_output};
      finish_pixels(call_, {sums, pixel, rows * columns, channel,
                            lesser(panel_width, shape_.outputs - channel), nullptr,
                            layout_.horizontal.phases});
    }
  }

  const LayerCall& call_;
  const LayerShape& shape_;
  const DepthwiseKernels& kernels_;
  DepthwiseLayout layout_;
  const Slide& down_;
  const Slide& across_;
  AxisBlocks rows_{};
  AxisBlocks columns_{};
};

}  // namespace QK_BUILD
}  // namespace qk::detail
