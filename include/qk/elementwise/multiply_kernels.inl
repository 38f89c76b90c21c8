struct Multiplier {
  Ints a_flip;
  Ints a_zero;
  Ints b_flip;
  Ints b_zero;
  Floats multiplier;
  Floats zero_point;
  Encoder encoder;
};

// With `bare`, all three tensors are uint8, and codes only saturate.
template <bool bare>
QK_INLINE Ints multiply_vector(const Multiplier& m, Ints a, Ints b) {
  const Ints zero = splat32(0);
  if (!bare) {
    a = bit_xor(a, m.a_flip);
    b = bit_xor(b, m.b_flip);
  }
  Ints steps[4];
  QK_UNROLL
  for (size_t half = 0; half < 2; ++half) {
    const Ints a16 = sub16(half == 0 ? zip_low8(a, zero) : zip_high8(a, zero), m.a_zero);
    const Ints b16 = sub16(half == 0 ? zip_low8(b, zero) : zip_high8(b, zero), m.b_zero);
    const Ints low = mul16(a16, b16);
    const Ints high = mul16_high(a16, b16);
    QK_UNROLL
    for (size_t i = 0; i < 2; ++i) {
      const Floats product = to_floats(i == 0 ? zip_low16(low, high) : zip_high16(low, high));
      steps[2 * half + i] = round_small_to_ints(add(mul(product, m.multiplier), m.zero_point));
    }
  }
  return bare ? saturate_by_halves(steps) : encode_by_halves(steps, m.encoder);
}

inline void multiply_codes(const MultiplyFactors& factors, const Byte* a, const Byte* b, Byte* y,
                           size_t count) {
  const Multiplier m{splat8(factors.a.flip),    splat16(factors.a.zero),
                     splat8(factors.b.flip),    splat16(factors.b.zero),
                     splat(factors.multiplier), splat(factors.zero_point),
                     encoder_for(factors.codes)};
  size_t i = 0;
  if (only_saturates(factors.codes) && (factors.a.flip | factors.b.flip) == 0) {
    for (; i + vector_bytes <= count; i += vector_bytes)
      store(y + i, multiply_vector<true>(m, load(a + i), load(b + i)));
  }
  for (; i + vector_bytes <= count; i += vector_bytes) {
    store(y + i, multiply_vector<false>(m, load(a + i), load(b + i)));
  }
  if (i == count) return;
  const size_t rest = count - i;
  store_some(y + i, multiply_vector<false>(m, load_some(a + i, rest), load_some(b + i, rest)),
             rest);
}

inline constexpr MultiplyKernels multiply_kernels{multiply_codes};
