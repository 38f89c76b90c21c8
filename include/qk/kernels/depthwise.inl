QK_INLINE void store_cell(std::int16_t* cell, const Byte* left, const Byte* right, Ints flip,
                          const Ints (&zeros)[panel_vectors]) {
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) {
    const Ints pairs = load_u8_pairs(left + v * lanes, right + v * lanes);
    store(cell + 2 * v * lanes, sub16(bit_xor(pairs, flip), zeros[v]));
  }
}

inline void make_cells(const CellRows& given, const CellCodes& codes) {
  const CellRows rows = given;  // Stores cannot alias a local copy.
  const Ints flip = splat16(codes.flip);
  const Ints zero = splat32(0);
  Ints zeros[panel_vectors];
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) {
    zeros[v] = bit_xor(load_u8_pairs(codes.padding + v * lanes, codes.padding + v * lanes), flip);
  }
  std::int16_t* cell = rows.cells;
  for (size_t row = 0; row < rows.count; ++row) {
    const Byte* x = rows.x + row * rows.row_step;
    const std::int16_t* const start = cell;
    for (; cell < start + rows.first / 2 * cell_words; cell += 2 * lanes) store(cell, zero);
    size_t at = 0;
    size_t left = rows.end - rows.first;
    if (rows.first % 2 != 0) {
      store_cell(cell, codes.padding, x, flip, zeros);
      cell += cell_words;
      at += rows.pixel_step;
      --left;
    }
    for (; left >= 2; left -= 2, at += 2 * rows.pixel_step, cell += cell_words) {
      store_cell(cell, x + at, x + at + rows.pixel_step, flip, zeros);
    }
    if (left != 0) {
      store_cell(cell, x + at, codes.padding, flip, zeros);
      cell += cell_words;
    }
    for (; cell < start + rows.cell_count * cell_words; cell += 2 * lanes) store(cell, zero);
  }
}

// Three rows of two cells, which covers 3x3. Two registers of channels keep all their weights in
// registers.
inline void multiply_small_windows(const CellProduct& given, size_t channel) {
  const CellProduct p = given;
  const size_t line = p.cells_per_row * cell_words;
  Ints w[6][2];
  QK_UNROLL
  for (size_t i = 0; i < 12; ++i) {
    w[i / 2][i % 2] = load(p.weights + i / 2 * cell_words + 2 * (channel + i % 2 * lanes));
  }
  for (size_t row = 0; row < p.rows; ++row) {
    const std::int16_t* at = p.cells + row * p.row_step * cell_words + 2 * channel;
    std::int32_t* out = p.sums + row * p.sum_row_step * panel_width + channel;
    for (size_t i = 0; i < p.count;
         ++i, at += p.cell_step * cell_words, out += p.sum_step * panel_width) {
      QK_UNROLL
      for (size_t v = 0; v < 2; ++v) {
        Ints sum = dot16(w[0][v], load(at + 2 * v * lanes));
        QK_UNROLL
        for (size_t tap = 1; tap < 6; ++tap) {
          sum = add_dot16_at(sum, w[tap][v],
                             at + tap / 2 * line + tap % 2 * cell_words + 2 * v * lanes);
        }
        store(out + v * lanes, sum);
      }
    }
  }
}

// Any window: `count` neighbouring outputs of each row share each load of weights.
template <size_t count>
inline void multiply_any_windows(const CellProduct& given, size_t channel, size_t first) {
  const CellProduct p = given;
  const size_t step = p.cell_step * cell_words;
  for (size_t row = 0; row < p.rows; ++row) {
    Ints sums[count][2];
    QK_UNROLL
    for (size_t i = 0; i < 2 * count; ++i) sums[i / 2][i % 2] = splat32(0);
    const std::int16_t* weights = p.weights + 2 * channel;
    const std::int16_t* line = p.cells + row * p.row_step * cell_words + first * step + 2 * channel;
    for (size_t tap_row = 0; tap_row < p.window_rows; ++tap_row) {
      const std::int16_t* at = line + tap_row * p.cells_per_row * cell_words;
      for (const std::int16_t* end = weights + p.window_cells * cell_words; weights != end;
           at += cell_words, weights += cell_words) {
        const Ints w[2] = {load(weights), load(weights + 2 * lanes)};
        QK_UNROLL
        for (size_t i = 0; i < 2 * count; ++i) {
          sums[i / 2][i % 2] =
              add_dot16_at(sums[i / 2][i % 2], w[i % 2], at + i / 2 * step + i % 2 * 2 * lanes);
        }
      }
    }
    std::int32_t* out =
        p.sums + (row * p.sum_row_step + first * p.sum_step) * panel_width + channel;
    QK_UNROLL
    for (size_t i = 0; i < 2 * count; ++i) {
      store(out + i / 2 * p.sum_step * panel_width + i % 2 * lanes, sums[i / 2][i % 2]);
    }
  }
}

inline void multiply_cells(const CellProduct& p) {
  constexpr size_t most = 6;
  constexpr void (*kernels[])(const CellProduct&, size_t, size_t) = {
      multiply_any_windows<1>, multiply_any_windows<2>, multiply_any_windows<3>,
      multiply_any_windows<4>, multiply_any_windows<5>, multiply_any_windows<most>};
  for (size_t channel = 0; channel < panel_width; channel += 2 * lanes) {
    if (p.window_rows == 3 && p.window_cells == 2) {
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

inline constexpr DepthwiseKernels depthwise_kernels{make_cells, multiply_cells};
