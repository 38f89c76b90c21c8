// The file that includes this one says how to multiply, in a struct Cells.

using Sums = Cells::Sums;

inline constexpr size_t bundle_bytes = 4 * vector_bytes;
inline constexpr bool has_many_registers = lanes == 16;

#include "qk/conv/ribbons/ending.inl"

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

// Shuffles that give each lane the nth cell of its own group, for n up to 4 and round again.
struct CellOrders {
  alignas(vector_bytes) Byte of[4][vector_bytes];

  QK_INLINE explicit CellOrders(size_t tap_cells) {
    static constexpr Byte firsts[2][16] = {{0, 1, 2, 3, 0, 1, 2, 3, 8, 9, 10, 11, 8, 9, 10, 11},
                                           {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3}};
    const Ints first = load_rows(firsts[tap_cells == 4 ? 1 : 0], 0);
    for (size_t n = 0; n < 4; ++n)
      store(of[n], bit_xor(first, splat8(static_cast<Byte>(4 * (n & (tap_cells - 1))))));
  }
};

// Any window. A tile is `height` turns of one ribbon, which share each load of weights. Each has
// sums in `parts` registers.
template <bool grouped, size_t height, size_t parts = 4, bool shuffles = false>
inline void multiply_tiles(const RibbonProduct& given) {
  constexpr size_t loads = grouped ? 1 : Cells::slots;
  const RibbonProduct p = given;  // Stores cannot alias a local copy.
  const Ending ending = ending_for(p.stage);
  [[maybe_unused]] const CellOrders orders(p.tap_cells);
  for (size_t ribbon = 0; ribbon < p.ribbons; ++ribbon) {
    const Byte* factors = p.factors + ribbon * ribbon_factor_count * bundle_bytes;
    Ints starts[4];
    QK_UNROLL
    for (size_t part = 0; part < 4; ++part)
      starts[part] = load(factors_of(factors, ribbon_starts) + part * lanes);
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
          for (size_t i = 0; i < height; ++i) {
            cells[i] = load(turns[i].x + taps[0]);
            if constexpr (shuffles)
              cells[i] = shuffle8(cells[i], load(orders.of[(taps - p.taps) & 3]));
            cells[i] = in_register(cells[i]);
          }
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
      // All at once, or GCC copies the sums that wait for their ending in every turn of the loop.
      Ints totals[height][4];
      QK_UNROLL
      for (size_t i = 0; i < height; ++i) {
        if constexpr (parts == 3) totals[i][3] = splat32(0);
        QK_UNROLL
        for (size_t part = 0; part < parts; ++part)
          totals[i][part] = in_register(Cells::finish(sums[i][part]));
      }
      QK_UNROLL
      for (size_t i = 0; i < height; ++i) {
        if constexpr (grouped) {
          ending.write_grouped<parts>(totals[i], factors, turns[i].y, turns[i].count);
        } else {
          ending.write(totals[i], factors, turns[i].y, turns[i].count);
        }
      }
    }
  }
}

#include "qk/conv/ribbons/slider.inl"

inline constexpr size_t grouped_height = has_many_registers ? 5 : 2;

constexpr RibbonKernels kernels(bool signed_inputs) {
  constexpr size_t depthwise_height = has_many_registers ? 4 : 2;
  return {vector_bytes,
          signed_inputs,
          multiply_tiles<false, depthwise_height>,
          {multiply_3x3<1>, multiply_3x3<2>},
          /*depthwise_wide=*/{},
          multiply_tiles<true, grouped_height>,
          multiply_tiles<true, grouped_height + 1, 3>,
          /*grouped_in_place=*/nullptr};
}
