// The softmax of one row over one span of keys.
namespace cache {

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

// What turns a row's integer sums into scores.
struct SumScaling {
  const float* key_scales;
  float scale;
  const Byte* mask;  // Or null.
  size_t mask_stride;
};

QK_INLINE Floats scaled_scores(const float* row, size_t i, const SumScaling& source) {
  return mul(to_floats(load(row + i)),
             mul(load_floats(source.key_scales + i), splat(source.scale)));
}

// Scales and masks a row in place, and pads it with minus infinity to a multiple of partial_sums.
// Returns the largest of `best` and of the scores that are numbers.
QK_INLINE Floats prepare_row(float* row, size_t count, const SumScaling source, Floats best) {
  size_t i = 0;
  if (source.mask == nullptr) {
    Floats other = best;
    for (; i + 2 * lanes <= count; i += 2 * lanes) {
      const Floats first = scaled_scores(row, i, source);
      const Floats second = scaled_scores(row, i + lanes, source);
      store(row + i, first);
      store(row + i + lanes, second);
      best = max_or_second(first, best);
      other = max_or_second(second, other);
    }
    best = max_or_second(best, other);
  } else if (source.mask_stride == 4) {
    for (; i + lanes <= count; i += lanes) {
      const Floats v = add(scaled_scores(row, i, source), load_floats(source.mask + 4 * i));
      store(row + i, v);
      best = max_or_second(v, best);
    }
  }
  for (; i < count; i += lanes) {
    Floats v = scaled_scores(row, i, source);
    if (source.mask != nullptr)
      v = add(v, load_spaced(source.mask + i * source.mask_stride, source.mask_stride, count - i));
    v = if_less(to_floats(first_lanes_set(count - i)), splat(0.0F), v, minus_infinity());
    store(row + i, v);
    best = max_or_second(v, best);
  }
  for (; i % partial_sums != 0; i += lanes) store(row + i, minus_infinity());
  return greatest_of_lanes(best);
}

// Replaces each score with e^(score - largest), and returns their sum in the order of row_sums.hpp.
QK_INLINE Floats exponentiate_row(float* row, size_t count, Floats largest) {
  constexpr size_t group_vectors = partial_sums / lanes;
  Floats sums[group_vectors];
  QK_UNROLL
  for (size_t v = 0; v < group_vectors; ++v) sums[v] = splat(0.0F);
  for (size_t i = 0; i < count; i += partial_sums) {
    QK_UNROLL
    for (size_t v = 0; v < group_vectors; ++v) {
      const Floats term = exp_nonpositive(sub(load_floats(row + i + v * lanes), largest));
      store(row + i + v * lanes, term);
      sums[v] = add(sums[v], term);
    }
  }
  QK_UNROLL
  for (size_t half = group_vectors / 2; half != 0; half /= 2) {
    QK_UNROLL
    for (size_t v = 0; v < half; ++v) sums[v] = add(sums[v], sums[v + half]);
  }
  return add_halves(sums[0]);
}

// A sum of terms is at least 1, unless they are all 0.
QK_INLINE Floats reciprocal_of_total(Floats total) {
  return div(splat(1.0F), max_or_second(splat(1.0F), total));
}

}  // namespace cache
