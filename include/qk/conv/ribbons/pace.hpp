// How ribbons cut an image into areas, and about how many cycles their steps take.
#pragma once

#include "qk/conv/ribbons/layout.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Areas are high enough that the rows that they share are few, and then as wide as fits.
inline AreaGrid ribbon_areas(const RibbonLayout& layout, Size2 output, size_t window_rows,
                             size_t result_size) {
  const size_t result_pixel = result_size * round_up(layout.pixel_bytes, panel_width);
  const size_t line_slack = result_size * layout.ribbon_bytes;
  const size_t narrowest = layout.runs * (layout.halo + 4);
  // A sliding window takes some rows to start, in each column.
  const size_t most_rows = result_size != 1 ? 7 : layout.sliding_side != 0 ? 28 : 14;
  const size_t wanted_rows = lesser(most_rows, divide_up(output.height, layout.down.phases));
  const size_t input_rows =
      lesser(layout.down.inputs_for(wanted_rows, window_rows), layout.most_pixels / narrowest);
  const size_t fitting = lesser(layout.most_pixels / input_rows / layout.runs - layout.halo,
                                (ribbon_result_bytes / wanted_rows - line_slack) / result_pixel);
  const AxisBlocks columns(output.width, layout.across.phases, fitting);
  const size_t line_pixels = layout.runs * (columns.longest() + layout.halo);
  const size_t rows =
      lesser(layout.down.outputs_from(layout.most_pixels / line_pixels, window_rows),
             ribbon_result_bytes / (columns.longest() * result_pixel + line_slack));
  return {AxisBlocks(output.height, layout.down.phases, rows), columns};
}

// Multiplying and ending one register of outputs.
QK_INLINE size_t ribbon_cycles(const RibbonLayout& layout) {
  // In half cycles. Planes are so large that their loads often miss the first-level cache.
  const size_t cell = layout.method.grouped ? (layout.planes == 0 ? 5 : 6)
                      : layout.sliding_side != 0 && layout.method.slots == 4 ? 6
                                                                             : 8;
  return layout.cells * cell * layout.method.lane_outputs() / 8 + 9;
}

// Staging one input pixel. If it is not in place, each block copies its part, and shuffles that
// into whole registers of each plane, however few of their bytes it fills.
inline size_t staging_cycles(const RibbonLayout& layout, const LayerShape& shape, Isa isa) {
  if (layout.may_read_in_place() || (layout.planes == 0 && layout.runs == 1)) return 0;
  const size_t loads = groups_are_aligned(shape) ? 1 : layout.ribbon_bytes / 16;
  // The portable set shuffles byte by byte, and a store of a whole cache line often misses.
  const size_t shuffle =
      isa == Isa::portable ? 30 : greater(1 + loads, 1 + layout.ribbon_bytes / 32);
  return divide_up(shape.outputs, layout.block_width) *
             (1 + layout.input_bytes / layout.ribbon_bytes) +
         divide_up(shape.outputs, layout.ribbon_outputs()) * layout.planes * layout.sources *
             shuffle;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
