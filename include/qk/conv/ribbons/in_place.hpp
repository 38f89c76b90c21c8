// Letting the 3x3 kernels read the caller's x, which saves staging it. They take padding from a
// pixel of its own: for any columns, but for at most one row above and one below.
#pragma once

#include "qk/conv/ribbons/layout.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE bool reads_in_place(const RibbonLayout& layout, const LayerCall& call) {
  const Slide& down = call.placement.vertical;
  return layout.may_read_in_place() && call.x.elements != 0 && down.position(0, 1) >= 0 &&
         down.position(down.outputs - 1, 1) < signed_size(call.x.shape[height_axis]);
}

// The inputs of an area, where they lie.
class AreaInPlace {
 public:
  // `lines` are for the first channel. `padding` is as RibbonEdges has it.
  AreaInPlace(const LayerCall& call, const RibbonLayout& layout, const Area& area,
              const StagedLines& lines, const Byte* padding)
      : x_(lines.x),
        row_step_(layout.down.stride * lines.line_step),
        pixel_step_(lines.pixel_step),
        edges_{{},
               lines.rows_inside.begin != 0,
               lines.rows_inside.end != lines.rows,
               padding,
               lines.flip} {
    const Slide& across = call.placement.horizontal;
    const size_t width = call.x.shape[width_axis];
    const size_t pixel_stride = call.x.strides[width_axis];
    for (size_t tap = 0; tap < 3; ++tap) {
      const ptrdiff_t origin = across.position(area.corner.column, tap);
      edges_.periods[tap] =
          steps_inside(origin, layout.across.stride * across.dilation, area.count, width);
      taps_[tap] = static_cast<size_t>(origin) * pixel_stride;
    }
    const ptrdiff_t last_column =
        across.position(area.corner.column + (area.count - 1) * area.pixel_step, 2);
    const Byte* last_pixel =
        x_ + (lines.rows_inside.size() - 1) * lines.line_step +
        static_cast<size_t>(clamped<ptrdiff_t>(last_column, 0, signed_size(width) - 1)) *
            pixel_stride;
    const Byte* end = end_if_dense(call.x);
    readable_ = end != nullptr ? static_cast<size_t>(end - last_pixel) : call.shape().inputs;
  }

  // A block's last ribbon may pass its pixel, but only into other elements of x.
  [[nodiscard]] QK_INLINE bool has(Range block, size_t ribbon_bytes) const {
    return round_up(block.end, ribbon_bytes) <= readable_;
  }

  QK_INLINE void aim(RibbonProduct& p, Range block) const {
    p.x = x_ + block.begin;
    p.taps = taps_;
    p.x_row_step = row_step_;
    p.x_period = pixel_step_;
    p.edges = &edges_;
  }

 private:
  const Byte* x_;
  size_t row_step_;
  size_t pixel_step_;
  RibbonEdges edges_;
  size_t taps_[3];   // They wrap around before the start of a line.
  size_t readable_;  // From the start of any pixel of the area.
};

}  // namespace QK_BUILD
}  // namespace qk::detail
