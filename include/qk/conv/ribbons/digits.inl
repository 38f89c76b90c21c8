namespace pair_ribbons {

// Registers 0 and 1 have the high and low digits' sums for the low zip, and 2 and 3 for the other.
QK_INLINE void join_digits(Ints (&sums)[4], const Byte* starts) {
  const Ints values = splat32(digit_base | 1 << 16);
  QK_UNROLL
  for (size_t i = 0; i < 4; i += 2) {
    const Ints high = in_register(sums[i]);
    const Ints low = in_register(sums[i + 1]);
    sums[i] = add32(dot16(zip_low16(high, low), values), load(starts + i * vector_bytes));
    sums[i + 1] =
        add32(dot16(zip_high16(high, low), values), load(starts + (i + 1) * vector_bytes));
  }
}

// A whole span of cells, for each turn of a tile.
template <size_t height>
QK_INLINE void sum_digits(Ints (&sums)[height][4], const Column (&turns)[height],
                          const size_t* taps, const Byte* weights, size_t cells) {
  QK_UNROLL
  for (size_t i = 0; i < 4 * height; ++i) sums[i / 4][i % 4] = in_register(splat32(0));
  const size_t* const end = taps + 2 * cells;
  do {
    Ints zipped[height][2];
    QK_UNROLL
    for (size_t i = 0; i < height; ++i) {
      const Ints a = in_register(load(turns[i].x + taps[0]));
      const Ints b = in_register(load(turns[i].x + taps[1]));
      zipped[i][0] = zip_low8(a, b);
      zipped[i][1] = zip_high8(a, b);
    }
    QK_UNROLL
    for (size_t part = 0; part < 4; ++part) {
      const Ints digits = in_register(load(weights + part * vector_bytes));
      QK_UNROLL
      for (size_t i = 0; i < height; ++i)
        sums[i][part] = add_dot8(sums[i][part], zipped[i][part / 2], digits);
    }
    weights += bundle_bytes;
    taps += 2;
  } while (taps != end);
}

template <bool plain>
QK_NOINLINE void multiply_digit_tiles(const RibbonProduct& given) {
  constexpr size_t height = has_many_registers ? 4 : 2;
  const RibbonProduct p = given;  // Stores cannot alias a local copy.
  const Ending ending = ending_for<plain>(p.stage);
  for (size_t ribbon = 0; ribbon < p.ribbons; ++ribbon) {
    const Byte* factors = p.factors + ribbon * ribbon_factor_count * bundle_bytes;
    const Byte* weights = p.weights + ribbon * p.cells * bundle_bytes;
    for (Turns walk = turns_of(p, ribbon); walk.left != 0;) {
      Column turns[height];
      QK_UNROLL
      for (size_t i = 0; i < height; ++i) turns[i] = walk.take(p);
      Ints sums[height][4];
      alignas(cache_line) Byte earlier[height * bundle_bytes];
      const Byte* starts = untraced(factors + ribbon_starts * bundle_bytes);
      for (size_t cell = 0, starts_step = 0;; starts = earlier, starts_step = bundle_bytes) {
        const size_t count = lesser(p.digit_span, p.cells - cell);
        sum_digits(sums, turns, p.taps + 2 * cell, weights + cell * bundle_bytes, count);
        QK_UNROLL
        for (size_t i = 0; i < height; ++i) join_digits(sums[i], starts + i * starts_step);
        cell += count;
        if (cell == p.cells) break;
        QK_UNROLL
        for (size_t i = 0; i < 4 * height; ++i)
          store(earlier + i * vector_bytes, sums[i / 4][i % 4]);
      }
      QK_UNROLL
      for (size_t i = 0; i < height; ++i)
        ending.write(sums[i], factors, turns[i].y, turns[i].count);
    }
  }
}

inline void multiply_digits(const RibbonProduct& p) {
  (is_plain(p.stage) ? multiply_digit_tiles<true> : multiply_digit_tiles<false>)(p);
}

}  // namespace pair_ribbons

inline constexpr DigitKernels digit_kernels{pair_ribbons::multiply_digits};
