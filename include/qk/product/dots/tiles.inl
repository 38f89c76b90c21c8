// The tiles of tiles.hpp, for one multiplying instruction. The file that includes this one defines
// it as Instruction::add<part>, and says in Instruction::takes_output whether its sums may be
// final.

inline constexpr size_t step_bytes = dot_format.group * dot_format.parts / dot_format.rows;

template <class Vector, size_t count>
QK_INLINE void swap_halves_of_rows([[maybe_unused]] Vector (&rows)[count]) {
  if constexpr (dot_format.rows == 2) {
    QK_UNROLL
    for (size_t row = 0; row < count; row += 2) swap_halves(rows[row], rows[row + 1]);
  }
}

// This part of a step and those after it. The inputs stay in registers while the weights go by.
template <size_t part, size_t vectors, size_t rows, size_t panels>
QK_INLINE void multiply_parts(Ints (&sums)[vectors][rows], const DotInputs (&inputs)[rows],
                              const Byte* weights, const size_t (&panel_offsets)[panels]) {
  constexpr size_t half = part % dot_format.rows;
  constexpr size_t offset = part / dot_format.rows * panel_width * dot_format.group + half * 16;
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) {
    const auto w = load_weights(weights + panel_offsets[v / panel_vectors] +
                                v % panel_vectors * lanes * dot_format.group + offset);
    QK_UNROLL
    for (size_t row = 0; row < rows; row += dot_format.rows) {
      sums[v][row + half] = Instruction::template add<part>(
          sums[v][row + half], inputs[row + part * dot_format.rows / dot_format.parts], w);
    }
  }
  if constexpr (part + 1 < dot_format.parts)
    multiply_parts<part + 1>(sums, inputs, weights, panel_offsets);
}

template <size_t rows, size_t vectors, size_t held_rows>
QK_INLINE void store_tile_sums(const Ints (&sums)[vectors][held_rows], std::int32_t* out,
                               size_t stride, size_t row_count, size_t width) {
  QK_UNROLL
  for (size_t row = 0; row < rows; ++row, out += stride) {
    if (row != 0 && row >= row_count) break;
    QK_UNROLL
    for (size_t v = 0; v < vectors; ++v) {
      if (v / panel_vectors * panel_width < width) store(out + v * lanes, sums[v][row]);
    }
  }
}

template <size_t rows, size_t vectors, size_t held_rows>
QK_INLINE void store_tile_codes(const Ints (&sums)[vectors][held_rows], const PlainOutput& output,
                                size_t first_row, size_t row_count, const TileRun& run) {
  constexpr size_t across = lesser<size_t>(vectors, 4);
  const Encoder encoder = encoder_for(output.codes);
  const Steps steps{false, false, !only_saturates(output.codes)};
  const size_t stride = output.y.stride;
  QK_UNROLL
  for (size_t first = 0; first < vectors; first += across) {
    if (first != 0 && first * lanes >= run.width) break;
    const size_t width = lesser(across * lanes, run.width - first * lanes);
    BundleFactors factors;
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      factors.multipliers[i] =
          load_floats(output.multipliers + run.column + (first + i % across) * lanes);
    Byte* y = output.y.data + first_row * stride + run.column + first * lanes;
    QK_UNROLL
    for (size_t row = 0; row < rows; row += 4 / across) {
      if (row != 0 && row >= row_count) break;
      Ints bundle[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i)
        bundle[i] = sums[first + i % across][lesser(row + i / across, rows - 1)];
      const Ints codes = unscramble(encode_sums(bundle, factors, steps, encoder));
      QK_UNROLL
      for (size_t piece = 0; piece < 4 / across; ++piece, y += stride) {
        if (piece == 0 || row + piece < lesser(rows, row_count))
          store_piece<across>(y, codes, piece, width);
      }
    }
  }
}

template <size_t rows, size_t panels>
QK_NOINLINE void multiply_tiles(const StripProduct& p, const TileRun& run) {
  constexpr size_t vectors = panels * panel_vectors;
  constexpr size_t held_rows = round_up(rows, dot_format.rows);
  // With few rows, the weights arrive no faster than they are used, so all must be asked for.
  constexpr size_t prefetches = rows > 4 ? 1 : divide_up(panels * step_bytes, 4);
  const size_t row_count = lesser(rows, run.rows.size());
  const size_t last_panel = (run.width - 1) / panel_width;
  size_t row_offsets[held_rows];
  size_t panel_offsets[panels];
  QK_UNROLL
  for (size_t row = 0; row < held_rows; ++row)
    row_offsets[row] = lesser(row, row_count - 1) * p.row_stride;
  QK_UNROLL
  for (size_t i = 0; i < panels; ++i) panel_offsets[i] = lesser(i, last_panel) * p.panel_bytes;
  std::uintptr_t ahead = run.ahead;
  const size_t ahead_step = lesser(run.ahead_step, prefetches * cache_line);
  for (size_t first = run.rows.begin; first < run.rows.end; first += rows) {
    Ints sums[vectors][held_rows];
    const std::int32_t* starts = p.starts + first * p.starts_stride + run.column;
    QK_UNROLL
    for (size_t row = 0; row < held_rows; ++row) {
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v)
        sums[v][row] = load(starts + lesser(v / panel_vectors, last_panel) * panel_width +
                            v % panel_vectors * lanes);
      if (row + 1 < row_count) starts += p.starts_stride;
    }
    QK_UNROLL
    for (size_t v = 0; v < vectors; ++v) swap_halves_of_rows(sums[v]);
    const Byte* a = p.rows + first * p.row_stride;
    const Byte* weights = p.panels + run.column / panel_width * p.panel_bytes;
    for (const Byte* end = a + p.row_bytes; a != end;
         a += step_bytes, weights += step_bytes * panel_width, ahead += ahead_step) {
      QK_UNROLL
      for (size_t i = 0; i < prefetches; ++i) prefetch(ahead + i * cache_line);
      DotInputs inputs[held_rows];
      QK_UNROLL
      for (size_t row = 0; row < held_rows; ++row) inputs[row] = load_inputs(a + row_offsets[row]);
      swap_halves_of_rows(inputs);
      multiply_parts<0>(sums, inputs, weights, panel_offsets);
    }
    QK_UNROLL
    for (size_t v = 0; v < vectors; ++v) swap_halves_of_rows(sums[v]);
    if (Instruction::takes_output && p.output != nullptr) {
      store_tile_codes<rows>(sums, *p.output, first, row_count, run);
    } else {
      store_tile_sums<rows>(sums, p.sums + first * p.sums_stride + run.column, p.sums_stride,
                            row_count, run.width);
    }
  }
}

template <size_t... index>
QK_INLINE void multiply_with_tiles(const StripProduct& p, std::index_sequence<index...> /*all*/) {
  static constexpr TileKernel kernels[] = {
      {dot_tiles[index], multiply_tiles<dot_tiles[index].rows, dot_tiles[index].panels>}...};
  cover_with_tiles(kernels, sizeof...(index), step_bytes, p);
}

inline constexpr size_t tile_shapes = sizeof dot_tiles / sizeof dot_tiles[0];

inline void multiply_strip(const StripProduct& p) {
  multiply_with_tiles(p, std::make_index_sequence<tile_shapes>());
}
