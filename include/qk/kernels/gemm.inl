inline constexpr size_t words_per_vector = 2 * lanes;

inline void widen_runs(const Widening& given) {
  const Widening w = given;  // Stores cannot alias a local copy.
  const Ints flip = splat16(w.codes.flip);
  const Ints zero = splat16(w.codes.zero);
  for (size_t run = 0; run < w.count; ++run) {
    const Byte* from = w.from + run * w.from_step;
    std::int16_t* to = w.to + run * w.to_step;
    if (w.length >= words_per_vector) {
      const size_t last = w.length - words_per_vector;
      for (size_t i = 0; i < last; i += words_per_vector) {
        store(to + i, sub16(bit_xor(load_u8_as16(from + i), flip), zero));
      }
      store(to + last, sub16(bit_xor(load_u8_as16(from + last), flip), zero));
    } else if (w.readable_end != nullptr &&
               w.readable_end - from >= signed_size(words_per_vector)) {
      store(to, sub16(bit_xor(load_u8_as16(from), flip), zero));
    } else {
      Byte bytes[32] = {};
      copy_short(bytes, from, w.length);
      store(to, sub16(bit_xor(load_u8_as16(bytes), flip), zero));
    }
  }
}

// Twelve sums, two registers of weights, an activation and a product fill sixteen registers.
inline constexpr size_t tile_rows = 6;

template <class Weight, size_t rows, size_t vectors>
inline void multiply_tile(const std::int16_t* a, size_t stride, const Weight* weights, size_t pairs,
                          std::int32_t* out) {
  Ints sums[rows][vectors];
  QK_UNROLL
  for (size_t i = 0; i < rows * vectors; ++i) sums[i / vectors][i % vectors] = splat32(0);
  for (const std::int16_t* end = a + 2 * pairs; a != end; a += 2, weights += 2 * panel_width) {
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
      for (size_t v = 0; v < vectors; ++v) sums[row][v] = add_dot16(sums[row][v], pair, w[v]);
    }
  }
  QK_UNROLL
  for (size_t i = 0; i < rows * vectors; ++i) {
    store(out + i / vectors * panel_width + i % vectors * lanes, sums[i / vectors][i % vectors]);
  }
}

template <class Weight>
inline void multiply_panel(const PanelProduct& given) {
  const PanelProduct p = given;
  constexpr void (*short_tiles[])(const std::int16_t*, size_t, const Weight*, size_t,
                                  std::int32_t*) = {
      multiply_tile<Weight, 1, 2>, multiply_tile<Weight, 2, 2>, multiply_tile<Weight, 3, 2>,
      multiply_tile<Weight, 4, 2>, multiply_tile<Weight, 5, 2>};
  for (size_t channel = 0; channel < p.width; channel += 2 * lanes) {
    const Weight* weights = static_cast<const Weight*>(p.panel) + 2 * channel;
    for (size_t row = 0; row < p.row_count;) {
      const std::int16_t* a = p.rows + row * p.row_stride;
      std::int32_t* out = p.sums + row * panel_width + channel;
      const size_t left = p.row_count - row;
      // Two tiles of middling height beat a full one and a very short one.
      const size_t rows = left > tile_rows && left < tile_rows + 3 ? 4 : lesser(left, tile_rows);
      if (rows < tile_rows) {
        short_tiles[rows - 1](a, p.row_stride, weights, p.pairs, out);
      } else if (p.width - channel <= lanes) {
        multiply_tile<Weight, tile_rows, 1>(a, p.row_stride, weights, p.pairs, out);
      } else {
        multiply_tile<Weight, tile_rows, 2>(a, p.row_stride, weights, p.pairs, out);
      }
      row += rows;
    }
  }
}

inline void sum_rows(const std::int16_t* rows, size_t row_stride, size_t row_count, size_t depth,
                     std::int32_t* row_sums) {
  for (size_t row = 0; row < row_count; ++row) {
    const std::int16_t* a = rows + row * row_stride;
    Ints sum = splat32(0);
    for (size_t i = 0; i < depth; i += words_per_vector) {
      sum = add_dot16(sum, load_some(a + i, 2 * (depth - i)), splat16(1));
    }
    row_sums[row] = sum32(sum);
  }
}

inline void remove_zero_points(std::int32_t* sums, size_t row_count, const std::int32_t* row_sums,
                               const std::int32_t* zero_points) {
  for (size_t row = 0; row < row_count; ++row) {
    QK_UNROLL
    for (size_t i = 0; i < panel_width; i += lanes) {
      std::int32_t* at = sums + row * panel_width + i;
      store(at, sub32(load(at), mul32(splat32(row_sums[row]), load(zero_points + i))));
    }
  }
}

inline constexpr GemmKernels gemm_kernels{widen_runs, multiply_panel<std::int8_t>,
                                          multiply_panel<std::int16_t>, sum_rows,
                                          remove_zero_points};
