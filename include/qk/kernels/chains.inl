inline void copy_runs(const RunCopy& given) {
  const RunCopy c = given;  // Stores cannot alias a local copy.
  const Byte* from = c.from;
  Byte* to = c.to;
  if (c.length >= vector_bytes) {
    const size_t last = c.length - vector_bytes;
    for (size_t run = 0; run < c.count; ++run, from += c.from_step, to += c.to_step) {
      for (size_t i = 0; i < last; i += vector_bytes) store(to + i, load(from + i));
      store(to + last, load(from + last));
    }
  } else if (may_read(from, (c.count - 1) * c.from_step + vector_bytes, c.readable_end)) {
    if (c.length <= vector_bytes / 2) {
      for (size_t run = 0; run < c.count; ++run, from += c.from_step, to += c.to_step) {
        std::memcpy(to, from, vector_bytes / 2);
      }
      return;
    }
    for (size_t run = 0; run < c.count; ++run, from += c.from_step, to += c.to_step) {
      store(to, load(from));
    }
  } else {
    for (size_t run = 0; run < c.count; ++run, from += c.from_step, to += c.to_step) {
      copy_short(to, from, c.length);
    }
  }
}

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

template <size_t vectors>
inline void run_chains(const ChainProduct& given) {
  const ChainProduct p = given;
  const Ints ones = splat16(1);
  const Chain* chain = p.chains + p.starts[0];
  std::int32_t* out = p.sums;
  for (size_t pair = 0; pair < p.channel_pairs; ++pair, out += 2 * slice_rows) {
    Ints sums[vectors][2];
    QK_UNROLL
    for (size_t i = 0; i < 2 * vectors; ++i) {
      sums[i / 2][i % 2] =
          p.accumulate ? load(out + i % 2 * slice_rows + i / 2 * lanes) : splat32(0);
    }
    for (const Chain* end = p.chains + p.starts[pair + 1]; chain != end; ++chain) {
      const Byte* first = p.slices + chain->offsets[0];
      const Byte* second = p.slices + chain->offsets[1];
      const Ints weights[4] = {splat_from(chain->weights[0][0]), splat_from(chain->weights[0][1]),
                               splat_from(chain->weights[1][0]), splat_from(chain->weights[1][1])};
      QK_UNROLL
      for (size_t v = 0; v < vectors; ++v) {
        add_chain(sums[v], first + v * vector_bytes, second + v * vector_bytes, weights, ones);
      }
    }
    QK_UNROLL
    for (size_t i = 0; i < 2 * vectors; ++i) {
      store(out + i % 2 * slice_rows + i / 2 * lanes, sums[i / 2][i % 2]);
    }
  }
}

inline void multiply_chains(const ChainProduct& p) {
  constexpr void (*kernels[])(const ChainProduct&) = {run_chains<1>, run_chains<2>, run_chains<3>,
                                                      run_chains<4>};
  kernels[p.vectors - 1](p);
}

inline constexpr ChainKernels chain_kernels{copy_runs, transpose_values, sum_bytes,
                                            multiply_chains};
