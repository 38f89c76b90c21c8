// Multiplying windows of cells. The file that includes this one says how, in a struct Taps.

inline constexpr size_t tap_bytes = Taps::cell_gap * cell_bytes;

// The three rows of a 3x3 kernel, with all their weights in registers.
inline void multiply_small_windows(const CellProduct& given, size_t channel) {
  constexpr size_t across = 2 / Taps::cell_gap;
  const CellProduct p = given;
  const size_t line = p.cells_per_row * cell_bytes;
  Ints starts[tile_vectors];
  Ints w[3 * across][tile_vectors];
  QK_UNROLL
  for (size_t v = 0; v < tile_vectors; ++v) {
    starts[v] = Taps::start(p, channel + v * lanes);
    QK_UNROLL
    for (size_t tap = 0; tap < 3 * across; ++tap)
      w[tap][v] = load(p.weights + tap * cell_bytes + 4 * channel + v * vector_bytes);
  }
  for (size_t row = 0; row < p.rows; ++row) {
    const Byte* at = p.cells + row * p.row_step * cell_bytes + 4 * channel;
    std::int32_t* out = p.sums + row * p.sum_row_step * panel_width + channel;
    for (size_t i = 0; i < p.count;
         ++i, at += p.cell_step * cell_bytes, out += p.sum_step * panel_width) {
      QK_UNROLL
      for (size_t v = 0; v < tile_vectors; ++v) {
        Taps::Sums sums = Taps::first(starts[v], w[0][v], at + v * vector_bytes);
        QK_UNROLL
        for (size_t tap = 1; tap < 3 * across; ++tap) {
          sums = Taps::add(sums, w[tap][v],
                           at + tap / across * line + tap % across * tap_bytes + v * vector_bytes);
        }
        store(out + v * lanes, Taps::finish(sums));
      }
    }
  }
}

// Any window: `count` neighbouring outputs of each row share each load of weights.
template <size_t count>
inline void multiply_any_windows(const CellProduct& given, size_t channel, size_t first) {
  constexpr size_t vectors = tile_vectors;
  const CellProduct p = given;
  const size_t step = p.cell_step * cell_bytes;
  for (size_t row = 0; row < p.rows; ++row) {
    Taps::Sums sums[count][vectors];
    QK_UNROLL
    for (size_t i = 0; i < vectors * count; ++i)
      sums[i / vectors][i % vectors] = Taps::empty(p, channel + i % vectors * lanes);
    const Byte* weights = p.weights + 4 * channel;
    const Byte* line = p.cells + row * p.row_step * cell_bytes + first * step + 4 * channel;
    for (size_t tap_row = 0; tap_row < p.window_rows; ++tap_row) {
      const Byte* at = line + tap_row * p.cells_per_row * cell_bytes;
      for (const Byte* end = weights + p.window_cells * cell_bytes; weights != end;
           at += tap_bytes, weights += cell_bytes) {
        Ints w[vectors];
        QK_UNROLL
        for (size_t v = 0; v < vectors; ++v) w[v] = load(weights + v * vector_bytes);
        QK_UNROLL
        for (size_t i = 0; i < vectors * count; ++i) {
          Taps::Sums& own = sums[i / vectors][i % vectors];
          own =
              Taps::add(own, w[i % vectors], at + i / vectors * step + i % vectors * vector_bytes);
        }
      }
    }
    std::int32_t* out =
        p.sums + (row * p.sum_row_step + first * p.sum_step) * panel_width + channel;
    QK_UNROLL
    for (size_t i = 0; i < vectors * count; ++i) {
      store(out + i / vectors * p.sum_step * panel_width + i % vectors * lanes,
            Taps::finish(sums[i / vectors][i % vectors]));
    }
  }
}

inline void multiply_cells(const CellProduct& p) {
  constexpr size_t most = 6;
  constexpr void (*kernels[])(const CellProduct&, size_t, size_t) = {
      multiply_any_windows<1>, multiply_any_windows<2>, multiply_any_windows<3>,
      multiply_any_windows<4>, multiply_any_windows<5>, multiply_any_windows<most>};
  for (size_t channel = 0; channel < panel_width; channel += tile_vectors * lanes) {
    if (p.window_rows == 3 && p.window_cells * Taps::cell_gap == 2) {
      multiply_small_windows(p, channel);
      continue;
    }
    for (size_t done = 0; done < p.count;) {
      const size_t count = next_group(p.count - done, most);
      kernels[count - 1](p, channel, done);
      done += count;
    }
  }
}
