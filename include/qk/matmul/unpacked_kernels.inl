// The last register of depths or columns ends where they do, and so may overlap the one before it.

// A few depths go through all the columns at a time, so that b is read nearly in order.
inline void multiply_by_rows(const UnpackedProduct& given) {
  constexpr size_t lines_at_once = 16;
  const UnpackedProduct p = given;  // Stores cannot alias a local copy.
  const Ints flip = splat8(p.flip);
  const Ints none = splat32(0);
  const size_t registers = divide_up(p.width, vector_bytes);
  PairSums held[widest_unpacked / vector_bytes][4];
  for (size_t first = 0; first < p.depth; first += lines_at_once) {
    const size_t end = lesser(first + lines_at_once, p.depth);
    for (size_t index = 0; index < registers; ++index) {
      const Byte* column = p.b + lesser(index * vector_bytes, p.width - vector_bytes);
      PairSums sums[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) sums[i] = first != 0 ? held[index][i] : as_pair_sums(none);
      for (size_t line = first; line < end; line += 2) {
        const Byte* from = column + line * p.stride;
        QK_UNROLL
        for (size_t i = 0; i < 2; ++i) prefetch(address_of(from) + (lines_at_once + i) * p.stride);
        const Ints upper = bit_xor(load(from), flip);
        const Ints lower = bit_xor(load(line + 1 < end ? from + p.stride : from), flip);
        const Ints factors = splat_from(p.row + line);
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) {
          const Ints pairs = i < 2 ? zip_low8(upper, lower) : zip_high8(upper, lower);
          sums[i] = add_dot16(sums[i], i % 2 == 0 ? zip_low8(pairs, none) : zip_high8(pairs, none),
                              factors);
        }
      }
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) held[index][i] = sums[i];
    }
  }
  for (size_t index = 0; index < registers; ++index) {
    std::int32_t* to = p.sums + lesser(index * vector_bytes, p.width - vector_bytes);
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      store_rows(reinterpret_cast<Byte*>(to + 4 * i), 64, total(held[index][i]));
  }
}

// Lane i gets the sum of all lanes of register i.
template <size_t count>
QK_INLINE Ints sum_each(const Ints (&v)[count]) {
  if constexpr (count == 1) {
    return v[0];
  } else {
    Ints halved[count / 2];
    QK_UNROLL
    for (size_t i = 0; i < count / 2; ++i)
      halved[i] = add32(even_lanes(v[2 * i], v[2 * i + 1]), odd_lanes(v[2 * i], v[2 * i + 1]));
    return sum_each(halved);
  }
}

// Each lane has a column.
inline void multiply_by_columns(const UnpackedProduct& given) {
  constexpr size_t step = 2 * lanes;
  const UnpackedProduct p = given;
  const Ints flip = splat16(p.flip);
  const size_t last = p.depth - step;
  const Ints overlap = leading_ones(2 * (round_up(p.depth, step) - p.depth));
  const Ints last_factors = bit_and(load(p.row + last), bit_xor(overlap, splat32(-1)));
  for (size_t next = 0; next < p.width; next += lanes) {
    const size_t first = lesser(next, p.width - lanes);
    const Byte* const columns = p.b + first * p.stride;
    PairSums sums[lanes];
    QK_UNROLL
    for (PairSums& sum : sums) sum = as_pair_sums(splat32(0));
    for (size_t at = 0; at < p.depth; at += step) {
      const Ints factors = at < last ? load(p.row + at) : last_factors;
      const Byte* from = columns + lesser(at, last);
      QK_UNROLL
      for (size_t i = 0; i < lanes; ++i) {
        if (i != 0 && i % 4 == 0) from = untraced(from + 4 * p.stride);
        sums[i] = add_dot16(sums[i], bit_xor(load_u8_as16(from + i % 4 * p.stride), flip), factors);
      }
      // If the columns are joined, this asks for the next but one of these blocks, in order.
      QK_UNROLL
      for (size_t i = 0; i < lanes * step; i += cache_line)
        prefetch(address_of(columns) + lanes * (2 * p.stride + at) + i);
    }
    Ints totals[lanes];
    QK_UNROLL
    for (size_t i = 0; i < lanes; ++i) totals[i] = total(sums[i]);
    store(p.sums + first, sum_each(totals));
  }
}

inline constexpr UnpackedKernels unpacked_kernels{multiply_by_rows, multiply_by_columns, lanes};
