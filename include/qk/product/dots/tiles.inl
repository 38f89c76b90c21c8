// The tiles of tiles.hpp, for one multiplying instruction. The file that includes this one defines
// it as Instruction::add<part>.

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

template <size_t vectors, size_t rows, size_t panels>
QK_INLINE void multiply_step(Ints (&sums)[vectors][rows], const Byte* a,
                             const size_t (&row_offsets)[rows], const Byte* weights,
                             const size_t (&panel_offsets)[panels]) {
  DotInputs inputs[rows];
  QK_UNROLL
  for (size_t row = 0; row < rows; ++row) inputs[row] = load_inputs(a + row_offsets[row]);
  swap_halves_of_rows(inputs);
  multiply_parts<0>(sums, inputs, weights, panel_offsets);
}

// Where a tile finds its operands, and what it fetches meanwhile.
template <size_t held_rows, size_t panels>
struct TileWalk {
  size_t row_offsets[held_rows];
  size_t panel_offsets[panels];
  size_t row_bytes;
  const Byte* weights;
  size_t weight_step;
  std::uintptr_t ahead;
  size_t ahead_step;

  QK_INLINE TileWalk(const StripProduct& p, const TileRun& run, size_t last_row, size_t last_panel)
      : row_bytes(p.row_bytes),
        weights(p.panels + run.column / panel_width * p.panel_bytes),
        weight_step(step_bytes * panel_width * p.interleave),
        // Without a pace, a line that is at hand anyway.
        ahead(run.ahead_step != 0 ? run.ahead : reinterpret_cast<std::uintptr_t>(p.starts)),
        ahead_step(run.ahead_step) {
    QK_UNROLL
    for (size_t row = 0; row < held_rows; ++row)
      row_offsets[row] = lesser(row, last_row) * p.row_stride;
    QK_UNROLL
    for (size_t i = 0; i < panels; ++i) panel_offsets[i] = lesser(i, last_panel) * p.panel_bytes;
  }

  // A step, where 16 registers cannot hold the sums and the inputs. The weights stay instead.
  template <size_t vectors>
  QK_INLINE void multiply_by_rows(Ints (&sums)[vectors][held_rows], const Byte* a,
                                  const Byte* w) const {
    decltype(load_weights(w)) held[vectors];
    QK_UNROLL
    for (size_t v = 0; v < vectors; ++v)
      held[v] =
          load_weights(w + panel_offsets[v / panel_vectors] + v % panel_vectors * vector_bytes);
    QK_UNROLL
    for (size_t row = 0; row < held_rows; ++row) {
      const DotInputs inputs = load_inputs(a + row_offsets[row]);
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v)
        sums[v][row] = Instruction::template add<0>(sums[v][row], inputs, held[v]);
    }
  }

  // The inner loop.
  template <size_t prefetches, size_t vectors>
  QK_INLINE void multiply(Ints (&sums)[vectors][held_rows], const Byte* a) {
    QK_UNROLL
    for (size_t v = 0; v < vectors; ++v) swap_halves_of_rows(sums[v]);
    const Byte* w = weights;
    for (const Byte* end = a + row_bytes; a != end;
         a += step_bytes, w += weight_step, ahead += ahead_step) {
      QK_UNROLL
      for (size_t i = 0; i < prefetches; ++i) prefetch(ahead + i * cache_line);
      if constexpr (lanes == 8 && (vectors + 1) * held_rows >= 16) {
        multiply_by_rows(sums, a, w);
      } else {
        multiply_step(sums, a, row_offsets, w, panel_offsets);
      }
    }
    QK_UNROLL
    for (size_t v = 0; v < vectors; ++v) swap_halves_of_rows(sums[v]);
  }
};

template <size_t rows, size_t panels>
QK_NOINLINE void multiply_tiles(const StripProduct& p, const TileRun& run) {
  constexpr size_t vectors = panels * panel_vectors;
  const size_t last_row = lesser(rows, run.rows.size()) - 1;
  const size_t last_panel = (run.width - 1) / panel_width;
  TileWalk<rows, panels> walk(p, run, last_row, last_panel);
  size_t columns[panels];
  QK_UNROLL
  for (size_t i = 0; i < panels; ++i) columns[i] = run.column + lesser(i, last_panel) * panel_width;
  // A repeated row or panel starts like the last, so storing it there again does no harm.
  const size_t starts_stride = p.starts_stride;
  const size_t sums_stride = p.sums_stride;
  for (size_t first = run.rows.begin; first < run.rows.end; first += rows) {
    Ints sums[vectors][rows];
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      const std::int32_t* starts =
          untraced(p.starts + (first + lesser(row, last_row)) * starts_stride);
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v)
        sums[v][row] = load(starts + columns[v / panel_vectors] + v % panel_vectors * lanes);
    }
    walk.template multiply<prefetches_in({rows, panels}, step_bytes, false)>(
        sums, p.rows + first * p.row_stride);
    std::int32_t* const out = p.sums;
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      std::int32_t* own = untraced(out + (first + lesser(row, last_row)) * sums_stride);
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v)
        store(own + columns[v / panel_vectors] + v % panel_vectors * lanes, sums[v][row]);
    }
  }
}

inline constexpr size_t tile_shapes = sizeof dot_tiles / sizeof dot_tiles[0];

template <size_t... index>
inline constexpr TileKernel tile_list[] = {
    {dot_tiles[index], multiply_tiles<dot_tiles[index].rows, dot_tiles[index].panels>}...};

template <size_t... index>
constexpr TileKernels list_tiles(std::index_sequence<index...> /*all*/) {
  return {tile_list<index...>, tile_shapes, step_bytes};
}

inline constexpr TileKernels tile_kernels = list_tiles(std::make_index_sequence<tile_shapes>());
