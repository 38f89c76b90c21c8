// Transposing by perfect shuffles. Zipping the first half of N bytes with the second half moves
// byte i to 2i mod (N - 1). In a matrix of R rows and C columns, byte r * C + c belongs at c * R +
// r, which is R times its place mod (N - 1). So log2(R) shuffles transpose it, whatever C is:
//
//   a0 b0 c0 a1 b1 c1 | a2 b2 c2 a3 b3 c3       4 pixels of 3 channels
//   a0 a2 b0 b2 c0 c2 | a1 a3 b1 b3 c1 c3       one shuffle
//   a0 a1 a2 a3 b0 b1 | b2 b3 c0 c1 c2 c3       two: 3 planes of 4
//
// Each 128 bits of a register works on a matrix of its own.

inline constexpr size_t matrices_at_once = vector_bytes / 16;

// 16 by 16 bytes. The steps lead from one 128 bits' matrix to the next.
QK_NOINLINE void transpose_squares(const ByteTransposition& t, size_t row, size_t column,
                                   size_t from_step, size_t to_step) {
  const Byte* const from = t.from + row * t.from_stride + column;
  Byte* const to = t.to + column * t.to_stride + row;
  const size_t to_stride = t.to_stride;
  Ints v[2][16];
  QK_UNROLL
  for (size_t i = 0; i < 16; ++i) v[0][i] = load_rows(from + i * t.from_stride, from_step);
  QK_UNROLL
  for (size_t round = 0; round < 4; ++round) {
    QK_UNROLL
    for (size_t i = 0; i < 8; ++i) {
      v[1 - round % 2][2 * i] = zip_low8(v[round % 2][i], v[round % 2][i + 8]);
      v[1 - round % 2][2 * i + 1] = zip_high8(v[round % 2][i], v[round % 2][i + 8]);
    }
  }
  QK_UNROLL
  for (size_t i = 0; i < 16; ++i) store_rows(to + i * to_stride, to_step, v[0][i]);
}

// Both sides are at least 16. The last squares overlap those before.
inline void transpose_by_squares(const ByteTransposition& t) {
  const bool across = t.columns >= vector_bytes;
  const bool down = !across && t.rows >= vector_bytes;
  const size_t height = down ? vector_bytes : 16;
  const size_t width = across ? vector_bytes : 16;
  const size_t from_step = across ? 16 : down ? 16 * t.from_stride : 0;
  const size_t to_step = across ? 16 * t.to_stride : down ? 16 : 0;
  for (size_t column = 0; column < t.columns; column += width) {
    for (size_t row = 0; row < t.rows; row += height) {
      transpose_squares(t, lesser(row, t.rows - height), lesser(column, t.columns - width),
                        from_step, to_step);
    }
  }
}

// Below 16 channels, the matrices are 32 packed pixels, in two registers for each channel.
inline constexpr size_t pixels_at_once = 32 * matrices_at_once;

// `known` is the number of channels, or 0 for any. A known one stays in registers.
template <size_t known>
inline void split_into_planes(const ByteTransposition& given) {
  const ByteTransposition t = given;  // Stores cannot alias a local copy.
  const size_t channels = known != 0 ? known : t.columns;
  Ints v[2][known != 0 ? 2 * known : 30];
  for (size_t next = 0; next < t.rows; next += pixels_at_once) {
    const size_t first = lesser(next, t.rows - pixels_at_once);
    for (size_t i = 0; i < 2 * channels; ++i)
      v[0][i] = load_rows(t.from + first * channels + 16 * i, 32 * channels);
    QK_UNROLL
    for (size_t round = 0; round < 5; ++round) {
      for (size_t i = 0; i < channels; ++i) {
        const Ints a = v[round % 2][i];
        const Ints b = v[round % 2][i + channels];
        v[1 - round % 2][2 * i] = zip_low8(a, b);
        v[1 - round % 2][2 * i + 1] = zip_high8(a, b);
      }
    }
    for (size_t i = 0; i < 2 * channels; ++i)
      store_rows(t.to + i / 2 * t.to_stride + first + i % 2 * 16, 32, v[1][i]);
  }
}

// The same backwards: even bytes go to the first half, and odd ones to the second.
template <size_t known>
inline void merge_into_pixels(const ByteTransposition& given) {
  const ByteTransposition t = given;
  const size_t channels = known != 0 ? known : t.rows;
  const Ints low_byte = splat16(0xFF);
  Ints v[2][known != 0 ? 2 * known : 30];
  // With too few pixels for a register, every 128 bits take the same ones.
  const size_t apart = t.columns >= pixels_at_once ? 32 : 0;
  const size_t pixels = apart != 0 ? pixels_at_once : 32;
  for (size_t next = 0; next < t.columns; next += pixels) {
    const size_t first = lesser(next, t.columns - pixels);
    for (size_t i = 0; i < 2 * channels; ++i)
      v[0][i] = load_rows(t.from + i / 2 * t.from_stride + first + i % 2 * 16, apart);
    QK_UNROLL
    for (size_t round = 0; round < 5; ++round) {
      for (size_t i = 0; i < channels; ++i) {
        const Ints a = v[round % 2][2 * i];
        const Ints b = v[round % 2][2 * i + 1];
        v[1 - round % 2][i] = pack_u8(bit_and(a, low_byte), bit_and(b, low_byte));
        v[1 - round % 2][i + channels] = pack_u8(high_bytes(a), high_bytes(b));
      }
    }
    for (size_t i = 0; i < 2 * channels; ++i)
      store_rows(t.to + first * channels + 16 * i, apart * channels, v[1][i]);
  }
}

// Two planes of at least 16 bytes, as in a channel shuffle. Every 128 bits do the same work.
inline void merge_two_planes(const ByteTransposition& given) {
  const ByteTransposition t = given;
  for (size_t next = 0; next < t.columns; next += 16) {
    const size_t first = lesser(next, t.columns - 16);
    const Ints a = load_rows(t.from + first, 0);
    const Ints b = load_rows(t.from + t.from_stride + first, 0);
    store_rows(t.to + 2 * first, 0, zip_low8(a, b));
    store_rows(t.to + 2 * first + 16, 0, zip_high8(a, b));
  }
}

inline bool transpose_any_bytes(const ByteTransposition& t) {
  if (t.rows >= 16 && t.columns >= 16) {
    transpose_by_squares(t);
  } else if (t.rows >= pixels_at_once && t.from_stride == t.columns) {
    (t.columns == 3 ? split_into_planes<3> : split_into_planes<0>)(t);
  } else if (t.columns >= 16 && t.rows == 2 && t.to_stride == 2) {
    merge_two_planes(t);
  } else if (t.columns >= 32 && t.to_stride == t.rows) {
    (t.rows == 3 ? merge_into_pixels<3> : merge_into_pixels<0>)(t);
  } else {
    return false;
  }
  return true;
}

// As many rows and columns as a register has lanes. With 8, loads can do what crosses the halves.
template <class Vector = Ints>
QK_INLINE void transpose_square(Byte* to, size_t to_stride, const Byte* from, size_t from_stride) {
  constexpr size_t together = lanes == 8 ? 4 : lanes;
  QK_UNROLL
  for (size_t column = 0; column < lanes; column += together) {
    Vector v[together];
    QK_UNROLL
    for (size_t i = 0; i < together; ++i) {
      const Byte* const line = from + i * from_stride + 4 * column;
      v[i] = lanes == 8 ? load_rows(line, 4 * from_stride) : load(line);
    }
    if constexpr (lanes == 8) {
      transpose(v);
    } else {
      transpose_lanes(v);
    }
    QK_UNROLL
    for (size_t i = 0; i < together; ++i) store(to + (column + i) * to_stride, v[i]);
  }
}

// Goes along the longer side once, in blocks of a cache line each way. The last squares overlap.
inline bool transpose_quads(const ByteTransposition& given) {
  constexpr size_t side = cache_line / 4;
  const ByteTransposition t = given;
  if (t.rows < lanes || t.columns < lanes) return false;
  const bool tall = t.rows > t.columns;
  for (size_t along = 0; along < greater(t.rows, t.columns); along += side) {
    for (size_t across = 0; across < lesser(t.rows, t.columns); across += side) {
      const size_t top = tall ? along : across;
      const size_t left = tall ? across : along;
      for (size_t j = left; j < lesser(left + side, t.columns); j += lanes) {
        for (size_t i = top; i < lesser(top + side, t.rows); i += lanes) {
          const size_t row = lesser(i, t.rows - lanes);
          const size_t column = lesser(j, t.columns - lanes);
          transpose_square(t.to + column * t.to_stride + 4 * row, t.to_stride,
                           t.from + row * t.from_stride + 4 * column, t.from_stride);
        }
      }
    }
  }
  return true;
}

inline void repeat_along_rows(Byte* to, const Byte* from, size_t stride, size_t size, size_t rows,
                              size_t columns) {
  const size_t bytes = columns * size;
  for (size_t row = 0; row < rows; ++row, to += bytes) {
    const Ints value = size == 1 ? splat8(from[row * stride]) : splat_from(from + row * stride);
    for (size_t i = 0; i < bytes; i += vector_bytes) store(to + i, value);
  }
}

inline constexpr CopyKernels copy_kernels{transpose_any_bytes, transpose_quads, repeat_along_rows};
