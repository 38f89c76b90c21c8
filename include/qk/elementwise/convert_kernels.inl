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
  const Floats factor = varies ? load_floats(c.each.factors + i) : splat(c.factor);
  if (type == Type::float32) return quotient(load_floats(x), factor, c.ties_away);
  if (type == Type::int32) return mul(to_floats(load(x)), factor);
  const Ints codes = type == Type::int8 ? load_s8_as32(x) : load_u8_as32(x);
  return mul(to_floats(sub32(codes, varies ? load(c.each.x_zeros + i) : splat32(c.x_zero))),
             factor);
}

// The last `bytes` of an array, and zeros after them, in whole registers.
template <size_t vectors>
struct PaddedEnd {
  Byte data[vectors * vector_bytes];

  QK_INLINE PaddedEnd(const Byte* from, size_t bytes) {
    for (size_t at = 0; at < sizeof data; at += vector_bytes)
      store(data + at, at < bytes ? load_some(from + at, bytes - at) : splat32(0));
  }
};

template <Type type, Varying varying>
QK_INLINE Ints codes_vector(const Conversion& c, const Encoder& encoder, const Byte* x, size_t i) {
  Ints steps[4];
  QK_UNROLL
  for (size_t v = 0; v < 4; ++v) {
    const size_t at = i + v * lanes;
    steps[v] = round_to_ints(
        scaled_vector<type, varying != Varying::none>(c, x + v * lanes * size_of(type), at));
    if (varying != Varying::all) continue;
    steps[v] = c.bounded ? min32(max32(steps[v], load(c.each.lows + at)), load(c.each.highs + at))
                         : max32(steps[v], splat32(-512));
    steps[v] = add32(steps[v], load(c.each.y_zeros + at));
  }
  return encode(steps, encoder);
}

template <Type type, Varying varying>
inline void convert_to_codes(const Conversion& given, const Byte* x, Byte* y, size_t count) {
  const Conversion c = given;  // Stores to y cannot alias a local copy.
  const Encoder encoder = encoder_for(c.codes);
  constexpr size_t size = size_of(type);
  size_t i = 0;
  for (; i + vector_bytes <= count; i += vector_bytes) {
    store(y + i, codes_vector<type, varying>(c, encoder, x + i * size, i));
  }
  if (i == count) return;
  const PaddedEnd<size> end(x + i * size, (count - i) * size);
  store_some(y + i, codes_vector<type, varying>(c, encoder, end.data, i), count - i);
}

// Division is slow, and a reciprocal rounds differently only next to a tie. So this estimates, as
// simd/estimate.hpp describes. For the results that do not saturate, the reciprocal errs by less
// than 1 unit, the fma and the conversion together by at most 0.75, and the true quotient's own
// rounding by at most 0.5. NaN and overflow convert to something that counts as a tie, or else to
// INT32_MAX, which is right.
inline constexpr std::int32_t reciprocal_margin = 3;

QK_INLINE bool suits_reciprocal(float scale) {
  return has_true_fma && scale > 0x1p-100F && scale < 0x1p100F;
}

inline constexpr size_t reciprocal_block = lesser<size_t>(4 * vector_bytes, 128);

// For at least a block. Without `clamps`, the estimate can hold the zero point.
template <bool clamps, bool flips>
inline void quantize_by_reciprocal(const Conversion& c, const Byte* x, Byte* y, size_t count) {
  const Encoder encoder = encoder_for(c.codes);
  const Floats reciprocal = div(splat(65536.0F), splat(c.factor));
  const Floats offset =
      to_floats(splat32((clamps ? 0 : c.codes.zero * 65536) + 32768 + reciprocal_margin));
  // Given a constant, GCC would broadcast it again for every block.
  const Ints twice_margin = splat32(2 * *untraced(&reciprocal_margin));
  const Byte* const last = y + count - reciprocal_block;
  for (;;) {
    TieWatch watch;
    QK_UNROLL
    for (size_t i = 0; i < reciprocal_block; i += vector_bytes) {
      // The loads come too fast for the CPU's own prefetcher, where some miss the second level.
      QK_UNROLL
      for (size_t line = 0; line < 4 * vector_bytes; line += cache_line)
        prefetch(address_of(x) + 4 * i + line + 2048);
      Floats scaled[4];
      QK_UNROLL
      for (size_t v = 0; v < 4; ++v)
        scaled[v] = fma(load_floats(x + 4 * (i + v * lanes)), reciprocal, offset);
      const Ints codes = clamps ? encode_words(watch.steps_of(scaled[0], scaled[1]),
                                               watch.steps_of(scaled[2], scaled[3]), encoder)
                                : watch.codes_of(scaled);
      store(y + i, unscramble(flips ? bit_xor(codes, encoder.flip) : codes));
    }
    if (watch.saw_tie(twice_margin)) {
      for (size_t i = 0; i < reciprocal_block; i += vector_bytes)
        store(y + i, codes_vector<Type::float32, Varying::none>(c, encoder, x + 4 * i, 0));
    }
    x += 4 * reciprocal_block;
    y += reciprocal_block;
    if (y <= last) continue;
    // The last block overlaps the one before.
    const ptrdiff_t beyond = y - last;
    if (beyond == reciprocal_block) return;
    x -= 4 * beyond;
    y -= beyond;
  }
}

inline void quantize_array(const Conversion& c, const Byte* x, Byte* y, size_t count) {
  if (count < reciprocal_block || !suits_reciprocal(c.factor))
    return convert_to_codes<Type::float32, Varying::none>(c, x, y, count);
  if constexpr (has_true_fma) {
    if (c.codes.low != 0 || c.codes.high != 255)
      return quantize_by_reciprocal<true, false>(c, x, y, count);
    if (c.codes.flip != 0) return quantize_by_reciprocal<false, true>(c, x, y, count);
    quantize_by_reciprocal<false, false>(c, x, y, count);
  }
}

template <Type type>
inline void integers_to_codes(const Conversion& c, const Byte* x, Byte* y, size_t count) {
  if (c.varying == Varying::none) return convert_to_codes<type, Varying::none>(c, x, y, count);
  if (c.varying == Varying::input) return convert_to_codes<type, Varying::input>(c, x, y, count);
  convert_to_codes<type, Varying::all>(c, x, y, count);
}

inline void any_to_codes(const Conversion& c, const Byte* x, Byte* y, size_t count) {
  if (c.x_type == Type::uint8) return integers_to_codes<Type::uint8>(c, x, y, count);
  if (c.x_type == Type::int8) return integers_to_codes<Type::int8>(c, x, y, count);
  if (c.x_type == Type::int32) return integers_to_codes<Type::int32>(c, x, y, count);
  if (c.varying == Varying::none) return quantize_array(c, x, y, count);
  convert_to_codes<Type::float32, Varying::all>(c, x, y, count);
}

template <Type type, bool varies>
inline void convert_to_floats(const Conversion& given, const Byte* x, Byte* y, size_t count) {
  const Conversion c = given;
  const Floats low = splat(c.bounds.min);
  const Floats high = splat(c.bounds.max);
  constexpr size_t size = size_of(type);
  size_t i = 0;
  for (; !c.bounded && i + 2 * lanes <= count; i += 2 * lanes) {
    if constexpr (lanes == 8) prefetch(address_of(y) + 4 * i + 1024);  // Each turn fills one line.
    store(y + 4 * i, scaled_vector<type, varies>(c, x + i * size, i));
    store(y + 4 * (i + lanes), scaled_vector<type, varies>(c, x + (i + lanes) * size, i + lanes));
  }
  for (; i + lanes <= count; i += lanes) {
    store(y + 4 * i, clamp(scaled_vector<type, varies>(c, x + i * size, i), low, high));
  }
  if (i == count) return;
  const PaddedEnd<1> end(x + i * size, (count - i) * size);
  store_some(y + 4 * i, clamp(scaled_vector<type, varies>(c, end.data, i), low, high),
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

inline constexpr ConvertKernels convert_kernels{any_to_codes, any_to_floats, scale_ratios,
                                                steps_of_bound};
