// These are pools as pool.inl has them.

QK_INLINE Ints finish_totals(Ints (&totals)[4], const FixedPool& pool, const Encoder& encoder) {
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

struct FixedMaximumPool {
  QK_INLINE static Ints reduce(const PoolFactors& factors, const Encoder& encoder,
                               const PoolRun& run, const Byte* x, size_t count) {
    if (run.rows == 0 || run.columns == 0) return bit_xor(encoder.low, encoder.flip);
    Ints best = splat32(0);
    for (size_t row = 0; row < run.rows; ++row) {
      for (size_t column = 0; column < run.columns; ++column) {
        const Byte* at = x + row * run.row_step + column * run.column_step;
        best = max_u8(best, bit_xor(load_some(at, count), splat8(factors.x.flip)));
      }
    }
    Ints totals[4];
    spread_bytes(best, totals);
    return finish_totals(totals, factors.fixed, encoder);
  }
};

template <bool rescales_taps>
struct FixedSumPool {
  QK_INLINE static Ints reduce(const PoolFactors& factors, const Encoder& encoder,
                               const PoolRun& run, const Byte* x, size_t count) {
    constexpr size_t together = rescales_taps ? 1 : 257;  // 257 * 255 still fits 16 bits.
    const Rescaler by = rescaler_for(factors.fixed.rescale);
    const Ints zero = splat32(0);
    Ints totals[4] = {zero, zero, zero, zero};
    for (size_t row = 0; row < run.rows; ++row) {
      for (size_t first = 0; first < run.columns; first += together) {
        Ints low = zero;
        Ints high = zero;
        for (size_t column = first; column < lesser(first + together, run.columns); ++column) {
          const Byte* at = x + row * run.row_step + column * run.column_step;
          const Ints codes = bit_xor(load_some(at, count), splat8(factors.x.flip));
          low = add16(low, zip_low8(codes, zero));
          high = add16(high, zip_high8(codes, zero));
        }
        Ints wide[4];
        spread_words(low, high, wide);
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) {
          if (rescales_taps) {
            wide[i] =
                rescaled(mul32(sub32(wide[i], splat32(factors.x.zero)), by.lift), by, false, true);
          }
          totals[i] = add32(totals[i], wide[i]);
        }
      }
    }
    return finish_totals(totals, factors.fixed, encoder);
  }
};

inline void fixed_sum_run(const PoolFactors& factors, const PoolRun& run) {
  if (factors.fixed.rescales_taps) return pool_run<FixedSumPool<true>>(factors, run);
  pool_run<FixedSumPool<false>>(factors, run);
}

inline constexpr FixedPoolKernels fixed_pool_kernels{pool_run<FixedMaximumPool>, fixed_sum_run};
