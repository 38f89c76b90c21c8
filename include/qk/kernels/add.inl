struct Adder {
  Spreader a_spreader;
  Spreader b_spreader;
  Floats a_ratio;
  Floats b_ratio;
  Floats constant;
  Encoder encoder;
};

QK_INLINE Ints add_vector(const Adder& adder, Ints a, Ints b) {
  Ints steps[4];
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    const Floats rest =
        fma(to_floats(spread(b, i, adder.b_spreader)), adder.b_ratio, adder.constant);
    steps[i] =
        round_small_to_ints(fma(to_floats(spread(a, i, adder.a_spreader)), adder.a_ratio, rest));
  }
  return encode_by_halves(steps, adder.encoder);
}

inline void add_codes(const AddFactors& factors, const AddOperands& in, Byte* y, size_t count) {
  // Only scales that are a factor of a million or more apart fail these.
  if (!factors.moderate || !(has_true_fma || factors.exact_in_double)) {
    return add_one_by_one(factors, in, y, count);
  }
  const Adder adder{spreader(in.a_signed),
                    spreader(in.b_signed),
                    mul(splat(factors.a_ratio), splat(in.a_signed ? 0x1p-24F : 1.0F)),
                    mul(splat(factors.b_ratio), splat(in.b_signed ? 0x1p-24F : 1.0F)),
                    splat(factors.constant),
                    encoder_for(factors.codes)};
  const Byte* const a = in.a;
  const Byte* const b = in.b;
  size_t i = 0;
  for (; i + vector_bytes <= count; i += vector_bytes)
    store(y + i, add_vector(adder, load(a + i), load(b + i)));
  if (i == count) return;
  const size_t rest = count - i;
  store_some(y + i, add_vector(adder, load_some(a + i, rest), load_some(b + i, rest)), rest);
}

inline constexpr AddKernels add_kernels{add_codes};
