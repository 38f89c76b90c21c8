// A windowed pool is a class that reduces one register's worth of channels over a window.

// Bytes as four registers of 32 bits, in the order that encode_by_halves undoes.
QK_INLINE void spread_words(Ints low, Ints high, Ints (&wide)[4]) {
  wide[0] = zip_low16(low, splat32(0));
  wide[1] = zip_high16(low, splat32(0));
  wide[2] = zip_low16(high, splat32(0));
  wide[3] = zip_high16(high, splat32(0));
}

QK_INLINE void spread_bytes(Ints bytes, Ints (&wide)[4]) {
  spread_words(zip_low8(bytes, splat32(0)), zip_high8(bytes, splat32(0)), wide);
}

QK_INLINE Ints requantize_spread(Ints (&wide)[4], std::int32_t zero, const PoolFactors& factors,
                                 const Encoder& encoder) {
  QK_UNROLL
  for (Ints& v : wide) {
    v = round_to_ints(mul(to_floats(sub32(v, splat32(zero))), splat(factors.multiplier)));
  }
  return encode_by_halves(wide, encoder);
}

// A side of 0 is taken from the run. The usual sides are unrolled.
template <size_t side>
struct MaximumPool {
  QK_INLINE static Ints reduce(const PoolFactors& factors, const Encoder& encoder,
                               const PoolRun& run, const Byte* x, size_t count) {
    const Ints flip = splat8(factors.x.flip);
    Ints best = splat32(0);
    if constexpr (side != 0) {
      QK_UNROLL
      for (size_t tap = 0; tap < side * side; ++tap) {
        const Byte* at = x + tap / side * run.row_step + tap % side * run.column_step;
        best = max_u8(best, bit_xor(load_some(at, count), flip));
      }
    } else {
      for (size_t row = 0; row < run.rows; ++row) {
        for (size_t column = 0; column < run.columns; ++column) {
          const Byte* at = x + row * run.row_step + column * run.column_step;
          best = max_u8(best, bit_xor(load_some(at, count), flip));
        }
      }
      if (run.rows == 0 || run.columns == 0) return bit_xor(encoder.low, encoder.flip);
    }
    if (factors.same_steps) {
      return bit_xor(min_u8(max_u8(best, encoder.low), encoder.high), encoder.flip);
    }
    Ints wide[4];
    spread_bytes(best, wide);
    return requantize_spread(wide, factors.x.zero, factors, encoder);
  }
};

struct AveragePool {
  QK_INLINE static Ints reduce(const PoolFactors& factors, const Encoder& encoder,
                               const PoolRun& run, const Byte* x, size_t count) {
    Floats sums[4] = {splat(0.0F), splat(0.0F), splat(0.0F), splat(0.0F)};
    Ints wide[4];
    for (size_t row = 0; row < run.rows; ++row) {
      for (size_t column = 0; column < run.columns; ++column) {
        const Byte* at = x + row * run.row_step + column * run.column_step;
        spread_bytes(bit_xor(load_some(at, count), splat8(factors.x.flip)), wide);
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) {
          const Floats steps = to_floats(sub32(wide[i], splat32(factors.x.zero)));
          sums[i] = add(sums[i], mul(steps, splat(factors.x_scale)));
        }
      }
    }
    // The zero point goes in before the rounding, and the encoder adds it again.
    const std::int32_t zero_point = factors.codes.zero - factors.codes.flip;
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      const Floats steps = div(div(sums[i], splat(factors.divisor)), splat(factors.y_scale));
      const Ints code = round_to_ints(add(steps, to_floats(splat32(zero_point))));
      wide[i] = sub32(max32(code, splat32(-32768)), splat32(zero_point));
    }
    return encode_by_halves(wide, encoder);
  }
};

// `vectors` registers of channels from `channel`, each of `count` bytes.
template <size_t vectors>
QK_INLINE void average_globally(const PoolFactors& factors, const PoolRun& run, size_t channel,
                                size_t count) {
  constexpr size_t most_in_16_bits = 257;  // 257 * 255 = 65535
  const Ints flip = splat8(factors.x.flip);
  Ints sums[vectors][4];
  QK_UNROLL
  for (size_t i = 0; i < 4 * vectors; ++i) sums[i / 4][i % 4] = splat32(0);
  for (size_t row = 0; row < run.rows; ++row) {
    for (size_t first = 0; first < run.columns; first += most_in_16_bits) {
      // Whole words sum to even + 256 * odd, from which the odd bytes' own sum recovers the even.
      Ints words[vectors];
      Ints odd[vectors];
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v) words[v] = odd[v] = splat32(0);
      for (size_t column = first; column < lesser(first + most_in_16_bits, run.columns); ++column) {
        const Byte* at = run.x + row * run.row_step + column * run.column_step + channel;
        QK_UNROLL
        for (size_t v = 0; v < vectors; ++v) {
          const Ints codes = bit_xor(load_some(at + v * vector_bytes, count), flip);
          words[v] = add16(words[v], codes);
          odd[v] = add16(odd[v], high_bytes(codes));
        }
      }
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v) {
        const Ints even = sub16(words[v], shift_left16(odd[v], 8));
        Ints wide[4];
        spread_words(zip_low16(even, odd[v]), zip_high16(even, odd[v]), wide);
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) sums[v][i] = add32(sums[v][i], wide[i]);
      }
    }
  }
  const std::int32_t zero = static_cast<std::int32_t>(run.rows * run.columns) * factors.x.zero;
  for (size_t v = 0; v < vectors; ++v) {
    store_some(run.y + channel + v * vector_bytes,
               requantize_spread(sums[v], zero, factors, encoder_for(factors.codes)), count);
  }
}

// For one pixel of output. Several registers at a time use whole cache lines.
inline void global_average_run(const PoolFactors& factors, const PoolRun& run) {
  if (run.channels < vector_bytes) return average_globally<1>(factors, run, 0, run.channels);
  size_t channel = 0;
  for (; channel + 4 * vector_bytes <= run.channels; channel += 4 * vector_bytes)
    average_globally<4>(factors, run, channel, vector_bytes);
  for (; channel < run.channels; channel += vector_bytes)
    average_globally<1>(factors, run, lesser(channel, run.channels - vector_bytes), vector_bytes);
}

template <class Pool>
inline void pool_run(const PoolFactors& given_factors, const PoolRun& given_run) {
  // Local copies, which stores to y cannot alias.
  const PoolFactors factors = given_factors;
  const PoolRun run = given_run;
  const Encoder encoder = encoder_for(factors.codes);
  for (size_t pixel = 0; pixel < run.pixels; ++pixel) {
    const Byte* x = run.x + pixel * run.x_pixel_step;
    Byte* y = run.y + pixel * run.y_pixel_step;
    if (run.channels < vector_bytes) {
      store_some(y, Pool::reduce(factors, encoder, run, x, run.channels), run.channels);
      continue;
    }
    for (size_t next = 0; next < run.channels; next += vector_bytes) {
      const size_t channel = lesser(next, run.channels - vector_bytes);
      store(y + channel, Pool::reduce(factors, encoder, run, x + channel, vector_bytes));
    }
  }
}

inline void maximum_run(const PoolFactors& factors, const PoolRun& run) {
  if (run.rows == 3 && run.columns == 3) return pool_run<MaximumPool<3>>(factors, run);
  if (run.rows == 2 && run.columns == 2) return pool_run<MaximumPool<2>>(factors, run);
  pool_run<MaximumPool<0>>(factors, run);
}

inline constexpr PoolKernels pool_kernels{maximum_run, pool_run<AveragePool>, global_average_run};
