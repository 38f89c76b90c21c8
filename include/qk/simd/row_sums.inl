// Up to `count` floats, and zeros after them.
QK_INLINE Floats load_some_floats(const void* from, size_t count) {
  return as_floats(load_some(from, 4 * count));
}

// All bits set in the first `count` lanes, of which there may be more than a register has.
QK_INLINE Ints first_lanes_set(size_t count) {
  static constexpr std::int32_t places[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return shift_right32(
      sub32(load(places), splat32(static_cast<std::int32_t>(lesser(count, lanes)))), 31);
}

QK_INLINE float lane_zero(Floats v) {
  float values[lanes];
  store(values, v);
  return values[0];
}

template <size_t distance = lanes / 2>
QK_INLINE Floats add_halves(Floats v) {
  v = add(v, as_floats(swap_lanes<distance>(as_ints(v))));
  if constexpr (distance > 1) return add_halves<distance / 2>(v);
  return v;
}

template <size_t distance = lanes / 2>
QK_INLINE Floats greatest_of_lanes(Floats v) {
  v = max_or_second(v, as_floats(swap_lanes<distance>(as_ints(v))));
  if constexpr (distance > 1) return greatest_of_lanes<distance / 2>(v);
  return v;
}

// Of the values, or with `squares` of their squared distances from `mean`.
template <bool squares>
QK_INLINE float sum_of_piece(const Byte* x, size_t count, Floats mean) {
  constexpr size_t vectors = partial_sums / lanes;
  Floats sums[vectors];
  QK_UNROLL
  for (Floats& sum : sums) sum = splat(0.0F);
  for (; count >= partial_sums; count -= partial_sums, x += 4 * partial_sums) {
    QK_UNROLL
    for (size_t v = 0; v < vectors; ++v) {
      Floats term = load_floats(x + v * vector_bytes);
      if (squares) term = sub(term, mean);
      sums[v] = add(sums[v], squares ? mul(term, term) : term);
    }
  }
  QK_UNROLL
  for (size_t v = 0; v < vectors; ++v) {
    if (v * lanes >= count) continue;
    const size_t left = count - v * lanes;
    Floats term = load_some_floats(x + v * vector_bytes, left);
    if (squares) term = as_floats(bit_and(as_ints(sub(term, mean)), first_lanes_set(left)));
    sums[v] = add(sums[v], squares ? mul(term, term) : term);
  }
  QK_UNROLL
  for (size_t half = vectors / 2; half != 0; half /= 2) {
    QK_UNROLL
    for (size_t v = 0; v < half; ++v) sums[v] = add(sums[v], sums[v + half]);
  }
  return lane_zero(add_halves(sums[0]));
}
