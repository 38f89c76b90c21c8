// The file that includes this one says how to multiply, in a struct Cells.

using Sums = Cells::Sums;

inline constexpr size_t bundle_bytes = 4 * vector_bytes;
inline constexpr bool has_many_registers = lanes == 16;

QK_INLINE const float* factors_of(const Byte* factors, RibbonFactor factor) {
  return reinterpret_cast<const float*>(factors + factor * bundle_bytes);
}

QK_INLINE void store_codes(Byte* y, Ints codes, size_t count) {
  if (has_masks || count >= vector_bytes) return store_some(y, codes, count);
  if (count == 16) return static_cast<void>(std::memcpy(y, &codes, 16));
  store_some(y, codes, count);
}

enum class Results { sums, scaled, rescaled };

// What becomes of a ribbon's sums.
struct Ending {
  Encoder encoder;
  Results results;
  Steps steps;
  std::int32_t less_if_negative;  // In the addend of a QuarterRescaler.

  QK_INLINE void write(const Ints (&sums)[4], const Byte* factors, Byte* y, size_t count) const {
    if (results == Results::scaled) return store_codes(y, scale(sums, factors), count);
    if (results == Results::rescaled) return store_codes(y, rescale(sums, factors), count);
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) store_rows(y + 16 * i, 64, sums[i]);
  }

  // For sums in the order of groups, of which the last register has no outputs.
  QK_INLINE void write_threes(Ints (&sums)[4], const Byte* factors, Byte* y, size_t count) const {
    if (results == Results::sums) {
      alignas(cache_line) Byte by_lane[bundle_bytes];
      transpose_sums(sums);
      write(sums, factors, by_lane, 0);
      for (size_t lane = 0; lane < lanes; ++lane)
        std::memcpy(y + 12 * lane, by_lane + 16 * lane, 16);
      return;
    }
    static constexpr Byte order[16] = {0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11};
    const Ints codes = results == Results::scaled ? scale(sums, factors) : rescale(sums, factors);
    const Ints closed = close_up_threes(shuffle8(codes, load_rows(order, 0)));
    if (!has_masks && count >= 3 * lanes)
      return static_cast<void>(std::memcpy(y, &closed, 3 * lanes));
    store_some(y, closed, lesser(count, 3 * lanes));
  }

  QK_INLINE Ints scale(const Ints (&sums)[4], const Byte* factors) const {
    const ArrayFactors<4> bundle{factors_of(factors, ribbon_multipliers),
                                 factors_of(factors, ribbon_offsets),
                                 factors_of(factors, ribbon_slopes)};
    return encode_sums(sums, bundle, steps, encoder);
  }

  QK_INLINE Ints rescale(const Ints (&sums)[4], const Byte* factors) const {
    factors = forgotten(factors);
    Ints rounded[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      const Ints less = bit_and(shift_right32(sums[i], 31), splat32(less_if_negative));
      const QuarterRescaler by{
          wide_factors(load(factors_of(factors, ribbon_multipliers) + i * lanes)),
          load(factors_of(factors, ribbon_rights) + i * lanes),
          sub32(load(factors_of(factors, ribbon_addends) + i * lanes), less), splat32(0)};
      rounded[i] = rescaled_quarters(shift_left32(sums[i], 2), by, /*sign=*/false);
    }
    return encode_steps(rounded, encoder, steps.clamps);
  }
};

QK_INLINE bool is_plain(const Stage* stage) {
  return stage != nullptr && !stage->has_offsets && stage->slopes == nullptr &&
         stage->fixed_point.rescale == nullptr;
}

template <bool plain = false>
QK_INLINE Ending ending_for(const Stage* stage) {
  if (!plain && stage == nullptr) return {encoder_for({}), Results::sums, {}, 0};
  const Encoder encoder = encoder_for(stage->codes);
  if (plain) return {encoder, Results::scaled, {false, false, !only_saturates(stage->codes)}, 0};
  return {encoder, stage->fixed_point.rescale != nullptr ? Results::rescaled : Results::scaled,
          steps_of(*stage), stage->fixed_point.needs.sign ? 2 : 0};
}

// One turn of a ribbon in the first row.
struct Column {
  const Byte* x;
  Byte* y;
  size_t count;  // Of outputs, if below a register's bytes.
};

// A ribbon has `width` outputs.
QK_INLINE Column column_at(const RibbonProduct& p, size_t ribbon, size_t period,
                           size_t width = vector_bytes) {
  const size_t first = ribbon * width;
  return {p.x + ribbon * vector_bytes + period * p.x_period,
          p.y + (p.stage != nullptr ? first : 4 * first) + period * p.y_period,
          p.extent - first - period * p.shrinkage};
}

// The last period may end before this ribbon.
QK_INLINE size_t periods_of(const RibbonProduct& p, size_t ribbon, size_t width = vector_bytes) {
  return p.periods - (p.extent - (p.periods - 1) * p.shrinkage <= ribbon * width ? 1 : 0);
}

// Goes through the turns of one ribbon, down each column.
struct Turns {
  size_t ribbon;
  size_t width;
  size_t left;
  size_t row;
  size_t period;
  Column next;

  // After the last turn, it repeats that.
  QK_INLINE Column take(const RibbonProduct& p) {
    const Column turn = next;
    if (left == 0 || --left == 0) return turn;
    if (++row == p.rows) {
      row = 0;
      next = column_at(p, ribbon, ++period, width);
    } else {
      next.x += p.x_row_step;
      next.y += p.y_row_step;
    }
    return turn;
  }
};

QK_INLINE Turns turns_of(const RibbonProduct& p, size_t ribbon, size_t width = vector_bytes) {
  return {ribbon, width, p.rows * periods_of(p, ribbon, width),
          0,      0,     column_at(p, ribbon, 0, width)};
}

// Any window. A tile is `height` turns of one ribbon, which share each load of weights. Each has
// sums in `parts` registers.
template <bool grouped, size_t height, size_t parts = 4>
inline void multiply_tiles(const RibbonProduct& given) {
  constexpr size_t loads = grouped ? 1 : Cells::slots;
  const RibbonProduct p = given;  // Stores cannot alias a local copy.
  const Ending ending = ending_for(p.stage);
  for (size_t ribbon = 0; ribbon < p.ribbons; ++ribbon) {
    const Byte* factors = p.factors + ribbon * ribbon_factor_count * bundle_bytes;
    Ints starts[4];
    QK_UNROLL
    for (size_t part = 0; part < 4; ++part)
      starts[part] = load(factors_of(factors, ribbon_starts) + part * lanes);
    if (grouped && parts == 4) transpose_sums(starts);
    for (Turns walk = turns_of(p, ribbon, parts * lanes); walk.left != 0;) {
      Column turns[height];
      Sums sums[height][parts];
      QK_UNROLL
      for (size_t i = 0; i < height; ++i) {
        turns[i] = walk.take(p);
        QK_UNROLL
        for (size_t part = 0; part < parts; ++part)
          sums[i][part] = Cells::start(in_register(starts[part]));
      }
      const Byte* weights = p.weights + ribbon * p.cells * bundle_bytes;
      const size_t* taps = p.taps;
      const size_t* const end = taps + loads * p.cells;
      do {
        if constexpr (grouped) {
          Ints cells[height];
          QK_UNROLL
          for (size_t i = 0; i < height; ++i) cells[i] = in_register(load(turns[i].x + taps[0]));
          QK_UNROLL
          for (size_t part = 0; part < parts; ++part) {
            const Ints w = in_register(load(weights + part * vector_bytes));
            QK_UNROLL
            for (size_t i = 0; i < height; ++i)
              sums[i][part] = Cells::add(sums[i][part], cells[i], w);
          }
        } else {
          QK_UNROLL
          for (size_t i = 0; i < height; ++i) {
            Ints bytes[Cells::slots];
            QK_UNROLL
            for (size_t slot = 0; slot < loads; ++slot) bytes[slot] = load(turns[i].x + taps[slot]);
            QK_UNROLL
            for (size_t part = 0; part < 4; ++part) {
              const Ints cells = Cells::zipped(bytes, part);
              const Byte* w = weights + part * vector_bytes;
              sums[i][part] = has_many_registers ? Cells::add(sums[i][part], cells, load(w))
                                                 : Cells::add_at(sums[i][part], cells, w);
            }
          }
        }
        weights += bundle_bytes;
        taps += loads;
      } while (taps != end);
      QK_UNROLL
      for (size_t i = 0; i < height; ++i) {
        Ints totals[4];
        QK_UNROLL
        for (size_t part = 0; part < 4; ++part)
          totals[part] = part < parts ? in_register(Cells::finish(sums[i][part])) : splat32(0);
        if (parts == 3) {
          ending.write_threes(totals, factors, turns[i].y, turns[i].count);
          continue;
        }
        if (grouped) transpose_sums(totals);
        ending.write(totals, factors, turns[i].y, turns[i].count);
      }
    }
  }
}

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
  const Byte* x;
  size_t taps[2];  // From a to b and c.
  size_t line;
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

  // Adds the next input row as the ith of a window, for each bit i of `places`.
  template <unsigned places>
  QK_INLINE void slide() {
    if (!holds_weights) weights = forgotten(weights);
    const Ints c = in_register(load(x + taps[1]));
    Ints across[Cells::slots];
    Ints down[Cells::slots];
    QK_UNROLL
    for (size_t slot = 0; slot < Cells::slots; ++slot) {
      across[slot] = slot < 2 ? in_register(load(slot == 0 ? x : x + taps[0])) : c;
      down[slot] = slot == 0 && places != 0b001 ? above : c;
    }
    above = c;
    x += line;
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
  Slider slider;
  slider.taps[0] = p.taps[1];
  slider.taps[1] = p.taps[2];
  slider.line = p.x_row_step / stride;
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
      slider.x = column.x;
      slider.slide<0b001>();
      if (stride == 1) slider.slide<0b011>();
      for (size_t row = 0; row < p.rows; ++row) {
        if (stride == 2) slider.slide<0b010>();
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
  (is_plain(p.stage) ? slide_ribbons<stride, true> : slide_ribbons<stride, false>)(p);
}

constexpr RibbonKernels kernels(bool signed_inputs,
                                void (*depthwise_5x5)(const RibbonProduct&) = nullptr) {
  constexpr size_t depthwise_height = has_many_registers ? 4 : 2;
  constexpr size_t grouped_height = has_many_registers ? 5 : 2;
  return {vector_bytes,
          signed_inputs,
          multiply_tiles<false, depthwise_height>,
          {multiply_3x3<1>, multiply_3x3<2>},
          depthwise_5x5,
          multiply_tiles<true, grouped_height>,
          multiply_tiles<true, grouped_height + 1, 3>};
}
