struct Adder {
  Floats a_ratio;
  Floats b_ratio;
  Floats constant;
  Encoder encoder;
};

template <bool a_signed, bool b_signed>
QK_INLINE Ints add_vector(const Adder& adder, const Byte* a, const Byte* b) {
  Ints steps[4];
  QK_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    const Ints a_codes = a_signed ? load_s8_as32(a + i * lanes) : load_u8_as32(a + i * lanes);
    const Ints b_codes = b_signed ? load_s8_as32(b + i * lanes) : load_u8_as32(b + i * lanes);
    const Floats rest = fma(to_floats(b_codes), adder.b_ratio, adder.constant);
    steps[i] = round_small_to_ints(fma(to_floats(a_codes), adder.a_ratio, rest));
  }
  return encode(steps, adder.encoder);
}

template <bool a_signed, bool b_signed>
inline void add_typed(const AddFactors& factors, const Byte* a, const Byte* b, Byte* y,
                      size_t count) {
  const Adder adder{splat(factors.a_ratio), splat(factors.b_ratio), splat(factors.constant),
                    encoder_for(factors.codes)};
  size_t i = 0;
  for (; i + vector_bytes <= count; i += vector_bytes) {
    store(y + i, add_vector<a_signed, b_signed>(adder, a + i, b + i));
  }
  if (i == count) return;
  const Tail<vector_bytes> a_tail(a + i, count - i);
  const Tail<vector_bytes> b_tail(b + i, count - i);
  store_some(y + i, add_vector<a_signed, b_signed>(adder, a_tail.bytes, b_tail.bytes), count - i);
}

inline void add_codes(const AddFactors& factors, const AddOperands& in, Byte* y, size_t count) {
  // Only scales that are a factor of a million or more apart fail these.
  if (!factors.small || !(has_true_fma || factors.exact_in_double)) {
    return add_one_by_one(factors, in, y, count);
  }
  const auto kernel = in.a_signed
                          ? (in.b_signed ? add_typed<true, true> : add_typed<true, false>)
                          : (in.b_signed ? add_typed<false, true> : add_typed<false, false>);
  kernel(factors, in.a, in.b, y, count);
}

inline constexpr AddKernels add_kernels{add_codes};
