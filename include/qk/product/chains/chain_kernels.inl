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
    // A whole tile of AVX2 leaves three registers free, until its last vector frees the weights'.
    dot8_twice(halves, a + v * vector_bytes, b + v * vector_bytes, weights,
               vectors < 4 || v == vectors - 1);
    if constexpr (first) {
      sums[v][0] = dot16(halves[0], ones);
      sums[v][1] = dot16(halves[1], ones);
    } else {
      add_halves(sums[v], halves, ones);
    }
  }
}

template <size_t vectors>
QK_INLINE void run_lone_slice(Ints (&sums)[vectors][2], const Chain& chain, const Byte* slices,
                              Ints ones) {
  const Ints weights[2] = {splat_from(chain.weights[0][0]), splat_from(chain.weights[0][1])};
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) {
    const Ints inputs = load(slices + chain.offsets[0] + v * vector_bytes);
    QK_UNROLL
    for (size_t c = 0; c < 2; ++c)
      sums[v][c] = add_saturated_quads(sums[v][c], inputs, weights[c], ones);
  }
}

template <size_t vectors>
QK_NOINLINE void run_chains(const ChainProduct& given) {
  ChainProduct p = given;
  const Ints ones = splat16(1);
  const Chain* chain = p.chains + p.starts[0];
  std::int32_t* out = p.sums;
  for (size_t pair = 0; pair < p.channel_pairs; ++pair, out += 2 * slice_rows) {
    p.ahead.fetch_row();
    Ints sums[vectors][2];
    run_chain<true>(sums, *chain, p.slices, ones);
    const Chain* const end = p.chains + p.starts[pair + 1];
    while (++chain != end && !chain->is_lone()) run_chain<false>(sums, *chain, p.slices, ones);
    for (; chain != end; ++chain) run_lone_slice(sums, *chain, p.slices, ones);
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

template <size_t vectors = slice_rows / lanes>
inline void multiply_chains(const ChainProduct& p) {
  if constexpr (vectors > 1) {
    if (p.rows <= (vectors - 1) * lanes) return multiply_chains<vectors - 1>(p);
  }
  run_chains<vectors>(p);
}

inline constexpr ChainKernels chain_kernels{multiply_chains<>};
