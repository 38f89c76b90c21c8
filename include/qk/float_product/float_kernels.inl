namespace float_product {

// Six rows of sums, a row of b and a value of a fill 16 or 32 registers.
inline constexpr size_t strip_vectors = has_true_fma && lanes != 8 ? 4 : 2;
inline constexpr size_t strip_columns = strip_vectors * lanes;
// Without the instruction, one multiply-add is long enough to keep the CPU busy.
inline constexpr size_t wide_tile_rows = has_true_fma ? 6 : 2;
inline constexpr size_t narrow_tile_rows = has_true_fma ? 8 : 2;

// The rows in `run` are whole tiles, or one tile that repeats its last row.
template <size_t rows, size_t vectors>
QK_NOINLINE void multiply_tiles(const FloatTiles& given, Range run, const Byte* b, Byte* sums) {
  const FloatTiles p = given;  // Stores cannot alias a local copy.
  const size_t last = lesser(rows, run.size()) - 1;
  size_t offsets[rows];
  QK_UNROLL
  for (size_t row = 0; row < rows; ++row) offsets[row] = lesser(row, last) * p.a.row_stride;
  for (size_t first = run.begin; first < run.end; first += rows) {
    Floats tile[rows][vectors];
    const Byte* in = sums + first * p.sums_stride;
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v)
        tile[row][v] = p.continues ? load_floats(in + v * vector_bytes) : splat(0.0F);
      if (row < last) in += p.sums_stride;
    }
    const Byte* a = p.a.data + first * p.a.row_stride;
    const Byte* line = b;
    // The tiles take turns at the cache lines of a depth.
    const size_t ahead = p.ahead + first / rows * cache_line % (vectors * vector_bytes);
    for (size_t left = p.depth; left != 0; --left) {
      if (vectors > 1) prefetch(address_of(line) + ahead);
      Floats columns[vectors];
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v) columns[v] = load_floats(line + v * vector_bytes);
      QK_UNROLL
      for (size_t row = 0; row < rows; ++row) {
        float value;
        std::memcpy(&value, a + offsets[row], sizeof value);
        QK_UNROLL
        for (size_t v = 0; v < vectors; ++v)
          tile[row][v] = add_product(tile[row][v], splat(value), columns[v]);
      }
      a = untraced(a + p.a.column_stride);
      line += p.b.depth_stride;
    }
    Byte* out = sums + first * p.sums_stride;
    QK_UNROLL
    for (size_t row = 0; row < rows; ++row) {
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v) store(out + v * vector_bytes, tile[row][v]);
      if (row < last) out += p.sums_stride;
    }
  }
}

template <size_t rows, size_t vectors>
QK_INLINE void multiply_columns(const FloatTiles& p, const Byte* b, Byte* sums) {
  constexpr size_t fewer = rows == 6 ? 4 : 2;
  // Two tiles of four rows beat one of six and one of two.
  const size_t held_back = rows == 6 && p.rows % 6 == 2 && p.rows > 6 ? 6 : 0;
  const size_t whole = p.rows / rows * rows - held_back;
  if (whole != 0) multiply_tiles<rows, vectors>(p, {0, whole}, b, sums);
  const Range rest{whole, p.rows};
  if (rest.size() == 0) return;
  if (rest.size() <= 2) return multiply_tiles<2, vectors>(p, rest, b, sums);
  if (rest.size() <= fewer || held_back != 0)
    return multiply_tiles<fewer, vectors>(p, rest, b, sums);
  multiply_tiles<rows, vectors>(p, rest, b, sums);
}

inline void multiply(const FloatTiles& p) {
  const size_t vectors = divide_up(p.width, lanes);
  for (size_t v = 0; v < vectors;) {
    const Byte* b =
        p.b.data + v / strip_vectors * p.b.strip_stride + v % strip_vectors * vector_bytes;
    Byte* sums = p.sums + v * vector_bytes;
    if (vectors - v >= strip_vectors) {
      multiply_columns<wide_tile_rows, strip_vectors>(p, b, sums);
      v += strip_vectors;
    } else if (vectors - v >= 2) {
      multiply_columns<narrow_tile_rows, strip_vectors / 2>(p, b, sums);
      v += 2;
    } else {
      multiply_columns<narrow_tile_rows, 1>(p, b, sums);
      v += 1;
    }
  }
}

QK_NOINLINE Ints load_few(const Byte* from, size_t count) { return load_some(from, 4 * count); }

// `count` floats, or a register if there are more.
QK_INLINE Ints load_up_to(const Byte* from, size_t count) {
  if constexpr (has_masks) return load_some(from, 4 * count);
  return count >= lanes ? load(from) : load_few(from, count);
}

QK_INLINE Byte* place_of(const FloatStrips& strips, size_t depth, size_t column) {
  return strips.data + column / strip_columns * strips.strip_stride + depth * strips.depth_stride +
         column % strip_columns * 4;
}

inline void pack(Plane from, size_t depth, size_t width, const FloatStrips& given) {
  const FloatStrips to = given;
  if (from.column_stride == 4) {
    for (size_t d = 0; d < depth; ++d) {
      const Byte* line = from.data + d * from.row_stride;
      for (size_t column = 0; column < width; column += lanes) {
        prefetch(address_of(line) + 8 * from.row_stride + 4 * column);
        store(place_of(to, d, column), load_up_to(line + 4 * column, width - column));
      }
    }
    return;
  }
  for (size_t column = 0; column < width; column += lanes) {
    const size_t count = lesser(lanes, width - column);
    Byte* const first = from.data + column * from.column_stride;
    size_t d = 0;
    for (; from.row_stride == 4 && depth >= lanes && d < depth; d += lanes) {
      d = lesser(d, depth - lanes);  // The last square overlaps the one before.
      Ints square[lanes];
      const Byte* line = first + 4 * d;
      QK_UNROLL
      for (size_t i = 0; i < lanes; ++i) {
        prefetch(address_of(line) + lanes * from.column_stride);
        square[i] = i < count ? load(line) : splat32(0);
        if (i + 1 < count) line = untraced(line + from.column_stride);
      }
      transpose_lanes(square);
      Byte* const out = place_of(to, d, column);
      QK_UNROLL
      for (size_t i = 0; i < lanes; ++i) store(out + i * to.depth_stride, square[i]);
    }
    if (d != 0) continue;
    for (; d < depth; ++d) store(place_of(to, d, column), splat32(0));
    copy_elements<4>({place_of(to, 0, column), to.depth_stride, 4},
                     {first, from.row_stride, from.column_stride}, depth, count);
  }
}

// Adding -0 changes no value, not even -0.
QK_INLINE Floats bias_of(const FloatFinish& how, size_t column, size_t count) {
  if (how.bias == nullptr) return as_floats(splat32(INT32_MIN));
  return as_floats(load_up_to(reinterpret_cast<const Byte*>(how.bias + column), count));
}

QK_INLINE Floats finished(Floats scaled, Floats bias, const FloatFinish& how) {
  return same_nan(clamp(add(scaled, bias), splat(how.low), splat(how.high)));
}

inline void finish(const FloatFinish& given, Plane sums, Plane y, size_t rows, size_t width) {
  const FloatFinish how = given;
  for (size_t row = 0; row < rows; ++row) {
    const Byte* const from = sums.data + row * sums.row_stride;
    Byte* const to = y.data + row * y.row_stride;
    size_t i = 0;
    for (; i + lanes <= width; i += lanes) {
      store(to + 4 * i, finished(mul(load_floats(from + 4 * i), splat(how.scale)),
                                 bias_of(how, i, lanes), how));
    }
    if (i == width) continue;
    store_some(
        to + 4 * i,
        finished(mul(load_floats(from + 4 * i), splat(how.scale)), bias_of(how, i, width - i), how),
        4 * (width - i));
  }
}

template <size_t pixels, bool whole>
QK_INLINE void depthwise_register(const DepthwiseFloats& p, const FloatFinish& how, size_t pixel,
                                  size_t channel) {
  const size_t count = whole ? lanes : p.channels;
  Floats sums[pixels];
  QK_UNROLL
  for (size_t i = 0; i < pixels; ++i) sums[i] = splat(0.0F);
  for (size_t down = 0; down < p.taps[0]; ++down) {
    const Byte* x = p.x + pixel * p.x_step + down * p.x_tap_steps[0] + 4 * channel;
    const Byte* weights = p.weights + down * p.weight_tap_steps[0] + 4 * channel;
    for (size_t across = 0; across < p.taps[1]; ++across) {
      const Floats weight = as_floats(load_up_to(weights + across * p.weight_tap_steps[1], count));
      const Byte* tap = untraced(x + across * p.x_tap_steps[1]);
      QK_UNROLL
      for (size_t i = 0; i < pixels; ++i)
        sums[i] = add_product(sums[i], as_floats(load_up_to(tap + i * p.x_step, count)), weight);
    }
  }
  const Floats bias = bias_of(how, channel, count);
  QK_UNROLL
  for (size_t i = 0; i < pixels; ++i) {
    store_some(p.y + (pixel + i) * p.y_step + 4 * channel, finished(sums[i], bias, how), 4 * count);
  }
}

// The last register of channels, and the last group of pixels, overlap the ones before.
template <size_t pixels, bool whole>
QK_INLINE void depthwise_pixels(const DepthwiseFloats& p, const FloatFinish& how) {
  for (size_t pixel = 0; pixel < p.pixels; pixel += pixels) {
    for (size_t channel = 0; channel < p.channels; channel += lanes) {
      depthwise_register<pixels, whole>(p, how, lesser(pixel, p.pixels - pixels),
                                        whole ? lesser(channel, p.channels - lanes) : 0);
    }
  }
}

inline void depthwise(const DepthwiseFloats& given, const FloatFinish& given_finish) {
  constexpr size_t group = has_true_fma ? 5 : 1;
  const DepthwiseFloats p = given;
  const FloatFinish how = given_finish;
  if constexpr (group > 1) {
    if (p.pixels >= group && p.channels >= lanes) return depthwise_pixels<group, true>(p, how);
    if (p.pixels >= group && has_masks) return depthwise_pixels<group, false>(p, how);
  }
  if (p.channels >= lanes) return depthwise_pixels<1, true>(p, how);
  depthwise_pixels<1, false>(p, how);
}

}  // namespace float_product

inline constexpr FloatKernels float_kernels{lanes,
                                            float_product::strip_columns,
                                            float_product::multiply,
                                            float_product::pack,
                                            float_product::finish,
                                            float_product::depthwise};
