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
// So each edge takes one pass over its weights, and a few shapes are enough. These tiles leave
// sums. Those of finishing.hpp apply the output stage themselves.
#pragma once

#include <cstdint>
#include <utility>

#include "qk/core/prefetch.hpp"
#include "qk/product/panels.hpp"
#include "qk/simd/common.hpp"
#include "qk/simd/dot_format.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Rows times up to a strip of panels. All of it is in whole steps and whole panels.
struct StripProduct {
  const Byte* rows;
  size_t row_stride;
  size_t row_count;
  size_t row_bytes;  // The depth to multiply.
  const Byte* panels;
  size_t panel_bytes;  // From one to the next.
  size_t width;
  const std::int32_t* starts;  // What the sums begin at. They may be the sums themselves.
  size_t starts_stride;        // 0 if that is the same for all rows.
  std::int32_t* sums;
  size_t sums_stride;
  // What to fetch into the cache meanwhile, usually the next strip. It need not be readable.
  std::uintptr_t ahead;
  size_t ahead_bytes;
  size_t interleave = 1;  // As in PanelPlace.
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

struct TileKernels {
  const TileKernel* tiles;  // Smallest first.
  size_t count;
  size_t step_bytes;  // Of one row.
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// The lines that a tile asks for in each step, as a share of those that it reads. Those that finish
// come four or more in a row, if it matters.
QK_INLINE constexpr size_t prefetches_in(TileShape shape, size_t step_bytes, bool finishes) {
  return shape.rows < 3
             ? 0
             : divide_up(shape.panels * step_bytes * panel_width, (finishes ? 4 : 2) * cache_line);
}

// An even pace through all of p.ahead_bytes, or 0 if this many tiles cannot ask for it all. Asking
// for only a part disturbs the CPU's own prefetcher, which does well alone with so few.
QK_INLINE size_t pace_of_prefetches(const StripProduct& p, size_t prefetches, size_t step_bytes,
                                    size_t tiles) {
  const size_t bytes = p.row_bytes * tiles;
  if (p.ahead_bytes == 0 || p.ahead_bytes * step_bytes > bytes * prefetches * cache_line) return 0;
  return divide_up(p.ahead_bytes * step_bytes, bytes);
}

// The smallest that covers this much, or null.
QK_INLINE const TileKernel* covering_tile(const TileKernels& all, size_t rows, size_t panels) {
  for (const TileKernel* tile = all.tiles; tile != all.tiles + all.count; ++tile) {
    if (tile->shape.rows >= rows && tile->shape.panels >= panels) return tile;
  }
  return nullptr;
}

// The largest that is no wider than this.
QK_INLINE const TileKernel* largest_tile(const TileKernels& all, size_t panels) {
  const TileKernel* tile = all.tiles + all.count - 1;
  while (tile->shape.panels > panels) --tile;
  return tile;
}

// The widest that covers the rows, unless the largest is wider.
QK_INLINE const TileKernel* first_tile(const TileKernels& all, size_t rows, size_t panels) {
  const TileKernel* largest = largest_tile(all, panels);
  for (size_t width = panels; width >= largest->shape.panels; --width) {
    if (const TileKernel* tile = covering_tile(all, rows, width)) return tile;
  }
  return largest;
}

// Fills the sums.
QK_NOINLINE void multiply_with_tiles(const TileKernels& all, const StripProduct& p) {
  for (size_t column = 0; column < p.width;) {
    const TileKernel* tile = first_tile(all, p.row_count, divide_up(p.width - column, panel_width));
    const TileShape shape = tile->shape;
    TileRun run{
        {0, p.row_count}, column, lesser(shape.panels * panel_width, p.width - column), p.ahead, 0};
    const size_t tiles = p.row_count > shape.rows ? p.row_count / shape.rows : 1;
    run.rows.end = lesser(tiles * shape.rows, p.row_count);
    if (column == 0)
      run.ahead_step =
          pace_of_prefetches(p, prefetches_in(shape, all.step_bytes, false), all.step_bytes, tiles);
    tile->multiply(p, run);
    if (run.rows.end != p.row_count) {
      run.rows = {run.rows.end, p.row_count};
      run.ahead_step = 0;
      covering_tile(all, run.rows.size(), shape.panels)->multiply(p, run);
    }
    column += run.width;
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
