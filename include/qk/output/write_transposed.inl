// The stage for sums whose registers run along the rows. A bundle is then four channels, and its
// codes are transposed, which is a quarter of the work of transposing the sums.

inline constexpr size_t most_transposed_rows = 32;

// Four registers of four rows by four channels become four rows of sixteen channels. By halves.
QK_INLINE void transpose_codes(Ints (&v)[4]) {
  static constexpr Byte by_row[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) v[i] = shuffle8(v[i], load_rows(by_row, 0));
  transpose_fours(v);
}

// Fills codes[4 * v + q] for register v of rows and quarter q of the panel at `column`. With
// `plain`, the compiler knows which steps there are.
template <bool plain>
inline void encode_transposed(const Stage& stage, const SumBlock& block, size_t column,
                              bool rounded, Ints* codes) {
  const Steps steps = plain ? Steps{false, false, !only_saturates(stage.codes)} : steps_of(stage);
  const Encoder encoder = encoder_for(stage.codes);
  const size_t width = lesser(panel_width, block.width - column);
  const size_t channel = block.channel + column;
  const size_t vectors = divide_up(block.rows, lanes);
  std::int32_t biases[panel_width];
  QK_UNROLL
  for (size_t i = 0; i < panel_width; i += lanes)
    store(biases + i, add32(load(stage.bias + channel + i), correction_at(block, channel + i)));
  for (size_t first = 0; first < width; first += 4) {
    const std::int32_t* sums[4];
    Ints starts[4];
    BundleFactors factors;
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      const size_t own = lesser(first + i, width - 1);
      sums[i] = block.sums + (column + own) * block.stride;
      starts[i] = splat_from(biases + own);
      factors.multipliers[i] = splat(stage.multipliers[channel + own]);
      factors.offsets[i] = splat(steps.offsets ? stage.offsets[channel + own] : 0.0F);
      factors.slopes[i] = splat(steps.slopes ? stage.slopes[channel + own] : 0.0F);
    }
    for (size_t v = 0; v < vectors; ++v) {
      Ints bundle[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) bundle[i] = load(sums[i] + v * lanes);
      if (!plain && rounded) {
        codes[4 * v + first / 4] = encode_steps(bundle, encoder, steps.clamps);
        continue;
      }
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) bundle[i] = add32(bundle[i], starts[i]);
      codes[4 * v + first / 4] = encode_sums(bundle, factors, steps, encoder);
    }
  }
}

QK_INLINE void write_transposed(const Stage& stage, const SumBlock& block, Target y, bool rounded) {
  const bool plain = !rounded && !stage.has_offsets && stage.slopes == nullptr;
  const size_t rows = block.rows;
  Ints codes[4 * most_transposed_rows / lanes] = {};
  for (size_t column = 0; column < block.width; column += panel_width) {
    const size_t width = lesser(panel_width, block.width - column);
    (plain ? encode_transposed<true> : encode_transposed<false>)(stage, block, column, rounded,
                                                                 codes);
    for (size_t row = 0; row < rows; row += lanes) {
      const Ints* own = codes + row / lanes * 4;
      Ints v[4] = {own[0], own[1], own[2], own[3]};
      transpose_codes(v);
      Byte* out = y.data + row * y.stride + column;
      const bool all_rows = rows - row >= lanes;
      if (all_rows && width == panel_width / 2) {
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) store_half_rows(out + i * y.stride, 4 * y.stride, v[i]);
        continue;
      }
      const bool whole = all_rows && width == panel_width;
      Byte edge[lanes * panel_width];
      const Target to = whole ? Target{out, y.stride} : Target{edge, panel_width};
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) store_rows(to.data + i * to.stride, 4 * to.stride, v[i]);
      for (size_t i = 0; i < lesser(lanes, rows - row) && !whole; ++i)
        copy_short(out + i * y.stride, edge + i * panel_width, width);
    }
  }
}
