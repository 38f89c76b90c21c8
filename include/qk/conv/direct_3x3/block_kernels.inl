// 32 bits for each channel of a block. Outside the loops, the order is that of depthwise.
struct BlockLanes {
  Ints parts[4];
};

QK_INLINE BlockLanes load_block_lanes(const void* by_channel, size_t width) {
  Byte whole[4 * vector_bytes];
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    store(whole + i * vector_bytes,
          i * lanes < width ? load(static_cast<const Byte*>(by_channel) + i * vector_bytes)
                            : splat32(0));
  }
  BlockLanes result;
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) result.parts[i] = load_rows(whole + 16 * i, 4 * panel_width);
  return result;
}

// Between the order of depthwise and that of groups, either way.
QK_INLINE BlockLanes transposed(BlockLanes block) {
  QK_UNROLL
  for (size_t round = 0; round < 2; ++round) {
    const Ints(&v)[4] = block.parts;
    block = {{zip_low32(v[0], v[2]), zip_high32(v[0], v[2]), zip_low32(v[1], v[3]),
              zip_high32(v[1], v[3])}};
  }
  return block;
}

// Gives the columns under one row of windows, from left to right.
struct ColumnReader {
  const Byte* rows[3];
  size_t masks[3];  // Of the offset. A row of padding is one pixel.
  size_t offset;
  size_t step;
  size_t column;  // Counted from the first inside, so it wraps for the padding on the left.
  size_t inside;
  size_t width;
  Byte flip;
  const Byte* padding;

  // The pixels of the next column, from `first` on. Groups take one at a time, to save registers.
  template <size_t count>
  QK_INLINE void read(size_t first, Ints (&pixels)[count]) {
    if (column >= inside) {
      QK_UNROLL
      for (Ints& pixel : pixels) pixel = load(padding);
    } else {
      QK_UNROLL
      for (size_t i = 0; i < count; ++i)
        pixels[i] = load_piece(rows[first + i] + (offset & masks[first + i]), width);
      if (first + count == 3) offset += step;
    }
    if (flip != 0) {
      QK_UNROLL
      for (Ints& pixel : pixels) pixel = bit_xor(pixel, splat8(flip));
    }
    if (first + count == 3) ++column;
  }
};

QK_INLINE ColumnReader reader_for(const BlockProduct& p, size_t row, const Byte* padding) {
  ColumnReader reader{
      {},      {},     0,      p.x.pixel_step, 0 - p.x.columns.begin, p.x.columns.size(),
      p.width, p.flip, padding};
  if (dot_format.signed_inputs) reader.flip ^= 0x80;
  QK_UNROLL
  for (size_t i = 0; i < 3; ++i) {
    const size_t line = row * p.row_stride + i - p.x.rows.begin;
    const bool inside = line < p.x.rows.size();
    reader.rows[i] = inside ? p.x.x + line * p.x.row_step : padding;
    reader.masks[i] = inside ? ~size_t{0} : 0;
  }
  return reader;
}

// These add a column to windows[i] as its ith, for each bit i of `places`.

template <unsigned places>
QK_INLINE void add_to_depthwise(BlockLanes (&windows)[3], ColumnReader& reader,
                                const Byte* weights) {
  Ints v[3];
  reader.read(0, v);
  QK_UNROLL
  for (size_t part = 0; part < 4; ++part) {
    const Ints upper = part < 2 ? zip_low8(v[0], v[1]) : zip_high8(v[0], v[1]);
    const Ints lower = part < 2 ? zip_low8(v[2], v[2]) : zip_high8(v[2], v[2]);
    const Ints inputs = part % 2 == 0 ? zip_low16(upper, lower) : zip_high16(upper, lower);
    QK_UNROLL
    for (size_t i = 0; i < 3; ++i) {
      Ints& sums = windows[i].parts[part];
      if ((places >> i & 1U) != 0)
        sums = add_quads(sums, inputs, load(weights + (4 * i + part) * vector_bytes));
    }
  }
}

template <unsigned places, size_t quads>
QK_INLINE void add_to_groups(BlockLanes (&windows)[3], ColumnReader& reader, const Byte* weights) {
  QK_UNROLL
  for (size_t row = 0; row < 3; ++row) {
    Ints pixel[1];
    reader.read(row, pixel);
    QK_UNROLL
    for (size_t quad = 0; quad < quads; ++quad, weights += 12 * vector_bytes) {
      if (quad != 0) pixel[0] = swap_lane_pairs(pixel[0]);
      QK_UNROLL
      for (size_t i = 0; i < 12; ++i) {
        Ints& sums = windows[i / 4].parts[i % 4];
        if ((places >> i / 4 & 1U) != 0)
          sums = add_quads(sums, pixel[0], load(weights + i * vector_bytes));
      }
    }
  }
}

// Each window moves on by a column, and a new one begins.
template <size_t quads, unsigned places>
QK_INLINE void slide(BlockLanes (&windows)[3], const BlockLanes& starts, ColumnReader& reader,
                     const Byte* weights) {
#if defined(__GNUC__)
  // Otherwise GCC keeps the weights that it has loaded for the next step, on the stack.
  __asm__ volatile("" : "+r"(weights));
#endif
  windows[2] = windows[1];
  windows[1] = windows[0];
  windows[0] = starts;
  if constexpr (quads != 0) {
    add_to_groups<places, quads>(windows, reader, weights);
  } else {
    add_to_depthwise<places>(windows, reader, weights);
  }
}

struct SumWriter {
  std::int32_t* sums;

  QK_INLINE void write(const BlockLanes& block, size_t /*row*/, size_t /*column*/) {
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      store_rows(reinterpret_cast<Byte*>(sums + 4 * i), 4 * panel_width, block.parts[i]);
    sums += vector_bytes;
  }
};

struct CodeWriter {
  BundleFactors factors;
  Encoder encoder;
  bool clamps;
  Target target;
  size_t line_stride;
  size_t width;

  QK_INLINE void write(const BlockLanes& block, size_t row, size_t column) const {
    Byte* y = target.data + row * line_stride + column * target.stride;
    const Ints codes = encode_sums(block.parts, factors, {false, false, clamps}, encoder);
    if (has_masks || width == vector_bytes) return store_piece<4>(y, codes, 0, width);
    store_piece<panel_vectors>(y, codes, 0, width);
  }
};

template <size_t quads, size_t stride, class Writer>
QK_NOINLINE void multiply_columns(const BlockProduct& given, const BlockLanes& given_starts,
                                  const Byte* padding, const Writer& given_writer) {
  const BlockProduct p = given;  // Stores cannot alias local copies.
  const BlockLanes starts = quads != 0 ? transposed(given_starts) : given_starts;
  Writer writer = given_writer;
  for (size_t row = 0; row < p.rows; ++row) {
    ColumnReader reader = reader_for(p, row, padding);
    BlockLanes windows[3] = {starts, starts, starts};
    slide<quads, 0b001>(windows, starts, reader, p.weights);
    if (stride == 1) slide<quads, 0b011>(windows, starts, reader, p.weights);
    for (size_t column = 0; column < p.columns; ++column) {
      if (stride == 2) slide<quads, 0b010>(windows, starts, reader, p.weights);
      slide<quads, stride == 1 ? 0b111 : 0b101>(windows, starts, reader, p.weights);
      writer.write(quads != 0 ? transposed(windows[2]) : windows[2], row, column);
    }
  }
}

template <class Writer>
QK_INLINE void multiply_into(const BlockProduct& p, const BlockLanes& starts, const Byte* padding,
                             const Writer& writer) {
  using Loop = void (*)(const BlockProduct&, const BlockLanes&, const Byte*, const Writer&);
  constexpr Loop loops[3][2] = {{multiply_columns<0, 1>, multiply_columns<0, 2>},
                                {multiply_columns<1, 1>, multiply_columns<1, 2>},
                                {multiply_columns<2, 1>, multiply_columns<2, 2>}};
  loops[p.quads][p.column_stride - 1](p, starts, padding, writer);
}

inline void multiply_block(const BlockProduct& p) {
  BlockLanes zeros = load_block_lanes(p.zero_points, p.width);
  // The inputs keep their zero point, so the sums start at what cancels it.
  BlockLanes starts = load_block_lanes(p.weight_sums, p.width);
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    zeros.parts[i] = add32(zeros.parts[i], splat32(p.flip));
    starts.parts[i] =
        mul32(sub32(splat32(dot_format.signed_inputs ? 128 : 0), zeros.parts[i]), starts.parts[i]);
  }
  alignas(cache_line) Byte padding[vector_bytes];
  store(padding, bit_xor(saturate_by_halves(zeros.parts), splat8(p.flip)));
  if (p.output == nullptr) return multiply_into(p, starts, padding, SumWriter{p.sums});

  const BlockLanes bias = load_block_lanes(p.bias, p.width);
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) starts.parts[i] = add32(starts.parts[i], bias.parts[i]);
  CodeWriter writer{{},
                    encoder_for(p.output->codes),
                    !only_saturates(p.output->codes),
                    p.output->y,
                    p.y_line_stride,
                    p.width};
  const BlockLanes multipliers = load_block_lanes(p.output->multipliers, p.width);
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) writer.factors.multipliers[i] = as_floats(multipliers.parts[i]);
  multiply_into(p, starts, padding, writer);
}

inline constexpr BlockKernels block_kernels{vector_bytes, has_masks ? 1 : panel_width,
                                            multiply_block};
