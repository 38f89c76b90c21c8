// What the columns of one register share.
struct FloatFactors {
  Ints starts;
  Floats multipliers;
  Floats offsets;

  QK_INLINE static FloatFactors at(const ColumnConstants& constants, size_t column) {
    return {load(constants.starts + column), load_floats(constants.multipliers + column),
            load_floats(constants.offsets + column)};
  }
  [[nodiscard]] QK_INLINE Floats apply(Ints sums) const {
    return add(scaled(add32(sums, starts), multipliers), offsets);
  }
};

// Some registers of some rows. Their constants stay in registers while the rows go by. It stores
// the first `bytes` of each.
template <size_t across>
QK_INLINE void write_float_columns(const std::int32_t* sums, size_t stride, size_t rows,
                                   const ColumnConstants& constants, size_t column, Target y,
                                   size_t bytes = vector_bytes) {
  FloatFactors factors[across];
  QK_UNROLL
  for (size_t v = 0; v < across; ++v) factors[v] = FloatFactors::at(constants, column + v * lanes);
  const Floats low = splat(constants.low);
  const Floats high = splat(constants.high);
  for (; rows != 0; --rows, sums += stride, y.data += y.stride) {
    QK_UNROLL
    for (size_t v = 0; v < across; ++v) {
      const size_t at = column + v * lanes;
      store_some(y.data + 4 * at, as_ints(clamp(factors[v].apply(load(sums + at)), low, high)),
                 bytes);
    }
  }
}

// A few rows go at a time, so that y is written nearly in order. The last register of each may
// overlap its neighbour.
inline void write_floats(const std::int32_t* sums, size_t stride, size_t rows, size_t width,
                         const ColumnConstants& given, Target y) {
  constexpr size_t together = 8;
  const ColumnConstants constants = given;  // Stores cannot alias a local copy.
  if (width < lanes) return write_float_columns<1>(sums, stride, rows, constants, 0, y, 4 * width);
  for (size_t row = 0; row < rows; row += together) {
    const size_t count = lesser(together, rows - row);
    const Target to{y.data + row * y.stride, y.stride};
    size_t i = 0;
    for (; i + 2 * lanes <= width; i += 2 * lanes)
      write_float_columns<2>(sums + row * stride, stride, count, constants, i, to);
    for (; i < width; i += lanes) {
      write_float_columns<1>(sums + row * stride, stride, count, constants,
                             lesser(i, width - lanes), to);
    }
  }
}

inline constexpr FloatWriter float_writer = write_floats;
