template <bool flipped>
QK_INLINE void transpose_blocks(const Transposition& t) {
  const Ints flip = splat8(t.flip);
  for (size_t row = 0; row < t.rows; row += 8) {
    const Byte* from = t.from + row * t.from_stride;
    Byte* to = t.to + 4 * row;
    for (size_t column = 0; column < t.columns; column += 4, from += 16, to += 4 * t.to_stride) {
      Ints v[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) v[i] = load_rows(from + i * t.from_stride, 4 * t.from_stride);
      transpose(v);
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i)
        store(to + i * t.to_stride, flipped ? bit_xor(v[i], flip) : v[i]);
    }
  }
}

inline void transpose_values(const Transposition& given) {
  const Transposition t = given;
  if (t.flip != 0) return transpose_blocks<true>(t);
  transpose_blocks<false>(t);
}

inline std::int32_t sum_bytes(const Byte* codes, size_t count, Byte flip) {
  Ints sums = splat32(0);
  size_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    sums = add_dot16(sums, bit_xor(load_u8_as16(codes + i), splat16(flip)), splat16(1));
  }
  auto sum = static_cast<std::uint32_t>(sum32(sums));
  for (; i < count; ++i) sum += static_cast<Byte>(codes[i] ^ flip);
  return static_cast<std::int32_t>(sum);
}

template <bool first, size_t vectors>
QK_INLINE void run_chain(Ints (&sums)[vectors][2], const Chain& chain, const Byte* slices,
                         Ints ones) {
  const Byte* a = slices + chain.offsets[0];
  const Byte* b = slices + chain.offsets[1];
  const Ints weights[4] = {splat_from(chain.weights[0][0]), splat_from(chain.weights[0][1]),
                           splat_from(chain.weights[1][0]), splat_from(chain.weights[1][1])};
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) {
    Ints halves[2];
    dot8_twice(halves, a + v * vector_bytes, b + v * vector_bytes, weights);
    QK_UNROLL
    for (size_t c = 0; c < 2; ++c) {
      if constexpr (first) {
        sums[v][c] = dot16(halves[c], ones);
      } else {
        sums[v][c] = add_dot16(sums[v][c], halves[c], ones);
      }
    }
  }
}

template <size_t vectors>
inline void run_chains(const ChainProduct& given) {
  const ChainProduct p = given;
  const Ints ones = splat16(1);
  const Chain* chain = p.chains + p.starts[0];
  std::int32_t* out = p.sums;
  for (size_t pair = 0; pair < p.channel_pairs; ++pair, out += 2 * slice_rows) {
    Ints sums[vectors][2];
    run_chain<true>(sums, *chain, p.slices, ones);
    for (const Chain* end = p.chains + p.starts[pair + 1]; ++chain != end;)
      run_chain<false>(sums, *chain, p.slices, ones);
    if (p.accumulate) {
      QK_UNROLL
      for (size_t i = 0; i < 2 * vectors; ++i)
        sums[i / 2][i % 2] =
            add32(sums[i / 2][i % 2], load(out + i % 2 * slice_rows + i / 2 * lanes));
    }
    QK_UNROLL
    for (size_t i = 0; i < 2 * vectors; ++i)
      store(out + i % 2 * slice_rows + i / 2 * lanes, sums[i / 2][i % 2]);
  }
}

inline void multiply_chains(const ChainProduct& p) {
  constexpr void (*kernels[])(const ChainProduct&) = {run_chains<1>, run_chains<2>, run_chains<3>,
                                                      run_chains<4>};
  kernels[p.vectors - 1](p);
}

inline constexpr ChainKernels chain_kernels{transpose_values, sum_bytes, multiply_chains};
