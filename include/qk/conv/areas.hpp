// Cutting a convolution's outputs into rectangles, for algorithms that take a few channels at a
// time through all of one.
#pragma once

#include <cstdint>

#include "qk/conv/footprint.hpp"
#include "qk/core/parallel.hpp"
#include "qk/layer/layer.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The most pixels whose sums wait for the output stage.
inline constexpr size_t area_pixels = 128;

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

struct Area {
  size_t image;
  AxisBlock rows;
  AxisBlock columns;

  [[nodiscard]] QK_INLINE Pixel corner(size_t row = 0) const {
    return {image, rows.first_output + row * rows.step, columns.first_output};
  }
};

// Calls body(area, first channel, scratch) for each area and each `width` output channels.
template <class Body>
void run_areas(const LayerCall& call, const AxisBlocks& rows, const AxisBlocks& columns,
               size_t width, size_t cycles, const Body& body) {
  const size_t parts = divide_up(call.layer->shape.outputs, width);
  const size_t areas = call.y.shape[batch_axis] * rows.count() * columns.count();
  run_ranges(*call.context, areas * parts, cycles, [&](Range units, size_t worker) {
    for (size_t unit = units.begin; unit < units.end;) {
      const size_t index = unit / parts;
      const size_t band = index / columns.count();
      const Area area{band / rows.count(), rows.at(band % rows.count()),
                      columns.at(index % columns.count())};
      for (; unit < lesser(units.end, (index + 1) * parts); ++unit) {
        if (area.rows.outputs != 0 && area.columns.outputs != 0)
          body(area, (unit - index * parts) * width, call.scratch_of(worker));
      }
    }
  });
}

// Of `size` inputs on the area's grid, from `channel` on.
QK_INLINE Footprint footprint_of(const LayerCall& call, const Area& area, Size2 size,
                                 size_t channel) {
  const Slide& down = call.placement.vertical;
  const Slide& across = call.placement.horizontal;
  const Range rows = steps_inside(down.position(area.rows.first_output), down.dilation, size.height,
                                  call.x.shape[height_axis]);
  const Range columns = steps_inside(across.position(area.columns.first_output), across.dilation,
                                     size.width, call.x.shape[width_axis]);
  if (rows.size() == 0 || columns.size() == 0) return {nullptr, {0, 0}, {0, 0}, 0, 0};
  const Pixel corner{
      area.image, static_cast<size_t>(down.position(area.rows.first_output, rows.begin)),
      static_cast<size_t>(across.position(area.columns.first_output, columns.begin))};
  return {address_in(call.x, corner) + channel, rows, columns,
          down.dilation * call.x.strides[height_axis],
          across.dilation * call.x.strides[width_axis]};
}

// Sends one panel's sums, for some rows of an area, to y.
QK_INLINE void finish_area(const LayerCall& call, const Area& area, Range rows, size_t channel,
                           std::int32_t* sums) {
  const size_t columns = area.columns.outputs;
  PixelSums part{sums, area.corner(rows.begin), columns, channel,
                 lesser(panel_width, call.layer->shape.outputs - channel)};
  part.pixel_step = area.columns.step;
  part.lines = {rows.size(), columns, area.rows.step};
  finish_pixels(call, part);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
