// Every form takes the same steps, each over a whole buffer, so that no row waits for the one
// before:
//
//   codes -> distances below the largest -> exponentials -> sums -> multipliers -> codes
struct SoftmaxBuffers {
  alignas(cache_line) Byte distances[softmax_capacity + cache_line];
  alignas(cache_line) std::int32_t terms[softmax_capacity + cache_line];
};

// Fills whole registers of terms, from the first `count` distances.
template <class Table>
QK_NOINLINE void look_up_terms(const Table& table, SoftmaxBuffers& buffers, size_t count) {
  store(buffers.distances + count, splat32(0));
  if constexpr (has_word_tables) {
    for (size_t i = 0; i < count; i += vector_bytes) {
      const Ints bytes = scramble(load(buffers.distances + i));
      QK_UNROLL
      for (size_t half = 0; half < 2; ++half) {
        const Ints words = half == 0 ? zip_low8(bytes, splat32(0)) : zip_high8(bytes, splat32(0));
        const Ints low = look_up_words(table.low, words);
        const Ints high = look_up_words(table.high, words);
        store(buffers.terms + i + 2 * half * lanes, zip_low16(low, high));
        store(buffers.terms + i + (2 * half + 1) * lanes, zip_high16(low, high));
      }
    }
  } else {
    // Plain loads beat AVX2's gather.
    for (size_t i = 0; i < round_up(count, vector_bytes); i += 8) {
      const Byte* const distances = untraced(buffers.distances + i);
      QK_UNROLL
      for (size_t j = 0; j < 8; ++j) buffers.terms[i + j] = table.whole[distances[j]];
    }
  }
}

QK_INLINE Ints normalized(const std::int32_t* terms, const Floats (&multipliers)[4],
                          const Encoder& encoder) {
  Ints steps[4];
  QK_UNROLL
  for (size_t v = 0; v < 4; ++v)
    steps[v] = round_to_ints(mul(to_floats(load(terms + v * lanes)), multipliers[v]));
  return unscramble(encode_by_halves<false>(steps, encoder));
}

QK_INLINE Floats multipliers_for(Floats sums, float y_scale) {
  return finite(div(splat(1.0F), mul(sums, splat(y_scale))));
}

// In the steps of a row, the last register overlaps the one before.

inline Byte largest_of_row(const Byte* x, size_t count, Byte flip) {
  const Ints flips = splat8(flip);
  if (count < vector_bytes)
    return largest_u8(bit_and(bit_xor(load_some(x, count), flips), leading_ones(count)));
  Ints best = bit_xor(load(x + count - vector_bytes), flips);
  for (size_t i = 0; i + vector_bytes < count; i += vector_bytes)
    best = max_u8(best, bit_xor(load(x + i), flips));
  return largest_u8(best);
}

// No code is above the largest, so no byte borrows from the next.
QK_INLINE void distances_of_row(const Byte* x, size_t count, Byte flip, Byte largest,
                                Byte* distances) {
  for (size_t next = 0; next < count; next += vector_bytes) {
    const size_t i = count < vector_bytes ? 0 : lesser(next, count - vector_bytes);
    store(distances + i, sub32(splat8(largest), bit_xor(load_some(x + i, count), splat8(flip))));
  }
}

QK_INLINE std::int64_t sum_of_row(const std::int32_t* terms, size_t count) {
  constexpr size_t most_in_32_bits = 240;
  std::int64_t total = 0;
  for (size_t first = 0; first < count; first += most_in_32_bits) {
    const size_t end = lesser(count, first + most_in_32_bits);
    Ints sum = splat32(0);
    size_t i = first;
    for (; i + lanes <= end; i += lanes) sum = add32(sum, load(terms + i));
    if (i != end) sum = add32(sum, bit_and(load(terms + i), leading_ones(4 * (end - i))));
    total += sum32(sum);
  }
  return total;
}

QK_INLINE void normalize_row(const std::int32_t* terms, size_t count, float multiplier,
                             const Encoder& encoder, Byte* y) {
  const Floats same[4] = {splat(multiplier), splat(multiplier), splat(multiplier),
                          splat(multiplier)};
  for (size_t next = 0; next < count; next += vector_bytes) {
    const size_t i = count < vector_bytes ? 0 : lesser(next, count - vector_bytes);
    store_some(y + i, normalized(terms + i, same, encoder), count);
  }
}

inline void softmax_along_rows(const SoftmaxConstants& c, const SoftmaxMatrix& given) {
  const SoftmaxMatrix m = given;  // Stores cannot alias a local copy.
  const Encoder encoder = encoder_for(c.codes);
  const size_t group = softmax_capacity / m.length;
  SoftmaxBuffers buffers;
  float factors[softmax_capacity / short_softmax + lanes];
  for (size_t first = 0; first < m.count; first += group) {
    const size_t rows = lesser(group, m.count - first);
    for (size_t row = 0; row < rows; ++row) {
      const Byte* const x = m.x + (first + row) * m.x_stride;
      distances_of_row(x, m.length, c.x_flip, largest_of_row(x, m.length, c.x_flip),
                       buffers.distances + row * m.length);
    }
    look_up_terms(c.exponentials, buffers, rows * m.length);
    // A row's last loads may reach a register past the end.
    for (size_t v = 0; v < 4; ++v) store(buffers.terms + rows * m.length + v * lanes, splat32(0));
    store(factors + rows, splat(1.0F));
    for (size_t row = 0; row < rows; ++row)
      factors[row] = static_cast<float>(sum_of_row(buffers.terms + row * m.length, m.length));
    for (size_t row = 0; row < rows; row += lanes)
      store(factors + row, multipliers_for(load_floats(factors + row), c.y_scale));
    for (size_t row = 0; row < rows; ++row)
      normalize_row(buffers.terms + row * m.length, m.length, factors[row], encoder,
                    m.y + (first + row) * m.y_stride);
  }
}

inline std::int64_t sum_of_part(const SoftmaxConstants& c, Byte largest, const Byte* x,
                                size_t count) {
  SoftmaxBuffers buffers;
  distances_of_row(x, count, c.x_flip, largest, buffers.distances);
  look_up_terms(c.exponentials, buffers, count);
  return sum_of_row(buffers.terms, count);
}

inline void normalize_part(const SoftmaxConstants& c, Byte largest, float multiplier, const Byte* x,
                           Byte* y, size_t count) {
  SoftmaxBuffers buffers;
  distances_of_row(x, count, c.x_flip, largest, buffers.distances);
  look_up_terms(c.exponentials, buffers, count);
  normalize_row(buffers.terms, count, multiplier, encoder_for(c.codes), y);
}

// The terms of `rows` rows of one register's columns, of which `count` are there.
QK_INLINE void terms_of_columns(const SoftmaxConstants& c, const Byte* x, size_t stride,
                                size_t rows, size_t count, Ints largest, SoftmaxBuffers& buffers) {
  const Ints flips = splat8(c.x_flip);
  for (size_t row = 0; row < rows; ++row) {
    store(buffers.distances + row * vector_bytes,
          sub32(largest, bit_xor(load_some(x + row * stride, count), flips)));
  }
  look_up_terms(c.exponentials, buffers, rows * vector_bytes);
}

inline void softmax_down_columns(const SoftmaxConstants& c, const SoftmaxMatrix& given) {
  constexpr size_t group = softmax_capacity / vector_bytes;  // Their sum fits int32.
  const SoftmaxMatrix m = given;
  const Encoder encoder = encoder_for(c.codes);
  const Ints flips = splat8(c.x_flip);
  const Ints low_word = splat32(0xFFFF);
  SoftmaxBuffers buffers;
  for (size_t column = 0; column < m.count; column += vector_bytes) {
    const size_t count = m.count - column;
    const Byte* const x = m.x + column;
    Ints largest = splat32(0);
    for (size_t row = 0; row < m.length; ++row)
      largest = max_u8(largest, bit_xor(load_some(x + row * m.x_stride, count), flips));

    // A sum is 2^16 * high + low.
    Ints high[4] = {splat32(0), splat32(0), splat32(0), splat32(0)};
    Ints low[4] = {splat32(0), splat32(0), splat32(0), splat32(0)};
    for (size_t first = 0; first < m.length; first += group) {
      const size_t rows = lesser(group, m.length - first);
      terms_of_columns(c, x + first * m.x_stride, m.x_stride, rows, count, largest, buffers);
      for (size_t row = 0; row < rows; ++row) {
        QK_UNROLL
        for (size_t v = 0; v < 4; ++v)
          low[v] = add32(low[v], load(buffers.terms + row * vector_bytes + v * lanes));
      }
      QK_UNROLL
      for (size_t v = 0; v < 4; ++v) {
        high[v] = add32(high[v], shift_right32(low[v], 16));
        low[v] = bit_and(low[v], low_word);
      }
    }
    Floats multipliers[4];
    QK_UNROLL
    for (size_t v = 0; v < 4; ++v)
      multipliers[v] = multipliers_for(
          add(mul(to_floats(high[v]), splat(65536.0F)), to_floats(low[v])), c.y_scale);

    for (size_t first = 0; first < m.length; first += group) {
      const size_t rows = lesser(group, m.length - first);
      if (m.length > group)
        terms_of_columns(c, x + first * m.x_stride, m.x_stride, rows, count, largest, buffers);
      for (size_t row = 0; row < rows; ++row) {
        store_some(m.y + (first + row) * m.y_stride + column,
                   normalized(buffers.terms + row * vector_bytes, multipliers, encoder), count);
      }
    }
  }
}

inline constexpr SoftmaxKernels softmax_kernels{softmax_along_rows, softmax_down_columns,
                                                largest_of_row, sum_of_part, normalize_part};
