// Convolutions in which each output channel reads one input channel.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/areas.hpp"
#include "qk/conv/depthwise/cell_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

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
  layout.sums = carver.take<std::int32_t>(area_pixels * panel_width);
  layout.staged = carver.take<Byte>(layout.taps * layout.most_cells * panel_width);
  layout.scratch_bytes = carver.size;
  return layout;
}

inline bool pack_depthwise(const PackJob& job, const LayerPlan& plan, bool quads) {
  // Less its zero point, a weight may not fit a byte.
  if (quads && job.facts.has_zero_points) return false;
  const LayerShape& shape = job.request.shape;
  const DepthwiseLayout layout = depthwise_layout(shape.window, quads);
  const size_t width = shape.window.kernel.width;
  std::memset(job.data, 0, plan.data_bytes);
  for (size_t channel = 0; channel < shape.outputs; ++channel) {
    for (size_t parity = 0; parity < layout.parities; ++parity) {
      Byte* window =
          job.data + (channel / panel_width * layout.parities + parity) * layout.window_bytes;
      for (size_t tap = 0; tap < shape.depth; ++tap) {
        const size_t column = tap % width + parity;
        const size_t cell = tap / width * layout.window_cells + column / layout.taps;
        Byte* lane = window + cell * cell_bytes + 4 * (channel % panel_width);
        const int weight = job.weights.of(channel)[tap] - job.weights.zero_points[channel];
        if (quads) {
          lane[column % 4] = static_cast<Byte>(weight);
        } else {
          reinterpret_cast<std::int16_t*>(lane)[column % 2] = static_cast<std::int16_t>(weight);
        }
      }
    }
  }
  return true;
}

class DepthwiseRun {
 public:
  DepthwiseRun(const LayerCall& call, bool quads)
      : call_(call),
        shape_(call.shape()),
        kernels_(*(quads ? quad_kernels_for : pair_kernels_for)(call.layer.isa)),
        layout_(depthwise_layout(shape_.window, quads)),
        down_(call.placement.vertical),
        across_(call.placement.horizontal) {}

  void run() const {
    const size_t spare_cells = layout_.most_cells / down_.taps - layout_.window_reach;
    const AxisBlocks columns(across_.outputs, layout_.horizontal.phases,
                             lesser<size_t>(64, 2 * spare_cells / layout_.horizontal.stride + 1));
    const size_t input_rows = layout_.most_cells / cells_for(columns.longest());
    const AxisBlocks rows(down_.outputs, layout_.vertical.phases,
                          lesser<size_t>(layout_.vertical.outputs_from(input_rows, down_.taps),
                                         area_waiting_bytes / 64 / columns.longest()));
    run_areas(call_, rows, columns, panel_width,
              capped_product(call_.pixels() * shape_.outputs, shape_.depth + 8) / 16,
              [&](const AreaRegion& region, size_t channel, Byte* scratch) {
                const CellCodes codes = codes_of(channel);
                make_cells(region.area(), channel, codes, scratch);
                multiply(region, channel, codes, scratch);
              });
  }

 private:
  [[nodiscard]] size_t cells_for(size_t columns) const {
    return (columns - 1) * layout_.horizontal.stride / 2 + layout_.window_reach;
  }

  [[nodiscard]] QK_INLINE CellCodes codes_of(size_t channel) const {
    CellCodes codes{{}, flip_of(call_.x.type)};
    const RowZeroPoints& zero_points = call_.zero_points;
    for (size_t i = 0; i < panel_width; ++i)
      codes.padding[i] =
          static_cast<Byte>(zero_points.values[(channel + i) * zero_points.channel_step]);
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
    const size_t cell_count = cells_for(area.count);
    const size_t line = cell_count * cell_bytes;
    const size_t row_count = layout_.vertical.inputs_for(area.lines, down_.taps);
    const Footprint x =
        footprint_of(call_, area, {row_count, 2 * cell_count + layout_.taps - 2}, 0);
    Byte* cells = scratch + layout_.cells;
    pad_rows(cells, x.rows.begin, cell_count, codes);
    pad_rows(cells + x.rows.end * line, row_count - x.rows.end, cell_count, codes);
    if (x.rows.size() == 0) return;

    CellRows source{x.x,
                    x.rows.size(),
                    x.row_step,
                    x.pixel_step,
                    x.columns.begin,
                    x.columns.end,
                    cell_count,
                    cells + x.rows.begin * line};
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

  void multiply(const AreaRegion& region, size_t channel, const CellCodes& codes,
                Byte* scratch) const {
    const Area& area = region.area();
    const size_t columns = area.count;
    const size_t cell_count = cells_for(columns);
    const size_t stride = layout_.horizontal.stride;
    const size_t parities = layout_.parities;
    const Byte* cells = scratch + layout_.cells;
    const Byte* weights =
        call_.layer.data + channel / panel_width * parities * layout_.window_bytes;
    auto* sums = reinterpret_cast<std::int32_t*>(scratch + layout_.sums);
    const size_t row_step = layout_.vertical.stride * cell_count;
    const size_t rows_at_once = area_pixels / columns;
    for (size_t first = 0; first < area.lines; first += rows_at_once) {
      const size_t rows = lesser(rows_at_once, area.lines - first);
      for (size_t parity = 0; parity < parities; ++parity) {
        kernels_.multiply(
            {cells + (first * row_step + parity * stride / 2) * cell_bytes, cell_count, row_step,
             stride * parities / 2, weights + parity * layout_.window_bytes, down_.taps,
             layout_.window_cells, rows, parities == 1 ? columns : (columns + 1 - parity) / 2,
             sums + parity * panel_width, columns, parities, &codes,
             call_.layer.weight_sums + channel});
      }
      region.write(
          {sums, panel_width, columns, channel, lesser(panel_width, shape_.outputs - channel)},
          {first, first + rows}, columns);
    }
  }

  const LayerCall& call_;
  const LayerShape& shape_;
  const DepthwiseKernels& kernels_;
  DepthwiseLayout layout_;
  const Slide& down_;
  const Slide& across_;
};

template <bool quads>
struct Depthwise {
  static bool applies(const LayerRequest& request) {
    return request.shape.group_inputs == 1 && request.shape.depth != 0 &&
           (!quads || quad_kernels_for(request.isa) != nullptr);
  }

  static size_t cost(const LayerRequest& request) {
    const LayerShape& shape = request.shape;
    // With many outputs for each input, a matrix product shares its windows among them.
    if (shape.group_outputs >= panel_width / 2) return never;
    constexpr size_t output_cycles = 4;  // For a pixel of a panel, as are the rest.
    const DepthwiseLayout layout = depthwise_layout(shape.window, quads);
    const size_t cell_cycles =
        (shape.group_outputs == 1 && shape.outputs % panel_width == 0 ? 2 : 4) *
        layout.horizontal.stride * layout.vertical.stride;
    const size_t multiply_cycles = divide_up(shape.window.kernel.height * layout.window_cells, 2);
    return capped_product(request.typical_rows() * divide_up(shape.outputs, panel_width),
                          lesser<size_t>(cell_cycles, 8) + multiply_cycles + output_cycles);
  }

  static LayerPlan plan(const LayerRequest& request) {
    const DepthwiseLayout layout = depthwise_layout(request.shape.window, quads);
    LayerPlan plan{};
    plan.data_bytes = capped_product(divide_up(request.shape.outputs, panel_width),
                                     layout.parities * layout.window_bytes);
    plan.scratch_bytes = area_waiting_bytes + layout.scratch_bytes;
    return plan;
  }

  static bool pack(const PackJob& job, LayerPlan& plan) { return pack_depthwise(job, plan, quads); }
  static void run(const LayerCall& call) { DepthwiseRun(call, quads).run(); }

  static constexpr Algorithm row(const char* name) {
    return {name, /*takes_any_weights=*/!quads, /*enlarges=*/false, applies, cost, plan, pack, run};
  }
};

inline constexpr Algorithm depthwise_quads_algorithm = Depthwise<true>::row("depthwise_quads");
inline constexpr Algorithm depthwise_pairs_algorithm = Depthwise<false>::row("depthwise_pairs");

}  // namespace QK_BUILD
}  // namespace qk::detail
