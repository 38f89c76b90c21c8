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

template <size_t rows>
inline void multiply_few_rows_by(const FewRowsProduct& given) {
  const FewRowsProduct p = given;
  Ints sums[2][most_few_rows];
  QK_UNROLL
  for (size_t i = 0; i < 2 * most_few_rows; ++i) sums[i % 2][i / 2] = splat32(0);
  const Ints ones = splat16(1);
  const Byte* weights = p.panel;
  const InputQuads* inputs = p.quads;
  for (const InputQuads* end = inputs + p.pairs / 2; inputs != end;
       ++inputs, weights += 2 * vector_bytes) {
    prefetch(reinterpret_cast<std::uintptr_t>(weights) + 2048);
    multiply_quad<rows>(sums, *inputs, load(weights), load(weights + vector_bytes), ones);
  }
  if (p.pairs % 2 != 0) multiply_quad<rows>(sums, *inputs, load(weights), splat32(0), ones);

  alignas(32) std::int32_t cut_off[panel_width][most_few_rows];
  QK_UNROLL
  for (size_t channel = 0; channel < panel_width; channel += 2) store(cut_off[channel], splat32(0));
  for (const HeavyPair* heavy = p.heavy; heavy != p.heavy_end; ++heavy)
    add_overflows(cut_off[heavy->channel], p.words + heavy->pair, heavy->weights);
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
      store_rows(reinterpret_cast<Byte*>(p.sums + row * strip_width + 4 * v), 32,
                 add32(sums[v][row], by_row[row]));
  }
}

inline void multiply_few_rows(const FewRowsProduct& p) {
  if (p.row_count == 2) return multiply_few_rows_by<2>(p);
  p.row_count == 3 ? multiply_few_rows_by<3>(p) : multiply_few_rows_by<4>(p);
}

inline constexpr FewRowsKernels few_rows_kernels{widen_quads, multiply_few_rows};
