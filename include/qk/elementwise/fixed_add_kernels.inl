// Floats find most results in a quarter of the steps, as simd/estimate.hpp describes. Only a
// register with a near tie takes the convention's own steps.

inline constexpr size_t most_exact_bytes = 16 * vector_bytes;

// `count` is a multiple of a register.
QK_NOINLINE void add_exactly(const FixedAdd& add, const AddOperands& in, Byte* y, size_t count) {
  std::int32_t terms[2][most_exact_bytes];
  for (size_t side = 0; side < 2; ++side) {
    const FixedAddend& addend = add.addends[side];
    const Rescaler by = rescaler_for(addend.rescale);
    const Byte* const codes = side == 0 ? in.a : in.b;
    const std::int32_t flip = (side == 0 ? in.a_signed : in.b_signed) ? 0x80 : 0;
    const Ints zero = splat32(addend.zero_point + flip);
    for (size_t i = 0; i < count; i += lanes) {
      const Ints steps = sub32(bit_xor(load_u8_as32(codes + i), splat32(flip)), zero);
      store(terms[side] + i, rescaled(shift_left32(steps, addend.left), by, false, true));
    }
  }
  const Rescaler by = rescaler_for(add.sum);
  for (size_t i = 0; i < count; i += lanes) {
    const Ints a = load(terms[0] + i);
    const Ints b = load(terms[1] + i);
    const Ints sum = add.subtract ? sub32(a, b) : add32(a, b);
    store(terms[0] + i,
          add.rescales_sum ? rescaled(sum, by, add.sum.of[Rescale::lift] != 1, true) : sum);
  }
  const Encoder encoder = encoder_for(add.codes);
  for (size_t i = 0; i < count; i += vector_bytes) {
    const std::int32_t* at = terms[0] + i;
    const Ints steps[4] = {load(at), load(at + lanes), load(at + 2 * lanes), load(at + 3 * lanes)};
    store(y + i, encode(steps, encoder));
  }
}

// Adds whole registers from `at` on, and returns where the first with a near tie begins. With
// `apart`, each addend is rounded on its own.
template <bool apart, bool clamps>
inline size_t add_by_estimates(const FixedAdd& given, const AddOperands& operands, Byte* y,
                               size_t at, size_t count) {
  const AddOperands in = operands;  // Stores to y cannot alias local copies.
  const Encoder encoder = encoder_for(given.codes);
  const Spreader a_spreader = spreader(in.a_signed);
  const Spreader b_spreader = spreader(in.b_signed);
  const FixedAddend& of_a = given.addends[0];
  const FixedAddend& of_b = given.addends[1];
  const Floats a_slope = mul(splat(of_a.slope), splat(in.a_signed ? 0x1p-24F : 1.0F));
  const Floats b_slope = mul(splat(of_b.slope), splat(in.b_signed ? 0x1p-24F : 1.0F));
  const double a_at_zero = static_cast<double>(of_a.slope) * of_a.zero_point;
  const double b_at_zero = static_cast<double>(of_b.slope) * of_b.zero_point;
  const double half = 32768 + given.margin;
  const Floats a_rest = splat(static_cast<float>(half - a_at_zero));
  const Floats b_rest = splat(static_cast<float>(half - b_at_zero - (apart ? 0.0 : a_at_zero)));
  const Ints twice_margin = splat32(2 * given.margin);
  for (; at < count; at += vector_bytes) {
    const Ints a = load(in.a + at);
    const Ints b = load(in.b + at);
    TieWatch watch;
    Ints steps[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      const Floats b_term = estimate(to_floats(spread(b, i, b_spreader)), b_slope, b_rest);
      steps[i] = watch.steps_of(
          estimate(to_floats(spread(a, i, a_spreader)), a_slope, apart ? a_rest : b_term));
      if (apart) steps[i] = add32(steps[i], watch.steps_of(b_term));
    }
    if (watch.saw_tie(twice_margin)) break;
    store(y + at, encode_by_halves<clamps>(steps, encoder));
  }
  return at;
}

// `count` is a multiple of a register.
inline void add_registers(const FixedAdd& add, const AddOperands& in, Byte* y, size_t count) {
  const auto by_estimates = !add.rescales_sum ? add_by_estimates<true, true>
                            : add.codes.low != 0 || add.codes.high != 255
                                ? add_by_estimates<false, true>
                                : add_by_estimates<false, false>;
  for (size_t at = 0; at < count;) {
    const size_t tie = add.margin != 0 ? by_estimates(add, in, y, at, count) : at;
    if (tie == count) return;
    // A miss at once suggests scales that are full of ties.
    const size_t bytes = tie == at ? lesser(most_exact_bytes, count - tie) : vector_bytes;
    add_exactly(add, {in.a + tie, in.b + tie, in.a_signed, in.b_signed}, y + tie, bytes);
    at = tie + bytes;
  }
}

inline void add_in_fixed_point(const FixedAdd& add, const AddOperands& in, Byte* y, size_t count) {
  const size_t rest = count % vector_bytes;
  const size_t whole = count - rest;
  add_registers(add, in, y, whole);
  if (rest == 0) return;
  Tail<vector_bytes> a(in.a + whole, rest);
  const Tail<vector_bytes> b(in.b + whole, rest);
  add_exactly(add, {a.bytes, b.bytes, in.a_signed, in.b_signed}, a.bytes, vector_bytes);
  std::memcpy(y + whole, a.bytes, rest);
}

inline constexpr FixedAddKernels fixed_add_kernels{add_in_fixed_point};
