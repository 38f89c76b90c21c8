// Four rows of a register of columns, from sums whose registers run along the rows.
QK_INLINE void write_four_transposed_rows(const std::int32_t* sums,
                                          const ColumnConstants& constants, size_t column,
                                          bool clamps, Target y) {
  constexpr size_t stride = 4 * transposed_rows;
  const Byte* from = reinterpret_cast<const Byte*>(sums) + column * stride;
  Ints v[4];
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) v[i] = load_rows(from + i * stride, 4 * stride);
  transpose_fours(v);
  const FloatFactors factors = FloatFactors::at(constants, column);
  Floats real[4];
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) real[i] = factors.apply(v[i]);
  if (QK_RARELY(clamps)) {
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      real[i] = clamp(real[i], splat(constants.low), splat(constants.high));
  }
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) store(y.data + i * y.stride + 4 * column, real[i]);
}

inline void write_transposed_floats(const std::int32_t* sums, size_t /*stride*/, size_t rows,
                                    size_t width, const ColumnConstants& given, Target y) {
  constexpr size_t together = 4;
  const ColumnConstants constants = given;  // Stores cannot alias a local copy.
  const bool clamps = constants.low >= -FLT_MAX || constants.high <= FLT_MAX;
  const size_t last = width - lesser(width, lanes);
  for (size_t row = 0; row < rows; row += together, y.data += together * y.stride) {
    alignas(cache_line) Byte edge[together][4 * value_span];
    const bool whole = rows - row >= together && width >= lanes;
    const Target to = whole ? y : Target{edge[0], sizeof edge[0]};
    for (size_t column = 0; column < width; column += lanes)
      write_four_transposed_rows(sums + row, constants, lesser(column, last), clamps, to);
    if (!whole) copy_rows(y, edge[0], sizeof edge[0], lesser(together, rows - row), 4 * width);
  }
}

inline constexpr FloatWriter transposed_float_writer = write_transposed_floats;
