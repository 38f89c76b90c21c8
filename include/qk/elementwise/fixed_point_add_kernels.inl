// Floats find most results in a quarter of the steps, as simd/estimate.hpp describes. Only a
// register with a near tie takes the convention's own steps.

inline constexpr size_t most_exact_bytes = 16 * vector_bytes;

// Makes the terms of one operand, where the add is in_quarters.
class QuarterAddend {
 public:
  QK_INLINE QuarterAddend(const FixedPointAddend& addend, bool is_signed)
      : by_(quarter_rescaler_at<false>({addend.rescale.of, 1})),
        // TFLite's larger operand is only shifted.
        is_shift_(addend.rescale.of[Rescale::multiplier] == 1 << 30 &&
                  addend.rescale.of[Rescale::right] == 0 && addend.left == 21),
        flip_(splat8(is_signed ? 0 : 0x80)) {
    const std::int32_t left = is_shift_ ? 19 : addend.left + 2;
    down_ = static_cast<Byte>(24 - left);
    zero_ = splat32((addend.zero_point - (is_signed ? 0 : 128)) * (1 << left));
  }

  // `to_top` is the Spreader for signed bytes.
  QK_INLINE void find_terms(Ints codes, const Spreader& to_top, Ints (&terms)[4]) const {
    codes = bit_xor(codes, flip_);
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      terms[i] = sub32(shift_right32(spread(codes, i, to_top), down_), zero_);
    if (is_shift_) return;
    QK_UNROLL
    for (Ints& term : terms) term = rescaled_quarters(term, by_, true);
  }

 private:
  QuarterRescaler by_;
  bool is_shift_;
  Byte down_;
  Ints flip_;
  Ints zero_;
};

inline void add_in_quarters(const FixedPointAdd& add, const AddOperands& operands, Byte* y,
                            size_t count) {
  const AddOperands in = operands;  // Stores to y cannot alias local copies.
  const QuarterAddend of_a(add.addends[0], in.a_signed);
  const QuarterAddend of_b(add.addends[1], in.b_signed);
  const QuarterRescaler by = quarter_rescaler_at<false>({add.sum.of, 1});
  const Spreader to_top = spreader(true);
  const Encoder encoder = encoder_for(add.codes);
  const bool subtract = add.subtract;
  for (size_t at = 0; at < count; at += vector_bytes) {
    Ints a[4];
    Ints b[4];
    of_a.find_terms(load(in.a + at), to_top, a);
    of_b.find_terms(load(in.b + at), to_top, b);
    if (subtract) {
      QK_UNROLL
      for (Ints& term : b) term = sub32(splat32(0), term);
    }
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i)
      a[i] = rescaled_quarters(shift_left32(add32(a[i], b[i]), 2), by, true);
    store(y + at, encode_by_halves(a, encoder));
  }
}

// `count` is a multiple of a register.
QK_NOINLINE void add_exactly(const FixedPointAdd& add, const AddOperands& in, Byte* y,
                             size_t count) {
  if (add.in_quarters) return add_in_quarters(add, in, y, count);
  std::int32_t terms[2][most_exact_bytes];
  for (size_t side = 0; side < 2; ++side) {
    const FixedPointAddend& addend = add.addends[side];
    const Rescaler by = rescaler_for(addend.rescale);
    const Byte* const codes = side == 0 ? in.a : in.b;
    const std::int32_t flip = (side == 0 ? in.a_signed : in.b_signed) ? 0x80 : 0;
    const Ints zero = splat32(addend.zero_point + flip);
    const Byte left = addend.left;
    for (size_t i = 0; i < count; i += lanes) {
      const Ints steps =
          shift_left32(sub32(bit_xor(load_u8_as32(codes + i), splat32(flip)), zero), left);
      store(terms[side] + i, rescaled(steps, by, false, true));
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

// Registers that had a near tie. They are copied here, since y may be a or b, and added together.
struct TiedRegisters {
  alignas(cache_line) Byte a[most_exact_bytes];
  alignas(cache_line) Byte b[most_exact_bytes];
  size_t places[most_exact_bytes / vector_bytes];
  size_t bytes;
};

// Adds whole registers from `at` on, until `tied` is full, and returns where it stopped. With
// `apart`, each addend is rounded on its own. With `bare`, codes only saturate, so the estimate
// holds the zero point, which costs each of its three sums up to a unit.
template <bool apart, bool bare>
inline size_t add_by_estimates(const FixedPointAdd& given, const AddOperands& operands, Byte* y,
                               size_t at, size_t count, TiedRegisters& tied) {
  const AddOperands in = operands;  // Stores to y cannot alias local copies.
  const Encoder encoder = encoder_for(given.codes);
  const Spreader a_spreader = spreader(in.a_signed);
  const Spreader b_spreader = spreader(in.b_signed);
  const FixedPointAddend& of_a = given.addends[0];
  const FixedPointAddend& of_b = given.addends[1];
  const Floats a_slope = mul(splat(of_a.slope), splat(in.a_signed ? 0x1p-24F : 1.0F));
  const Floats b_slope = mul(splat(of_b.slope), splat(in.b_signed ? 0x1p-24F : 1.0F));
  const double a_at_zero = static_cast<double>(of_a.slope) * of_a.zero_point;
  const double b_at_zero = static_cast<double>(of_b.slope) * of_b.zero_point;
  const std::int32_t margin = given.margin + (bare ? (3 * given.codes.zero + 255) / 256 : 0);
  const double half = 32768 + margin + (bare ? 65536 * given.codes.zero : 0);
  const Floats a_rest = splat(static_cast<float>(half - a_at_zero));
  const Floats b_rest = splat(static_cast<float>(half - b_at_zero - (apart ? 0.0 : a_at_zero)));
  const Ints twice_margin = splat32(2 * margin);
  size_t held = 0;
  for (; at < count && held != most_exact_bytes; at += vector_bytes) {
    const Ints a = load(in.a + at);
    const Ints b = load(in.b + at);
    Floats a_terms[4];
    Floats b_terms[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      b_terms[i] = estimate(to_floats(spread(b, i, b_spreader)), b_slope, b_rest);
      a_terms[i] =
          estimate(to_floats(spread(a, i, a_spreader)), a_slope, apart ? a_rest : b_terms[i]);
    }
    TieWatch watch;
    if (bare) {
      store(y + at, watch.codes_of(a_terms));
    } else {
      Ints steps[2];
      QK_UNROLL
      for (size_t i = 0; i < 2; ++i) {
        steps[i] = watch.steps_of(a_terms[2 * i], a_terms[2 * i + 1]);
        if (apart) steps[i] = add16(steps[i], watch.steps_of(b_terms[2 * i], b_terms[2 * i + 1]));
      }
      store(y + at, encode_words(steps[0], steps[1], encoder));
    }
    // Without a branch, which would be mispredicted at every tie.
    store(tied.a + held, a);
    store(tied.b + held, b);
    tied.places[held / vector_bytes] = at;
    held += vector_bytes * static_cast<size_t>(watch.saw_tie(twice_margin));
  }
  tied.bytes = held;
  return at;
}

// Where each addend is rounded on its own, 256 codes are all that it can meet.
inline bool has_no_near_ties(const FixedPointAdd& add, const AddOperands& in) {
  Byte codes[256];
  for (size_t i = 0; i < sizeof codes; ++i) codes[i] = static_cast<Byte>(i);
  TiedRegisters tied;
  add_by_estimates<true, false>(add, {codes, codes, in.a_signed, in.b_signed}, codes, 0,
                                sizeof codes, tied);
  return tied.bytes == 0;
}

// Then nothing needs watching. Floats near 1.5 * 2^23 are whole, so each sum rounds its addend.
inline void add_rounded_addends(const FixedPointAdd& given, const AddOperands& operands, Byte* y,
                                size_t count) {
  const AddOperands in = operands;  // Stores to y cannot alias local copies.
  const Encoder encoder = encoder_for(given.codes);
  const Floats no_fraction_bits = splat(12582912.0F);
  Ints flips[2];
  Ints zeros[2];
  Floats slopes[2];
  QK_UNROLL
  for (size_t side = 0; side < 2; ++side) {
    const Byte flip = (side == 0 ? in.a_signed : in.b_signed) ? 0x80 : 0;
    flips[side] = splat8(flip);
    zeros[side] = splat16(given.addends[side].zero_point + flip);
    slopes[side] = mul(splat(given.addends[side].slope), splat(0x1p-32F));
  }
  const Ints none = splat32(0);
  for (size_t at = 0; at < count; at += vector_bytes) {
    Floats sums[4] = {no_fraction_bits, no_fraction_bits, no_fraction_bits, no_fraction_bits};
    QK_UNROLL
    for (size_t side = 0; side < 2; ++side) {
      const Ints codes = bit_xor(load((side == 0 ? in.a : in.b) + at), flips[side]);
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) {
        // Steps above the zero point, times 2^16.
        const Ints words =
            sub16(i < 2 ? zip_low8(codes, none) : zip_high8(codes, none), zeros[side]);
        sums[i] = estimate(to_floats(i % 2 == 0 ? zip_low16(none, words) : zip_high16(none, words)),
                           slopes[side], sums[i]);
      }
    }
    Ints steps[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) steps[i] = sub32(as_ints(sums[i]), as_ints(no_fraction_bits));
    store(y + at, encode_by_halves(steps, encoder));
  }
}

// `count` is a multiple of a register.
inline void add_registers(const FixedPointAdd& add, const AddOperands& in, Byte* y, size_t count) {
  if (!add.rescales_sum && add.margin != 0 && count >= 2048 && has_no_near_ties(add, in))
    return add_rounded_addends(add, in, y, count);
  const auto by_estimates = !add.rescales_sum           ? add_by_estimates<true, false>
                            : only_saturates(add.codes) ? add_by_estimates<false, true>
                                                        : add_by_estimates<false, false>;
  size_t exact_end = add.margin != 0 ? 0 : count;
  for (size_t at = 0; at < count;) {
    if (at < exact_end) {
      const size_t bytes = lesser(most_exact_bytes, count - at);
      add_exactly(add, {in.a + at, in.b + at, in.a_signed, in.b_signed}, y + at, bytes);
      at += bytes;
      continue;
    }
    TiedRegisters tied;
    const size_t end = by_estimates(add, in, y, at, count, tied);
    if (tied.bytes == 0) return;
    add_exactly(add, {tied.a, tied.b, in.a_signed, in.b_signed}, tied.a, tied.bytes);
    for (size_t i = 0; i < tied.bytes; i += vector_bytes)
      store(y + tied.places[i / vector_bytes], load(tied.a + i));
    // Scales that are full of ties waste the estimates.
    if (end - at < tied.bytes + tied.bytes / 4) exact_end = end + 16 * most_exact_bytes;
    at = end;
  }
}

inline void add_in_fixed_point(const FixedPointAdd& add, const AddOperands& in, Byte* y,
                               size_t count) {
  const size_t rest = count % vector_bytes;
  const size_t whole = count - rest;
  add_registers(add, in, y, whole);
  if (rest == 0) return;
  Tail<vector_bytes> a(in.a + whole, rest);
  const Tail<vector_bytes> b(in.b + whole, rest);
  add_exactly(add, {a.bytes, b.bytes, in.a_signed, in.b_signed}, a.bytes, vector_bytes);
  std::memcpy(y + whole, a.bytes, rest);
}

inline constexpr FixedPointAddKernels fixed_point_add_kernels{add_in_fixed_point};
