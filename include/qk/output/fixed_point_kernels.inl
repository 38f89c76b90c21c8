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

// The same for transposed sums, where a channel has so few registers that finding its constants
// would take as long as using them. So it finds those of a register of channels at once.
template <bool sign>
inline void rescale_transposed_quarters(const Stage& stage, const SumBlock& given) {
  const SumBlock block = given;  // Stores cannot alias a local copy.
  const RescalePlanes all = stage.fixed_point.planes;
  for (size_t first = 0; first < block.width; first += lanes) {
    const size_t channel = block.channel + first;
    const RescalePlanes planes{all.data + channel, all.stride};
    const QuarterRescaler each = quarter_rescaler_at<true>(planes);
    alignas(cache_line) std::int32_t found[4][lanes];
    store(found[0], start_at(stage, block, channel));
    store(found[1], each.right);
    store(found[2], each.addend);
    store(found[3], each.negative_bits);
    std::int32_t* sums = block.sums + first * transposed_rows;
    for (size_t i = 0; i < lesser(lanes, block.width - first); ++i, sums += transposed_rows) {
      const Ints start = splat_from(found[0] + i);
      const QuarterRescaler by{
          wide_factors(splat_from(planes.data + Rescale::multiplier * planes.stride + i)),
          splat_from(found[1] + i), splat_from(found[2] + i), splat_from(found[3] + i)};
      QK_UNROLL
      for (size_t row = 0; row < transposed_rows; row += lanes) {
        const Ints quarters = shift_left32(add32(load(sums + row), start), 2);
        store(sums + row, rescaled_quarters(quarters, by, sign));
      }
    }
  }
}

inline void rescale_block(const Stage& stage, const SumBlock& block) {
  const FixedPointScaling& scaling = stage.fixed_point;
  const bool one = block.transposed;  // Whether a register holds one channel.
  if constexpr (lanes > 4) {          // Sets with fewer lanes have no chains.
    if (one && takes_quarters(scaling.needs)) {
      return scaling.needs.sign ? rescale_transposed_quarters<true>(stage, block)
                                : rescale_transposed_quarters<false>(stage, block);
    }
  }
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
    const QuarterRescaler by = quarter_rescaler_at<true>(planes);
    scaling.needs.sign ? rescale_in_quarters<true>(by, column)
                       : rescale_in_quarters<false>(by, column);
  }
}

inline constexpr FixedPointStageKernels fixed_point_stage_kernels{rescale_block};
