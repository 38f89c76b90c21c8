namespace quad_ribbons {

struct Cells {
  using Sums = Ints;
  static constexpr size_t slots = 4;

  QK_INLINE static Ints zipped(const Ints (&taps)[slots], size_t part) {
    const Ints first = part < 2 ? zip_low8(taps[0], taps[1]) : zip_high8(taps[0], taps[1]);
    const Ints second = part < 2 ? zip_low8(taps[2], taps[3]) : zip_high8(taps[2], taps[3]);
    return part % 2 == 0 ? zip_low16(first, second) : zip_high16(first, second);
  }
  QK_INLINE static Sums start(Ints from) { return from; }
  QK_INLINE static Sums add(Sums sums, Ints cells, Ints weights) {
    return add_quads(sums, cells, weights);
  }
  QK_INLINE static Sums add_at(Sums sums, Ints cells, const Byte* weights) {
    return add_quads(sums, cells, load(weights));
  }
  QK_INLINE static Ints finish(Sums sums) { return sums; }
};

#include "qk/conv/ribbons/ribbon_kernels.inl"

}  // namespace quad_ribbons

inline constexpr RibbonKernels quad_ribbon_kernels =
    quad_ribbons::kernels(dot_format.signed_inputs);
