inline void split_nibbles(const Byte* x, size_t depth, NibblePair* row) {
  // Each pair of bytes goes to all four 16-bit parts of its NibblePair.
  alignas(32) constexpr Byte spread[] = {0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, 2, 3,
                                         4, 5, 4, 5, 4, 5, 4, 5, 6, 7, 6, 7, 6, 7, 6, 7};
  alignas(32) constexpr std::int32_t shifts[] = {0, 4, 0, 4, 0, 4, 0, 4};
  Byte last[32] = {};
  if (depth % 8 != 0) copy_short(last, x + depth / 8 * 8, depth % 8);
  for (size_t i = 0; i < depth; i += 8) {
    const Ints codes = splat64_from(depth - i < 8 ? last : x + i);
    store(row + i / 2,
          bit_and(shift_each_right32(shuffle8(codes, load(spread)), load(shifts)), splat8(15)));
  }
}

inline constexpr size_t nibble_pair_bytes = 2 * panel_width;
inline constexpr size_t pairs_in_16_bits = 8;

template <size_t panels>
struct NibbleSums {
  Ints low[panels];
  Ints high[panels];
};

template <bool first, size_t panels>
QK_INLINE void multiply_nibbles(NibbleSums<panels>& sums, const NibblePair& pair,
                                const Byte* weights, size_t panel_bytes) {
  const Ints low = splat_from(pair.low);
  const Ints high = splat_from(pair.high);
  QK_UNROLL
  for (size_t i = 0; i < panels; ++i) {
    const Ints w = load(weights + i * panel_bytes);
    if constexpr (first) {
      sums.low[i] = dot8(low, w);
      sums.high[i] = dot8(high, w);
    } else {
      sums.low[i] = add_dot8(sums.low[i], low, w);
      sums.high[i] = add_dot8(sums.high[i], high, w);
    }
  }
}

template <size_t panels>
inline void multiply_row_by(const RowProduct& p, size_t panel) {
  const Byte* const strip = p.panels + panel * p.panel_bytes;
  std::int32_t* const out = p.sums + panel * panel_width;
  const Ints one_and_sixteen = splat32(16 << 16 | 1);
  Ints totals[panels][2];
  QK_UNROLL
  for (size_t i = 0; i < 2 * panels; ++i) totals[i / 2][i % 2] = splat32(0);
  for (size_t first = 0; first < p.pairs; first += pairs_in_16_bits) {
    const Byte* weights = strip + first * nibble_pair_bytes;
    const NibblePair* row = p.row + first;
    NibbleSums<panels> sums;
    multiply_nibbles<true>(sums, row[0], weights, p.panel_bytes);
    if (p.pairs - first >= pairs_in_16_bits) {
      QK_UNROLL
      for (size_t pair = 1; pair < pairs_in_16_bits; ++pair) {
        multiply_nibbles<false>(sums, row[pair], weights + pair * nibble_pair_bytes, p.panel_bytes);
      }
    } else {
      for (size_t pair = 1; pair < p.pairs - first; ++pair) {
        multiply_nibbles<false>(sums, row[pair], weights + pair * nibble_pair_bytes, p.panel_bytes);
      }
    }
    QK_UNROLL
    for (size_t i = 0; i < panels; ++i) {
      totals[i][0] = add_dot16(totals[i][0], zip_low16(sums.low[i], sums.high[i]), one_and_sixteen);
      totals[i][1] =
          add_dot16(totals[i][1], zip_high16(sums.low[i], sums.high[i]), one_and_sixteen);
    }
  }
  QK_UNROLL
  for (size_t i = 0; i < 2 * panels; ++i) {
    // The zips worked by halves.
    store_rows(reinterpret_cast<Byte*>(out + i / 2 * panel_width + i % 2 * 4), 32,
               totals[i / 2][i % 2]);
  }
}

// Reading several panels at once keeps more requests to memory in flight. Zen 3 follows these
// streams by itself, and prefetching them slows it by a tenth.
inline void multiply_row(const RowProduct& p) {
  size_t panel = 0;
  for (; panel + strip_panels <= p.panel_count; panel += strip_panels)
    multiply_row_by<strip_panels>(p, panel);
  for (; panel < p.panel_count; ++panel) multiply_row_by<1>(p, panel);
}

inline constexpr NibbleKernels nibble_kernels{split_nibbles, multiply_row};
