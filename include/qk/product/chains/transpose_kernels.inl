inline void transpose_values(const Transposition& given) {
  const Transposition t = given;  // Stores cannot alias a local copy.
  for (size_t row = 0; row < t.rows; row += 8) {
    const Byte* from = t.from + row * t.from_stride;
    Byte* to = t.to + 4 * row;
    for (size_t column = 0; column < t.columns; column += 4, from += 16, to += 4 * t.to_stride) {
      Ints v[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) v[i] = load_rows(from + i * t.from_stride, 4 * t.from_stride);
      transpose(v);
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) store(to + i * t.to_stride, v[i]);
    }
  }
}

inline constexpr TransposeKernels transpose_kernels{transpose_values};
