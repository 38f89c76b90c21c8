// The usual output stage across several panels, so that each store is a whole register of one row.

template <bool bare>
QK_INLINE void finish_columns(const OutputRule& rule, const Tile& tile, size_t column,
                              const Encoder& encoder) {
  PlainColumns columns[4];
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) columns[i] = plain_columns(rule, tile, column + i * lanes);
  const std::int32_t* sums = tile.sums + sums_offset(tile, column);
  for (size_t row = 0; row < tile.rows; ++row, sums += panel_width) {
    Ints steps[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      steps[i] = plain_steps<bare>(load(sums + sums_offset(tile, i * lanes)), columns[i]);
    store(tile.y + row * tile.y_stride + column,
          unscramble(encode_by_halves<!bare>(steps, encoder)));
  }
}

// Returns how many columns it did.
inline size_t finish_plain_columns(const OutputRule& rule, const Tile& given) {
  const Tile tile = given;  // Stores to y cannot alias a local copy.
  const Encoder encoder = encoder_for(rule.codes);
  size_t done = 0;
  for (; done + vector_bytes <= tile.width; done += vector_bytes) {
    if (is_bare(rule)) {
      finish_columns<true>(rule, tile, done, encoder);
    } else {
      finish_columns<false>(rule, tile, done, encoder);
    }
  }
  return done;
}
