namespace pair_ribbons {

struct Cells {
  using Sums = PairSums;
  static constexpr size_t slots = 2;

  QK_INLINE static Ints zipped(const Ints (&taps)[slots], size_t part) {
    const Ints bytes = part < 2 ? zip_low8(taps[0], taps[1]) : zip_high8(taps[0], taps[1]);
    return part % 2 == 0 ? zip_low8(bytes, splat32(0)) : zip_high8(bytes, splat32(0));
  }
  QK_INLINE static Sums start(Ints from) { return as_pair_sums(from); }
  QK_INLINE static Sums add(Sums sums, Ints cells, Ints weights) {
    return add_dot16(sums, cells, weights);
  }
  QK_INLINE static Sums add_at(Sums sums, Ints cells, const Byte* weights) {
    return add_dot16_at(sums, cells, weights);
  }
  QK_INLINE static Ints finish(Sums sums) { return total(sums); }
};

#include "qk/conv/ribbons/ribbon_kernels.inl"

}  // namespace pair_ribbons

inline constexpr RibbonKernels pair_ribbon_kernels = pair_ribbons::kernels(/*signed_inputs=*/false);
