inline constexpr size_t dot_step = dot_format.group * dot_format.parts / dot_format.rows;

template <class Vector, size_t count>
QK_INLINE void swap_halves_of_rows([[maybe_unused]] Vector (&rows)[count]) {
  if constexpr (dot_format.rows == 2) {
    QK_UNROLL
    for (size_t row = 0; row < count; row += 2) swap_halves(rows[row], rows[row + 1]);
  }
}

// This part of a step and those after it. The inputs stay in registers while the weights go by.
template <size_t part, size_t vectors, size_t rows>
QK_INLINE void multiply_parts(Ints (&sums)[vectors][rows], const DotInputs (&inputs)[rows],
                              const Byte* weights, size_t panel_bytes) {
  constexpr size_t half = part % dot_format.rows;
  constexpr size_t offset = part / dot_format.rows * panel_width * dot_format.group + half * 16;
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) {
    const auto w = load_weights(weights + v / panel_vectors * panel_bytes +
                                v % panel_vectors * lanes * dot_format.group + offset);
    QK_UNROLL
    for (size_t row = 0; row < rows; row += dot_format.rows) {
      sums[v][row + half] = add_dots<part>(
          sums[v][row + half], inputs[row + part * dot_format.rows / dot_format.parts], w);
    }
  }
  if constexpr (part + 1 < dot_format.parts)
    multiply_parts<part + 1>(sums, inputs, weights, panel_bytes);
}

template <size_t vectors, size_t held_rows>
QK_INLINE void store_sums(const DotProduct& p, const Ints (&sums)[vectors][held_rows], size_t rows,
                          size_t first_row, size_t first_panel) {
  const size_t panel_step = p.sums_panel_step;
  std::int32_t* out = p.sums + first_panel * panel_step + first_row * panel_width;
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) {
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      store(out + v / panel_vectors * panel_step + row * panel_width + v % panel_vectors * lanes,
            sums[v][row]);
    }
  }
}

// Four registers of sums make one of codes, from as many rows as that takes.
template <size_t rows, size_t vectors, size_t held_rows>
QK_INLINE void store_codes(const StripOutput& output, const Ints (&sums)[vectors][held_rows],
                           size_t first_row, size_t column) {
  constexpr size_t across = lesser<size_t>(vectors, 4);
  const Encoder encoder = encoder_for(output.codes);
  const size_t stride = output.y_stride;
  const size_t width = lesser(across * lanes, output.width - column);
  const float* multipliers = output.multipliers + column;
  Byte* y = output.y + first_row * stride + column;
  QK_UNROLL
  for (size_t row = 0; row < rows; row += 4 / across) {
    QK_UNROLL
    for (size_t first = 0; first < vectors; first += across) {
      Ints steps[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) {
        const size_t v = first + i % across;
        steps[i] = round_small_to_ints(mul(to_floats(sums[v][lesser(row + i / across, rows - 1)]),
                                           load_floats(multipliers + v * lanes)));
      }
      const Ints codes = encode(steps, encoder);
      QK_UNROLL
      for (size_t piece = 0; piece < 4 / across; ++piece) {
        if (row + piece < rows)
          store_piece<across>(y + (row + piece) * stride + first * lanes, codes, piece, width);
      }
    }
  }
}

// The sums begin at `starts`, by column.
template <size_t rows, size_t panels>
QK_INLINE void multiply_dot_tile(const DotProduct& p, const std::int32_t* starts, size_t first_row,
                                 size_t first_panel) {
  constexpr size_t vectors = panels * panel_vectors;
  constexpr size_t held_rows = round_up(rows, dot_format.rows);
  const size_t stride = p.row_stride;
  const size_t panel_bytes = p.depth * panel_width;
  Ints sums[vectors][held_rows];
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) {
    QK_UNROLL
    for (size_t row = 0; row < held_rows; ++row)
      sums[v][row] = load(starts + first_panel * panel_width + v * lanes);
    swap_halves_of_rows(sums[v]);
  }
  const Byte* a = p.rows + first_row * stride;
  const Byte* weights = p.panels + first_panel * panel_bytes;
  for (const Byte* end = a + p.depth; a != end; a += dot_step, weights += dot_step * panel_width) {
    DotInputs inputs[held_rows];
    QK_UNROLL
    for (size_t row = 0; row < held_rows; ++row)
      inputs[row] = load_inputs(a + lesser(row, rows - 1) * stride);
    swap_halves_of_rows(inputs);
    multiply_parts<0>(sums, inputs, weights, panel_bytes);
  }
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) swap_halves_of_rows(sums[v]);
  if (p.output == nullptr) return store_sums(p, sums, rows, first_row, first_panel);
  store_codes<rows>(*p.output, sums, first_row, first_panel * panel_width);
}

// Covers what it can with one shape of tile, and leaves the edges to the later shapes.
template <size_t choice>
QK_NOINLINE void cover_with_tiles(const DotProduct& p, const std::int32_t* starts, Range rows,
                                  Range panels) {
  constexpr TileShape shape = dot_tiles[choice];
  constexpr bool last = shape.rows * shape.panels == 1;
  constexpr TileShape next = dot_tiles[last ? choice : choice + 1];
  size_t rest = rows.size() % shape.rows;
  // Two tiles of the next shape beat one of this and some single rows.
  if (next.panels == shape.panels && rows.size() > shape.rows && rest + shape.rows == 2 * next.rows)
    rest += shape.rows;
  const size_t row_end = rows.end - rest;
  const size_t panel_end = panels.end - panels.size() % shape.panels;
  for (size_t panel = panels.begin; panel != panel_end; panel += shape.panels) {
    for (size_t row = rows.begin; row != row_end; row += shape.rows)
      multiply_dot_tile<shape.rows, shape.panels>(p, starts, row, panel);
  }
  if constexpr (!last) {
    constexpr auto cover = cover_with_tiles<choice + 1>;
    if (row_end == rows.begin) return cover(p, starts, rows, panels);
    if (row_end != rows.end && panel_end != panels.begin)
      cover(p, starts, {row_end, rows.end}, {panels.begin, panel_end});
    if (panel_end != panels.end) cover(p, starts, rows, {panel_end, panels.end});
  }
}

inline void multiply_dots(const DotProduct& p) {
  alignas(cache_line) std::int32_t starts[strip_panels * panel_width];
  const StripOutput* output = p.output;
  for (size_t i = 0; i < p.panel_count * panel_width; i += lanes) {
    store(starts + i, output == nullptr
                          ? splat32(0)
                          : sub32(load(output->bias + i),
                                  mul32(splat32(output->excess), load(output->weight_sums + i))));
  }
  cover_with_tiles<0>(p, starts, {0, p.row_count}, {0, p.panel_count});
}

inline size_t in_whole_steps(size_t depth) { return round_up(depth, dot_step); }

inline constexpr DotKernels dot_kernels{
    dot_format, 48, false, has_masks ? 1 : panel_width, in_whole_steps, multiply_dots, nullptr};
