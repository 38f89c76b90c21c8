// A 3x3 window that slides down a ribbon. Each input row is zipped once, and added to all the
// windows that hold it. With taps a, b and c in a row:
//   quads   One cell, (a, b, c, c), whose last weight is zero.
//   pairs   The cells (a, b) and (c of the row above, c), so that a window takes 5 and not 6.
struct Slider {
  static constexpr size_t cells = Cells::slots == 4 ? 3 : 5;
  static constexpr bool holds_weights = has_many_registers && cells == 3;

  Ints held[holds_weights ? 4 * cells : 1];
  const Byte* weights;
  const Byte* starts;
  const Byte* taps[3];
  size_t steps[3];  // To the next row, or 0 in the padding.
  bool flips;
  Ints flip;
  Ints above;
  Sums windows[3][4];  // By how many rows they have had, less one.

  QK_INLINE Sums add(Sums sums, Ints inputs, size_t cell, size_t part) const {
    if constexpr (holds_weights) {
      return Cells::add(sums, inputs, held[4 * cell + part]);
    } else {
      // In two steps, so that Clang sees no wrapping, and gives WebAssembly's load the offset.
      return Cells::add_at(sums, inputs, weights + cell * bundle_bytes + part * vector_bytes);
    }
  }

  QK_INLINE void aim(const RibbonProduct& p, const RibbonEdges& edges, size_t ribbon, size_t period,
                     size_t line) {
    QK_UNROLL
    for (size_t i = 0; i < 3; ++i) {
      const bool inside = period - edges.periods[i].begin < edges.periods[i].size();
      taps[i] =
          (inside ? p.x + static_cast<ptrdiff_t>(period * p.x_period + p.taps[i]) : edges.padding) +
          ribbon * vector_bytes;
      steps[i] = inside ? line : 0;
    }
  }

  // Adds the next input row as the ith of a window, for each bit i of `places`. If `padding` is not
  // null, the row is that.
  template <unsigned places>
  QK_INLINE void slide(const Byte* padding = nullptr) {
    if (!holds_weights) weights = forgotten(weights);
    Ints row[3];
    QK_UNROLL
    for (size_t i = 0; i < 3; ++i) {
      row[i] = in_register(load(padding != nullptr ? padding : taps[i]));
      taps[i] += padding != nullptr ? 0 : steps[i];
    }
    // For the next block or column, since the CPU does not foresee a walk down the lines.
    prefetch(address_of(taps[2]) + cache_line);
    if (places == 0b010 || places == 0b101) prefetch(address_of(taps[1]) + cache_line);
    if (QK_RARELY(flips)) {
      QK_UNROLL
      for (Ints& codes : row) codes = in_register(bit_xor(codes, flip));
    }
    const Ints c = row[2];
    Ints across[Cells::slots];
    Ints down[Cells::slots];
    QK_UNROLL
    for (size_t slot = 0; slot < Cells::slots; ++slot) {
      across[slot] = row[lesser<size_t>(slot, 2)];
      down[slot] = slot == 0 && places != 0b001 ? above : c;
    }
    above = c;
    QK_UNROLL
    for (size_t part = 0; part < 4; ++part) {
      const Ints inputs = Cells::zipped(across, part);
      QK_UNROLL
      for (size_t i = 2; i != 0; --i) {
        if ((places >> i & 1U) == 0) continue;
        windows[i][part] = add(windows[i - 1][part], inputs, i, part);
        if constexpr (cells == 5)
          windows[i][part] = add(windows[i][part], Cells::zipped(down, part), 2 + i, part);
      }
      if ((places & 1U) != 0)
        windows[0][part] = add(Cells::start(load(starts + part * vector_bytes)), inputs, 0, part);
    }
  }
};

template <size_t stride, bool plain>
QK_NOINLINE void slide_ribbons(const RibbonProduct& given) {
  const RibbonProduct p = given;
  const Ending ending = ending_for<plain>(p.stage);
  const Range all{0, p.periods};
  const RibbonEdges edges =
      p.edges != nullptr ? *p.edges : RibbonEdges{{all, all, all}, false, false, p.x, 0};
  Slider slider;
  slider.flips = !plain && edges.flip != 0;
  slider.flip = splat8(edges.flip);
  for (size_t ribbon = 0; ribbon < p.ribbons; ++ribbon) {
    const Byte* factors = p.factors + ribbon * ribbon_factor_count * bundle_bytes;
    slider.weights = p.weights + ribbon * Slider::cells * bundle_bytes;
    slider.starts = factors + ribbon_starts * bundle_bytes;
    if constexpr (Slider::holds_weights) {
      QK_UNROLL
      for (size_t i = 0; i < 4 * Slider::cells; ++i)
        slider.held[i] = load(slider.weights + i * vector_bytes);
    }
    for (size_t period = 0, periods = periods_of(p, ribbon); period < periods; ++period) {
      const Column column = column_at(p, ribbon, period);
      const Byte* padding = edges.padding + ribbon * vector_bytes;
      slider.aim(p, edges, ribbon, period, p.x_row_step / stride);
      slider.slide<0b001>(edges.above ? padding : nullptr);
      if (stride == 1) slider.slide<0b011>();
      const size_t padded_row = edges.below ? p.rows - 1 : p.rows;
      for (size_t row = 0; row < p.rows; ++row) {
        if (stride == 2) slider.slide<0b010>();
        // As conditional moves, these would double the time on Zen 5.
        if (QK_RARELY(row == padded_row))
          slider.taps[0] = slider.taps[1] = slider.taps[2] = forgotten(padding);
        slider.slide<stride == 1 ? 0b111 : 0b101>();
        Ints totals[4];
        QK_UNROLL
        for (size_t part = 0; part < 4; ++part)
          totals[part] = Cells::finish(slider.windows[2][part]);
        ending.write(totals, factors, column.y + row * p.y_row_step, column.count);
      }
    }
  }
}

template <size_t stride>
inline void multiply_3x3(const RibbonProduct& p) {
  const bool plain = is_plain(p.stage) && (p.edges == nullptr || p.edges->flip == 0);
  (plain ? slide_ribbons<stride, true> : slide_ribbons<stride, false>)(p);
}
