// One register of codes holds this many rows of a tile.
inline constexpr size_t rows_per_vector = vector_bytes / panel_width;

QK_INLINE void store_some_rows(Byte* y, size_t stride, size_t rows, size_t width, Ints codes) {
  Byte bytes[vector_bytes];
  store(bytes, codes);
  for (size_t row = 0; row < lesser(rows, rows_per_vector); ++row) {
    copy_short(y + row * stride, bytes + row * panel_width, width);
  }
}

QK_INLINE Ints corrections_of(const Tile& tile, size_t v) {
  if (tile.excess == 0) return splat32(0);
  return mul32(splat32(-tile.excess), load(tile.weight_sums + tile.channel + v * lanes));
}

// The usual layer, with all that it needs in registers.
struct PlainRule {
  Ints bias[panel_vectors];
  Floats multipliers[panel_vectors];
  Floats offsets[panel_vectors];
  Encoder encoder;
};

template <bool with_offsets>
QK_INLINE Ints plain_steps(Ints sums, Ints bias, Floats multiplier, Floats offset) {
  const Floats scaled = mul(to_floats(add32(sums, bias)), multiplier);
  return round_small_to_ints(with_offsets ? add(scaled, offset) : scaled);
}

// Takes `vectors` registers from each row, until it has four.
template <bool with_offsets, size_t vectors = panel_vectors>
QK_INLINE Ints plain_codes(const PlainRule& rule, const std::int32_t* sums) {
  Ints steps[4];
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    const size_t v = i % vectors;
    steps[i] = plain_steps<with_offsets>(load(sums + i / vectors * panel_width + v * lanes),
                                         rule.bias[v], rule.multipliers[v], rule.offsets[v]);
  }
  return encode(steps, rule.encoder);
}

template <bool with_offsets>
inline void finish_plain(const OutputRule& rule, const Tile& given) {
  const Tile tile = given;  // Stores to y cannot alias a local copy.
  PlainRule plain;
  plain.encoder = encoder_for(rule.codes);
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) {
    const size_t channel = tile.channel + v * lanes;
    plain.bias[v] = add32(load(rule.bias + channel), corrections_of(tile, v));
    plain.multipliers[v] = load_floats(rule.multipliers + channel);
    plain.offsets[v] = load_floats(rule.offsets + channel);
  }
  const size_t stride = tile.y_stride;
  for (size_t line = 0; line < tile.lines; ++line) {
    const std::int32_t* sums = tile.sums + line * tile.sums_line_step;
    Byte* y = tile.y + line * tile.y_line_stride;
    size_t row = 0;
    if (tile.width == panel_width) {
      for (; row + rows_per_vector <= tile.rows; row += rows_per_vector) {
        store_rows(y + row * stride, stride,
                   plain_codes<with_offsets>(plain, sums + row * panel_width));
      }
    } else if (tile.width == lanes && stride == lanes) {
      for (; row + 4 <= tile.rows; row += 4) {
        store(y + row * lanes, plain_codes<with_offsets, 1>(plain, sums + row * panel_width));
      }
    }
    for (; row < tile.rows; row += rows_per_vector) {
      store_some_rows(y + row * stride, stride, tile.rows - row, tile.width,
                      plain_codes<with_offsets>(plain, sums + row * panel_width));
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
template <bool with_offsets>
inline void finish_by_channel(const OutputRule& rule, const Tile& given) {
  const Tile tile = given;
  const Encoder encoder = encoder_for(rule.codes);
  const float* multipliers = rule.multipliers + tile.channel;
  const float* offsets = rule.offsets + tile.channel;
  std::int32_t bias[panel_width];
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) {
    store(bias + v * lanes,
          add32(load(rule.bias + tile.channel + v * lanes), corrections_of(tile, v)));
  }
  constexpr size_t row_vectors = by_channel_rows / lanes;
  Ints codes[row_vectors][4];
  for (size_t quad = 0; quad < 4; ++quad) {
    if (4 * quad >= tile.width) {
      for (size_t v = 0; v < row_vectors; ++v) codes[v][quad] = splat32(0);
      continue;
    }
    Ints biases[4];
    Floats factors[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      biases[i] = splat32(bias[4 * quad + i]);
      factors[i] = splat(multipliers[4 * quad + i]);
    }
    for (size_t v = 0; v * lanes < tile.rows; ++v) {
      Ints steps[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) {
        steps[i] = plain_steps<with_offsets>(
            load(tile.sums + (4 * quad + i) * by_channel_rows + v * lanes), biases[i], factors[i],
            splat(offsets[4 * quad + i]));
      }
      codes[v][quad] = encode_by_halves(steps, encoder);
    }
  }
  for (size_t row = 0; row < tile.rows; row += lanes) {
    Ints rows[4] = {codes[row / lanes][0], codes[row / lanes][1], codes[row / lanes][2],
                    codes[row / lanes][3]};
    transpose_codes(rows);
    Byte* y = tile.y + row * tile.y_stride;
    const bool whole = tile.width == panel_width && row + lanes <= tile.rows;
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      if (whole) {
        store_rows(y + i * tile.y_stride, 4 * tile.y_stride, rows[i]);
      } else if (row + i < tile.rows) {
        store_some_rows(y + i * tile.y_stride, 4 * tile.y_stride, (tile.rows - row - i + 3) / 4,
                        tile.width, rows[i]);
      }
    }
  }
}

QK_INLINE Ints add32_saturating(Ints a, Ints b) {
  const Ints sum = add32(a, b);
  const Ints overflowed = shift_right32(bit_and(bit_xor(sum, a), bit_xor(sum, b)), 31);
  const Ints limit = bit_xor(shift_right32(a, 31), splat32(INT32_MAX));
  return bit_xor(sum, bit_and(overflowed, bit_xor(sum, limit)));
}

// Any layer, one step at a time: the rule for one register of columns, applied in place.
inline void scale_columns(const OutputRule& rule, const Tile& tile, size_t v,
                          std::int32_t* values) {
  const size_t channel = tile.channel + v * lanes;
  const Ints corrections = corrections_of(tile, v);
  const Ints bias = load(rule.bias + channel);
  const Floats offset = load_floats(rule.offsets + channel);
  const Floats low = splat(rule.float_low);
  const Floats high = splat(rule.float_high);
  Floats multiplier = load_floats(rule.multipliers + channel);
  for (size_t row = 0; row < tile.rows; ++row) {
    const size_t at = row * panel_width + v * lanes;
    Ints sum = add32(load(tile.sums + at), corrections);
    sum = rule.bias_can_overflow ? add32_saturating(sum, bias) : add32(sum, bias);
    if (rule.type == Type::int32) {
      store(values + at, sum);
      continue;
    }
    if (tile.input_scales != nullptr && (row == 0 || tile.input_scale_step != 0)) {
      const Floats input_scale = splat(tile.input_scales[row * tile.input_scale_step]);
      multiplier = finite(mul(input_scale, load_floats(rule.weight_scales + channel)));
      multiplier = finite(mul(multiplier, load_floats(rule.gains + channel)));
      multiplier = finite(div(multiplier, splat(rule.output_scale)));
    }
    Floats real = add(mul(to_floats(sum), multiplier), offset);
    if (rule.slopes != nullptr) {
      real = finite(real);
      real = if_less(real, splat(0.0F), mul(real, load_floats(rule.slopes + channel)), real);
    }
    store(values + at,
          rule.type == Type::float32 ? as_ints(clamp(real, low, high)) : round_to_ints(real));
  }
}

// Longer tiles are cut to this many rows for the steps that need a buffer.
inline constexpr size_t buffered_rows = 48;

inline void finish_general(const OutputRule& rule, const Tile& tile) {
  alignas(cache_line) std::int32_t values[(buffered_rows + rows_per_vector) * panel_width];
  for (size_t v = 0; v < panel_vectors; ++v) scale_columns(rule, tile, v, values);
  Byte* const y = tile.y;
  const size_t stride = tile.y_stride;
  const size_t rows = tile.rows;
  const size_t width = tile.width;
  if (size_of(rule.type) == 4) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t i = 0; i < width; i += lanes) {
        store_some(y + row * stride + 4 * i, load(values + row * panel_width + i), 4 * (width - i));
      }
    }
    return;
  }
  std::memset(values + rows * panel_width, 0, rows_per_vector * panel_width * 4);
  const Encoder encoder = encoder_for(rule.codes);
  for (size_t row = 0; row < rows; row += rows_per_vector) {
    const std::int32_t* at = values + row * panel_width;
    const Ints steps[4] = {load(at), load(at + lanes), load(at + 2 * lanes), load(at + 3 * lanes)};
    store_some_rows(y + row * stride, stride, rows - row, width, encode(steps, encoder));
  }
}

QK_INLINE void finish_unfused(const OutputRule& rule, const Tile& tile) {
  if (!is_plain(rule, tile.input_scales != nullptr)) return finish_general(rule, tile);
  if (tile.by_channel)
    return rule.has_offsets ? finish_by_channel<true>(rule, tile)
                            : finish_by_channel<false>(rule, tile);
  rule.has_offsets ? finish_plain<true>(rule, tile) : finish_plain<false>(rule, tile);
}

inline void copy_rows(Byte* to, size_t to_stride, const Byte* from, size_t from_stride, size_t rows,
                      size_t width) {
  size_t row = 0;
  if (width == panel_width) {
    for (; row + rows_per_vector <= rows; row += rows_per_vector) {
      store_rows(to + row * to_stride, to_stride, load_rows(from + row * from_stride, from_stride));
    }
  }
  for (; row < rows; ++row) copy_short(to + row * to_stride, from + row * from_stride, width);
}

// Runs the table and the residual add through the kernels of their own operators.
inline void finish_fused(const OutputRule& rule, const Tile& tile) {
  alignas(cache_line) Byte codes[buffered_rows * panel_width];
  alignas(cache_line) Byte residual[buffered_rows * panel_width];
  const size_t count = round_up(tile.rows, rows_per_vector) * panel_width;
  Tile buffered = tile;
  buffered.y = codes;
  buffered.y_stride = buffered.width = panel_width;
  store(codes + count - vector_bytes, splat32(0));
  finish_unfused(rule, buffered);
  if (rule.table != nullptr) look_up_codes(rule.table, codes, codes, count);
  if (rule.has_residual) {
    store(residual + count - vector_bytes, splat32(0));
    if (tile.width != panel_width) std::memset(residual, 0, count);
    copy_rows(residual, panel_width, tile.residual, tile.residual_stride, tile.rows, tile.width);
    const bool is_signed = rule.type == Type::int8;
    add_codes(rule.residual_factors,
              rule.residual_first ? AddOperands{residual, codes, tile.residual_signed, is_signed}
                                  : AddOperands{codes, residual, is_signed, tile.residual_signed},
              codes, count);
  }
  copy_rows(tile.y, tile.y_stride, codes, panel_width, tile.rows, tile.width);
}

inline void finish_in_parts(const OutputRule& rule, const Tile& tile) {
  Tile part = tile;
  part.lines = 1;
  for (size_t line = 0; line < tile.lines; ++line) {
    for (size_t row = 0; row < tile.rows; row += buffered_rows) {
      part.sums = tile.sums + line * tile.sums_line_step + row * panel_width;
      part.rows = lesser(buffered_rows, tile.rows - row);
      part.y = tile.y + line * tile.y_line_stride + row * tile.y_stride;
      if (rule.has_residual)
        part.residual =
            tile.residual + line * tile.residual_line_stride + row * tile.residual_stride;
      if (tile.input_scales != nullptr)
        part.input_scales = tile.input_scales + row * tile.input_scale_step;
      is_fused(rule) ? finish_fused(rule, part) : finish_general(rule, part);
    }
  }
}

inline void finish_tile(const OutputRule& rule, const Tile& tile) {
  if (is_fused(rule) || !is_plain(rule, tile.input_scales != nullptr))
    return finish_in_parts(rule, tile);
  finish_unfused(rule, tile);
}

inline void finish_row(const OutputRule& rule, const Tile& tile) {
  size_t done = 0;
  if (!is_fused(rule) && is_plain(rule, tile.input_scales != nullptr)) {
    const Encoder encoder = encoder_for(rule.codes);
    for (; done + vector_bytes <= tile.width; done += vector_bytes) {
      Ints steps[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) {
        const size_t v = done / lanes + i;
        const size_t channel = tile.channel + v * lanes;
        steps[i] = plain_steps<true>(
            load(tile.sums + v * lanes), add32(load(rule.bias + channel), corrections_of(tile, v)),
            load_floats(rule.multipliers + channel), load_floats(rule.offsets + channel));
      }
      store(tile.y + done, encode(steps, encoder));
    }
  }
  for (; done < tile.width; done += panel_width) {
    Tile part = tile;
    part.sums += done;
    part.channel += done;
    part.width = lesser(panel_width, tile.width - done);
    part.y += done * size_of(rule.type);
    if (rule.has_residual) part.residual += done;
    finish_tile(rule, part);
  }
}

inline constexpr OutputKernels output_kernels{finish_tile, finish_row};
