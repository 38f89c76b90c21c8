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

// Rows are taken in groups, which are read twice and so should stay in the first-level cache. A
// short row's loads and stores may run on into the next rows, where those are packed and in the
// same call.
inline constexpr size_t most_rows_in_group = 128;

struct RowConstants {
  float scales[most_rows_in_group];
  float
      reciprocals[most_rows_in_group];  // As quantize_by_reciprocal has them, with the zero point.
  float offsets[most_rows_in_group];
  std::int32_t zeros[most_rows_in_group];
  bool estimates;
};

// From pairs of rows that are folded once, to one row in each lane.
QK_INLINE LaneRanges fold_rows(LaneRanges (&pairs)[lanes / 2]) {
  QK_UNROLL
  for (size_t i = 0; i + 1 < lanes / 2; ++i) {
    // Results go round the array, and so come up again in order.
    pairs[i] = folded(pairs[2 * i % (lanes / 2)], pairs[(2 * i + 1) % (lanes / 2)]);
  }
  return pairs[lanes / 2 - 2];
}

// The range of `lanes` rows, by whole loads. One that runs on into the next row is masked, and the
// last of several overlaps the one before.
QK_INLINE LaneRanges ranges_of_short_rows(const Byte* x, size_t stride, size_t columns) {
  const Ints keep = leading_ones(4 * lesser(columns, lanes));
  const size_t last = columns > lanes ? 4 * (columns - lanes) : 0;
  LaneRanges ranges[lanes / 2];
  QK_UNROLL
  for (size_t i = 0; i < lanes / 2; ++i, x += 2 * stride) {
    LaneRanges even = ranges_of_bits(bit_and(load(x + last), keep));
    LaneRanges odd = ranges_of_bits(bit_and(load(x + stride + last), keep));
    for (size_t at = 0; at < last; at += vector_bytes) {
      even = wider(even, ranges_of_bits(load(x + at)));
      odd = wider(odd, ranges_of_bits(load(x + stride + at)));
    }
    ranges[i] = folded(even, odd);
  }
  return fold_rows(ranges);
}

// The same for any rows. Spare lanes repeat the first.
QK_INLINE LaneRanges ranges_of_any_rows(const Byte* x, size_t stride, size_t rows, size_t columns) {
  LaneRanges each[lanes];
  for (size_t row = 0; row < lanes; ++row)
    each[row] = row < rows ? ranges_of_array(x + row * stride, columns) : each[0];
  LaneRanges ranges[lanes / 2];
  QK_UNROLL
  for (size_t i = 0; i < lanes / 2; ++i) ranges[i] = folded(each[2 * i], each[2 * i + 1]);
  return fold_rows(ranges);
}

// Rows take a lane each, so that short ones share the reductions and the divisions. The arithmetic
// is quantization_for's, in dynamic.hpp. The first `roomy` rows may be read in whole registers.
inline void choose_for_rows(const DynamicRows& given, size_t roomy, RowConstants& chosen) {
  const DynamicRows d = given;
  for (size_t row = 0; row < d.rows; row += lanes) {
    const Byte* const x = d.x + row * d.x_stride;
    const LaneRanges ranges = row + lanes <= roomy && d.columns < 256
                                  ? ranges_of_short_rows(x, d.x_stride, d.columns)
                                  : ranges_of_any_rows(x, d.x_stride, d.rows - row, d.columns);
    store(chosen.offsets + row, max32(ranges.negative, splat32(0)));
    store(chosen.scales + row, max32(ranges.positive, splat32(0)));
  }
  Ints outside = splat32(0);  // Negative if a scale does not suit the reciprocal.
  for (size_t row = 0; row < d.rows; row += lanes) {
    const Floats below = load_floats(chosen.offsets + row);
    const Floats share = div(add(load_floats(chosen.scales + row), below), splat(255.0F));
    const Floats scales = if_less(share, splat(FLT_MIN), splat(1.0F), share);
    const Ints zeros = min32(round_to_ints(div(below, scales)), splat32(255));
    store(chosen.scales + row, scales);
    store(chosen.zeros + row, zeros);
    store(chosen.reciprocals + row, div(splat(65536.0F), scales));
    store(chosen.offsets + row,
          to_floats(add32(shift_left32(zeros, 16), splat32(32768 + reciprocal_margin))));
    store_some(d.scales + row, scales, 4 * (d.rows - row));
    store_some(d.zero_points + row, sub32(zeros, splat32(d.y_flip)), 4 * (d.rows - row));
    outside = min32(outside, min32(sub32(as_ints(scales), as_ints(splat(0x1p-100F))),
                                   sub32(as_ints(splat(0x1p100F)), as_ints(scales))));
  }
  chosen.estimates = has_true_fma && !any_negative32(outside);
}

// A register of codes takes 16 columns from each of a few rows.
inline constexpr size_t rows_in_register = vector_bytes / 16;
inline constexpr size_t registers_in_16 = 16 / lanes;

QK_INLINE Ints codes_of_rows(const Floats (&values)[4], const RowConstants& chosen, size_t row,
                             bool estimates) {
  if (estimates) {
    Floats scaled[4];
    QK_UNROLL
    for (size_t v = 0; v < 4; ++v)
      scaled[v] = fma(values[v], splat(chosen.reciprocals[row + v / registers_in_16]),
                      splat(chosen.offsets[row + v / registers_in_16]));
    TieWatch watch;
    const Ints codes = watch.codes_of(scaled);
    if (!watch.saw_tie(splat32(2 * reciprocal_margin))) return unscramble(codes);
  }
  Ints codes[4];
  QK_UNROLL
  for (size_t v = 0; v < 4; ++v)
    codes[v] = add32(round_to_ints(div(values[v], splat(chosen.scales[row + v / registers_in_16]))),
                     splat32(chosen.zeros[row + v / registers_in_16]));
  return unscramble(saturate_by_halves(codes));
}

// The first `roomy` rows may be read and written 16 columns at a time.
inline void quantize_short_rows(const DynamicRows& given, size_t roomy,
                                const RowConstants& chosen) {
  const DynamicRows d = given;  // Stores to y cannot alias a local copy.
  const bool estimates = chosen.estimates;
  const size_t columns = lesser<size_t>(16, d.columns);
  const Ints flip = splat8(d.y_flip);
  for (size_t next = 0; next < d.columns; next += 16) {
    const size_t column = lesser(next, d.columns - columns);
    const Byte* x = d.x + 4 * column;
    Byte* y = d.y + column;
    Floats values[4];
    size_t row = 0;
    for (; row + rows_in_register <= roomy; row += rows_in_register) {
      QK_UNROLL
      for (size_t v = 0; v < 4; ++v)
        values[v] = load_floats(x + (row + v / registers_in_16) * d.x_stride +
                                v % registers_in_16 * vector_bytes);
      const Ints codes = bit_xor(codes_of_rows(values, chosen, row, estimates), flip);
      if (d.y_stride == 16) {
        store(y + row * 16, codes);
      } else {
        store_rows(y + row * d.y_stride, d.y_stride, codes);
      }
    }
    for (; row < d.rows; row += rows_in_register) {
      const size_t rows = lesser(rows_in_register, d.rows - row);
      for (size_t v = 0; v < 4; ++v) {
        const size_t at = v % registers_in_16 * lanes;
        const bool inside = v / registers_in_16 < rows && at < columns;
        values[v] =
            as_floats(inside ? load_some(x + (row + v / registers_in_16) * d.x_stride + 4 * at,
                                         4 * (columns - at))
                             : splat32(0));
      }
      Byte staged[vector_bytes];
      store(staged, bit_xor(codes_of_rows(values, chosen, row, false), flip));
      for (size_t i = 0; i < rows; ++i)
        copy_short(y + (row + i) * d.y_stride, staged + 16 * i, columns);
    }
  }
}

inline void quantize_each_row(const DynamicRows& all) {
  const size_t fitting = clamped<size_t>(4096 / all.columns, 1, most_rows_in_group);
  const size_t group = fitting < lanes ? fitting : fitting / lanes * lanes;
  const bool packed = all.x_stride == 4 * all.columns && all.y_stride == all.columns;
  const size_t cramped = all.columns >= 16 ? 0 : packed ? 15 / all.columns : all.rows;
  for (size_t first = 0; first < all.rows; first += group) {
    DynamicRows d = all;
    d.x += first * d.x_stride;
    d.y += first * d.y_stride;
    d.scales += first;
    d.zero_points += first;
    d.rows = lesser(group, all.rows - first);
    const size_t roomy = lesser(d.rows, greater(all.rows - first, cramped) - cramped);
    RowConstants chosen;
    choose_for_rows(d, roomy, chosen);
    if (d.columns < 256) {
      quantize_short_rows(d, roomy, chosen);
      continue;
    }
    Conversion conversion{};
    for (size_t row = 0; row < d.rows; ++row) {
      conversion.factor = chosen.scales[row];
      conversion.codes = {chosen.zeros[row], d.y_flip, 0, 255};
      quantize_array(conversion, d.x + row * d.x_stride, d.y + row * d.y_stride, d.columns);
    }
  }
}

inline constexpr DynamicKernels dynamic_kernels{widen_float_range, quantize_each_row};
