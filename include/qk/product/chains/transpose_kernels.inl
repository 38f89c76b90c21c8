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

inline void add_slice_forms(Byte* slices, size_t bytes) {
  static constexpr std::int32_t starts[] = {0, 0x04040404, 0x08080808, 0x0C0C0C0C};
  const Ints places = load_rows(reinterpret_cast<const Byte*>(starts), 0);
  const Ints second = add32(places, splat_from(slice_forms[1]));
  const Ints third = add32(places, splat_from(slice_forms[2]));
  for (size_t at = 0; at < bytes; at += vector_bytes) {
    const Ints first = load(slices + at);
    store(slices + bytes + at, shuffle8(first, second));
    store(slices + 2 * bytes + at, shuffle8(first, third));
  }
}

inline constexpr TransposeKernels transpose_kernels{transpose_values, add_slice_forms};
