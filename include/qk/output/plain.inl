// The output stage of the usual layer, with all that it needs in registers. `bare` leaves out the
// float offset and the clamp, which most layers do not have.

struct PlainColumns {
  Ints bias;
  Floats multiplier;
  Floats offset;
};

QK_INLINE PlainColumns plain_columns(const OutputRule& rule, const Tile& tile, size_t column) {
  const size_t channel = tile.channel + column;
  return {add32(load(rule.bias + channel), corrections_of(tile, column)),
          load_floats(rule.multipliers + channel), load_floats(rule.offsets + channel)};
}

QK_INLINE bool is_bare(const OutputRule& rule) {
  return !rule.has_offsets && rule.codes.low == 0 && rule.codes.high == 255;
}

template <bool bare>
QK_INLINE Ints plain_steps(Ints sums, const PlainColumns& columns) {
  const Floats scaled = mul(to_floats(add32(sums, columns.bias)), columns.multiplier);
  return round_small_to_ints(bare ? scaled : add(scaled, columns.offset));
}

// Register i is at sums + i / across * row_step + i % across * column_step. The result is by
// halves.
template <bool bare, size_t across, size_t count>
QK_INLINE Ints plain_codes(const std::int32_t* sums, size_t row_step, size_t column_step,
                           const PlainColumns (&columns)[count], const Encoder& encoder) {
  Ints steps[4];
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    steps[i] = plain_steps<bare>(load(sums + i / across * row_step + i % across * column_step),
                                 columns[i % across]);
  }
  return encode_by_halves<!bare>(steps, encoder);
}

template <bool bare>
inline void finish_by_row(const OutputRule& rule, const Tile& given, const Fusion* fusion) {
  const Tile tile = given;  // Stores to y cannot alias a local copy.
  const Encoder encoder = encoder_for(rule.codes);
  PlainColumns columns[panel_vectors];
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) columns[v] = plain_columns(rule, tile, v * lanes);
  const size_t stride = tile.y_stride;
  for (size_t line = 0; line < tile.lines; ++line) {
    const std::int32_t* sums = tile.sums + line * tile.sums_line_step;
    Byte* y = tile.y + line * tile.y_line_stride;
    size_t row = 0;
    if (fusion == nullptr && tile.width == panel_width) {
      for (; row < tile.rows; row += rows_per_vector) {
        const Ints codes = plain_codes<bare, panel_vectors>(sums + row * panel_width, panel_width,
                                                            lanes, columns, encoder);
        store_some_rows(y + row * stride, stride, tile.rows - row, panel_width, unscramble(codes));
      }
    } else if (lanes < panel_width && fusion == nullptr && tile.width == lanes && stride == lanes) {
      for (; row + 4 <= tile.rows; row += 4) {
        store(y + row * lanes, unscramble(plain_codes<bare, 1>(sums + row * panel_width,
                                                               panel_width, 0, columns, encoder)));
      }
    }
    while (row < tile.rows) {
      Ints codes[buffered_vectors];
      CodeRows part{codes, 0, line, row, 0, tile.width};
      for (; part.count < buffered_vectors && row < tile.rows; row += rows_per_vector) {
        codes[part.count++] = unscramble(plain_codes<bare, panel_vectors>(
            sums + row * panel_width, panel_width, lanes, columns, encoder));
      }
      store_code_rows(fusion, given, part, false);
    }
  }
}

// Four registers of four rows by four channels become four rows of sixteen channels. By halves.
QK_INLINE void transpose_codes(Ints (&v)[4]) {
  QK_UNROLL
  for (size_t round = 0; round < 4; ++round) {
    const Ints zipped[4] = {zip_low8(v[0], v[2]), zip_high8(v[0], v[2]), zip_low8(v[1], v[3]),
                            zip_high8(v[1], v[3])};
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) v[i] = zipped[i];
  }
}

// Transposing codes is a quarter of the work of transposing sums.
template <bool bare>
inline void finish_by_channel(const OutputRule& rule, const Tile& given, const Fusion* fusion) {
  const Tile tile = given;
  const Encoder encoder = encoder_for(rule.codes);
  const float* multipliers = rule.multipliers + tile.channel;
  const float* offsets = rule.offsets + tile.channel;
  const size_t vectors = divide_up(tile.rows, lanes);
  for (size_t column = 0; column < tile.width; column += panel_width) {
    const size_t width = lesser(panel_width, tile.width - column);
    std::int32_t bias[panel_width];
    QK_UNROLL
    for (size_t i = 0; i < panel_width; i += lanes)
      store(bias + i, plain_columns(rule, tile, column + i).bias);
    Ints codes[4 * by_channel_rows / lanes];
    for (size_t first = 0; first < panel_width; first += 4) {
      const size_t at = column + first;
      PlainColumns channels[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i)
        channels[i] = {splat_from(bias + first + i), splat(multipliers[at + i]),
                       splat(offsets[at + i])};
      for (size_t v = 0; v < vectors; ++v) {
        codes[4 * v + first / 4] =
            first >= width ? splat32(0)
                           : plain_codes<bare, 4>(tile.sums + at * by_channel_rows + v * lanes, 0,
                                                  by_channel_rows, channels, encoder);
      }
    }
    const size_t direct = fusion == nullptr && width == panel_width ? tile.rows / lanes : 0;
    for (size_t v = 0; v < vectors; ++v) {
      Ints rows[4] = {codes[4 * v], codes[4 * v + 1], codes[4 * v + 2], codes[4 * v + 3]};
      transpose_codes(rows);
      if (v < direct) {
        Byte* y = tile.y + v * lanes * tile.y_stride + column;
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i)
          store_rows(y + i * tile.y_stride, 4 * tile.y_stride, rows[i]);
      } else {
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) codes[4 * v + i] = rows[i];
      }
    }
    if (direct != vectors)
      store_code_rows(
          fusion, given,
          {codes + 4 * direct, 4 * (vectors - direct), 0, direct * lanes, column, width}, true);
  }
}
