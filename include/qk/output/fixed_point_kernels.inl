// Registers of sums that have the same channels.
struct SumColumn {
  std::int32_t* sums;
  size_t step;
  const std::int32_t* end;
  Ints correction;
  Ints bias;
};

template <bool sign>
QK_INLINE void rescale_in_quarters(const QuarterRescaler& by, const SumColumn& column) {
  const Ints start = add32(column.bias, column.correction);
  for (std::int32_t* at = column.sums; at != column.end; at += column.step)
    store(at, rescaled_quarters(shift_left32(add32(load(at), start), 2), by, sign));
}

// For sums that need no lift, and whose bias cannot overflow.
template <bool doubles, bool sign>
QK_INLINE void rescale_plainly(const Rescaler& by, const SumColumn& column) {
  const Ints start = add32(column.bias, column.correction);
  for (std::int32_t* at = column.sums; at != column.end; at += column.step) {
    const Ints sum = add32(load(at), start);
    store(at, doubles ? rescaled_in_double(sum, by.addend) : rescaled(sum, by, false, sign));
  }
}

QK_INLINE void rescale_in_full(RescaleNeeds needs, bool bias_can_overflow, const Rescaler& by,
                               const SumColumn& column) {
  if (!bias_can_overflow && !needs.lift) {
    if (needs.doubles) return rescale_plainly<true, true>(by, column);
    return needs.sign ? rescale_plainly<false, true>(by, column)
                      : rescale_plainly<false, false>(by, column);
  }
  for (std::int32_t* at = column.sums; at != column.end; at += column.step) {
    Ints sum = add32(load(at), column.correction);
    sum = bias_can_overflow ? add32_saturating(sum, column.bias) : add32(sum, column.bias);
    if (needs.lift) sum = lifted(sum, by);
    store(at, needs.doubles ? rescaled_in_double(sum, by.addend) : rescaled(sum, by, false, true));
  }
}

inline void rescale_block(const Stage& stage, const SumBlock& block) {
  const FixedPointScaling& scaling = stage.fixed_point;
  const bool one = block.transposed;  // Whether a register holds one channel.
  const size_t step = one ? lanes : block.stride;
  const size_t count = one ? divide_up(block.rows, lanes) : block.rows;
  for (size_t place = 0; place < block.width; place += one ? 1 : lanes) {
    const size_t channel = block.channel + place;
    const RescalePlanes planes{scaling.planes.data + channel, scaling.planes.stride};
    std::int32_t* const sums = block.sums + (one ? place * block.stride : place);
    const SumColumn column{sums, step, sums + count * step,
                           one ? mul32(splat32(-block.excess), splat32(block.weight_sums[channel]))
                               : correction_at(block, channel),
                           one ? splat32(stage.bias[channel]) : load(stage.bias + channel)};
    if (!takes_quarters(scaling.needs)) {
      rescale_in_full(scaling.needs, stage.bias_can_overflow,
                      one ? rescaler_at<false>(planes) : rescaler_at<true>(planes), column);
      continue;
    }
    const QuarterRescaler by =
        one ? quarter_rescaler_at<false>(planes) : quarter_rescaler_at<true>(planes);
    scaling.needs.sign ? rescale_in_quarters<true>(by, column)
                       : rescale_in_quarters<false>(by, column);
  }
}

inline constexpr FixedPointStageKernels fixed_point_stage_kernels{rescale_block};
