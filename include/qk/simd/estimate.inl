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
    least_ = fresh_ ? min_u16(a, b) : min_u16(least_, min_u16(a, b));
    fresh_ = false;
    return pack_high16(a, b);
  }

  [[nodiscard]] QK_INLINE bool saw_tie(Ints twice_margin) const {
    return any_negative32(sub32(bit_and(least_, splat32(0xFFFF)), twice_margin));
  }

 private:
  Ints least_;
  bool fresh_ = true;  // Known when compiling, so it only saves a step.
};

// As encode_by_halves, from a TieWatch's steps.
QK_INLINE Ints encode_words(Ints first, Ints second, const Encoder& encoder) {
  const Ints codes =
      pack_u8(add16_saturating(first, encoder.zero), add16_saturating(second, encoder.zero));
  return bit_xor(min_u8(max_u8(codes, encoder.low), encoder.high), encoder.flip);
}
