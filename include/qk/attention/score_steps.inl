// The steps of a softmax that attention with and without a cache share.
namespace scores {

inline constexpr size_t group_vectors = score_group / lanes;

QK_INLINE float first_lane(Floats v) {
  float values[lanes];
  store(values, v);
  return values[0];
}

QK_INLINE Floats evens(Floats a, Floats b) { return as_floats(even_lanes(as_ints(a), as_ints(b))); }
QK_INLINE Floats odds(Floats a, Floats b) { return as_floats(odd_lanes(as_ints(a), as_ints(b))); }

// In every lane. No lane is a NaN.
QK_INLINE Floats largest_lane(Floats v) {
  QK_UNROLL
  for (size_t left = lanes; left > 1; left /= 2) v = max_or_second(evens(v, v), odds(v, v));
  return v;
}

// Adds neighbours until one sum is left, in every lane.
QK_INLINE Floats total_of(Floats (&sums)[group_vectors]) {
  QK_UNROLL
  for (size_t left = group_vectors; left > 1; left /= 2) {
    QK_UNROLL
    for (size_t i = 0; i < left / 2; ++i)
      sums[i] = add(evens(sums[2 * i], sums[2 * i + 1]), odds(sums[2 * i], sums[2 * i + 1]));
  }
  Floats v = sums[0];
  QK_UNROLL
  for (size_t left = lanes; left > 1; left /= 2) v = add(evens(v, v), odds(v, v));
  return v;
}

// Up to a register of floats that lie `stride` bytes apart, and zeros after them.
QK_NOINLINE Floats gather_floats(const Byte* from, size_t stride, size_t count) {
  float values[lanes] = {};
  for (size_t i = 0; i < lesser(count, lanes); ++i) std::memcpy(values + i, from + i * stride, 4);
  return load_floats(values);
}

QK_INLINE Floats load_spaced(const Byte* from, size_t stride, size_t count) {
  if (stride != 4 || (!has_masks && count < lanes)) return gather_floats(from, stride, count);
  return as_floats(load_some(from, 4 * count));
}

QK_INLINE Floats minus_infinity() { return as_floats(splat32(-0x800000)); }

// Where a row's scores come from: floats, or integer sums with a scale for each key.
struct RowSource {
  const float* key_scales;
  float scale;
  const Byte* mask;  // Or null.
  size_t mask_stride;
};

template <bool from_sums>
QK_INLINE Floats scaled_scores(const float* row, size_t i, const RowSource& source) {
  if constexpr (!from_sums) return mul(load_floats(row + i), splat(source.scale));
  return mul(to_floats(load(row + i)),
             mul(load_floats(source.key_scales + i), splat(source.scale)));
}

// Scales and masks a row in place, and fills its last group with minus infinity. Returns the
// largest of `best` and of the scores that are numbers.
template <bool from_sums>
QK_INLINE Floats prepare_row(float* row, size_t count, const RowSource source, Floats best) {
  static constexpr float places[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  size_t i = 0;
  if (source.mask == nullptr) {
    Floats other = best;
    for (; i + 2 * lanes <= count; i += 2 * lanes) {
      const Floats first = scaled_scores<from_sums>(row, i, source);
      const Floats second = scaled_scores<from_sums>(row, i + lanes, source);
      store(row + i, first);
      store(row + i + lanes, second);
      best = max_or_second(first, best);
      other = max_or_second(second, other);
    }
    best = max_or_second(best, other);
  } else if (source.mask_stride == 4) {
    for (; i + lanes <= count; i += lanes) {
      const Floats v =
          add(scaled_scores<from_sums>(row, i, source), load_floats(source.mask + 4 * i));
      store(row + i, v);
      best = max_or_second(v, best);
    }
  }
  for (; i < count; i += lanes) {
    Floats v = scaled_scores<from_sums>(row, i, source);
    if (source.mask != nullptr)
      v = add(v, load_spaced(source.mask + i * source.mask_stride, source.mask_stride, count - i));
    v = if_less(load_floats(places), splat(places[lesser(count - i, lanes) - 1] + 0.5F), v,
                minus_infinity());
    store(row + i, v);
    best = max_or_second(v, best);
  }
  for (; i % score_group != 0; i += lanes) store(row + i, minus_infinity());
  return largest_lane(best);
}

// Replaces each score with e^(score - largest), and returns their sum.
QK_INLINE Floats exponentiate_row(float* row, size_t count, Floats largest) {
  Floats sums[group_vectors];
  QK_UNROLL
  for (size_t v = 0; v < group_vectors; ++v) sums[v] = splat(0.0F);
  for (size_t i = 0; i < count; i += score_group) {
    QK_UNROLL
    for (size_t v = 0; v < group_vectors; ++v) {
      const Floats term = exp_nonpositive(sub(load_floats(row + i + v * lanes), largest));
      store(row + i + v * lanes, term);
      sums[v] = add(sums[v], term);
    }
  }
  return total_of(sums);
}

// A sum of terms is at least 1, unless they are all 0.
QK_INLINE Floats reciprocal_of_total(Floats total) {
  return div(splat(1.0F), max_or_second(splat(1.0F), total));
}

}  // namespace scores
