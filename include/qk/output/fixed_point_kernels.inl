// `count` registers of sums, `step` apart, that have the same channels.
QK_INLINE void rescale_sums(const FixedRule& rule, const Rescaler& by, Ints correction, Ints bias,
                            std::int32_t* sums, size_t step, size_t count) {
  const std::int32_t* const end = sums + count * step;
  if (rule.bias_can_overflow || rule.needs.lift || rule.needs.doubles) {
    for (; sums != end; sums += step) {
      Ints sum = add32(load(sums), correction);
      sum = rule.bias_can_overflow ? add32_saturating(sum, bias) : add32(sum, bias);
      if (rule.needs.lift) sum = lifted(sum, by);
      store(sums, rule.needs.doubles ? rescaled_in_double(sum, by.addend)
                                     : rescaled(sum, by, false, true));
    }
    return;
  }
  bias = add32(bias, correction);
  if (rule.needs.sign) {
    for (; sums != end; sums += step)
      store(sums, rescaled(add32(load(sums), bias), by, false, true));
  }
  for (; sums != end; sums += step)
    store(sums, rescaled(add32(load(sums), bias), by, false, false));
}

inline void rescale_tile(const FixedRule& given_rule, const Tile& given) {
  // Local copies, which stores cannot alias.
  const FixedRule rule = given_rule;
  const Tile tile = given;
  const bool one = tile.by_channel;  // Whether a register holds one channel.
  const size_t step = one ? lanes : panel_width;
  const size_t count = one ? divide_up(tile.rows, lanes) : tile.rows;
  for (size_t column = 0; column < tile.width; column += one ? 1 : lanes) {
    const size_t channel = tile.channel + column;
    const RescalePlanes planes{rule.planes.data + channel, rule.planes.stride};
    const Rescaler by = one ? rescaler_at<false>(planes) : rescaler_at<true>(planes);
    const Ints bias = one ? splat32(rule.bias[channel]) : load(rule.bias + channel);
    const Ints correction = one ? mul32(splat32(-tile.excess), splat32(tile.weight_sums[channel]))
                                : corrections_of(tile, column);
    std::int32_t* const sums =
        tile.sums + (one ? column * by_channel_rows : sums_offset(tile, column));
    for (size_t line = 0; line < tile.lines; ++line) {
      rescale_sums(rule, by, correction, bias, sums + line * tile.sums_line_step, step, count);
    }
  }
}

inline constexpr FixedOutputKernels fixed_output_kernels{rescale_tile};
