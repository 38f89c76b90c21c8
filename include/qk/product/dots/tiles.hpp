// Covering a product with tiles. A tile is the block of sums that stays in registers while the
// whole depth goes by. With 32 registers of 16 lanes, the largest is six rows by four panels:
//
//                       weights   [ w0 ][ w1 ][ w2 ][ w3 ]    one step of each panel
//   one step of a row,     [ x ]  [ 0  ][ 1  ][ 2  ][ 3  ]
//   in every lane          [ x ]  [ 4  ][ 5  ][ 6  ][ 7  ]    24 multiplies for 10 loads
//                           ...     ...
//                          [ x ]  [ 20 ][ 21 ][ 22 ][ 23 ]
//
// A tile also serves fewer rows or panels, by repeating the last and storing only what is wanted.
// So each edge takes one pass over its weights, and a few shapes are enough.
#pragma once

#include <cstdint>
#include <utility>

#include "qk/output/steps.hpp"
#include "qk/product/panels.hpp"
#include "qk/simd/dot_format.hpp"

namespace qk::detail {

// Rows times up to a strip of panels. All of it is in whole steps and whole panels.
struct StripProduct {
  const Byte* rows;
  size_t row_stride;
  size_t row_count;
  size_t row_bytes;  // The depth to multiply.
  const Byte* panels;
  size_t panel_bytes;
  size_t width;
  const std::int32_t* starts;  // What the sums begin at. They may be the sums themselves.
  size_t starts_stride;        // 0 if that is the same for all rows.
  std::int32_t* sums;
  size_t sums_stride;
  const PlainOutput* output;  // If not null, it takes the place of the sums.
  // What to fetch into the cache meanwhile, usually the next strip. It need not be readable.
  std::uintptr_t ahead;
  size_t ahead_bytes;
};

// Some rows, by some columns from `column` on.
struct TileRun {
  Range rows;  // Whole tiles, or one that is not whole.
  size_t column;
  size_t width;
  std::uintptr_t ahead;
  size_t ahead_step;  // For each step of depth.
};

struct TileKernel {
  TileShape shape;
  void (*multiply)(const StripProduct&, const TileRun&);
};

inline namespace QK_BUILD {

// The smallest that covers this much, or null.
QK_INLINE const TileKernel* covering_tile(const TileKernel* tiles, size_t count, size_t rows,
                                          size_t panels) {
  for (const TileKernel* tile = tiles; tile != tiles + count; ++tile) {
    if (tile->shape.rows >= rows && tile->shape.panels >= panels) return tile;
  }
  return nullptr;
}

// One that covers all. Or else the widest that covers the rows, or the largest, within the panels.
QK_INLINE const TileKernel* first_tile(const TileKernel* tiles, size_t count, size_t rows,
                                       size_t panels) {
  if (const TileKernel* tile = covering_tile(tiles, count, rows, panels)) return tile;
  const TileKernel* largest = tiles + count - 1;
  while (largest->shape.panels > panels) --largest;
  for (size_t width = panels - 1; width >= largest->shape.panels; --width) {
    if (const TileKernel* tile = covering_tile(tiles, count, rows, width)) return tile;
  }
  return largest;
}

// `step_bytes` is the size of a step of one row.
QK_NOINLINE void cover_with_tiles(const TileKernel* tiles, size_t count, size_t step_bytes,
                                  const StripProduct& p) {
  const auto steps = static_cast<std::uint32_t>(p.row_bytes / step_bytes);
  for (size_t column = 0; column < p.width;) {
    const size_t panels = divide_up(p.width - column, panel_width);
    const TileKernel* tile = first_tile(tiles, count, p.row_count, panels);
    const size_t height = tile->shape.rows;
    const size_t width = lesser(tile->shape.panels * panel_width, p.width - column);
    const size_t whole = p.row_count <= height ? p.row_count : p.row_count / height * height;
    TileRun run{{0, whole}, column, width, p.ahead, 0};
    if (p.ahead_bytes != 0 && column == 0 && steps != 0)
      run.ahead_step = divide_up(p.ahead_bytes, steps * divide_up(whole, height));
    tile->multiply(p, run);
    if (whole != p.row_count) {
      run.rows = {whole, p.row_count};
      run.ahead_step = 0;
      covering_tile(tiles, count, run.rows.size(), tile->shape.panels)->multiply(p, run);
    }
    column += width;
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
