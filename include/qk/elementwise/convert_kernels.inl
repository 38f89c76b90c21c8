// As in round_as: sets the lowest bit of each finite value, so that no tie is left.
QK_INLINE Floats break_ties_away(Floats v) {
  const Ints bits = as_ints(v);
  const Ints is_finite =
      shift_right32(sub32(bit_and(bits, splat32(INT32_MAX)), splat32(0x7F800000)), 31);
  return as_floats(
      bit_xor(bits, bit_and(bit_and(is_finite, splat32(1)), bit_xor(bits, splat32(1)))));
}

QK_INLINE Floats quotient(Floats a, Floats b, bool ties_away) {
  return ties_away ? break_ties_away(div(a, b)) : div(a, b);
}

// Elements [i, i + lanes) of x, scaled. `x` points at the first of them.
template <Type type, bool varies>
QK_INLINE Floats scaled_vector(const Conversion& c, const Byte* x, size_t i) {
  const Floats factor = varies ? load_floats(c.factors + i) : splat(*c.factors);
  if (type == Type::float32) return quotient(load_floats(x), factor, c.ties_away);
  if (type == Type::int32) return mul(to_floats(load(x)), factor);
  const Ints codes = type == Type::int8 ? load_s8_as32(x) : load_u8_as32(x);
  return mul(to_floats(sub32(codes, varies ? load(c.x_zeros + i) : splat32(*c.x_zeros))), factor);
}

template <Type type, Varying varying>
QK_INLINE Ints codes_vector(const Conversion& c, const Encoder& encoder, const Byte* x, size_t i) {
  Ints steps[4];
  QK_UNROLL
  for (size_t v = 0; v < 4; ++v) {
    const size_t at = i + v * lanes;
    steps[v] = round_to_ints(
        scaled_vector<type, varying != Varying::none>(c, x + v * lanes * size_of(type), at));
    if (varying == Varying::all) {
      steps[v] = min32(max32(steps[v], load(c.lows + at)), load(c.highs + at));
      steps[v] = add32(steps[v], load(c.y_zeros + at));
    }
  }
  return encode(steps, encoder);
}

template <Type type, Varying varying>
inline void convert_to_codes(const Conversion& conversion, const Byte* x, Byte* y, size_t count) {
  // Local copies, which stores to y cannot alias.
  Conversion c = conversion;
  const float factor = *c.factors;
  const std::int32_t x_zero = *c.x_zeros;
  if (varying == Varying::none) {
    c.factors = &factor;
    c.x_zeros = &x_zero;
  }
  const Encoder encoder = encoder_for(c.codes);
  constexpr size_t size = size_of(type);
  size_t i = 0;
  for (; i + vector_bytes <= count; i += vector_bytes) {
    store(y + i, codes_vector<type, varying>(c, encoder, x + i * size, i));
  }
  if (i == count) return;
  const Tail<vector_bytes * size> tail(x + i * size, (count - i) * size);
  store_some(y + i, codes_vector<type, varying>(c, encoder, tail.bytes, i), count - i);
}

// Division is slow, and a reciprocal rounds differently only next to a tie. So this multiplies, to
// 16 bits of fraction, and divides only where a value comes within 3 of those units of a tie. For
// the results that do not saturate, the reciprocal errs by less than 1 unit, the fma and the
// conversion together by at most 0.75, and the true quotient's own rounding by at most 0.5. NaN and
// overflow convert to something that counts as a tie, or else to INT32_MAX, which is right.
template <bool bare>
inline void quantize_by_reciprocal(const Conversion& c, const Byte* x, Byte* y, size_t count) {
  constexpr std::int32_t margin = 3;
  constexpr size_t block = lesser<size_t>(4 * vector_bytes, 128);
  const Encoder encoder = encoder_for(c.codes);
  const Floats reciprocal = div(splat(65536.0F), splat(*c.factors));
  const Floats offset = to_floats(splat32((bare ? c.codes.zero * 65536 : 0) + 32768 + margin));
  size_t first = 0;
  for (; first + block <= count; first += block) {
    Ints least_fraction = splat32(-1);
    QK_UNROLL
    for (size_t i = 0; i < block; i += vector_bytes) {
      Ints steps[4];
      QK_UNROLL
      for (size_t v = 0; v < 4; ++v) {
        const Ints fixed = round_small_to_ints(
            fma(load_floats(x + 4 * (first + i + v * lanes)), reciprocal, offset));
        least_fraction = min_u16(least_fraction, fixed);
        steps[v] = shift_right32(fixed, 16);
      }
      store(y + first + i,
            unscramble(bare ? saturate_by_halves(steps) : encode_by_halves(steps, encoder)));
    }
    if (any_negative32(sub32(bit_and(least_fraction, splat32(0xFFFF)), splat32(2 * margin)))) {
      convert_to_codes<Type::float32, Varying::none>(c, x + 4 * first, y + first, block);
    }
  }
  if (first != count)
    convert_to_codes<Type::float32, Varying::none>(c, x + 4 * first, y + first, count - first);
}

template <Type type>
inline void typed_to_codes(const Conversion& c, const Byte* x, Byte* y, size_t count) {
  if (c.varying == Varying::none) return convert_to_codes<type, Varying::none>(c, x, y, count);
  if (c.varying == Varying::input) return convert_to_codes<type, Varying::input>(c, x, y, count);
  convert_to_codes<type, Varying::all>(c, x, y, count);
}

inline void any_to_codes(const Conversion& c, const Byte* x, Byte* y, size_t count) {
  if (c.x_type == Type::uint8) return typed_to_codes<Type::uint8>(c, x, y, count);
  if (c.x_type == Type::int8) return typed_to_codes<Type::int8>(c, x, y, count);
  if (c.x_type == Type::int32) return typed_to_codes<Type::int32>(c, x, y, count);
  if (has_true_fma && c.varying == Varying::none && *c.factors > 0x1p-100F && *c.factors < 0x1p100F)
    return (only_saturates(c.codes) ? quantize_by_reciprocal<true>
                                    : quantize_by_reciprocal<false>)(c, x, y, count);
  typed_to_codes<Type::float32>(c, x, y, count);
}

template <Type type, bool varies>
inline void convert_to_floats(const Conversion& conversion, const Byte* x, Byte* y, size_t count) {
  const Conversion c = conversion;
  const Floats low = splat(c.float_low);
  const Floats high = splat(c.float_high);
  constexpr size_t size = size_of(type);
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    store(y + 4 * i, clamp(scaled_vector<type, varies>(c, x + i * size, i), low, high));
  }
  if (i == count) return;
  const Tail<lanes * size> tail(x + i * size, (count - i) * size);
  store_some(y + 4 * i, clamp(scaled_vector<type, varies>(c, tail.bytes, i), low, high),
             4 * (count - i));
}

template <Type type>
inline void typed_to_floats(const Conversion& c, const Byte* x, Byte* y, size_t count) {
  if (c.varying == Varying::none) return convert_to_floats<type, false>(c, x, y, count);
  convert_to_floats<type, true>(c, x, y, count);
}

inline void any_to_floats(const Conversion& c, const Byte* x, Byte* y, size_t count) {
  if (c.x_type == Type::uint8) return typed_to_floats<Type::uint8>(c, x, y, count);
  if (c.x_type == Type::int8) return typed_to_floats<Type::int8>(c, x, y, count);
  typed_to_floats<Type::int32>(c, x, y, count);
}

inline void scale_ratios(const float* a, const float* b, float* ratios, size_t count) {
  for (size_t i = 0; i < count; i += lanes) {
    store(ratios + i, finite(div(load_floats(a + i), load_floats(b + i))));
  }
}

inline void steps_of_bound(float bound, bool ties_away, const float* scales, std::int32_t* steps,
                           size_t count) {
  const bool unbounded = is_unbounded(bound);
  const Ints beyond = splat32(is_negative(bound) ? -512 : 512);
  for (size_t i = 0; i < count; i += lanes) {
    const Ints exact =
        unbounded ? beyond
                  : round_to_ints(quotient(splat(bound), load_floats(scales + i), ties_away));
    store(steps + i, min32(max32(exact, splat32(-512)), splat32(512)));
  }
}

inline void widen_float_range(const Byte* x, size_t count, FloatRange& range) {
  // Read as int32, positive floats keep their order and negative ones fall below zero.
  Ints positive = splat32(range.positive_bits);
  Ints negative = splat32(range.negative_bits);
  for (size_t i = 0; i < count; i += lanes) {
    const Ints bits = load_some(x + 4 * i, 4 * (count - i));
    positive = max32(positive, bits);
    negative = max32(negative, bit_xor(bits, splat32(INT32_MIN)));
  }
  std::int32_t found[2][lanes];
  store(found[0], negative);
  store(found[1], positive);
  for (size_t lane = 0; lane < lanes; ++lane) {
    range.negative_bits = greater(range.negative_bits, found[0][lane]);
    range.positive_bits = greater(range.positive_bits, found[1][lane]);
  }
}

inline constexpr ConvertKernels convert_kernels{any_to_codes, any_to_floats, scale_ratios,
                                                steps_of_bound, widen_float_range};
