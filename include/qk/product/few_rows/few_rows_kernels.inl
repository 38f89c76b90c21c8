inline void widen_quads(const InputQuads* quads, size_t count, InputPairs* words) {
  alignas(32) constexpr std::int8_t order[] = {0,  -1, 1,  -1, 4,  -1, 5,  -1, 8,  -1, 9,
                                               -1, 12, -1, 13, -1, 2,  -1, 3,  -1, 6,  -1,
                                               7,  -1, 10, -1, 11, -1, 14, -1, 15, -1};
  for (size_t i = 0; i < count; ++i)
    store(words + 2 * i, shuffle8(load_rows(quads[i].rows[0], 0), load(order)));
}

// The zips work by halves, so sums[0] holds channels 0 to 3 and 8 to 11.
template <size_t rows>
QK_INLINE void multiply_quad(Ints (&sums)[2][most_few_rows], const InputQuads& inputs, Ints first,
                             Ints second, Ints ones) {
  const Ints weights[2] = {zip_low16(first, second), zip_high16(first, second)};
  QK_UNROLL
  for (size_t row = 0; row < rows; ++row) {
    const Ints quad = splat_from(inputs.rows[row]);
    QK_UNROLL
    for (size_t v = 0; v < 2; ++v)
      sums[v][row] = add_saturated_quads(sums[v][row], quad, weights[v], ones);
  }
}

// Stores a panel's sums, with what the saturation cut off them.
template <size_t rows>
QK_INLINE void store_repaired(const FewRowsProduct& p, size_t panel,
                              const Ints (&sums)[2][most_few_rows]) {
  alignas(32) std::int32_t cut_off[panel_width][most_few_rows];
  QK_UNROLL
  for (size_t channel = 0; channel < panel_width; channel += 2) store(cut_off[channel], splat32(0));
  const HeavyPair* const end = p.heavy + p.heavy_starts[panel + 1];
  for (const HeavyPair* heavy = p.heavy + p.heavy_starts[panel]; heavy != end; ++heavy)
    add_overflows(cut_off[heavy->channel], p.words + heavy->pair, heavy->weights);
  std::int32_t* const out = p.sums + panel * panel_width;
  QK_UNROLL
  for (size_t v = 0; v < 2; ++v) {
    Ints by_row[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      by_row[i] =
          load_rows(reinterpret_cast<const Byte*>(cut_off[4 * v + i]), 8 * sizeof cut_off[0]);
    transpose(by_row);
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row)
      store_rows(reinterpret_cast<Byte*>(out + row * strip_width + 4 * v), 32,
                 add32(sums[v][row], by_row[row]));
  }
}

template <size_t rows, size_t panels>
inline void multiply_few_rows_by(const FewRowsProduct& given, size_t panel) {
  const FewRowsProduct p = given;
  Ints sums[panels][2][most_few_rows];
  QK_UNROLL
  for (size_t i = 0; i < 2 * rows * panels; ++i)
    sums[i / 2 / rows][i % 2][i / 2 % rows] = splat32(0);
  const Ints ones = splat16(1);
  const size_t panel_bytes = p.pairs * vector_bytes;
  const Byte* weights = p.panels + panel * panel_bytes;
  const InputQuads* inputs = p.quads;
  for (const InputQuads* end = inputs + p.pairs / 2; inputs != end;
       ++inputs, weights += 2 * vector_bytes) {
    QK_UNROLL
    for (size_t i = 0; i < panels; ++i) {
      const Byte* own = weights + i * panel_bytes;
      prefetch(address_of(own) + 2048);
      multiply_quad<rows>(sums[i], *inputs, load(own), load(own + vector_bytes), ones);
    }
  }
  QK_UNROLL
  for (size_t i = 0; i < panels; ++i) {
    if (p.pairs % 2 != 0)
      multiply_quad<rows>(sums[i], *inputs, load(weights + i * panel_bytes), splat32(0), ones);
    store_repaired<rows>(p, panel + i, sums[i]);
  }
}

// Two rows leave registers for a second panel, which keeps more requests to memory in flight.
inline void multiply_few_rows(const FewRowsProduct& p) {
  size_t panel = 0;
  for (; p.row_count == 2 && panel + 2 <= p.panel_count; panel += 2)
    multiply_few_rows_by<2, 2>(p, panel);
  // The inputs of missing rows are zero.
  for (; panel < p.panel_count; ++panel)
    p.row_count <= 3 ? multiply_few_rows_by<3, 1>(p, panel) : multiply_few_rows_by<4, 1>(p, panel);
}

inline constexpr FewRowsKernels few_rows_kernels{widen_quads, multiply_few_rows};
