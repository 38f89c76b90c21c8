// Scaled and masked, from `column` on, of which `count` are there.
template <bool masks>
QK_INLINE Floats logits_at(const MaskedRow& row, Floats scale, bool repeats, size_t column,
                           size_t count) {
  const Floats scaled = mul(load_some_floats(row.x + 4 * column, count), scale);
  if (!masks) return scaled;
  return add(scaled, repeats ? as_floats(splat_from(row.mask))
                             : load_some_floats(row.mask + 4 * column, count));
}

// It passes over NaN, and is at least -FLT_MAX, so that a row of -infinity makes none.
template <bool masks>
QK_INLINE Floats greatest_logit(const MaskedRow& row, Floats scale, bool repeats) {
  const Floats least = splat(-FLT_MAX);
  Floats most[2] = {least, least};
  size_t i = 0;
  for (; i + 2 * lanes <= row.visible; i += 2 * lanes) {
    QK_UNROLL
    for (size_t v = 0; v < 2; ++v)
      most[v] = max_or_second(logits_at<masks>(row, scale, repeats, i + v * lanes, lanes), most[v]);
  }
  if (row.visible < lanes) {
    const Floats inside = to_floats(first_lanes_set(row.visible));
    most[0] = max_or_second(
        if_less(inside, splat(0.0F), logits_at<masks>(row, scale, repeats, 0, row.visible), least),
        least);
  }
  for (; i < row.visible && row.visible >= lanes; i += lanes) {
    const size_t column = lesser(i, row.visible - lanes);
    most[0] = max_or_second(logits_at<masks>(row, scale, repeats, column, lanes), most[0]);
  }
  return greatest_of_lanes(max_or_second(most[0], most[1]));
}

// Terms below e^-64 become zero, so that no quotient is subnormal.
template <class Real>
QK_INLINE Real softmax_term(Real logits, Floats most) {
  const Real below = sub(logits, most);
  return exp_in_range(if_less(below, splat(-64.0F), splat(-87.3F), below));
}

template <bool masks>
inline void write_softmax_terms(const MaskedRows& all) {
  const Floats scale = splat(all.scale);
  const bool repeats = all.mask_repeats;
  Floats most[most_swept_rows];
  for (size_t r = 0; r < all.count; ++r)
    most[r] = greatest_logit<masks>(all.rows[r], scale, repeats);
  for (size_t r = 0; r < all.count; ++r) {
    const MaskedRow row = all.rows[r];  // Stores to y cannot alias a local copy.
    if (row.visible == 0) continue;
    // The last register may overlap the one before, so it is read before anything is written.
    const size_t count = lesser(row.visible, lanes);
    const size_t last = row.visible - count;
    const Floats last_logits = logits_at<masks>(row, scale, repeats, last, count);
    size_t i = 0;
    // A batch that is more than half full beats single registers. Its spare ones repeat the last.
    for (; i + greater(lanes, batch_lanes / 2) < row.visible; i += batch_lanes) {
      FloatBatch values;
      QK_UNROLL
      for (size_t v = 0; v < batch_vectors; ++v)
        values.v[v] = logits_at<masks>(row, scale, repeats, lesser(i + v * lanes, last), lanes);
      values = softmax_term(values, most[r]);
      QK_UNROLL
      for (size_t v = 0; v < batch_vectors; ++v)
        store(row.y + 4 * lesser(i + v * lanes, last), values.v[v]);
    }
    if (i >= row.visible) continue;
    for (; i < last; i += lanes)
      store(row.y + 4 * i, softmax_term(logits_at<masks>(row, scale, repeats, i, lanes), most[r]));
    store_some(row.y + 4 * last, softmax_term(last_logits, most[r]), 4 * count);
  }
}

inline void softmax_masked_rows(const MaskedRows& all) {
  if (all.rows[0].mask != nullptr) {
    write_softmax_terms<true>(all);
  } else {
    write_softmax_terms<false>(all);
  }
  float factors[most_swept_rows];
  for (size_t r = 0; r < all.count; ++r) {
    const MaskedRow& row = all.rows[r];
    double sum = 0.0;
    for (size_t i = 0; i < row.visible; i += piece_columns) {
      sum = exact_add<double>(
          sum,
          sum_of_piece<false>(row.y + 4 * i, lesser(piece_columns, row.visible - i), splat(0.0F)));
    }
    factors[r] =
        bits_as<std::uint64_t>(sum) != 0 ? static_cast<float>(exact_divide(1.0, sum)) : 0.0F;
  }
  for (size_t r = 0; r < all.count; ++r) {
    Byte* const y = all.rows[r].y;
    const size_t bytes = 4 * all.rows[r].visible;
    if (bytes != 4 * all.columns) std::memset(y + bytes, 0, 4 * all.columns - bytes);
    if (is_nan(factors[r])) {
      std::memset(y, 0xFF, bytes);
      continue;
    }
    const Floats factor = splat(factors[r]);
    const size_t last = bytes - lesser(bytes, vector_bytes);
    const Floats last_terms = as_floats(load_some(y + last, bytes - last));
    for (size_t i = 0; i < last; i += vector_bytes) store(y + i, mul(load_floats(y + i), factor));
    store_some(y + last, mul(last_terms, factor), bytes - last);
  }
}

inline constexpr MaskedSoftmaxKernels masked_softmax_kernels{softmax_masked_rows};
