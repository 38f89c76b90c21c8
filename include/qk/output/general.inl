// The output stage of any layer, one step at a time.

QK_INLINE Ints add32_saturating(Ints a, Ints b) {
  const Ints sum = add32(a, b);
  const Ints overflowed = shift_right32(bit_and(bit_xor(sum, a), bit_xor(sum, b)), 31);
  const Ints limit = bit_xor(shift_right32(a, 31), splat32(INT32_MAX));
  return bit_xor(sum, bit_and(overflowed, bit_xor(sum, limit)));
}

// Applies the rule, up to rounding, to one register of columns.
inline void scale_columns(const OutputRule& rule, const Tile& tile, size_t v,
                          std::int32_t* values) {
  const size_t channel = tile.channel + v * lanes;
  const Ints corrections = corrections_of(tile, v * lanes);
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

inline void finish_general(const OutputRule& rule, const Tile& tile, const Fusion* fusion) {
  alignas(cache_line) std::int32_t values[(buffered_rows + rows_per_vector) * panel_width];
  for (size_t line = 0; line < tile.lines; ++line) {
    for (size_t first = 0; first < tile.rows; first += buffered_rows) {
      Tile part = tile;
      part.sums += line * tile.sums_line_step + first * panel_width;
      part.rows = lesser(buffered_rows, tile.rows - first);
      if (tile.input_scales != nullptr) part.input_scales += first * tile.input_scale_step;
      for (size_t v = 0; v < panel_vectors; ++v) scale_columns(rule, part, v, values);

      if (size_of(rule.type) == 4) {
        Byte* y = tile.y + line * tile.y_line_stride + first * tile.y_stride;
        for (size_t row = 0; row < part.rows; ++row, y += part.y_stride) {
          for (size_t i = 0; i < part.width; i += lanes) {
            store_some(y + 4 * i, load(values + row * panel_width + i), 4 * (part.width - i));
          }
        }
        continue;
      }
      std::memset(values + part.rows * panel_width, 0,
                  rows_per_vector * panel_width * sizeof *values);
      const Encoder encoder = encoder_for(rule.codes);
      Ints codes[buffered_vectors];
      const size_t count = divide_up(part.rows, rows_per_vector);
      for (size_t i = 0; i < count; ++i) {
        const std::int32_t* at = values + i * vector_bytes;
        const Ints steps[4] = {load(at), load(at + lanes), load(at + 2 * lanes),
                               load(at + 3 * lanes)};
        codes[i] = encode(steps, encoder);
      }
      store_code_rows(fusion, tile, {codes, count, line, first, 0, tile.width}, false);
    }
  }
}
