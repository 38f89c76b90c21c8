// A register of real values from `column` on, of which `count` are there.
QK_INLINE Floats reals_at(const RealRows& x, size_t column, size_t count) {
  if (x.type == Type::float32) return load_some_floats(x.data + 4 * column, count);
  const Byte* codes = x.data + column;
  Byte padded[vector_bytes];
  if (count < lanes) {
    store(padded, load_some(codes, count));
    codes = padded;
  }
  const Ints wide = x.type == Type::int8 ? load_s8_as32(codes) : load_u8_as32(codes);
  return mul(to_floats(sub32(wide, splat32(x.quantization.zero_point))),
             splat(x.quantization.scale));
}

inline void rows_to_reals(const RealRows& given, const RealRows* residual, const FloatRows& y) {
  const size_t columns = y.columns;
  const bool adds = residual != nullptr;
  for (size_t row = 0; row < y.rows; ++row) {
    RealRows a = given;  // Stores to y cannot alias local copies.
    RealRows b = adds ? *residual : given;
    a.data += row * a.stride;
    b.data += row * b.stride;
    Byte* const out = y.row(row);
    size_t i = 0;
    if (adds && a.type == Type::float32 && b.type == Type::float32) {
      for (; i + lanes <= columns; i += lanes)
        store(out + 4 * i, same_nan(add(load_floats(a.data + 4 * i), load_floats(b.data + 4 * i))));
    }
    for (; i < columns; i += lanes) {
      Floats value = reals_at(a, i, columns - i);
      if (adds) value = add(value, reals_at(b, i, columns - i));
      store_some(out + 4 * i, same_nan(value), 4 * (columns - i));
    }
  }
}

inline void sum_norm_rows(const FloatRows& piece, const float* means, double* totals) {
  for (size_t row = 0; row < piece.rows; ++row) {
    const float sum = means != nullptr
                          ? sum_of_piece<true>(piece.row(row), piece.columns, splat(means[row]))
                          : sum_of_piece<false>(piece.row(row), piece.columns, splat(0.0F));
    totals[row] = exact_add<double>(totals[row], sum);
  }
}

QK_INLINE Floats normalized(Floats x, Floats mean, Floats inverse, Floats gain, Floats shift) {
  return same_nan(add(mul(mul(sub(x, mean), inverse), gain), shift));
}

template <bool gains, bool shifts>
inline void normalize_rows_with(const FloatRows& x, const RowNormalization& by,
                                const FloatRows& y) {
  const size_t columns = x.columns;
  for (size_t row = 0; row < x.rows; ++row) {
    const Byte* const in = x.row(row);
    Byte* const out = y.row(row);
    const float* const gain = by.gain.values + row * by.gain.row_step;
    const float* const shift = by.shift.values + row * by.shift.row_step;
    const Floats mean = splat(by.means[row]);
    const Floats inverse = splat(by.inverses[row]);
    const Floats one_gain = as_floats(splat_from(gain));
    const Floats one_shift = as_floats(splat_from(shift));
    size_t i = 0;
    for (; i + lanes <= columns; i += lanes) {
      store(out + 4 * i, normalized(load_floats(in + 4 * i), mean, inverse,
                                    gains ? load_floats(gain + i) : one_gain,
                                    shifts ? load_floats(shift + i) : one_shift));
    }
    const size_t left = columns - i;
    if (left == 0) continue;
    store_some(out + 4 * i,
               normalized(load_some_floats(in + 4 * i, left), mean, inverse,
                          gains ? load_some_floats(gain + i, left) : one_gain,
                          shifts ? load_some_floats(shift + i, left) : one_shift),
               4 * left);
  }
}

inline void normalize_norm_rows(const FloatRows& x, const RowNormalization& by,
                                const FloatRows& y) {
  if (by.gain.by_column && by.shift.by_column) return normalize_rows_with<true, true>(x, by, y);
  if (by.gain.by_column) return normalize_rows_with<true, false>(x, by, y);
  if (by.shift.by_column) return normalize_rows_with<false, true>(x, by, y);
  normalize_rows_with<false, false>(x, by, y);
}

inline void sum_norm_columns(const FloatRows& given, size_t first, const float* means,
                             StripSums& sums) {
  const FloatRows x = given;
  for (size_t row = 0; row < x.rows; ++row) {
    float* const partial = sums.partial[(first + row) % partial_sums];
    for (size_t i = 0; i < x.columns; i += lanes) {
      Floats term = load_some_floats(x.row(row) + 4 * i, x.columns - i);
      if (means != nullptr) {
        term = sub(term, load_floats(means + i));
        term = mul(term, term);
      }
      store(partial + i, add(load_floats(partial + i), term));
    }
  }
}

inline void total_norm_columns(StripSums& sums, size_t columns, double* totals) {
  for (size_t i = 0; i < columns; i += lanes) {
    for (size_t half = partial_sums / 2; half != 0; half /= 2) {
      for (size_t p = 0; p < half; ++p) {
        float* const lower = sums.partial[p] + i;
        float* const upper = sums.partial[p + half] + i;
        store(lower, add(load_floats(lower), load_floats(upper)));
        store(upper, splat(0.0F));
      }
    }
    for (size_t column = i; column < lesser(i + lanes, columns); ++column)
      totals[column] = exact_add<double>(totals[column], sums.partial[0][column]);
    store(sums.partial[0] + i, splat(0.0F));
  }
}

inline void normalize_norm_columns(const FloatRows& x, const StripNormalization& by,
                                   const FloatRows& y) {
  const size_t columns = x.columns;
  for (size_t row = 0; row < x.rows; ++row) {
    const Byte* const in = x.row(row);
    Byte* const out = y.row(row);
    for (size_t i = 0; i < columns; i += lanes) {
      store_some(out + 4 * i,
                 normalized(load_some_floats(in + 4 * i, columns - i), load_floats(by.means + i),
                            load_floats(by.inverses + i), load_floats(by.gains + i),
                            load_floats(by.shifts + i)),
                 4 * (columns - i));
    }
  }
}

inline constexpr NormKernels norm_kernels{rows_to_reals,       sum_norm_rows,
                                          normalize_norm_rows, sum_norm_columns,
                                          total_norm_columns,  normalize_norm_columns};
