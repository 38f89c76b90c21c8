// x * slope + rest, in one rounding or in two.
QK_INLINE Floats estimate(Floats x, Floats slope, Floats rest) {
  if constexpr (has_true_fma) return fma(x, slope, rest);
  return add(mul(x, slope), rest);
}

// Takes estimates to whole steps, and remembers whether any of them was near a tie.
class TieWatch {
 public:
  QK_INLINE TieWatch() : least_(splat32(-1)) {}

  QK_INLINE Ints steps_of(Floats estimated) {
    const Ints units = to_near_ints(estimated);
    least_ = min_u16(least_, units);
    return shift_right32(units, 16);
  }

  [[nodiscard]] QK_INLINE bool saw_tie(Ints twice_margin) const {
    return any_negative32(sub32(bit_and(least_, splat32(0xFFFF)), twice_margin));
  }

 private:
  Ints least_;
};
