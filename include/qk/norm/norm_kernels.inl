template <Type type>
QK_INLINE Floats reals_from(const Byte* x, Ints zero, Floats scale) {
  if (type == Type::float32) return load_floats(x);
  return mul(to_floats(sub32(type == Type::int8 ? load_s8_as32(x) : load_u8_as32(x), zero)), scale);
}

// y = x's real values, plus the floats of `other` if it has any.
template <Type type>
inline void add_reals(const RealRows& x, const RealRows& other, const FloatRows& y) {
  constexpr size_t size = size_of(type);
  const Ints zero = splat32(x.quantization.zero_point);
  const Floats scale = splat(x.quantization.scale);
  const size_t columns = y.columns;
  for (size_t row = 0; row < y.rows; ++row) {
    const Byte* const in = x.data + row * x.stride;
    const Byte* const floats = other.data + row * other.stride;
    Byte* const out = y.row(row);
    size_t i = 0;
    for (; floats != nullptr && i + lanes <= columns; i += lanes) {
      store(out + 4 * i, same_nan(add(reals_from<type>(in + size * i, zero, scale),
                                      load_floats(floats + 4 * i))));
    }
    for (; i + lanes <= columns; i += lanes) {
      const Floats value = reals_from<type>(in + size * i, zero, scale);
      store(out + 4 * i, type == Type::float32 ? same_nan(value) : value);
    }
    if (i == columns) continue;
    Byte padded[vector_bytes];
    store(padded, load_some(in + size * i, size * (columns - i)));
    Floats value = reals_from<type>(padded, zero, scale);
    if (floats != nullptr) value = add(value, load_some_floats(floats + 4 * i, columns - i));
    store_some(out + 4 * i, same_nan(value), 4 * (columns - i));
  }
}

inline void add_any_reals(const RealRows& x, const RealRows& other, const FloatRows& y) {
  if (x.type == Type::uint8) return add_reals<Type::uint8>(x, other, y);
  if (x.type == Type::int8) return add_reals<Type::int8>(x, other, y);
  add_reals<Type::float32>(x, other, y);
}

inline void rows_to_reals(const RealRows& x, const RealRows* residual, const FloatRows& y) {
  if (residual == nullptr) return add_any_reals(x, {}, y);
  if (residual->type == Type::float32) return add_any_reals(x, *residual, y);
  if (x.type == Type::float32) return add_any_reals(*residual, x, y);
  add_any_reals(x, {}, y);
  add_any_reals(*residual, {y.data, y.stride, Type::float32, {}}, y);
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

QK_INLINE void add_column_terms(float* partial, Floats terms, const float* means, size_t column) {
  if (means != nullptr) {
    terms = sub(terms, load_floats(means + column));
    terms = mul(terms, terms);
  }
  store(partial + column, add(load_floats(partial + column), terms));
}

inline void sum_norm_columns(const FloatRows& given, size_t first, const float* means,
                             StripSums& sums) {
  const FloatRows x = given;  // Stores cannot alias a local copy.
  for (size_t row = 0; row < x.rows; ++row) {
    float* const partial = sums.partial[(first + row) % partial_sums];
    const Byte* const in = x.row(row);
    size_t i = 0;
    for (; i + lanes <= x.columns; i += lanes)
      add_column_terms(partial, load_floats(in + 4 * i), means, i);
    if (i != x.columns)
      add_column_terms(partial, load_some_floats(in + 4 * i, x.columns - i), means, i);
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

QK_INLINE Floats normalized_columns(Floats x, const StripNormalization& by, size_t column) {
  return normalized(x, load_floats(by.means + column), load_floats(by.inverses + column),
                    load_floats(by.gains + column), load_floats(by.shifts + column));
}

inline void normalize_norm_columns(const FloatRows& x, const StripNormalization& by,
                                   const FloatRows& y) {
  const size_t columns = x.columns;
  for (size_t row = 0; row < x.rows; ++row) {
    const Byte* const in = x.row(row);
    Byte* const out = y.row(row);
    size_t i = 0;
    for (; i + lanes <= columns; i += lanes)
      store(out + 4 * i, normalized_columns(load_floats(in + 4 * i), by, i));
    if (i == columns) continue;
    store_some(out + 4 * i, normalized_columns(load_some_floats(in + 4 * i, columns - i), by, i),
               4 * (columns - i));
  }
}

inline constexpr NormKernels norm_kernels{rows_to_reals,       sum_norm_rows,
                                          normalize_norm_rows, sum_norm_columns,
                                          total_norm_columns,  normalize_norm_columns};
