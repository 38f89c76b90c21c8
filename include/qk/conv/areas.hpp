// Cutting a convolution's outputs into rectangles, for algorithms that take a few channels at a
// time through all of one.
#pragma once

#include <cstdint>

#include "qk/conv/footprint.hpp"
#include "qk/core/quiet_floats.hpp"
#include "qk/layer/algorithm.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The most pixels whose sums wait for the output stage.
inline constexpr size_t area_pixels = 128;

// Each worker's scratch begins with this much for results that wait, and then has the algorithm's.
inline constexpr size_t area_waiting_bytes = 131072;

// Outputs that lie `phases` apart read only every dilation-th input. On that sparser grid they are
// an undilated convolution with this stride, so the kernels know nothing of dilation.
struct Undilated {
  size_t phases;
  size_t stride;

  // The inputs that some neighbouring outputs read, and the reverse.
  [[nodiscard]] QK_INLINE size_t inputs_for(size_t outputs, size_t taps) const {
    return (outputs - 1) * stride + taps;
  }
  [[nodiscard]] QK_INLINE size_t outputs_from(size_t inputs, size_t taps) const {
    return (inputs - taps) / stride + 1;
  }
};

QK_INLINE Undilated undilated(size_t stride, size_t dilation) {
  const size_t common = dilation == 1 ? 1 : common_divisor(stride, dilation);
  return {dilation / common, stride / common};
}

struct AxisBlock {
  size_t first_output;
  size_t outputs;
  size_t step;
};

// The outputs along one axis, in blocks of one phase each. Some may be empty.
class AxisBlocks {
 public:
  QK_INLINE AxisBlocks(size_t outputs, size_t phases, size_t most)
      : outputs_(outputs),
        phases_(phases),
        per_phase_(divide_up(divide_up(outputs, phases), most)) {}

  [[nodiscard]] QK_INLINE size_t count() const { return lesser(phases_, outputs_) * per_phase_; }
  [[nodiscard]] QK_INLINE size_t longest() const { return at(0).outputs; }
  [[nodiscard]] QK_INLINE AxisBlock at(size_t index) const {
    const size_t phase = index / per_phase_;
    const Range range =
        share_of(divide_up(outputs_ - phase, phases_), per_phase_, index % per_phase_);
    return {phase + range.begin * phases_, range.size(), phases_};
  }

 private:
  size_t outputs_;
  size_t phases_;
  size_t per_phase_;
};

// Calls body(region, first channel, scratch) for each area and each `width` output channels, which
// divides 64. An area has at most area_waiting_bytes / 64 pixels, and `width` floats for each of
// them fit those bytes too.
template <class Body>
void run_areas(const LayerCall& call, const AxisBlocks& rows, const AxisBlocks& columns,
               size_t width, size_t cycles, const Body& body) {
  const size_t outputs = call.shape().outputs;
  const size_t parts = divide_up(outputs, width);
  const size_t areas = call.x.shape[batch_axis] * rows.count() * columns.count();
  const size_t region_parts =
      call.output.is_fused()
          ? greater(width, call.output.most_waiting_channels(rows.longest() * columns.longest(),
                                                             area_waiting_bytes)) /
                width
          : parts;
  run_ranges(*call.workers.context, areas * parts, cycles, [&](Range units, size_t worker) {
    const QuietFloats quiet;
    Byte* scratch = call.workers.scratch_of(worker);
    for (size_t unit = units.begin, end = 0; unit < units.end; unit = end) {
      const size_t index = unit / parts;
      end = lesser(lesser(units.end, (index + 1) * parts), unit + region_parts);
      const size_t band = index / columns.count();
      const AxisBlock down = rows.at(band % rows.count());
      const AxisBlock across = columns.at(index % columns.count());
      if (down.outputs == 0 || across.outputs == 0) continue;
      const Area area{{band / rows.count(), down.first_output, across.first_output},
                      down.outputs,
                      across.outputs,
                      down.step,
                      across.step};
      const Range channels{(unit - index * parts) * width,
                           lesser(outputs, (end - index * parts) * width)};
      const AreaRegion region(call.output, area, channels, scratch);
      for (size_t channel = channels.begin; channel < channels.end; channel += width)
        body(region, channel, scratch + area_waiting_bytes);
      region.deliver();
    }
  });
}

// Of `size` inputs on the area's grid, from `channel` on.
QK_INLINE Footprint footprint_of(const LayerCall& call, const Area& area, Size2 size,
                                 size_t channel) {
  const Slide& down = call.placement.vertical;
  const Slide& across = call.placement.horizontal;
  const Range rows = steps_inside(down.position(area.corner.row), down.dilation, size.height,
                                  call.x.shape[height_axis]);
  const Range columns = steps_inside(across.position(area.corner.column), across.dilation,
                                     size.width, call.x.shape[width_axis]);
  if (rows.size() == 0 || columns.size() == 0) return {nullptr, {0, 0}, {0, 0}, 0, 0};
  const Pixel corner{area.corner.image,
                     static_cast<size_t>(down.position(area.corner.row, rows.begin)),
                     static_cast<size_t>(across.position(area.corner.column, columns.begin))};
  return {address_in(call.x, corner) + channel, rows, columns,
          down.dilation * call.x.strides[height_axis],
          across.dilation * call.x.strides[width_axis]};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
