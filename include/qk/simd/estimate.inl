// x * slope + rest, in one rounding or in two.
QK_INLINE Floats estimate(Floats x, Floats slope, Floats rest) {
  if constexpr (has_true_fma) return fma(x, slope, rest);
  return add(mul(x, slope), rest);
}

// Takes estimates to whole steps, and remembers whether any of them was near a tie.
class TieWatch {
 public:
  QK_INLINE TieWatch() : least_(splat32(-1)) {}

  // In 16 bits, packed by halves.
  QK_INLINE Ints steps_of(Floats first, Floats second) {
    const Ints a = to_near_ints(first);
    const Ints b = to_near_ints(second);
    note(min_u16(a, b));
    return pack_high16(a, b);
  }

  // Saturated to unsigned bytes, and packed by halves.
  QK_INLINE Ints codes_of(const Floats (&estimates)[4]) {
    Ints units[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) units[i] = to_near_ints(estimates[i]);
    note(min_u16(min_u16(units[0], units[1]), min_u16(units[2], units[3])));
    return pack_high_u8(units);
  }

  [[nodiscard]] QK_INLINE bool saw_tie(Ints twice_margin) const {
    return any_negative32(sub32(bit_and(least_, splat32(0xFFFF)), twice_margin));
  }

 private:
  QK_INLINE void note(Ints units) {
    least_ = fresh_ ? units : min_u16(least_, units);
    fresh_ = false;
  }

  Ints least_;
  bool fresh_ = true;  // Known when compiling, so it only saves a step.
};

// As encode_by_halves, from a TieWatch's steps.
QK_INLINE Ints encode_words(Ints first, Ints second, const Encoder& encoder) {
  return clamp_codes(saturate_words(first, second, encoder), encoder);
}
