// The stage for sums whose registers run along the rows. A bundle is then four channels, and its
// codes are transposed, which is a quarter of the work of transposing the sums.

// A bundle's codes are four channels of four rows each. This puts the first `width` channels of
// each row side by side, and closes up the rows. By halves.
QK_INLINE Ints codes_by_row(Ints codes, size_t width = 4) {
  static constexpr Byte orders[4][16] = {{0, 1, 2, 3},
                                         {0, 4, 1, 5, 2, 6, 3, 7},
                                         {0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11},
                                         {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
  return shuffle8(codes, load_rows(orders[width - 1], 0));
}

// One register of rows, at most four channels wide.
QK_INLINE void store_narrow_rows(Target y, size_t rows, size_t width, Ints codes) {
  const bool joined = y.stride == width && rows == lanes;
  if (joined && width == 4) return store(y.data, codes_by_row(codes));
  Byte bytes[vector_bytes];
  store(bytes, codes_by_row(codes, joined ? width : 4));
  if (joined) {
    for (size_t row = 0; row < lanes; row += 4)
      copy_short(y.data + row * width, bytes + 4 * row, 4 * width);
  } else if (width == 4) {
    for (size_t row = 0; row < rows; ++row)
      std::memcpy(y.data + row * y.stride, bytes + 4 * row, 4);
  } else {
    for (size_t row = 0; row < rows; ++row)
      copy_short(y.data + row * y.stride, bytes + 4 * row, width);
  }
}

// One whole register of rows, from 2 or 4 bundles.
template <size_t bundles>
QK_INLINE void store_wide_rows(Target y, const Ints* codes) {
  Ints v[4];
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) v[i] = codes_by_row(codes[i % bundles]);
  transpose_fours(v);
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    bundles == 4 ? store_rows(y.data + i * y.stride, 4 * y.stride, v[i])
                 : store_half_rows(y.data + i * y.stride, 4 * y.stride, v[i]);
  }
}

// codes[4 * v + q] is register v of the rows, and quarter q of a piece of the columns.
inline void store_piece(Target y, size_t rows, size_t width, const Ints* codes) {
  if (width <= 4) {
    for (size_t row = 0; row < rows; row += lanes, codes += 4, y.data += lanes * y.stride)
      store_narrow_rows(y, lesser(lanes, rows - row), width, *codes);
    return;
  }
  for (size_t row = 0; row < rows; row += lanes, codes += 4, y.data += lanes * y.stride) {
    Byte edge[lanes * panel_width];
    const bool whole = rows - row >= lanes;
    const Target to = whole ? y : Target{edge, panel_width};
    width == panel_width ? store_wide_rows<4>(to, codes) : store_wide_rows<2>(to, codes);
    for (size_t i = 0; i < rows - row && !whole; ++i)
      copy_short(y.data + i * y.stride, edge + i * panel_width, width);
  }
}

// Each has a loop of its own, without tests.
enum class Encoding : Byte { plain, sloped, any, rounded };

// The columns go in pieces of 16, 8 or 4, whose rows are one store each. The last piece overlaps
// the one before it, if it must:
//
//   21 columns   | 0 . . . . . . . . . . . . . . 15 |
//                                         | 13 . . . . . . 20 |
template <Encoding kind>
inline void write_transposed(const Stage& stage, const SumBlock& block, Target y) {
  const Steps steps{kind == Encoding::any,
                    kind == Encoding::sloped || (kind == Encoding::any && stage.slopes != nullptr),
                    !only_saturates(stage.codes)};
  const Encoder encoder = encoder_for(stage.codes);
  const size_t rows = block.rows;
  const size_t columns = block.width;
  alignas(cache_line) std::int32_t biases[most_transposed_columns];
  for (size_t i = 0; i < columns && kind != Encoding::rounded; i += lanes)
    store(biases + i, start_at(stage, block, block.channel + i));
  const float* multipliers = stage.multipliers + block.channel;  // Stores cannot alias a copy.
  const size_t least = columns >= 8 ? 8 : lesser<size_t>(4, columns);
  for (size_t done = 0, width = 0; done < columns; done += width) {
    width = columns - done > 8 && columns >= panel_width ? panel_width : least;
    const size_t column = lesser(done, columns - width);
    const std::int32_t* sums = block.sums + column * transposed_rows;
    Ints codes[4 * transposed_rows / lanes];
    for (size_t first = 0; first < width; first += 4, sums += 4 * transposed_rows) {
      Ints starts[4];
      BundleFactors factors;
      QK_UNROLL
      for (size_t i = 0; i < (kind == Encoding::rounded ? 0 : 4); ++i) {
        const size_t channel = block.channel + column + first + i;
        starts[i] = splat_from(biases + column + first + i);
        factors.multipliers[i] = splat(multipliers[column + first + i]);
        factors.offsets[i] = splat(steps.offsets ? stage.offsets[channel] : 0.0F);
        factors.slopes[i] = splat(steps.slopes ? stage.slopes[channel] : 0.0F);
      }
      QK_UNROLL
      for (size_t v = 0; v < transposed_rows / lanes; ++v) {
        if (v != 0 && v * lanes >= rows) break;
        Ints bundle[4];
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) {
          bundle[i] = load(sums + i * transposed_rows + v * lanes);
          if constexpr (kind != Encoding::rounded) bundle[i] = add32(bundle[i], starts[i]);
        }
        if constexpr (kind == Encoding::rounded) {
          codes[4 * v + first / 4] = encode_steps(bundle, encoder, steps.clamps);
        } else {
          codes[4 * v + first / 4] = encode_sums(bundle, factors, steps, encoder);
        }
      }
    }
    if (QK_RARELY(width != panel_width || rows != transposed_rows)) {
      store_piece({y.data + column, y.stride}, rows, width, codes);
      continue;
    }
    for (size_t v = 0; v < transposed_rows / lanes; ++v)
      store_wide_rows<4>({y.data + v * lanes * y.stride + column, y.stride}, codes + 4 * v);
  }
}

inline constexpr TransposedWriters transposed_writers{write_transposed<Encoding::plain>,
                                                      write_transposed<Encoding::any>};
