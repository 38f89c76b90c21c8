struct Adder {
  Spreader a_spreader;
  Spreader b_spreader;
  Floats a_ratio;
  Floats b_ratio;
  Floats constant;
  Encoder encoder;
};

QK_INLINE void add_to_steps(const Adder& adder, Ints a, Ints b, Ints (&steps)[4]) {
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    const Floats rest =
        fma(to_floats(spread(b, i, adder.b_spreader)), adder.b_ratio, adder.constant);
    steps[i] =
        round_small_to_ints(fma(to_floats(spread(a, i, adder.a_spreader)), adder.a_ratio, rest));
  }
}

template <bool bare>
QK_INLINE Ints add_vector(const Adder& adder, Ints a, Ints b) {
  Ints steps[4];
  add_to_steps(adder, a, b, steps);
  return bare ? saturate_by_halves(steps) : encode_by_halves(steps, adder.encoder);
}

// Only scales that are a factor of a million or more apart fail this.
QK_INLINE bool suits_adder(const AddFactors& factors) {
  return factors.moderate && (has_true_fma || factors.exact_in_double);
}

QK_INLINE Adder adder_for(const AddFactors& factors, bool a_signed, bool b_signed) {
  return {spreader(a_signed),
          spreader(b_signed),
          mul(splat(factors.a_ratio), splat(a_signed ? 0x1p-24F : 1.0F)),
          mul(splat(factors.b_ratio), splat(b_signed ? 0x1p-24F : 1.0F)),
          splat(factors.constant),
          encoder_for(factors.codes)};
}

inline void add_codes(const AddFactors& factors, const AddOperands& in, Byte* y, size_t count) {
  if (!suits_adder(factors)) return add_one_by_one(factors, in, y, count);
  const Adder adder = adder_for(factors, in.a_signed, in.b_signed);
  const Byte* const a = in.a;
  const Byte* const b = in.b;
  size_t i = 0;
  if (only_saturates(factors.codes)) {
    for (; i + vector_bytes <= count; i += vector_bytes)
      store(y + i, add_vector<true>(adder, load(a + i), load(b + i)));
  }
  for (; i + vector_bytes <= count; i += vector_bytes)
    store(y + i, add_vector<false>(adder, load(a + i), load(b + i)));
  if (i == count) return;
  store_some(y + i,
             add_vector<false>(adder, load_some(a + i, count - i), load_some(b + i, count - i)),
             count - i);
}

inline constexpr AddKernels add_kernels{add_codes};
