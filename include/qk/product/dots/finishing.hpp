// Whole tiles that apply the output stage while their sums are still in registers. What they apply
// is their ending. Each has kernels of its own, since compilers spill the sums where one has
// several.
//
// An ending is a long chain of steps, behind which the next tile's multiplies would wait. So where
// the registers hold two tiles, each bundle ends beside a part of the next tile's depth:
//
//   multiplies   | tile 1: a third | a third         | the rest        | tile 2: a third |
//   endings      | tile 0: row 0   | row 1           | row 2           | tile 1: row 0   |
#pragma once

#include <cstdint>

#include "qk/output/steps.hpp"
#include "qk/product/dots/tiles.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

inline constexpr TileShape overlapped_tile{3, 4};
// It loads more weights for each multiply, which then must stay in the first-level cache.
inline constexpr size_t deepest_overlapped = 256;

// For sums that start at their bias. The stage is bounded, or gives floats. All else is from the
// strip's first row and column on.
struct TileOutput {
  const Stage* stage;
  size_t channel;
  const float* multipliers;  // In place of the stage's.
  // If not null, each sum starts lower by the product of its row's and its column's entries.
  const std::int32_t* by_row;
  const std::int32_t* by_column;
  Target y;
  Target residual;
  bool residual_signed;
};

struct FinishingTile {
  TileShape shape;
  TileFinisher finish;
};

// Those of one ending, narrowest first.
struct FinishingTiles {
  const FinishingTile* tiles;
  size_t count;
  size_t step_bytes;        // Of one row.
  TileFinisher overlapped;  // Null where the registers hold only one tile.
};

// option_kernels.hpp has these.
struct OptionKernels {
  const FinishingTiles* fixed_point;
  TileFinisher overlapped_offsets;
  TileFinisher overlapped_slopes;
  TileFinisher overlapped_residual[2];  // By whether the residual is the first operand.
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// Writes the results of as many rows as make whole tiles, and returns their number. The sums start
// alike in all rows.
QK_NOINLINE size_t finish_with_tiles(const FinishingTiles& all, const StripProduct& p,
                                     const TileOutput& output) {
  const FinishingTile* tiles[strip_panels];
  size_t count = 0;
  size_t unit = 1;
  for (size_t panels = divide_up(p.width, panel_width); panels != 0; ++count) {
    const FinishingTile* tile = all.tiles + all.count - 1;
    while (tile->shape.panels > panels) --tile;
    tiles[count] = tile;
    panels -= tile->shape.panels;
    const size_t height = tile->shape.rows;
    unit = count == 0 ? height : unit / common_divisor(unit, height) * height;
  }
  TileRun run{{0, p.row_count / unit * unit}, 0, 0, p.ahead, 0};
  for (size_t i = 0; i < count && run.rows.end != 0; ++i, run.column += run.width) {
    const TileShape shape = tiles[i]->shape;
    run.width = lesser(shape.panels * panel_width, p.width - run.column);
    run.ahead_step = i == 0 ? pace_of_prefetches(p, prefetches_in(shape, all.step_bytes, true),
                                                 all.step_bytes, run.rows.end / shape.rows)
                            : 0;
    tiles[i]->finish(p, run, output);
  }
  return run.rows.end;
}

QK_INLINE bool suits_overlapping(size_t row_bytes) {
  return row_bytes >= 4 * overlapped_tile.rows && row_bytes <= deepest_overlapped;
}

// As finish_with_tiles, for a whole interleaved strip.
QK_INLINE size_t finish_with_overlap(TileFinisher finish, const StripProduct& p,
                                     const TileOutput& output) {
  constexpr size_t rows = overlapped_tile.rows;
  // A line in each step of the middle part, at an even pace as in pace_of_prefetches.
  const size_t steps = p.row_bytes / 4 / rows * (p.row_count / rows);
  const bool fetches = steps * cache_line >= p.ahead_bytes && steps != 0;
  const TileRun run{{0, p.row_count / rows * rows},
                    0,
                    strip_width,
                    fetches ? p.ahead : reinterpret_cast<std::uintptr_t>(p.starts),
                    fetches ? divide_up(p.ahead_bytes, steps) : 0};
  finish(p, run, output);
  return run.rows.end;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
