// The stage for results of 32 bits, and for every call whose floats may overflow.

// The steps that multiplier_of takes when the stage is made.
QK_INLINE Floats multipliers_for(const Stage& stage, size_t channel, float input_scale) {
  Floats result = finite(mul(splat(input_scale), load_floats(stage.weight_scales + channel)));
  if (stage.gains != nullptr) result = finite(mul(result, load_floats(stage.gains + channel)));
  return stage.type == Type::float32 ? result : finite(div(result, splat(stage.output_scale)));
}

inline void find_multipliers(const Stage& stage, float input_scale, size_t channel, size_t width,
                             float* multipliers) {
  for (size_t i = 0; i < width; i += lanes)
    store(multipliers + i, multipliers_for(stage, channel + i, input_scale));
}

struct ColumnConstants {
  const std::int32_t* starts;
  const float* multipliers;
  const float* offsets;
  float low;
  float high;
};

// What the columns of one register share.
struct FloatFactors {
  Ints starts;
  Floats multipliers;
  Floats offsets;

  QK_INLINE static FloatFactors at(const ColumnConstants& constants, size_t column) {
    return {load(constants.starts + column), load_floats(constants.multipliers + column),
            load_floats(constants.offsets + column)};
  }
  [[nodiscard]] QK_INLINE Floats apply(Ints sums) const {
    return add(scaled(add32(sums, starts), multipliers), offsets);
  }
};

// Some registers of some rows. Their constants stay in registers while the rows go by. It stores
// the first `bytes` of each.
template <size_t across>
QK_INLINE void write_float_columns(const std::int32_t* sums, size_t stride, size_t rows,
                                   const ColumnConstants& constants, size_t column, Target y,
                                   size_t bytes = vector_bytes) {
  FloatFactors factors[across];
  QK_UNROLL
  for (size_t v = 0; v < across; ++v) factors[v] = FloatFactors::at(constants, column + v * lanes);
  const Floats low = splat(constants.low);
  const Floats high = splat(constants.high);
  for (; rows != 0; --rows, sums += stride, y.data += y.stride) {
    QK_UNROLL
    for (size_t v = 0; v < across; ++v) {
      const size_t at = column + v * lanes;
      store_some(y.data + 4 * at, as_ints(clamp(factors[v].apply(load(sums + at)), low, high)),
                 bytes);
    }
  }
}

// A few rows go at a time, so that y is written nearly in order. The last register of each may
// overlap its neighbour.
inline void write_plain_floats(const std::int32_t* sums, size_t stride, size_t rows, size_t width,
                               const ColumnConstants& given, Target y) {
  constexpr size_t together = 8;
  const ColumnConstants constants = given;  // Stores cannot alias a local copy.
  if (width < lanes) return write_float_columns<1>(sums, stride, rows, constants, 0, y, 4 * width);
  for (size_t row = 0; row < rows; row += together) {
    const size_t count = lesser(together, rows - row);
    const Target to{y.data + row * y.stride, y.stride};
    size_t i = 0;
    for (; i + 2 * lanes <= width; i += 2 * lanes)
      write_float_columns<2>(sums + row * stride, stride, count, constants, i, to);
    for (; i < width; i += lanes) {
      write_float_columns<1>(sums + row * stride, stride, count, constants,
                             lesser(i, width - lanes), to);
    }
  }
}

// The same for sums whose registers run along the rows. It transposes four rows at a time.
QK_INLINE void write_transposed_floats(const std::int32_t* sums, size_t stride, size_t rows,
                                       size_t width, const ColumnConstants& constants, Target y) {
  const Floats low = splat(constants.low);
  const Floats high = splat(constants.high);
  const bool clamps = constants.low >= -FLT_MAX || constants.high <= FLT_MAX;
  const size_t last = width - lesser(width, lanes);
  for (size_t row = 0; row < rows; row += 4, y.data += 4 * y.stride) {
    for (size_t next = 0; next < width; next += lanes) {
      const size_t column = lesser(next, last);
      const auto* from = reinterpret_cast<const Byte*>(sums + column * stride + row);
      Ints v[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) v[i] = load_rows(from + 4 * i * stride, 16 * stride);
      transpose_fours(v);
      const FloatFactors factors = FloatFactors::at(constants, column);
      Floats real[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) real[i] = factors.apply(v[i]);
      if (QK_RARELY(clamps)) {
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) real[i] = clamp(real[i], low, high);
      }
      Byte* out = y.data + 4 * column;
      if (QK_RARELY(rows - row < 4 || width < lanes)) {
        Byte edge[4][vector_bytes];
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) store(edge[i], real[i]);
        for (size_t i = 0; i < lesser<size_t>(4, rows - row); ++i)
          copy_short(out + i * y.stride, edge[i], 4 * lesser(width, lanes));
        continue;
      }
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) store(out + i * y.stride, real[i]);
    }
  }
}

inline void write_values(const Stage& given, const SumBlock& block, const InputScales& input,
                         Target y) {
  constexpr size_t span = 64;  // Columns whose constants wait on the stack while the rows go by.
  const Stage stage = given;   // Stores cannot alias a local copy.
  const Floats low = splat(stage.float_low);
  const Floats high = splat(stage.float_high);
  const float* const row_scales = input.by_row ? input.values + block.first_row : nullptr;
  for (size_t first = 0; first < block.width; first += span) {
    const size_t width = lesser(span, block.width - first);
    const size_t channel = block.channel + first;
    alignas(cache_line) std::int32_t starts[span];
    alignas(cache_line) float own_multipliers[span];
    for (size_t i = 0; i < width; i += lanes) {
      const Ints correction = correction_at(block, channel + i);
      store(starts + i, stage.bias_can_overflow
                            ? correction
                            : add32(correction, load(stage.bias + channel + i)));
    }
    const float* multipliers =
        input.values != nullptr ? own_multipliers : stage.multipliers + channel;
    if (input.values != nullptr)
      find_multipliers(stage, input.values[0], channel, width, own_multipliers);
    const float* offsets = stage.offsets + channel;
    const ColumnConstants constants{starts, multipliers, offsets, stage.float_low,
                                    stage.float_high};
    const std::int32_t* sums = block.sums + first;
    Byte* out = y.data + 4 * first;
    if constexpr (finishes_by_channel) {
      if (block.transposed) {
        write_transposed_floats(block.sums + first * block.stride, block.stride, block.rows, width,
                                constants, {out, y.stride});
        continue;
      }
    }
    if (makes_plain_floats(stage, input)) {
      write_plain_floats(sums, block.stride, block.rows, width, constants, {out, y.stride});
      continue;
    }
    for (size_t row = 0; row < block.rows; ++row, sums += block.stride, out += y.stride) {
      for (size_t i = 0; i < width; i += lanes) {
        Ints result = add32(load(sums + i), load(starts + i));
        if (stage.bias_can_overflow)
          result = add32_saturating(result, load(stage.bias + channel + i));
        if (stage.type != Type::int32) {
          const Floats multiplier = row_scales != nullptr
                                        ? multipliers_for(stage, channel + i, row_scales[row])
                                        : load_floats(multipliers + i);
          Floats real = add(scaled(result, multiplier), load_floats(offsets + i));
          if (stage.slopes != nullptr)
            real = sloped(finite(real), load_floats(stage.slopes + channel + i));
          result =
              stage.type == Type::float32 ? as_ints(clamp(real, low, high)) : round_to_ints(real);
        }
        store_some(out + 4 * i, result, 4 * (width - i));
      }
    }
  }
}
