// A windowed pool is a class that reduces `count` channels, up to a register's worth, over a
// window. Where one has a `side`, that is of a square window, whose taps are unrolled. 0 is any
// window.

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

// The sums of each byte of some registers. Whole words add up to even + 256 * odd, from which the
// odd bytes' own sum recovers the even.
struct ByteSums {
  static constexpr size_t most_taps = 257;  // 257 * 255 = 65535
  Ints words;
  Ints odd;

  QK_INLINE ByteSums() : words(splat32(0)), odd(splat32(0)) {}
  QK_INLINE void take(Ints codes) {
    words = add16(words, codes);
    odd = add16(odd, high_bytes(codes));
  }
  QK_INLINE void spread_to(Ints (&wide)[4]) const {
    const Ints even = sub16(words, shift_left16(odd, 8));
    spread_words(zip_low16(even, odd), zip_high16(even, odd), wide);
  }
};

struct LargestBytes {
  Ints best;

  QK_INLINE LargestBytes() : best(splat32(0)) {}
  QK_INLINE void take(Ints codes) { best = max_u8(best, codes); }
};

template <class Reduction, size_t side>
QK_INLINE Reduction reduce_window(const PoolRun& run, const Byte* x, Byte flip, size_t count) {
  Reduction reduction;
  if constexpr (side != 0) {
    QK_UNROLL
    for (size_t tap = 0; tap < side * side; ++tap) {
      reduction.take(
          bit_xor(load_some(x + tap / side * run.row_step + tap % side * run.column_step, count),
                  splat8(flip)));
    }
  } else {
    for (size_t row = 0; row < run.rows; ++row) {
      for (size_t column = 0; column < run.columns; ++column) {
        reduction.take(bit_xor(load_some(x + row * run.row_step + column * run.column_step, count),
                               splat8(flip)));
      }
    }
  }
  return reduction;
}

// By halves.
QK_INLINE Ints requantize_totals(Ints (&totals)[4], const PoolFactors& factors,
                                 const Encoder& encoder) {
  QK_UNROLL
  for (Ints& total : totals)
    total = round_to_ints(
        mul(to_floats(sub32(total, splat32(factors.total_of_zeros))), splat(factors.multiplier)));
  return encode_by_halves(totals, encoder);
}

template <size_t square>
struct MaximumPool {
  static constexpr size_t side = square;

  QK_INLINE static void reduce(const PoolFactors& factors, const Encoder& encoder,
                               const PoolRun& run, const Byte* x, Byte* y, size_t count) {
    const Ints best = reduce_window<LargestBytes, side>(run, x, factors.x.flip, count).best;
    if (factors.same_steps || (side == 0 && (run.rows == 0 || run.columns == 0))) {
      return store_some(y, clamp_codes(best, encoder), count);
    }
    Ints wide[4];
    spread_bytes(best, wide);
    store_some(y, requantize_totals(wide, factors, encoder), count);
  }
};

// The convention's own steps: a float sum, in order.
struct ExactAveragePool {
  static constexpr size_t side = 0;

  QK_INLINE static void reduce(const PoolFactors& factors, const Encoder& encoder,
                               const PoolRun& run, const Byte* x, Byte* y, size_t count) {
    const Spreader quarters = spreader(false);
    Floats sums[4] = {splat(0.0F), splat(0.0F), splat(0.0F), splat(0.0F)};
    for (size_t row = 0; row < run.rows; ++row) {
      for (size_t column = 0; column < run.columns; ++column) {
        const Ints codes =
            bit_xor(load_some(x + row * run.row_step + column * run.column_step, count),
                    splat8(factors.x.flip));
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) {
          const Floats steps =
              to_floats(sub32(spread(codes, i, quarters), splat32(factors.x.zero)));
          sums[i] = add(sums[i], mul(steps, splat(factors.x_scale)));
        }
      }
    }
    // The zero point goes in before the rounding, and the encoder adds it again.
    const std::int32_t zero_point = factors.codes.zero - factors.codes.flip;
    Ints steps[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      const Floats mean = div(div(sums[i], splat(factors.divisor)), splat(factors.y_scale));
      const Ints code = round_to_ints(add(mean, to_floats(splat32(zero_point))));
      steps[i] = sub32(max32(code, splat32(-32768)), splat32(zero_point));
    }
    store_some(y, encode_by_halves(steps, encoder), count);
  }
};

template <class Pool>
inline void pool_run(const PoolFactors& given_factors, const PoolRun& given_run) {
  // Local copies, which stores to y cannot alias.
  const PoolFactors factors = given_factors;
  const PoolRun run = given_run;
  const Encoder encoder = encoder_for(factors.codes);
  if ((has_masks || Pool::side == 0) && run.channels < vector_bytes) {
    for (size_t pixel = 0; pixel < run.pixels; ++pixel)
      Pool::reduce(factors, encoder, run, run.x + pixel * run.x_pixel_step,
                   run.y + pixel * run.y_pixel_step, run.channels);
    return;
  }
  for (size_t pixel = 0; pixel < run.pixels; ++pixel) {
    for (size_t next = 0; next < run.channels; next += vector_bytes) {
      const size_t channel = lesser(next, run.channels - vector_bytes);
      Pool::reduce(factors, encoder, run, run.x + pixel * run.x_pixel_step + channel,
                   run.y + pixel * run.y_pixel_step + channel, vector_bytes);
    }
  }
}

QK_INLINE bool is_square(const PoolRun& run, size_t side) {
  return run.rows == side && run.columns == side && (has_masks || run.channels >= vector_bytes);
}

inline void maximum_run(const PoolFactors& factors, const PoolRun& run) {
  if (is_square(run, 3)) return pool_run<MaximumPool<3>>(factors, run);
  if (is_square(run, 2)) return pool_run<MaximumPool<2>>(factors, run);
  pool_run<MaximumPool<0>>(factors, run);
}

// Out of line, so that its registers are not the estimates'.
QK_NOINLINE void average_exactly(const PoolFactors& factors, const PoolRun& run, Range pixels,
                                 Range channels) {
  PoolRun part = run;
  part.x += pixels.begin * run.x_pixel_step + channels.begin;
  part.y += pixels.begin * run.y_pixel_step + channels.begin;
  part.pixels = pixels.size();
  part.channels = channels.size();
  pool_run<ExactAveragePool>(factors, part);
}

// From the register at a pixel and channel on. At a near tie, returns false and leaves them there.
template <size_t side, bool whole>
inline bool average_by_estimates(const PoolFactors& factors, const PoolRun& given,
                                 size_t& first_pixel, size_t& first_channel) {
  const PoolRun run = given;  // Stores to y cannot alias a local copy.
  const Encoder encoder = encoder_for(factors.codes);
  const Byte flip = factors.x.flip;
  const Ints zeros = splat32(factors.total_of_zeros);
  const Floats slope = splat(factors.estimate.slope);
  const Floats half = to_floats(splat32(32768 + factors.estimate.margin));
  const Ints twice_margin = splat32(2 * factors.estimate.margin);
  const size_t count = whole ? vector_bytes : lesser(vector_bytes - 1, run.channels);
  for (size_t pixel = first_pixel, next = first_channel; pixel < run.pixels; ++pixel, next = 0) {
    for (; next < run.channels; next += vector_bytes) {
      const size_t channel = lesser(next, run.channels - count);
      Ints sums[4];
      reduce_window<ByteSums, side>(run, run.x + pixel * run.x_pixel_step + channel, flip, count)
          .spread_to(sums);
      Floats means[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i)
        means[i] = estimate(to_floats(sub32(sums[i], zeros)), slope, half);
      TieWatch watch;
      const Ints first = watch.steps_of(means[0], means[1]);
      const Ints second = watch.steps_of(means[2], means[3]);
      if (watch.saw_tie(twice_margin)) {
        first_pixel = pixel;
        first_channel = next;
        return false;
      }
      store_some(run.y + pixel * run.y_pixel_step + channel, encode_words(first, second, encoder),
                 count);
    }
  }
  return true;
}

inline void average_run(const PoolFactors& factors, const PoolRun& run) {
  if (factors.estimate.margin == 0)
    return average_exactly(factors, run, {0, run.pixels}, {0, run.channels});
  constexpr size_t side_of_part = has_masks ? 3 : 0;  // Other sets load part of a register slowly.
  const bool whole = run.channels >= vector_bytes;
  auto by_estimates = whole ? average_by_estimates<0, true> : average_by_estimates<0, false>;
  if (is_square(run, 3))
    by_estimates =
        whole ? average_by_estimates<3, true> : average_by_estimates<side_of_part, false>;
  const size_t count = lesser(vector_bytes, run.channels);
  size_t pixel = 0;
  size_t next = 0;
  for (size_t misses = 0;;) {
    const size_t before = pixel * run.channels + next;
    if (by_estimates(factors, run, pixel, next)) return;
    misses = pixel * run.channels + next <= before ? misses + 1 : 1;
    const size_t channel = lesser(next, run.channels - count);
    // Three misses in a row suggest an even window at one scale, which is full of ties.
    if (misses == 3) {
      average_exactly(factors, run, {pixel, pixel + 1}, {channel, run.channels});
      if (pixel + 1 < run.pixels)
        average_exactly(factors, run, {pixel + 1, run.pixels}, {0, run.channels});
      return;
    }
    average_exactly(factors, run, {pixel, pixel + 1}, {channel, channel + count});
    next += vector_bytes;
  }
}

// Totals of a whole image. In memory they are in order.

template <size_t vectors>
QK_INLINE void move_to_totals(ByteSums (&sums)[vectors], bool first, std::int32_t* totals) {
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) {
    sums[v].words = scramble(sums[v].words);
    sums[v].odd = scramble(sums[v].odd);
    Ints wide[4];
    sums[v].spread_to(wide);
    sums[v] = ByteSums();
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i, totals += lanes)
      store(totals, first ? wide[i] : add32(wide[i], load(totals)));
  }
}

// `vectors` registers of channels from `channel`, each of `count` bytes.
template <size_t vectors, bool whole = true>
inline void sum_channels(const PoolRun& run, Byte flip, size_t channel, size_t count,
                         std::int32_t* totals) {
  ByteSums sums[vectors];
  bool first = true;
  size_t room = ByteSums::most_taps;
  for (size_t row = 0; row < run.rows; ++row) {
    const Byte* const x = run.x + row * run.row_step + channel;
    for (size_t column = 0; column < run.columns;) {
      const size_t end = lesser(run.columns, column + room);
      room -= end - column;
      for (; column < end; ++column) {
        QK_UNROLL
        for (size_t v = 0; v < vectors; ++v) {
          sums[v].take(bit_xor(load_some(x + column * run.column_step + v * vector_bytes,
                                         whole ? vector_bytes : count),
                               splat8(flip)));
        }
      }
      if (room != 0 && row + 1 < run.rows) continue;
      move_to_totals(sums, first, totals + channel);
      first = false;
      room = ByteSums::most_taps;
    }
  }
}

// Several registers at a time use whole cache lines.
inline void sum_to_totals(const PoolFactors& factors, const PoolRun& run, std::int32_t* totals) {
  const size_t count = lesser(vector_bytes, run.channels);
  if (count < vector_bytes) return sum_channels<1, false>(run, factors.x.flip, 0, count, totals);
  size_t channel = 0;
  for (; channel + 4 * vector_bytes <= run.channels; channel += 4 * vector_bytes)
    sum_channels<4>(run, factors.x.flip, channel, count, totals);
  for (; channel < run.channels; channel += vector_bytes)
    sum_channels<1>(run, factors.x.flip, lesser(channel, run.channels - count), count, totals);
}

inline void largest_to_totals(const PoolFactors& factors, const PoolRun& run,
                              std::int32_t* totals) {
  const size_t count = lesser(vector_bytes, run.channels);
  for (size_t next = 0; next < run.channels; next += vector_bytes) {
    const size_t channel = lesser(next, run.channels - count);
    Ints wide[4];
    spread_bytes(
        scramble(reduce_window<LargestBytes, 0>(run, run.x + channel, factors.x.flip, count).best),
        wide);
    for (size_t i = 0; i < 4; ++i) store(totals + channel + i * lanes, wide[i]);
  }
}

template <class Finish>
inline void encode_totals(const PoolFactors& given, const std::int32_t* totals, Byte* y,
                          size_t count) {
  const PoolFactors factors = given;
  const Encoder encoder = encoder_for(factors.codes);
  for (size_t next = 0; next < count; next += vector_bytes) {
    const size_t i = count < vector_bytes ? 0 : lesser(next, count - vector_bytes);
    const std::int32_t* const at = totals + i;
    Ints wide[4] = {load(at), load(at + lanes), load(at + 2 * lanes), load(at + 3 * lanes)};
    store_some(y + i, unscramble(Finish::codes_of(wide, factors, encoder)), count);
  }
}

struct FloatFinish {
  QK_INLINE static Ints codes_of(Ints (&totals)[4], const PoolFactors& factors,
                                 const Encoder& encoder) {
    return requantize_totals(totals, factors, encoder);
  }
};

inline constexpr PoolKernels pool_kernels{vector_bytes,
                                          has_masks,
                                          maximum_run,
                                          average_run,
                                          largest_to_totals,
                                          sum_to_totals,
                                          encode_totals<FloatFinish>};
