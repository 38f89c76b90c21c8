// Floats find most results in a quarter of the steps. Only a register with an estimate next to a
// tie takes the convention's own steps.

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

// The margin allows for either form.
QK_INLINE Floats estimate(Ints codes, Floats slope, Floats rest) {
  if constexpr (has_true_fma) return fma(to_floats(codes), slope, rest);
  return add(mul(to_floats(codes), slope), rest);
}

QK_INLINE Ints whole_part(Floats value, Ints& least_fraction) {
  const Ints fixed = to_near_ints(value);
  least_fraction = min_u16(least_fraction, fixed);
  return shift_right32(fixed, 16);
}

// `count` is a multiple of a register.
inline void add_registers(const FixedAdd& given, const AddOperands& operands, Byte* y,
                          size_t count) {
  const AddOperands in = operands;  // Stores to y cannot alias local copies.
  const bool apart = !given.rescales_sum;
  const bool estimates = given.margin != 0;
  const Encoder encoder = encoder_for(given.codes);
  const Spreader quarters = spreader(false);
  const Ints by_tie = splat32(2 * given.margin);
  Ints flips[2];
  Floats slopes[2];
  double at_zero[2];
  QK_UNROLL
  for (size_t side = 0; side < 2; ++side) {
    const FixedAddend& addend = given.addends[side];
    const Byte flip = (side == 0 ? in.a_signed : in.b_signed) ? 0x80 : 0;
    flips[side] = splat8(flip);
    slopes[side] = splat(addend.slope);
    at_zero[side] = static_cast<double>(addend.slope) * (addend.zero_point + flip);
  }
  // With this added, the whole part is the nearest integer, unless the fraction is below `by_tie`.
  const double half = 32768 + given.margin;
  const Floats a_rest = splat(static_cast<float>(half - at_zero[0]));
  const Floats b_rest = splat(static_cast<float>(half - at_zero[1] - (apart ? 0.0 : at_zero[0])));
  size_t exact_end = 0;
  for (size_t at = 0; at < count;) {
    const Ints a = bit_xor(load(in.a + at), flips[0]);
    const Ints b = bit_xor(load(in.b + at), flips[1]);
    Ints least_fraction = splat32(-1);
    Ints steps[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      const Floats of_b = estimate(spread(b, i, quarters), slopes[1], b_rest);
      steps[i] = whole_part(estimate(spread(a, i, quarters), slopes[0], apart ? a_rest : of_b),
                            least_fraction);
      if (apart) steps[i] = add32(steps[i], whole_part(of_b, least_fraction));
    }
    if (estimates && !any_negative32(sub32(bit_and(least_fraction, splat32(0xFFFF)), by_tie))) {
      store(y + at, encode_by_halves(steps, encoder));
      at += vector_bytes;
      continue;
    }
    // Two misses in a row suggest scales that are full of ties.
    const size_t bytes = at == exact_end ? lesser(most_exact_bytes, count - at) : vector_bytes;
    add_exactly(given, {in.a + at, in.b + at, in.a_signed, in.b_signed}, y + at, bytes);
    exact_end = at += bytes;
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
