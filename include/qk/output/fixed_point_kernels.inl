// `count` registers of sums, `step` apart, that have the same channels.
QK_INLINE void rescale_sums(RescaleNeeds needs, bool bias_can_overflow, const Rescaler& by,
                            Ints correction, Ints bias, std::int32_t* sums, size_t step,
                            size_t count) {
  const std::int32_t* const end = sums + count * step;
  if (bias_can_overflow || needs.lift || needs.doubles) {
    for (; sums != end; sums += step) {
      Ints sum = add32(load(sums), correction);
      sum = bias_can_overflow ? add32_saturating(sum, bias) : add32(sum, bias);
      if (needs.lift) sum = lifted(sum, by);
      store(sums,
            needs.doubles ? rescaled_in_double(sum, by.addend) : rescaled(sum, by, false, true));
    }
    return;
  }
  bias = add32(bias, correction);
  if (needs.sign) {
    for (; sums != end; sums += step)
      store(sums, rescaled(add32(load(sums), bias), by, false, true));
  }
  for (; sums != end; sums += step)
    store(sums, rescaled(add32(load(sums), bias), by, false, false));
}

inline void rescale_block(const Stage& stage, const SumBlock& block) {
  const FixedPointScaling& scaling = stage.fixed_point;
  const bool one = block.transposed;  // Whether a register holds one channel.
  for (size_t column = 0; column < block.width; column += one ? 1 : lanes) {
    const size_t channel = block.channel + column;
    const RescalePlanes planes{scaling.planes.data + channel, scaling.planes.stride};
    const Rescaler by = one ? rescaler_at<false>(planes) : rescaler_at<true>(planes);
    const Ints bias = one ? splat32(stage.bias[channel]) : load(stage.bias + channel);
    const Ints correction = one ? mul32(splat32(-block.excess), splat32(block.weight_sums[channel]))
                                : correction_at(block, channel);
    rescale_sums(scaling.needs, stage.bias_can_overflow, by, correction, bias,
                 block.sums + (one ? column * block.stride : column), one ? lanes : block.stride,
                 one ? divide_up(block.rows, lanes) : block.rows);
  }
}

inline constexpr FixedPointStageKernels fixed_point_stage_kernels{rescale_block};
