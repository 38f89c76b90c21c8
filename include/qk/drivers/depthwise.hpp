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
  size_t taps;      // In a cell: 2 or 4.
  size_t window_cells;
  size_t window_reach;  // Cells from a window's first to its last.
  size_t window_bytes;  // Of one parity's weights.
  size_t most_cells;
  size_t cells;  // These are offsets into the scratch.
  size_t sums;
  size_t staged;
  size_t scratch_bytes;
};

inline constexpr size_t depthwise_sum_rows = 128;

inline DepthwiseLayout depthwise_layout(const Window& window, bool quads) {
  DepthwiseLayout layout{};
  layout.vertical = undilated(window.stride.height, window.dilation.height);
  layout.horizontal = undilated(window.stride.width, window.dilation.width);
  layout.parities = layout.horizontal.stride % 2 + 1;
  layout.taps = quads ? 4 : 2;
  layout.window_cells = divide_up(window.kernel.width + layout.parities - 1, layout.taps);
  layout.window_reach = (layout.window_cells - 1) * layout.taps / 2 + 1;
  layout.window_bytes = window.kernel.height * layout.window_cells * cell_bytes;
  // 24 KiB, to stay in the first-level cache, but at least a few windows.
  layout.most_cells = greater<size_t>(384, window.kernel.height * (layout.window_reach + 12));
  Carver carver{};
  layout.cells = carver.take<Byte>(layout.most_cells * cell_bytes);
  layout.sums = carver.take<std::int32_t>(tile_values(depthwise_sum_rows));
  layout.staged = carver.take<Byte>(layout.taps * layout.most_cells * panel_width);
  layout.scratch_bytes = carver.size;
  return layout;
}

inline bool pack_depthwise(PackedLayer& layer, const std::int8_t* weights) {
  // Less its zero point, a weight may not fit a byte.
  if (!layer.plan.wide && layer.has_zero_points) return false;
  const DepthwiseLayout layout = depthwise_layout(layer.shape.window, !layer.plan.wide);
  const size_t width = layer.shape.window.kernel.width;
  std::memset(layer.data, 0, layer.plan.data_bytes);
  for (size_t channel = 0; channel < layer.shape.outputs; ++channel) {
    for (size_t parity = 0; parity < layout.parities; ++parity) {
      Byte* window =
          layer.data + (channel / panel_width * layout.parities + parity) * layout.window_bytes;
      for (size_t tap = 0; tap < layer.shape.depth; ++tap) {
        const size_t column = tap % width + parity;
        const size_t cell = tap / width * layout.window_cells + column / layout.taps;
        Byte* lane = window + cell * cell_bytes + 4 * (channel % panel_width);
        const int weight = weights[channel * layer.shape.depth + tap] - layer.zero_points[channel];
        if (layer.plan.wide) {
          reinterpret_cast<std::int16_t*>(lane)[column % 2] = static_cast<std::int16_t>(weight);
        } else {
          lane[column % 4] = static_cast<Byte>(weight);
        }
      }
    }
  }
  return true;
}

inline Packer depthwise_packer(const LayerShape& shape, bool quads) {
  const DepthwiseLayout layout = depthwise_layout(shape.window, quads);
  LayerPlan plan{};
  plan.algorithm = Algorithm::depthwise;
  plan.wide = !quads;
  plan.data_bytes =
      capped_product(divide_up(shape.outputs, panel_width), layout.parities * layout.window_bytes);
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
        kernels_(*(call.layer->plan.wide ? pair_kernels_for : quad_kernels_for)(call.layer->isa)),
        layout_(depthwise_layout(shape_.window, !call.layer->plan.wide)),
        down_(call.placement.vertical),
        across_(call.placement.horizontal) {
    const size_t spare_cells = layout_.most_cells / down_.taps - layout_.window_reach;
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
          const size_t channel = (unit - block * panels) * panel_width;
          const CellCodes codes = codes_of(channel);
          make_cells(area, channel, codes, call_.scratch_of(worker));
          multiply(area, channel, codes, call_.scratch_of(worker));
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
    return (columns - 1) * layout_.horizontal.stride / 2 + layout_.window_reach;
  }

  [[nodiscard]] QK_INLINE CellCodes codes_of(size_t channel) const {
    CellCodes codes{{}, flip_of(call_.x.type)};
    for (size_t i = 0; i < panel_width; ++i) {
      codes.padding[i] = static_cast<Byte>(call_.stage->input_zero_points[channel + i]);
    }
    if (call_.dynamic_input != nullptr)
      std::memset(codes.padding, call_.dynamic_input->zero_point[0], panel_width);
    return codes;
  }

  QK_INLINE void pad_rows(Byte* cells, size_t rows, size_t cell_count,
                          const CellCodes& codes) const {
    if (rows == 0) return;
    if (layout_.taps == 2)
      return static_cast<void>(std::memset(cells, 0, rows * cell_count * cell_bytes));
    kernels_.make_cells({nullptr, 1, 0, 0, 0, 0, rows * cell_count, cells}, codes);
  }

  void make_cells(const Area& area, size_t channel, const CellCodes& codes, Byte* scratch) const {
    const size_t width = lesser(panel_width, shape_.outputs - channel);
    const size_t cell_count = cells_for(area.columns.outputs);
    const size_t line = cell_count * cell_bytes;
    const size_t row_count = (area.rows.outputs - 1) * layout_.vertical.stride + down_.taps;
    const Range columns =
        steps_inside(across_.position(area.columns.first_output), across_.dilation,
                     2 * cell_count + layout_.taps - 2, call_.x.shape[width_axis]);
    const Range rows = columns.size() == 0
                           ? Range{0, 0}
                           : steps_inside(down_.position(area.rows.first_output), down_.dilation,
                                          row_count, call_.x.shape[height_axis]);
    Byte* cells = scratch + layout_.cells;
    pad_rows(cells, rows.begin, cell_count, codes);
    pad_rows(cells + rows.end * line, row_count - rows.end, cell_count, codes);
    if (rows.size() == 0) return;

    const Pixel corner{
        area.image, static_cast<size_t>(down_.position(area.rows.first_output, rows.begin)),
        static_cast<size_t>(across_.position(area.columns.first_output, columns.begin))};
    CellRows source{address_in(call_.x, corner),
                    rows.size(),
                    down_.dilation * call_.x.strides[height_axis],
                    across_.dilation * call_.x.strides[width_axis],
                    columns.begin,
                    columns.end,
                    cell_count,
                    cells + rows.begin * line};
    if (shape_.group_outputs == 1 && width == panel_width) {
      source.x += channel;
    } else {
      stage_pixels(source, channel, width, scratch + layout_.staged);
    }
    kernels_.make_cells(source, codes);
  }

  // Gives each output channel of a partial or multiplied panel its own copy of its input.
  void stage_pixels(CellRows& source, size_t channel, size_t width, Byte* staged) const {
    const size_t pixels = source.end - source.first;
    const size_t step = source.pixel_step;
    if (width != panel_width) std::memset(staged, 0, source.count * pixels * panel_width);
    size_t inputs[panel_width];
    for (size_t i = 0; i < width; ++i) inputs[i] = (channel + i) / shape_.group_outputs;
    for (size_t row = 0; row < source.count; ++row) {
      const Byte* from = source.x + row * source.row_step;
      Byte* to = staged + row * pixels * panel_width;
      if (shape_.group_outputs == 1) {
        for (size_t i = 0; i < pixels; ++i)
          copy_short(to + i * panel_width, from + i * step + channel, width);
        continue;
      }
      for (size_t lane = 0; lane < width; ++lane) {
        const Byte* input = from + inputs[lane];
        for (size_t i = 0; i < pixels; ++i) to[i * panel_width + lane] = input[i * step];
      }
    }
    source.x = staged;
    source.row_step = pixels * panel_width;
    source.pixel_step = panel_width;
  }

  void multiply(const Area& area, size_t channel, const CellCodes& codes, Byte* scratch) const {
    const size_t columns = area.columns.outputs;
    const size_t cell_count = cells_for(columns);
    const size_t stride = layout_.horizontal.stride;
    const size_t parities = layout_.parities;
    const Byte* cells = scratch + layout_.cells;
    const Byte* weights =
        call_.layer->data + channel / panel_width * parities * layout_.window_bytes;
    auto* sums = reinterpret_cast<std::int32_t*>(scratch + layout_.sums);
    const size_t row_step = layout_.vertical.stride * cell_count;
    const size_t rows_at_once = depthwise_sum_rows / columns;
    for (size_t first = 0; first < area.rows.outputs; first += rows_at_once) {
      const size_t rows = lesser(rows_at_once, area.rows.outputs - first);
      for (size_t parity = 0; parity < parities; ++parity) {
        kernels_.multiply(
            {cells + (first * row_step + parity * stride / 2) * cell_bytes, cell_count, row_step,
             stride * parities / 2, weights + parity * layout_.window_bytes, down_.taps,
             layout_.window_cells, rows, parities == 1 ? columns : (columns + 1 - parity) / 2,
             sums + parity * panel_width, columns, parities, &codes,
             call_.layer->weight_sums + channel});
      }
      const Pixel corner{area.image, area.rows.first_output + first * layout_.vertical.phases,
                         area.columns.first_output};
      PixelSums part{sums, corner, columns, channel, lesser(panel_width, shape_.outputs - channel)};
      part.pixel_step = layout_.horizontal.phases;
      part.lines = {rows, columns, layout_.vertical.phases};
      finish_pixels(call_, part);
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
