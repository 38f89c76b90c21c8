// A Hadamard transform is rounds of butterflies, (a, b) -> (a + b, a - b), between elements 1, 2,
// 4... apart. These are the rounds within a register. A product with 1 or -1 is exact, so it does
// not matter whether `estimate` fuses it.
template <size_t distance = 1>
QK_INLINE Floats butterflies_within(Floats v) {
  float signs[lanes];
  QK_UNROLL
  for (size_t i = 0; i < lanes; ++i) signs[i] = (i & distance) != 0 ? -1.0F : 1.0F;
  v = estimate(v, load_floats(signs), as_floats(swap_lanes<distance>(as_ints(v))));
  if constexpr (2 * distance < lanes) return butterflies_within<2 * distance>(v);
  return v;
}

// The rounds among `count` registers that lie `distance` bytes apart. With `first`, they are
// neighbours, and take the factor and their own rounds before.
template <size_t count, bool first>
QK_INLINE void butterflies(const Byte* x, Byte* y, size_t bytes, size_t distance, Floats factor) {
  for (size_t start = 0; start < bytes; start += count * distance) {
    for (size_t at = start; at < start + distance; at += vector_bytes) {
      Floats v[count];
      QK_UNROLL
      for (size_t i = 0; i < count; ++i) {
        v[i] = load_floats(x + at + i * distance);
        if (first) v[i] = butterflies_within(mul(v[i], factor));
      }
      QK_UNROLL
      for (size_t step = 1; step < count; step *= 2) {
        QK_UNROLL
        for (size_t i = 0; i < count; ++i) {
          if ((i & step) != 0) continue;
          const Floats difference = sub(v[i], v[i | step]);
          v[i] = add(v[i], v[i | step]);
          v[i | step] = difference;
        }
      }
      QK_UNROLL
      for (size_t i = 0; i < count; ++i) store(y + at + i * distance, v[i]);
    }
  }
}

inline void rotate_blocks(const FloatRows& x, size_t block, float factor, const FloatRows& y) {
  const size_t bytes = 4 * x.columns;
  const Floats factors = splat(factor);
  const size_t together = block >= 4 * lanes ? 4 : 1;
  for (size_t row = 0; row < x.rows; ++row) {
    Byte* const out = y.row(row);
    if (together == 4) {
      butterflies<4, true>(x.row(row), out, bytes, vector_bytes, factors);
    } else {
      butterflies<1, true>(x.row(row), out, bytes, vector_bytes, factors);
    }
    for (size_t distance = together * vector_bytes; distance < 4 * block; distance *= 2)
      butterflies<2, false>(out, out, bytes, distance, factors);
  }
}

template <size_t distance = lanes / 2>
QK_INLINE std::int32_t greatest_lane32(Ints v) {
  v = max32(v, swap_lanes<distance>(v));
  if constexpr (distance > 1) return greatest_lane32<distance / 2>(v);
  std::int32_t values[lanes];
  store(values, v);
  return values[0];
}

// Read as int32, positive floats keep their order and negative ones fall below zero.
inline void widen_extremes(const FloatRows& x, RowExtremes* each) {
  const Ints sign = splat32(INT32_MIN);
  const size_t bytes = 4 * x.columns;
  for (size_t row = 0; row < x.rows; ++row) {
    const Byte* const from = x.row(row);
    Ints below = splat32(each[row].below);
    Ints above = splat32(each[row].above);
    size_t i = 0;
    for (; i + 2 * vector_bytes <= bytes; i += 2 * vector_bytes) {
      const Ints a = load(from + i);
      const Ints b = load(from + i + vector_bytes);
      below = max32(below, max32(bit_xor(a, sign), bit_xor(b, sign)));
      above = max32(above, max32(a, b));
    }
    for (; i < bytes; i += vector_bytes) {
      const Ints bits = load_some(from + i, bytes - i);
      below = max32(below, bit_xor(bits, sign));
      above = max32(above, bits);
    }
    each[row] = {greatest_lane32(below), greatest_lane32(above)};
  }
}

inline void encode_floats(const Byte* x, size_t count, float scale, const OutputCodes& codes,
                          Byte* y) {
  Conversion conversion{};
  conversion.factor = scale;
  conversion.codes = codes;
  quantize_array(conversion, x, y, count);
}

inline constexpr RowCodeKernels row_code_kernels{rotate_blocks, widen_extremes, encode_floats};
