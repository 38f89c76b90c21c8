QK_INLINE void store_cell(Byte* cell, const Byte* left, const Byte* right, Ints flip,
                          const Ints (&zeros)[panel_vectors]) {
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) {
    const Ints pairs = load_u8_pairs(left + v * lanes, right + v * lanes);
    store(cell + v * vector_bytes, sub16(bit_xor(pairs, flip), zeros[v]));
  }
}

inline void make_pairs(const CellRows& given, const CellCodes& codes) {
  const CellRows rows = given;  // Stores cannot alias a local copy.
  const Ints flip = splat16(codes.flip);
  const Ints zero = splat32(0);
  Ints zeros[panel_vectors];
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) {
    zeros[v] = bit_xor(load_u8_pairs(codes.padding + v * lanes, codes.padding + v * lanes), flip);
  }
  auto* cell = static_cast<Byte*>(rows.cells);
  for (size_t row = 0; row < rows.count; ++row) {
    const Byte* x = rows.x + row * rows.row_step;
    const Byte* const start = cell;
    for (; cell < start + rows.first / 2 * cell_bytes; cell += vector_bytes) store(cell, zero);
    size_t at = 0;
    size_t left = rows.end - rows.first;
    if (rows.first % 2 != 0) {
      store_cell(cell, codes.padding, x, flip, zeros);
      cell += cell_bytes;
      at += rows.pixel_step;
      --left;
    }
    for (; left >= 2; left -= 2, at += 2 * rows.pixel_step, cell += cell_bytes) {
      store_cell(cell, x + at, x + at + rows.pixel_step, flip, zeros);
    }
    if (left != 0) {
      store_cell(cell, x + at, codes.padding, flip, zeros);
      cell += cell_bytes;
    }
    for (; cell < start + rows.cell_count * cell_bytes; cell += vector_bytes) store(cell, zero);
  }
}

struct Taps {
  using Sums = PairSums;
  static constexpr size_t cell_gap = 1;

  QK_INLINE static Ints start(const CellProduct& /*p*/, size_t /*channel*/) { return splat32(0); }
  QK_INLINE static Sums empty(const CellProduct& /*p*/, size_t /*channel*/) { return Sums{}; }
  QK_INLINE static Sums first(Ints /*from*/, Ints weights, const Byte* cell) {
    return dot16(weights, load(cell));
  }
  QK_INLINE static Sums add(Sums sums, Ints weights, const Byte* cell) {
    return add_dot16_at(sums, weights, cell);
  }
  QK_INLINE static Ints finish(Sums sums) { return total(sums); }
};

#include "qk/conv/depthwise/windows.inl"

inline constexpr DepthwiseKernels pair_kernels{make_pairs, multiply_cells};
