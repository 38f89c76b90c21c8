inline constexpr size_t words_per_vector = 2 * lanes;

// Fetches the weights that follow a 16-bit panel at an even pace while the panel is in use.
struct Prefetcher {
  std::uintptr_t next;
  size_t step;
};

template <bool first, class Weight, size_t rows, size_t vectors>
QK_INLINE void multiply_pair(PairSums (&sums)[rows][vectors], const std::int16_t* a, size_t stride,
                             const Weight* weights) {
  Ints w[vectors];
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) {
    const Weight* at = weights + v * words_per_vector;
    w[v] = sizeof(Weight) == 1 ? load_s8_as16(at) : load(at);
  }
  QK_UNROLL
  for (size_t row = 0; row < rows; ++row) {
    const Ints pair = splat_from(a + row * stride);
    QK_UNROLL
    for (size_t v = 0; v < vectors; ++v) {
      if constexpr (first) {
        sums[row][v] = dot16(pair, w[v]);
      } else {
        sums[row][v] = add_dot16(sums[row][v], pair, w[v]);
      }
    }
  }
}

// Rows [range.begin, range.end), a multiple of `rows` of them, by `vectors` registers of channels.
// A tile of less than the most rows comes alone. The breaks spare the compiler those loops.
template <class Weight, size_t rows, size_t vectors>
inline void multiply_word_tiles(const PanelProduct& given, Range range, size_t channel,
                                Range repeats, Prefetcher& prefetcher) {
  const PanelProduct p = given;
  Prefetcher ahead = prefetcher;
  for (size_t repeat = repeats.begin; repeat < repeats.end; ++repeat) {
    const Weight* const panel =
        static_cast<const Weight*>(p.panel) + 2 * (repeat * p.pairs * panel_width + channel);
    const std::int16_t* first = p.rows + repeat * p.repeats.rows_step + range.begin * p.row_stride;
    std::int32_t* out =
        p.sums + repeat * p.repeats.sums_step + range.begin * p.sums_stride + channel;
    for (size_t row = range.begin; row < range.end;
         row += rows, first += rows * p.row_stride, out += rows * p.sums_stride) {
      const Weight* weights = panel;
      PairSums sums[rows][vectors];
      const std::int16_t* a = first;
      // Starting from the first products saves an add each, which is not worth the code for edges.
      if constexpr (rows == word_tile_rows) {
        multiply_pair<true>(sums, a, p.row_stride, weights);
        a += 2;
        weights += 2 * panel_width;
      } else {
        QK_UNROLL
        for (size_t i = 0; i < rows * vectors; ++i) sums[i / vectors][i % vectors] = PairSums{};
      }
      for (const std::int16_t* end = first + 2 * p.pairs; a != end;
           a += 2, weights += 2 * panel_width) {
        if (sizeof(Weight) == 2 && vectors == tile_vectors && rows > 1)
          prefetch(ahead.next += ahead.step);
        multiply_pair<false>(sums, a, p.row_stride, weights);
      }
      QK_UNROLL
      for (size_t i = 0; i < rows * vectors; ++i)
        store(out + i / vectors * p.sums_stride + i % vectors * lanes,
              total(sums[i / vectors][i % vectors]));
      if (rows != word_tile_rows) break;
    }
    if (sizeof(Weight) == 1) break;
  }
  prefetcher = ahead;
}

// AVX2's bytes serve calls of a few rows, so they have a tile for each count. The others spare the
// compiler the odd ones, and take one row more, for which the scratch has room.
template <class Weight, size_t rows>
inline constexpr auto word_tiles =
    multiply_word_tiles<Weight, sizeof(Weight) == 1 && lanes == 8 ? rows : round_up(rows, 2),
                        tile_vectors>;

template <class Weight>
inline void multiply_panel(const PanelProduct& p) {
  constexpr size_t most = word_tile_rows;
  static constexpr void (*kernels[most])(const PanelProduct&, Range, size_t, Range, Prefetcher&) = {
      multiply_word_tiles<Weight, 1, tile_vectors>,
      word_tiles<Weight, 2>,
      word_tiles<Weight, 3>,
      word_tiles<Weight, 4>,
      word_tiles<Weight, 5>,
      word_tiles<Weight, 6>};
  if (p.pairs == 0) {
    for (size_t row = 0; row < p.row_count; ++row)
      std::memset(p.sums + row * p.sums_stride, 0, panel_width * sizeof *p.sums);
    return;
  }
  constexpr size_t pair_bytes = 2 * panel_width * sizeof(Weight);
  const size_t panel_bytes = p.pairs * pair_bytes;
  const size_t tiles = divide_up(p.row_count, most);
  const size_t distance = tiles == 1 ? 2048 : greater<size_t>(panel_bytes, 2048);
  const size_t rest = p.row_count % most;
  // A tile of one row has no time for prefetches.
  const size_t step = divide_up(pair_bytes, tiles > 1 && rest == 1 ? tiles - 1 : tiles);
  const size_t whole = p.row_count - rest - (tiles > 1 && rest == 2 ? most : 0);
  // Small panels go to the kernels many at a time, as long as they stay in the first-level cache.
  const size_t at_once = sizeof(Weight) == 1 || p.repeats.count == 1 || panel_bytes > 1024 ? 1 : 12;
  for (size_t repeat = 0; repeat < p.repeats.count; repeat += at_once) {
    const Range repeats{repeat, lesser(repeat + at_once, p.repeats.count)};
    Prefetcher prefetcher{
        reinterpret_cast<std::uintptr_t>(p.panel) + repeat * panel_bytes + distance, step};
    for (size_t channel = 0; channel < p.width; channel += tile_vectors * lanes) {
      if (whole != 0) {
        const bool narrow = p.width - channel <= lanes;
        (narrow ? multiply_word_tiles<Weight, most, 1> : kernels[most - 1])(p, {0, whole}, channel,
                                                                            repeats, prefetcher);
      }
      for (size_t row = whole; row < p.row_count;) {
        const size_t left = p.row_count - row;
        const size_t rows = left > most ? 4 : left;
        kernels[rows - 1](p, {row, row + rows}, channel, repeats, prefetcher);
        row += rows;
      }
    }
  }
}

inline constexpr WordKernels word_kernels{4 * lanes, multiply_panel<std::int8_t>,
                                          multiply_panel<std::int16_t>};
