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
// So each edge takes one pass over its weights, and a few shapes are enough. The tallest tile of
// each width also has kernels, for whole tiles only, that apply the output stage themselves.
#pragma once

#include <cstdint>
#include <utility>

#include "qk/output/steps.hpp"
#include "qk/product/panels.hpp"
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

// An output stage for tiles to apply, to sums that start at their bias. It is bounded, or gives
// floats. The arrays begin at the strip's first column.
struct TileOutput {
  const float* multipliers;
  const float* offsets;
  const float* slopes;  // Null if all are 1.
  Steps steps;
  OutputCodes codes;
  const float* float_bounds;  // Null for codes.
  // If not null, each sum starts lower by the product of its row's and its column's entries.
  const std::int32_t* by_row;
  const std::int32_t* by_column;
  Target y;
};

// Some rows, by some columns from `column` on.
struct TileRun {
  Range rows;  // Whole tiles, or one that is not whole.
  size_t column;
  size_t width;
  std::uintptr_t ahead;
  size_t ahead_step;  // For each step of depth.
};

// Each has a kernel of its own, since compilers spill the sums where one has several endings.
enum class TileResult {
  plain_codes,  // Without offsets, slopes or terms by row.
  codes,
  floats,
};

struct TileKernel {
  TileShape shape;
  void (*multiply)(const StripProduct&, const TileRun&);
  void (*finish[3])(const StripProduct&, const TileRun&, const TileOutput&);  // By TileResult.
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

// The largest that is no wider than this. It has a `finish`, if any has.
QK_INLINE const TileKernel* largest_tile(const TileKernels& all, size_t panels) {
  const TileKernel* tile = all.tiles + all.count - 1;
  while (tile->shape.panels > panels) --tile;
  return tile;
}

// The same, as a test of one among shapes that are known at compile time.
template <size_t count>
QK_INLINE constexpr bool is_largest_of_its_width(const TileShape (&shapes)[count], size_t index) {
  for (size_t later = index + 1; later < count; ++later) {
    if (shapes[later].panels <= shapes[index].panels) return false;
  }
  return true;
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

// Writes the results of as many rows as make whole tiles, and returns their number. The sums start
// alike in all rows.
QK_NOINLINE size_t finish_with_tiles(const TileKernels& all, const StripProduct& p,
                                     const TileOutput& output) {
  const TileKernel* tiles[strip_panels];
  size_t count = 0;
  size_t unit = 1;
  for (size_t panels = divide_up(p.width, panel_width); panels != 0; ++count) {
    tiles[count] = largest_tile(all, panels);
    panels -= tiles[count]->shape.panels;
    const size_t height = tiles[count]->shape.rows;
    unit = count == 0 ? height : unit / common_divisor(unit, height) * height;
  }
  const bool plain = !output.steps.offsets && !output.steps.slopes && output.by_row == nullptr;
  const TileResult result = output.float_bounds != nullptr ? TileResult::floats
                            : plain                        ? TileResult::plain_codes
                                                           : TileResult::codes;
  TileRun run{{0, p.row_count / unit * unit}, 0, 0, p.ahead, 0};
  for (size_t i = 0; i < count && run.rows.end != 0; ++i, run.column += run.width) {
    const TileShape shape = tiles[i]->shape;
    run.width = lesser(shape.panels * panel_width, p.width - run.column);
    run.ahead_step = i == 0 ? pace_of_prefetches(p, prefetches_in(shape, all.step_bytes, true),
                                                 all.step_bytes, run.rows.end / shape.rows)
                            : 0;
    tiles[i]->finish[static_cast<int>(result)](p, run, output);
  }
  return run.rows.end;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
