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

// A window of 5 or 7 that slides as the 3x3 one does, with the cells (a, b, c, d) and (e, f, g, g),
// or (e, e, e, e). It adds every row to all windows, so it wastes some above the first output and
// below the last.
template <size_t side>
QK_NOINLINE void slide_wide_ribbons(const RibbonProduct& given) {
  const RibbonProduct p = given;
  const Ending ending = ending_for(p.stage);
  size_t taps[side];
  QK_UNROLL
  for (size_t i = 0; i < side; ++i) taps[i] = p.taps[i];
  for (size_t ribbon = 0; ribbon < p.ribbons; ++ribbon) {
    const Byte* factors = p.factors + ribbon * ribbon_factor_count * bundle_bytes;
    const Byte* weights = p.weights + ribbon * 2 * side * bundle_bytes;
    for (size_t period = 0, periods = periods_of(p, ribbon); period < periods; ++period) {
      Column column = column_at(p, ribbon, period);
      Ints windows[side][4];
      QK_UNROLL
      for (size_t part = 0; part < 4; ++part) {
        QK_UNROLL
        for (size_t i = 0; i < side; ++i) windows[i][part] = splat32(0);
      }
      for (size_t row = 0; row < p.rows + side - 1; ++row, column.x += p.x_row_step) {
        weights = forgotten(weights);
        Ints inputs[2][Cells::slots];
        QK_UNROLL
        for (size_t i = 0; i < 2 * Cells::slots; ++i)
          inputs[i / Cells::slots][i % Cells::slots] = load(column.x + taps[lesser(i, side - 1)]);
        Ints totals[4];
        QK_UNROLL
        for (size_t part = 0; part < 4; ++part) {
          const Ints cells[2] = {Cells::zipped(inputs[0], part), Cells::zipped(inputs[1], part)};
          QK_UNROLL
          for (size_t later = 0; later < side; ++later) {
            const size_t i = side - 1 - later;
            const Byte* w = weights + 2 * i * bundle_bytes + part * vector_bytes;
            const Ints before = i != 0 ? windows[i - 1][part]
                                       : load(factors_of(factors, ribbon_starts) + part * lanes);
            windows[i][part] =
                Cells::add_at(Cells::add_at(before, cells[0], w), cells[1], w + bundle_bytes);
          }
          totals[part] = windows[side - 1][part];
        }
        if (row < side - 1) continue;
        ending.write(totals, factors, column.y + (row - (side - 1)) * p.y_row_step, column.count);
      }
    }
  }
}

constexpr RibbonKernels all_kernels() {
  RibbonKernels all = kernels(dot_format.signed_inputs);
  all.grouped_in_place = multiply_tiles<true, grouped_height, 4, true>;
  // These take 32 registers.
  if constexpr (lanes != 8) {
    all.depthwise_wide[0] = slide_wide_ribbons<5>;
    all.depthwise_wide[1] = slide_wide_ribbons<7>;
  }
  return all;
}

}  // namespace quad_ribbons

inline constexpr RibbonKernels quad_ribbon_kernels = quad_ribbons::all_kernels();
