namespace cache {

inline std::int32_t largest_magnitude(const Plane& x, size_t rows, size_t count) {
  const Ints magnitude = splat32(INT32_MAX);
  const size_t stride = x.column_stride;
  const size_t whole = stride == 4 ? count / lanes * lanes : 0;
  Ints best = splat32(0);
  for (size_t row = 0; row < rows && whole != count; ++row) {
    for (size_t i = whole; i < count; i += lanes) {
      const Floats values =
          load_spaced(x.data + row * x.row_stride + i * stride, stride, count - i);
      best = max32(best, bit_and(as_ints(values), magnitude));
    }
  }
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < whole; i += lanes)
      best = max32(best, bit_and(load(x.data + row * x.row_stride + 4 * i), magnitude));
  }
  QK_UNROLL
  for (size_t left = lanes; left > 1; left /= 2)
    best = max32(even_lanes(best, best), odd_lanes(best, best));
  return bits_as<std::int32_t>(lane_zero(as_floats(best)));
}

// Two registers of values that fit 16 bits, in order.
QK_INLINE Ints narrowed(Ints a, Ints b) {
  return bit_or(bit_and(even_lanes(a, b), splat32(0xFFFF)), shift_left32(odd_lanes(a, b), 16));
}

inline void quantize_words(const Byte* x, size_t stride, size_t count, float factor,
                           std::int16_t* to) {
  size_t i = 0;
  for (; stride == 4 && i + 2 * lanes <= count; i += 2 * lanes) {
    store(to + i, narrowed(round_to_ints(mul(load_floats(x + 4 * i), splat(factor))),
                           round_to_ints(mul(load_floats(x + 4 * (i + lanes)), splat(factor)))));
  }
  for (; i < round_up(count, 32); i += 2 * lanes) {
    Ints words[2];
    QK_UNROLL
    for (size_t half = 0; half < 2; ++half) {
      const size_t at = i + half * lanes;
      words[half] =
          at < count
              ? round_to_ints(mul(load_spaced(x + at * stride, stride, count - at), splat(factor)))
              : splat32(0);
    }
    store(to + i, narrowed(words[0], words[1]));
  }
}

inline void interleave_codes(const std::int16_t* codes, size_t count, size_t place, Byte* pairs) {
  const size_t bytes = 2 * round_up(count, 16);
  for (size_t i = 0; i < bytes; i += vector_bytes) {
    const Ints own = bit_and(load(codes + i / 2), splat16(0xFF));
    const Ints both = place == 0 ? own
                                 : bit_or(shift_left16(own, 8),
                                          bit_and(load_some(pairs + i, bytes - i), splat16(0xFF)));
    store_some(pairs + i, both, bytes - i);
  }
}

// Each step goes over several rows, so that none waits for its own reduction.
inline void weigh(const CacheSpan& given) {
  constexpr size_t group = 6;
  const CacheSpan span = given;  // Stores cannot alias a local copy.
  const size_t width = lesser(cache_span, span.rows[span.count - 1].visible - span.first_key);
  for (size_t first = 0; first < span.count; first += group) {
    const size_t count = lesser(group, span.count - first);
    CacheRow* const rows = span.rows + first;
    float* const scores = span.scores + first * span.stride;
    size_t keys[group];
    Floats found[group];
    for (size_t i = 0; i < count; ++i) {
      keys[i] = lesser(cache_span, rows[i].visible - span.first_key);
      const Byte* const mask =
          rows[i].mask != nullptr ? rows[i].mask + span.first_key * span.mask_stride : nullptr;
      found[i] = prepare_row(scores + i * span.stride, keys[i],
                             {span.key_scales, rows[i].scale, mask, span.mask_stride},
                             splat(rows[i].largest));
    }
    for (size_t i = 0; i < count; ++i) {
      const Floats decay = exp_nonpositive(sub(splat(rows[i].largest), found[i]));
      const Floats sum = exponentiate_row(scores + i * span.stride, keys[i], found[i]);
      rows[i].largest = lane_zero(found[i]);
      rows[i].total = lane_zero(add_product(sum, splat(rows[i].total), decay));
      rows[i].decay = lane_zero(decay);
    }
    for (size_t i = 0; i < count; ++i) {
      float* const row = scores + i * span.stride;
      Floats best[2] = {splat(least_cache_range), splat(least_cache_range)};

      for (size_t key = 0; key < keys[i]; key += 2 * lanes) {
        QK_UNROLL
        for (size_t half = 0; half < 2; ++half) {
          const size_t at = key + half * lanes;
          const Floats weight = mul(load_floats(row + at), load_floats(span.value_scales + at));
          store(row + at, weight);
          best[half] = max_or_second(weight, best[half]);
        }
      }
      const Floats range = greatest_of_lanes(max_or_second(best[0], best[1]));
      found[i] = div(splat(32767.0F), range);
      rows[i].step = lane_zero(div(range, splat(32767.0F)));
    }
    for (size_t i = 0; i < count; ++i) {
      const float* const row = scores + i * span.stride;
      std::int16_t* const weights = span.weights + (first + i) * span.stride;
      const Floats factor = found[i];
      size_t key = 0;
      for (const size_t end = keys[i]; key < end; key += 2 * lanes) {
        store(weights + key,
              narrowed(round_small_to_ints(mul(load_floats(row + key), factor)),
                       round_small_to_ints(mul(load_floats(row + key + lanes), factor))));
      }
      for (; key < width; key += 2 * lanes) store(weights + key, splat32(0));
    }
  }
}

inline void merge(const CacheRow& row, const std::int32_t* sums, float* results, size_t count) {
  const Floats decay = splat(row.decay);
  const Floats step = splat(row.step);
  for (size_t i = 0; i < count; i += lanes)
    store(results + i,
          add_product(mul(load_floats(results + i), decay), to_floats(load(sums + i)), step));
}

inline void finish_row(const CacheRow& row, const float* results, Byte* y, size_t count) {
  const Floats factor = reciprocal_of_total(splat(row.total));
  for (size_t i = 0; i < count; i += lanes)
    store_some(y + 4 * i, same_nan(mul(load_floats(results + i), factor)), 4 * (count - i));
}

}  // namespace cache

inline constexpr CacheKernels cache_kernels{cache::largest_magnitude,
                                            cache::quantize_words,
                                            cache::interleave_codes,
                                            cache::weigh,
                                            cache::merge,
                                            cache::finish_row};
