// Splitting work into tasks for the host's parallel-for.
#pragma once

#include "qk/core/context.hpp"
#include "qk/core/sizes.hpp"
#include "qk/core/status.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE size_t concurrency_of(const Context& context) {
  return context.parallel.run != nullptr ? greater<size_t>(context.parallel.concurrency, 1) : 1;
}

// Handing work to another core costs about a microsecond. A short call that stays on one core costs
// more than its own time, though: it must fetch what the last call left in the other cores' caches.
QK_INLINE size_t useful_workers(const Context& context, size_t cycles) {
  constexpr size_t shortest_share = 8192;
  const size_t shares = cycles / shortest_share;
  return lesser(shares < 2 ? shares + 1 : shares, concurrency_of(context));
}

// Part `index` of `count` things in `parts` nearly equal parts.
QK_INLINE Range share_of(size_t count, size_t parts, size_t index) {
  if (parts == 1) return {0, count};
  const size_t begin = index * (count / parts) + lesser(index, count % parts);
  return {begin, begin + count / parts + (index < count % parts ? 1 : 0)};
}

// Calls body(index, worker) for each index below `count`.
template <class Body>
void run_tasks(const Context& context, size_t workers, size_t count, const Body& body) {
  if (workers <= 1 || count <= 1) {
    for (size_t index = 0; index < count; ++index) body(index, size_t{0});
    return;
  }
  const auto call = [](const void* state, size_t index, size_t worker) {
    (*static_cast<const Body*>(state))(index, worker);
  };
  context.parallel.run(context.parallel.host, count, Task{call, &body});
}

// Calls body(range, worker) over ranges that cover `count` items, which take `cycles` in all.
template <class Body>
void run_ranges(const Context& context, size_t count, size_t cycles, const Body& body) {
  const size_t workers = useful_workers(context, cycles);
  if (workers == 1) return body(Range{0, count}, size_t{0});
  const size_t parts = lesser(count, 4 * workers);
  run_tasks(context, workers, parts,
            [&](size_t index, size_t worker) { body(share_of(count, parts, index), worker); });
}

// The host's threads, and scratch for each.
struct Workers {
  const Context* context;
  Byte* scratch;
  size_t bytes_each;

  [[nodiscard]] QK_INLINE Byte* scratch_of(size_t worker) const {
    return scratch + worker * bytes_each;
  }
};

// A matrix product to split. Each task prepares its own rows and streams its own weights.
struct GridCosts {
  size_t rows;
  size_t most_rows;  // That fit one task's scratch.
  size_t columns;
  size_t panel_columns;  // The last panel may have fewer.
  size_t row_setup;      // Preparing a row costs as much as this many columns of it.
  size_t column_setup;   // Fetching a column costs as much as this many rows of it.
};

struct Grid {
  size_t row_parts;
  size_t column_parts;

  [[nodiscard]] QK_INLINE size_t tasks() const { return row_parts * column_parts; }
};

struct TimedGrid {
  Grid grid;
  size_t time;
};

// The split that `workers` equally fast workers would finish first.
inline TimedGrid fastest_grid(const GridCosts& costs, size_t fewest_row_parts, size_t panels,
                              size_t workers) {
  TimedGrid best{{fewest_row_parts, 1}, ~size_t{0}};
  // Only the fewest parts of each width are tried, since all workers wait for this search.
  for (size_t columns = 1, width = panels; width > 0 && columns <= workers;) {
    const size_t rows = lesser(costs.rows, round_up(fewest_row_parts * columns, workers) / columns);
    const size_t task_rows = divide_up(costs.rows, rows);
    const size_t task_columns = lesser(costs.columns, width * costs.panel_columns);
    const size_t time =
        divide_up(rows * columns, workers) *
        (task_rows * (task_columns + costs.row_setup) + task_columns * costs.column_setup);
    if (time < best.time) best = {{rows, columns}, time};
    if (width == 1) break;
    columns = divide_up(panels, width - 1);
    width = divide_up(panels, columns);
  }
  return best;
}

// Columns are split between panels. Cores are seldom equally fast, so this makes several tasks for
// each where that adds little work.
inline Grid split_grid(const GridCosts& costs, size_t panels, size_t workers) {
  const size_t fewest = costs.rows <= costs.most_rows ? 1 : divide_up(costs.rows, costs.most_rows);
  if (workers == 1) return {fewest, 1};
  const TimedGrid coarse = fastest_grid(costs, fewest, panels, workers);
  for (size_t each = 8; each > 1; each /= 2) {
    const TimedGrid fine = fastest_grid(costs, fewest, panels, each * workers);
    if (fine.time * each <= coarse.time + coarse.time / 16) return fine.grid;
  }
  return coarse.grid;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
