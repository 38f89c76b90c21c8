// A bundle is `across` registers wide, and takes as many rows as it needs to have four:
//
//   across 4   [0][1][2][3]      across 2   [0][1]      across 1   [0]
//                                           [2][3]                 [1] ...
//
// So narrow blocks, and the last columns of wide ones, still fill their registers of codes.

// Stores the first `width` codes of each of a bundle's first `rows` rows.
QK_INLINE void store_bundle(Target y, size_t across, size_t rows, size_t width, Ints codes) {
  if (width == vector_bytes || (y.stride == width && rows * width == vector_bytes))
    return store(y.data, codes);
  if (width == 16 && rows * 16 == vector_bytes) return store_rows(y.data, y.stride, codes);
  if (across == 4) return store_some(y.data, codes, width);
  alignas(cache_line) Byte bytes[vector_bytes + 32];
  store(bytes, codes);
  for (size_t row = 0; row < rows; ++row)
    copy_short(y.data + row * y.stride, bytes + row * across * lanes, width);
}

// Registers hold the multipliers, and the factors of the rarer steps stay in memory.
template <size_t across>
struct HeldMultipliers : ArrayFactors<across> {
  Floats held[across];

  [[nodiscard]] QK_INLINE Floats multiplier(size_t i) const { return held[i % across]; }
};

// The usual case of write_bundles, without its tests. It stores whole rows of whole bundles, in
// order.
template <size_t across>
inline void write_whole_bundles(const Stage& stage, const SumBlock& block, Target y, size_t column,
                                size_t rows) {
  constexpr size_t width = across * lanes;
  const Steps steps = steps_of(stage);
  const Encoder encoder = encoder_for(stage.codes);
  const size_t channel = block.channel + column;
  Ints starts[across];
  HeldMultipliers<across> factors{{stage.multipliers + channel, stage.offsets + channel,
                                   steps.slopes ? stage.slopes + channel : nullptr},
                                  {}};
  QK_UNROLL
  for (size_t i = 0; i < across; ++i) {
    starts[i] = start_at(stage, block, channel + i * lanes);
    factors.held[i] = load_floats(factors.multipliers + i * lanes);
  }
  const size_t stride = block.stride;
  const std::int32_t* sums = block.sums + column;
  for (y.data += column; rows != 0;
       rows -= 4 / across, sums += 4 / across * stride, y.data += 4 / across * y.stride) {
    Ints bundle[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      bundle[i] = add32(load(sums + i / across * stride + i % across * lanes), starts[i % across]);
    const Ints codes = unscramble(encode_sums(bundle, factors, steps, encoder));
    if (across == 4 || y.stride == width) {
      store(y.data, codes);
    } else if (width == 16) {
      store_rows(y.data, y.stride, codes);
    } else {
      alignas(cache_line) Byte bytes[vector_bytes];
      store(bytes, codes);
      QK_UNROLL
      for (size_t row = 0; row < 4 / across; ++row)
        std::memcpy(y.data + row * y.stride, bytes + row * width, width);
    }
  }
}

// The columns from `first` on, which are less than a register of codes. They go in pieces of one or
// two registers of sums, and the last piece may overlap the one before. Returns the rows done.
QK_INLINE size_t write_edge_in_pieces(const Stage& stage, const SumBlock& block, Target y,
                                      size_t first) {
  size_t rows = block.rows;
  if (block.width < lanes) {
    // Each store runs on into the next rows, so those must be this block's, and come later.
    if (y.stride != block.width) return 0;
    rows -= lesser(rows, (lanes - 1) / block.width);
  }
  rows -= block.width - first == 2 * lanes ? rows % 2 : rows % 4;
  for (size_t width = 0; first < block.width && rows != 0; first += width) {
    width = block.width - first > lanes && block.width >= 2 * lanes ? 2 * lanes : lanes;
    const size_t column = lesser(first, block.width - lesser(width, block.width));
    (width == lanes ? write_whole_bundles<1> : write_whole_bundles<2>)(stage, block, y, column,
                                                                       rows);
  }
  return rows;
}

// At most a register of codes wide.
inline void write_bundles(const Stage& stage, const SumBlock& block, Target y, size_t column,
                          size_t first_row, bool rounded) {
  const size_t width = lesser(vector_bytes, block.width - column);
  const size_t shift = width > 2 * lanes || panel_vectors == 4 ? 2 : width > lanes ? 1 : 0;
  const size_t across = size_t{1} << shift;
  const Steps steps = steps_of(stage);
  const Encoder encoder = encoder_for(stage.codes);
  size_t columns[4];
  Ints starts[4];
  BundleFactors factors;
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    // Registers past the edge repeat the last, since the sums may end there.
    columns[i] = column + lesser(i & (across - 1), (width - 1) / lanes) * lanes;
    const size_t channel = block.channel + columns[i];
    starts[i] = start_at(stage, block, channel);
    factors.multipliers[i] = load_floats(stage.multipliers + channel);
    factors.offsets[i] = load_floats(stage.offsets + channel);
    factors.slopes[i] = load_floats((steps.slopes ? stage.slopes : stage.offsets) + channel);
  }
  const size_t stride = block.stride;
  const std::int32_t* sums = block.sums + first_row * stride;
  y.data += first_row * y.stride + column;
  // Whole bundles first, and then the rows that are left.
  for (size_t left = block.rows - first_row; left != 0;) {
    const size_t rows = lesser(left, size_t{4} >> shift);
    size_t places[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) places[i] = lesser(i >> shift, rows - 1) * stride + columns[i];
    for (; left >= rows; left -= rows, sums += rows * stride, y.data += rows * y.stride) {
      Ints bundle[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) bundle[i] = load(sums + places[i]);
      Ints codes;
      if (rounded) {
        codes = encode_steps(bundle, encoder, steps.clamps);
      } else {
        QK_UNROLL
        for (size_t i = 0; i < 4; ++i) bundle[i] = add32(bundle[i], starts[i]);
        codes = encode_sums(bundle, factors, steps, encoder);
      }
      store_bundle(y, across, rows, width, unscramble(codes));
    }
  }
}

inline void write_codes(const Stage& stage, const SumBlock& block, Target y, bool rounded) {
  size_t column = 0;
  for (; column + vector_bytes <= block.width && !rounded; column += vector_bytes)
    write_whole_bundles<4>(stage, block, y, column, block.rows);
  size_t rows_done = 0;
  if constexpr (lanes > 4) {
    if (column != block.width && !rounded)
      rows_done = write_edge_in_pieces(stage, block, y, column);
  }
  for (; column < block.width && rows_done != block.rows; column += vector_bytes)
    write_bundles(stage, block, y, column, rows_done, rounded);
}

inline void copy_rows(Target to, const Byte* from, size_t from_stride, size_t rows, size_t bytes) {
  for (; rows != 0; --rows, to.data += to.stride, from += from_stride) {
    if (bytes < vector_bytes) {
      if (bytes > 32) copy_short(to.data + 32, from + 32, bytes - 32);
      copy_short(to.data, from, lesser<size_t>(bytes, 32));
      continue;
    }
    const size_t last = bytes - vector_bytes;
    for (size_t i = 0; i < last; i += vector_bytes) store(to.data + i, load(from + i));
    store(to.data + last, load(from + last));
  }
}

#include "qk/output/write_values.inl"

inline constexpr WriteKernels write_kernels{write_codes, write_values, find_multipliers, copy_rows};
