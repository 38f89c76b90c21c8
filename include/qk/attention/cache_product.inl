namespace cache_product {

// VNNI multiplies and adds in one instruction.
template <class Sums>
QK_INLINE Sums add_pairs(Sums sums, Ints a, Ints b) {
  if constexpr (has_word_dots) {
    return add_word_dots(sums, a, b);
  } else {
    return add_dot16(sums, a, b);
  }
}

inline constexpr size_t tile_rows = lanes == 16 ? 6 : 4;
inline constexpr size_t widest = lanes == 16 ? 4 : 2;

// The rows in `run` are whole tiles, or one tile that repeats its last row.
template <size_t rows, size_t vectors>
QK_NOINLINE void multiply_tiles(const CacheProduct& given, Range run, size_t column) {
  const CacheProduct p = given;  // Stores cannot alias a local copy.
  const size_t last = lesser(rows, run.size()) - 1;
  for (size_t first = run.begin; first < run.end; first += rows) {
    PairSums sums[rows][vectors];
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v) sums[row][v] = dot16(splat32(0), splat32(0));
    }
    const Byte* bytes = p.bytes + column / cache_strip * p.strip_stride + column % cache_strip * 2;
    const std::int16_t* pairs = p.rows + first * p.row_stride;
    for (size_t left = p.steps; left != 0; --left) {
      Ints columns[vectors];
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v) {
        if (v * lanes * 2 % cache_line == 0) prefetch(address_of(bytes) + p.ahead + v * lanes * 2);
        columns[v] = load_s8_as16(bytes + v * lanes * 2);
      }
      QK_UNROLL
      for (size_t row = 0; row < rows; ++row) {
        const Ints pair = splat_from(pairs + lesser(row, last) * p.row_stride);
        QK_UNROLL
        for (size_t v = 0; v < vectors; ++v)
          sums[row][v] = add_pairs(sums[row][v], pair, columns[v]);
      }
      bytes += p.step_stride;
      pairs = untraced(pairs + 2);
    }
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      std::int32_t* const out = p.sums + (first + lesser(row, last)) * p.sums_stride + column;
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v) store(out + v * lanes, total(sums[row][v]));
    }
  }
}

template <size_t vectors>
QK_INLINE void multiply_columns(const CacheProduct& p, size_t column) {
  const size_t whole = p.row_count / tile_rows * tile_rows;
  if (whole != 0) multiply_tiles<tile_rows, vectors>(p, {0, whole}, column);
  const Range rest{whole, p.row_count};
  if (rest.size() == 0) return;
  if (rest.size() == 1) return multiply_tiles<1, vectors>(p, rest, column);
  if (rest.size() <= 3) return multiply_tiles<3, vectors>(p, rest, column);
  multiply_tiles<tile_rows, vectors>(p, rest, column);
}

inline void multiply(const CacheProduct& p) {
  size_t column = 0;
  for (; column + widest * lanes <= round_up(p.width, 16); column += widest * lanes)
    multiply_columns<widest>(p, column);
  for (; column < p.width; column += 16) multiply_columns<lesser(widest, 16 / lanes)>(p, column);
}

}  // namespace cache_product

inline constexpr CacheProductKernels cache_product_kernels{cache_product::multiply};
