// A FloatRange in each lane. Read as int32, positive floats keep their order and negative ones fall
// below zero. So a field may be below zero here, and then stands for zero.
struct LaneRanges {
  Ints negative;
  Ints positive;
};

QK_INLINE LaneRanges ranges_of_bits(Ints bits) { return {bit_xor(bits, splat32(INT32_MIN)), bits}; }

QK_INLINE LaneRanges wider(const LaneRanges& a, const LaneRanges& b) {
  return {max32(a.negative, b.negative), max32(a.positive, b.positive)};
}

// Halves the lanes of each: a's neighbours join in the first half, and b's in the second.
QK_INLINE LaneRanges folded(const LaneRanges& a, const LaneRanges& b) {
  return wider({even_lanes(a.negative, b.negative), even_lanes(a.positive, b.positive)},
               {odd_lanes(a.negative, b.negative), odd_lanes(a.positive, b.positive)});
}

// `count` is at least 1.
QK_INLINE LaneRanges ranges_of_array(const Byte* x, size_t count) {
  if (count <= lanes) return ranges_of_bits(load_some(x, 4 * count));
  LaneRanges ranges = ranges_of_bits(load(x + 4 * (count - lanes)));
  size_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    LaneRanges four[4];
    QK_UNROLL
    for (size_t v = 0; v < 4; ++v) four[v] = ranges_of_bits(load(x + 4 * (i + v * lanes)));
    ranges = wider(ranges, wider(wider(four[0], four[1]), wider(four[2], four[3])));
  }
  for (; i + lanes < count; i += lanes) ranges = wider(ranges, ranges_of_bits(load(x + 4 * i)));
  return ranges;
}

inline void widen_float_range(const Byte* x, size_t count, FloatRange& range) {
  LaneRanges ranges = ranges_of_array(x, count);
  for (size_t left = lanes; left > 1; left /= 2) ranges = folded(ranges, ranges);
  std::int32_t found[2][lanes];
  store(found[0], ranges.negative);
  store(found[1], ranges.positive);
  range = {greater(range.negative_bits, found[0][0]), greater(range.positive_bits, found[1][0])};
}

// The constants of as many rows as a register has lanes.  Spare lanes repeat some row's.
struct RowConstants {
  float scales[lanes];
  float reciprocals[lanes];  // As quantize_by_reciprocal has them, with the zero point.
  float offsets[lanes];
  std::int32_t zeros[lanes];
  bool estimates;
};

// Rows take a lane each, so that short ones share the reductions and the divisions. The arithmetic
// is quantization_for's, in dynamic.hpp.
inline void choose_for_rows(const DynamicRows& d, size_t first, size_t count,
                            RowConstants& chosen) {
  const Byte* const x = d.x + first * d.x_stride;
  LaneRanges ranges[lanes / 2];
  for (size_t i = 0; i < lanes / 2; ++i) {
    if (2 * i >= count) {
      ranges[i] = ranges[0];
      continue;
    }
    const LaneRanges even = ranges_of_array(x + 2 * i * d.x_stride, d.columns);
    ranges[i] = folded(
        even, 2 * i + 1 < count ? ranges_of_array(x + (2 * i + 1) * d.x_stride, d.columns) : even);
  }
  QK_UNROLL
  for (size_t left = lanes / 4; left != 0; left /= 2) {
    QK_UNROLL
    for (size_t i = 0; i < left; ++i) ranges[i] = folded(ranges[2 * i], ranges[2 * i + 1]);
  }
  const Floats below = as_floats(max32(ranges[0].negative, splat32(0)));
  const Floats share =
      div(add(as_floats(max32(ranges[0].positive, splat32(0))), below), splat(255.0F));
  const Floats scales = if_less(share, splat(FLT_MIN), splat(1.0F), share);
  const Ints zeros = min32(round_to_ints(div(below, scales)), splat32(255));
  store(chosen.scales, scales);
  store(chosen.zeros, zeros);
  store_some(d.scales + first, scales, 4 * count);
  store_some(d.zero_points + first, sub32(zeros, splat32(d.y_flip)), 4 * count);
  const Ints bits = as_ints(scales);
  chosen.estimates = has_true_fma && !any_negative32(min32(sub32(bits, as_ints(splat(0x1p-100F))),
                                                           sub32(as_ints(splat(0x1p100F)), bits)));
  if (!chosen.estimates) return;
  store(chosen.reciprocals, div(splat(65536.0F), scales));
  store(chosen.offsets,
        to_floats(add32(shift_left32(zeros, 16), splat32(32768 + reciprocal_margin))));
}

// A register of codes takes 16 columns from each of a few rows. `whole` says that all are there.
template <bool whole>
QK_INLINE void quantize_short_rows(const DynamicRows& d, const RowConstants& chosen, size_t first,
                                   size_t row, size_t rows, size_t column) {
  constexpr size_t parts = 16 / lanes;  // Registers of floats in a row.
  const size_t columns = whole ? 16 : lesser<size_t>(16, d.columns);
  Floats values[4];
  QK_UNROLL
  for (size_t v = 0; v < 4; ++v) {
    const size_t at = v % parts * lanes;
    const bool inside = whole || (v / parts < rows && at < columns);
    values[v] = as_floats(
        inside ? load_some(d.x + (first + row + v / parts) * d.x_stride + 4 * (column + at),
                           4 * (columns - at))
               : splat32(0));
  }
  Ints codes[4];
  TieWatch watch;
  if (chosen.estimates) {
    QK_UNROLL
    for (size_t v = 0; v < 4; ++v)
      codes[v] = watch.steps_of(fma(values[v], splat(chosen.reciprocals[row + v / parts]),
                                    splat(chosen.offsets[row + v / parts])));
  }
  if (!chosen.estimates || watch.saw_tie(splat32(2 * reciprocal_margin))) {
    QK_UNROLL
    for (size_t v = 0; v < 4; ++v)
      codes[v] = add32(round_to_ints(div(values[v], splat(chosen.scales[row + v / parts]))),
                       splat32(chosen.zeros[row + v / parts]));
  }
  const Ints bytes = bit_xor(unscramble(saturate_by_halves(codes)), splat8(d.y_flip));
  Byte* const y = d.y + (first + row) * d.y_stride + column;
  if (whole) return d.y_stride == 16 ? store(y, bytes) : store_rows(y, d.y_stride, bytes);
  Byte staged[vector_bytes];
  store(staged, bytes);
  for (size_t i = 0; i < rows; ++i) copy_short(y + i * d.y_stride, staged + 16 * i, columns);
}

inline void quantize_each_row(const DynamicRows& given) {
  const DynamicRows d = given;  // Stores to y cannot alias a local copy.
  constexpr size_t together = vector_bytes / 16;
  // The rows of a group are read twice, so they should stay in the first-level cache.
  const size_t group = clamped<size_t>(4096 / d.columns, 1, lanes);
  for (size_t first = 0; first < d.rows; first += group) {
    const size_t count = lesser(group, d.rows - first);
    RowConstants chosen;
    choose_for_rows(d, first, count, chosen);
    if (d.columns >= 256) {
      Conversion conversion{};
      for (size_t row = 0; row < count; ++row) {
        conversion.factor = chosen.scales[row];
        conversion.codes = {chosen.zeros[row], d.y_flip, 0, 255};
        quantize_array(conversion, d.x + (first + row) * d.x_stride,
                       d.y + (first + row) * d.y_stride, d.columns);
      }
      continue;
    }
    for (size_t next = 0; next < d.columns; next += 16) {
      const size_t column = d.columns < 16 ? 0 : lesser(next, d.columns - 16);
      size_t row = 0;
      for (; row + together <= count && d.columns >= 16; row += together)
        quantize_short_rows<true>(d, chosen, first, row, together, column);
      for (; row < count; row += together)
        quantize_short_rows<false>(d, chosen, first, row, lesser(together, count - row), column);
    }
  }
}

inline constexpr DynamicKernels dynamic_kernels{widen_float_range, quantize_each_row};
