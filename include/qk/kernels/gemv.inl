inline void split_nibbles(const Byte* x, size_t depth, Byte flip, NibblePair* row) {
  // Each pair of bytes goes to all four 16-bit parts of its NibblePair.
  alignas(32) constexpr Byte spread[] = {0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, 2, 3,
                                         4, 5, 4, 5, 4, 5, 4, 5, 6, 7, 6, 7, 6, 7, 6, 7};
  alignas(32) constexpr std::int32_t shifts[] = {0, 4, 0, 4, 0, 4, 0, 4};
  for (size_t i = 0; i < depth; i += 8) {
    Byte last[32] = {};
    if (depth - i < 8) copy_short(last, x + i, depth - i);
    const Ints codes = bit_xor(splat64_from(depth - i < 8 ? last : x + i), splat8(flip));
    store(row + i / 2,
          bit_and(shift_each_right32(shuffle8(codes, load(spread)), load(shifts)), splat8(15)));
  }
}

template <size_t panels>
inline void multiply_row_by(const RowProduct& given) {
  constexpr size_t pair_bytes = 2 * panel_width;
  const RowProduct p = given;
  const Ints one_and_sixteen = splat32(16 << 16 | 1);
  Ints sums[panels][2];
  QK_UNROLL
  for (size_t i = 0; i < 2 * panels; ++i) sums[i / 2][i % 2] = splat32(0);
  const Byte* weights = p.panels;
  for (const NibblePair *pair = p.row, *const last = p.row + p.pairs; pair != last;) {
    Ints low[panels];
    Ints high[panels];
    QK_UNROLL
    for (size_t i = 0; i < panels; ++i) {
      low[i] = high[i] = splat32(0);
      QK_UNROLL
      for (size_t line = 0; line < 8 * pair_bytes; line += cache_line) {
        prefetch(reinterpret_cast<std::uintptr_t>(weights) + i * p.panel_bytes + line + 768);
      }
    }
    for (const NibblePair* end = pair + lesser<ptrdiff_t>(8, last - pair); pair != end;
         ++pair, weights += pair_bytes) {
      const Ints low_nibbles = splat_from(pair->low);
      const Ints high_nibbles = splat_from(pair->high);
      QK_UNROLL
      for (size_t i = 0; i < panels; ++i) {
        const Ints w = load(weights + i * p.panel_bytes);
        low[i] = add_dot8(low[i], low_nibbles, w);
        high[i] = add_dot8(high[i], high_nibbles, w);
      }
    }
    QK_UNROLL
    for (size_t i = 0; i < panels; ++i) {
      sums[i][0] = add32(sums[i][0], dot16(zip_low16(low[i], high[i]), one_and_sixteen));
      sums[i][1] = add32(sums[i][1], dot16(zip_high16(low[i], high[i]), one_and_sixteen));
    }
  }
  QK_UNROLL
  for (size_t i = 0; i < 2 * panels; ++i) {
    // The zips worked by halves.
    store_rows(reinterpret_cast<Byte*>(p.sums + i / 2 * panel_width + i % 2 * 4), 32,
               sums[i / 2][i % 2]);
  }
}

inline void multiply_row(const RowProduct& p) {
  if (p.panel_count == gemv_panels) return multiply_row_by<gemv_panels>(p);
  RowProduct one = p;
  for (size_t i = 0; i < p.panel_count; ++i, one.panels += p.panel_bytes, one.sums += panel_width) {
    multiply_row_by<1>(one);
  }
}

inline constexpr GemvKernels gemv_kernels{split_nibbles, multiply_row};
