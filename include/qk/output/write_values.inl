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

// Every other case, for `width` columns from `first` on.
inline void write_any_values(const Stage& given, const SumBlock& block, const InputScales& input,
                             size_t first, size_t width, const ColumnConstants& given_constants,
                             Target y) {
  const Stage stage = given;  // Stores cannot alias a local copy.
  const ColumnConstants constants = given_constants;
  const Floats low = splat(stage.float_low);
  const Floats high = splat(stage.float_high);
  const float* const row_scales = input.by_row ? input.values + block.first_row : nullptr;
  const size_t channel = block.channel + first;
  const std::int32_t* sums = block.sums + first;
  for (size_t row = 0; row < block.rows; ++row, sums += block.stride, y.data += y.stride) {
    for (size_t i = 0; i < width; i += lanes) {
      Ints result = add32(load(sums + i), load(constants.starts + i));
      if (stage.bias_can_overflow)
        result = add32_saturating(result, load(stage.bias + channel + i));
      if (stage.type != Type::int32) {
        const Floats multiplier = row_scales != nullptr
                                      ? multipliers_for(stage, channel + i, row_scales[row])
                                      : load_floats(constants.multipliers + i);
        Floats real = add(scaled(result, multiplier), load_floats(constants.offsets + i));
        if (stage.slopes != nullptr)
          real = sloped(finite(real), load_floats(stage.slopes + channel + i));
        result =
            stage.type == Type::float32 ? as_ints(clamp(real, low, high)) : round_to_ints(real);
      }
      store_some(y.data + 4 * i, result, 4 * (width - i));
    }
  }
}

inline void write_values(const Stage& stage, const SumBlock& block, const InputScales& input,
                         Target y) {
  for (size_t first = 0; first < block.width; first += value_span, y.data += 4 * value_span) {
    const size_t width = lesser(value_span, block.width - first);
    const size_t channel = block.channel + first;
    alignas(cache_line) std::int32_t starts[value_span];
    alignas(cache_line) float own_multipliers[value_span];
    for (size_t i = 0; i < width; i += lanes) {
      store(starts + i, stage.bias_can_overflow ? correction_at(block, channel + i)
                                                : start_at(stage, block, channel + i));
    }
    if (input.values != nullptr)
      find_multipliers(stage, input.values[0], channel, width, own_multipliers);
    const ColumnConstants constants{
        starts, input.values != nullptr ? own_multipliers : stage.multipliers + channel,
        stage.offsets + channel, stage.float_low, stage.float_high};
    if (!makes_plain_floats(stage, input) || stage.write_floats == nullptr) {
      write_any_values(stage, block, input, first, width, constants, y);
    } else {
      (block.transposed ? *stage.write_transposed_floats : *stage.write_floats)(
          block.sums + (block.transposed ? first * block.stride : first), block.stride, block.rows,
          width, constants, y);
    }
  }
}
