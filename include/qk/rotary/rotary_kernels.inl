// Turns up to a register of pairs (a, b), of which the first is pair `first` of `pairs`.
QK_INLINE void turn_halves(const RotaryHead& head, size_t pairs, size_t first, size_t count) {
  const Floats a = load_some_floats(head.x + 4 * first, count);
  const Floats b = load_some_floats(head.x + 4 * (pairs + first), count);
  const Floats cosine = load_some_floats(head.cosines + 4 * first, count);
  const Floats sine = load_some_floats(head.sines + 4 * first, count);
  store_some(head.y + 4 * first, same_nan(sub(mul(a, cosine), mul(b, sine))), 4 * count);
  store_some(head.y + 4 * (pairs + first), same_nan(add(mul(b, cosine), mul(a, sine))), 4 * count);
}

// Likewise for a0 b0 a1 b1..., which meet b0 a0 b1 a1... and sines of alternating signs.
QK_INLINE void turn_neighbours(const RotaryHead& head, size_t first, size_t count) {
  constexpr std::int32_t minus = INT32_MIN;
  static constexpr std::int32_t signs[] = {minus, 0, minus, 0, minus, 0, minus, 0,
                                           minus, 0, minus, 0, minus, 0, minus, 0};
  const Ints cosines = load_some(head.cosines + 4 * first, 4 * count);
  const Ints sines = load_some(head.sines + 4 * first, 4 * count);
  QK_UNROLL
  for (size_t half = 0; half < 2; ++half) {
    if (half * lanes >= 2 * count) continue;
    const size_t at = 8 * first + half * vector_bytes;
    const size_t bytes = 8 * count - half * vector_bytes;
    const Ints x = load_some(head.x + at, bytes);
    const Floats own = mul(as_floats(x), as_floats(lanes_twice(cosines, half)));
    const Floats other =
        mul(as_floats(swap_lanes<1>(x)), as_floats(bit_xor(lanes_twice(sines, half), load(signs))));
    store_some(head.y + at, same_nan(add(own, other)), bytes);
  }
}

template <bool neighbours>
inline void turn_heads(const RotaryHead* heads, size_t count, size_t pairs) {
  for (size_t h = 0; h < count; ++h) {
    const RotaryHead head = heads[h];  // Stores to y cannot alias a local copy.
    size_t i = 0;
    for (; i + lanes <= pairs; i += lanes)
      neighbours ? turn_neighbours(head, i, lanes) : turn_halves(head, pairs, i, lanes);
    if (i == pairs) continue;
    neighbours ? turn_neighbours(head, i, pairs - i) : turn_halves(head, pairs, i, pairs - i);
  }
}

inline constexpr RotaryKernels rotary_kernels{turn_heads<false>, turn_heads<true>};
