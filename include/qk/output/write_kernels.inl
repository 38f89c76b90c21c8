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

// The usual case of write_bundles, without its tests: only a multiplier, and whole bundles whose
// rows are joined, or else 16 codes wide.
template <size_t across>
inline void write_plain_bundles(const Stage& stage, const SumBlock& block, Target y,
                                size_t column) {
  size_t rows = block.rows;
  const Steps steps{false, false, steps_of(stage).clamps};
  const Encoder encoder = encoder_for(stage.codes);
  Ints starts[across];
  BundleFactors factors{};
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    const size_t channel = block.channel + column + i % across * lanes;
    starts[i % across] = add32(load(stage.bias + channel), correction_at(block, channel));
    factors.multipliers[i] = load_floats(stage.multipliers + channel);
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
    across == 4 || y.stride == across* lanes ? store(y.data, codes)
                                             : store_rows(y.data, y.stride, codes);
  }
}

// At most a register of codes wide.
inline void write_bundles(const Stage& stage, const SumBlock& block, Target y, size_t column,
                          bool rounded) {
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
    starts[i] = add32(load(stage.bias + channel), correction_at(block, channel));
    factors.multipliers[i] = load_floats(stage.multipliers + channel);
    factors.offsets[i] = load_floats(stage.offsets + channel);
    factors.slopes[i] = load_floats((steps.slopes ? stage.slopes : stage.offsets) + channel);
  }
  const std::int32_t* sums = block.sums;
  const size_t stride = block.stride;
  y.data += column;
  // Whole bundles first, and then the rows that are left.
  for (size_t left = block.rows; left != 0;) {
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

#include "qk/output/write_transposed.inl"

inline void write_codes(const Stage& stage, const SumBlock& block, Target y, bool rounded) {
  if constexpr (finishes_by_channel) {
    if (block.transposed) return write_transposed(stage, block, y, rounded);
  }
  const bool plain = !rounded && !stage.has_offsets && stage.slopes == nullptr;
  for (size_t column = 0; column < block.width; column += vector_bytes) {
    const size_t width = block.width - column;
    if (plain && width >= vector_bytes) {
      write_plain_bundles<4>(stage, block, y, column);
    } else if (lanes > 4 && plain && width == 2 * lanes && block.rows % 2 == 0 &&
               (width == 16 || y.stride == width)) {
      write_plain_bundles<2>(stage, block, y, column);
    } else if (lanes > 4 && plain && width == lanes && block.rows % 4 == 0 &&
               (width == 16 || y.stride == width)) {
      write_plain_bundles<1>(stage, block, y, column);
    } else {
      write_bundles(stage, block, y, column, rounded);
    }
  }
}

// The steps that multiplier_of takes when the stage is made.
QK_INLINE Floats multipliers_for(const Stage& stage, size_t channel, float input_scale) {
  Floats result = finite(mul(splat(input_scale), load_floats(stage.weight_scales + channel)));
  if (stage.gains != nullptr) result = finite(mul(result, load_floats(stage.gains + channel)));
  return stage.type == Type::float32 ? result : finite(div(result, splat(stage.output_scale)));
}

inline void find_multipliers(const Stage& stage, float input_scale, size_t channel, size_t width,
                             float* multipliers) {
  for (size_t i = 0; i < width; i += lanes)
    store(multipliers + i, multipliers_for(stage, channel + i, input_scale));
}

struct ColumnConstants {
  const std::int32_t* starts;
  const float* multipliers;
  const float* offsets;
  float low;
  float high;
};

// The usual case of write_values, in some registers of some rows. Their constants stay in
// registers while the rows go by.
template <size_t across>
QK_INLINE void write_plain_floats(const std::int32_t* sums, size_t stride, size_t rows,
                                  const ColumnConstants& constants, size_t column, Target y) {
  Ints starts[across];
  Floats multipliers[across];
  Floats offsets[across];
  QK_UNROLL
  for (size_t v = 0; v < across; ++v) {
    starts[v] = load(constants.starts + column + v * lanes);
    multipliers[v] = load_floats(constants.multipliers + column + v * lanes);
    offsets[v] = load_floats(constants.offsets + column + v * lanes);
  }
  const Floats low = splat(constants.low);
  const Floats high = splat(constants.high);
  for (; rows != 0; --rows, sums += stride, y.data += y.stride) {
    QK_UNROLL
    for (size_t v = 0; v < across; ++v) {
      const size_t at = column + v * lanes;
      const Floats real = scaled(add32(load(sums + at), starts[v]), multipliers[v]);
      store(y.data + 4 * at, clamp(add(real, offsets[v]), low, high));
    }
  }
}

// `width` is whole registers. A few rows go at a time, so that y is written nearly in order.
inline void write_plain_values(const std::int32_t* sums, size_t stride, size_t rows, size_t width,
                               const ColumnConstants& given, Target y) {
  constexpr size_t together = 8;
  const ColumnConstants constants = given;  // Stores cannot alias a local copy.
  for (size_t row = 0; row < rows; row += together) {
    const size_t count = lesser(together, rows - row);
    const Target to{y.data + row * y.stride, y.stride};
    size_t i = 0;
    for (; i + 2 * lanes <= width; i += 2 * lanes)
      write_plain_floats<2>(sums + row * stride, stride, count, constants, i, to);
    if (i != width) write_plain_floats<1>(sums + row * stride, stride, count, constants, i, to);
  }
}

inline void write_values(const Stage& given, const SumBlock& block, const InputScales& input,
                         Target y) {
  constexpr size_t span = 64;  // Columns whose constants wait on the stack while the rows go by.
  const Stage stage = given;   // Stores cannot alias a local copy.
  const Floats low = splat(stage.float_low);
  const Floats high = splat(stage.float_high);
  const float* const row_scales = input.by_row ? input.values + block.first_row : nullptr;
  for (size_t first = 0; first < block.width; first += span) {
    const size_t width = lesser(span, block.width - first);
    const size_t channel = block.channel + first;
    alignas(cache_line) std::int32_t starts[span];
    alignas(cache_line) float own_multipliers[span];
    for (size_t i = 0; i < width; i += lanes) {
      const Ints correction = correction_at(block, channel + i);
      store(starts + i, stage.bias_can_overflow
                            ? correction
                            : add32(correction, load(stage.bias + channel + i)));
    }
    const float* multipliers =
        input.values != nullptr ? own_multipliers : stage.multipliers + channel;
    if (input.values != nullptr)
      find_multipliers(stage, input.values[0], channel, width, own_multipliers);
    const float* offsets = stage.offsets + channel;
    const size_t plain_width = stage.type == Type::float32 && !stage.bias_can_overflow &&
                                       stage.slopes == nullptr && !input.by_row
                                   ? width / lanes * lanes
                                   : 0;
    const std::int32_t* sums = block.sums + first;
    Byte* out = y.data + 4 * first;
    if (plain_width != 0) {
      write_plain_values(sums, block.stride, block.rows, plain_width,
                         {starts, multipliers, offsets, stage.float_low, stage.float_high},
                         {out, y.stride});
    }
    if (plain_width == width) continue;
    for (size_t row = 0; row < block.rows; ++row, sums += block.stride, out += y.stride) {
      for (size_t i = plain_width; i < width; i += lanes) {
        Ints result = add32(load(sums + i), load(starts + i));
        if (stage.bias_can_overflow)
          result = add32_saturating(result, load(stage.bias + channel + i));
        if (stage.type != Type::int32) {
          const Floats multiplier = row_scales != nullptr
                                        ? multipliers_for(stage, channel + i, row_scales[row])
                                        : load_floats(multipliers + i);
          Floats real = add(scaled(result, multiplier), load_floats(offsets + i));
          if (stage.slopes != nullptr)
            real = sloped(finite(real), load_floats(stage.slopes + channel + i));
          result =
              stage.type == Type::float32 ? as_ints(clamp(real, low, high)) : round_to_ints(real);
        }
        store_some(out + 4 * i, result, 4 * (width - i));
      }
    }
  }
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

inline constexpr WriteKernels write_kernels{write_codes, write_values, find_multipliers, copy_rows};
