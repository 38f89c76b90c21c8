// These are pools as pool_kernels.inl has them.

struct FixedPointFinish {
  QK_INLINE static Ints codes_of(Ints (&totals)[4], const PoolFactors& factors,
                                 const Encoder& encoder) {
    const FixedPointPool& pool = factors.fixed_point;
    const Rescaler by = rescaler_for(pool.needs.doubles ? pool.divisor : pool.rescale);
    QK_UNROLL
    for (Ints& total : totals) {
      total = add32(total, splat32(pool.offset));
      total = !pool.needs.doubles ? rescaled(total, by, pool.needs.lift, true)
              : pool.truncates    ? multiply_truncated(total, by.addend)
                                  : rescaled_in_double(total, by.addend);
    }
    return encode_by_halves(totals, encoder);
  }
};

struct FixedPointMaximumPool {
  static constexpr size_t side = 0;

  QK_INLINE static void reduce(const PoolFactors& factors, const Encoder& encoder,
                               const PoolRun& run, const Byte* x, Byte* y, size_t count) {
    if (run.rows == 0 || run.columns == 0)
      return store_some(y, bit_xor(encoder.low, encoder.flip), count);
    Ints totals[4];
    spread_bytes(reduce_window<LargestBytes, 0>(run, x, factors.x.flip, count).best, totals);
    store_some(y, FixedPointFinish::codes_of(totals, factors, encoder), count);
  }
};

// The sums of a window that is too large for ByteSums, or whose taps TVM rescales one by one.
QK_NOINLINE void sum_tap_by_tap(const PoolFactors& factors, const PoolRun& run, const Byte* x,
                                size_t count, std::int32_t* totals) {
  const Rescaler by = rescaler_for(factors.fixed_point.rescale);
  Ints sums[4] = {splat32(0), splat32(0), splat32(0), splat32(0)};
  for (size_t row = 0; row < run.rows; ++row) {
    for (size_t column = 0; column < run.columns; ++column) {
      const Ints codes = load_some(x + row * run.row_step + column * run.column_step, count);
      Ints wide[4];
      spread_bytes(scramble(bit_xor(codes, splat8(factors.x.flip))), wide);
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) {
        if (factors.fixed_point.rescales_taps)
          wide[i] =
              rescaled(mul32(sub32(wide[i], splat32(factors.x.zero)), by.lift), by, false, true);
        sums[i] = add32(sums[i], wide[i]);
      }
    }
  }
  for (size_t i = 0; i < 4; ++i) store(totals + i * lanes, sums[i]);
}

struct FixedPointAveragePool {
  static constexpr size_t side = 0;

  QK_INLINE static void reduce(const PoolFactors& factors, const Encoder& encoder,
                               const PoolRun& run, const Byte* x, Byte* y, size_t count) {
    if (factors.fixed_point.rescales_taps || run.rows * run.columns > ByteSums::most_taps) {
      std::int32_t totals[vector_bytes];
      sum_tap_by_tap(factors, run, x, count, totals);
      return encode_totals<FixedPointFinish>(factors, totals, y, count);
    }
    Ints sums[4];
    reduce_window<ByteSums, 0>(run, x, factors.x.flip, count).spread_to(sums);
    store_some(y, FixedPointFinish::codes_of(sums, factors, encoder), count);
  }
};

inline void fixed_point_sum_to_totals(const PoolFactors& factors, const PoolRun& run,
                                      std::int32_t* totals) {
  if (!factors.fixed_point.rescales_taps) return sum_to_totals(factors, run, totals);
  const size_t count = lesser(vector_bytes, run.channels);
  for (size_t next = 0; next < run.channels; next += vector_bytes) {
    const size_t channel = lesser(next, run.channels - count);
    sum_tap_by_tap(factors, run, run.x + channel, count, totals + channel);
  }
}

inline constexpr PoolKernels fixed_point_pool_kernels{vector_bytes,
                                                      has_masks,
                                                      pool_run<FixedPointMaximumPool>,
                                                      pool_run<FixedPointAveragePool>,
                                                      largest_to_totals,
                                                      fixed_point_sum_to_totals,
                                                      encode_totals<FixedPointFinish>};
