QK_INLINE void store_cell(std::int16_t* cell, const Byte* left, const Byte* right, Ints flip,
                          const Ints (&zeros)[panel_vectors]) {
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) {
    const Ints pairs = load_u8_pairs(left + v * lanes, right + v * lanes);
    store(cell + 2 * v * lanes, sub16(bit_xor(pairs, flip), zeros[v]));
  }
}

QK_INLINE const Byte* pixel_or_padding(const CellRow& row, size_t pixel, const CellCodes& codes) {
  const bool inside = pixel >= row.first && pixel < row.end;
  return inside ? row.x + (pixel - row.first) * row.pixel_step : codes.padding;
}

inline void make_cells(const CellRow& given, const CellCodes& codes) {
  const CellRow row = given;  // Stores cannot alias a local copy.
  const Ints flip = splat16(codes.flip);
  Ints zeros[panel_vectors];
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) {
    zeros[v] = bit_xor(load_u8_pairs(codes.padding + v * lanes, codes.padding + v * lanes), flip);
  }
  for (size_t cell = 0; cell < row.cell_count;) {
    if (2 * cell < row.first || cell >= row.end / 2) {
      store_cell(row.cells + cell * cell_words, pixel_or_padding(row, 2 * cell, codes),
                 pixel_or_padding(row, 2 * cell + 1, codes), flip, zeros);
      ++cell;
      continue;
    }
    for (; cell < row.end / 2; ++cell) {
      const Byte* left = row.x + (2 * cell - row.first) * row.pixel_step;
      store_cell(row.cells + cell * cell_words, left, left + row.pixel_step, flip, zeros);
    }
  }
}

// `count` outputs, for two registers of channels.
template <size_t count>
inline void multiply_cells(const CellProduct& p, const std::int16_t* cells,
                           const std::int16_t* weights, std::int32_t* out) {
  const size_t step = p.cell_step * cell_words;
  Ints sums[count][2];
  QK_UNROLL
  for (size_t i = 0; i < 2 * count; ++i) sums[i / 2][i % 2] = splat32(0);
  for (size_t row = 0; row < p.window_rows; ++row) {
    const std::int16_t* at = cells + row * p.cells_per_row * cell_words;
    for (size_t cell = 0; cell < p.window_cells; ++cell, at += cell_words, weights += cell_words) {
      const Ints w[2] = {load(weights), load(weights + 2 * lanes)};
      QK_UNROLL
      for (size_t i = 0; i < 2 * count; ++i) {
        const Ints pairs = load(at + i / 2 * step + i % 2 * 2 * lanes);
        sums[i / 2][i % 2] = add_dot16(sums[i / 2][i % 2], pairs, w[i % 2]);
      }
    }
  }
  const size_t out_step = p.sum_step * panel_width;
  QK_UNROLL
  for (size_t i = 0; i < 2 * count; ++i) {
    store(out + i / 2 * out_step + i % 2 * lanes, sums[i / 2][i % 2]);
  }
}

inline void multiply_cell_row(const CellProduct& p) {
  constexpr size_t most = 6;
  constexpr void (*kernels[])(const CellProduct&, const std::int16_t*, const std::int16_t*,
                              std::int32_t*) = {multiply_cells<1>, multiply_cells<2>,
                                                multiply_cells<3>, multiply_cells<4>,
                                                multiply_cells<5>, multiply_cells<most>};
  for (size_t channel = 0; channel < panel_width; channel += 2 * lanes) {
    for (size_t done = 0; done < p.count;) {
      const size_t left = p.count - done;
      const size_t count = left > most && left < most + 3 ? 4 : lesser(left, most);
      kernels[count - 1](p, p.cells + done * p.cell_step * cell_words + 2 * channel,
                         p.weights + 2 * channel,
                         p.sums + done * p.sum_step * panel_width + channel);
      done += count;
    }
  }
}

inline constexpr DepthwiseKernels depthwise_kernels{make_cells, multiply_cell_row};
