// A few registers that take each step together. A polynomial is one long chain of dependent steps,
// and a CPU cannot look far enough ahead to overlap such chains by itself. A single register
// converts to a batch, so one formula serves both.
inline constexpr size_t batch_vectors = has_true_fma ? 4 : 1;

struct FloatBatch {
  Floats v[batch_vectors];

  QK_INLINE FloatBatch() = default;
  QK_INLINE FloatBatch(Floats all) {
    QK_UNROLL
    for (Floats& each : v) each = all;
  }
};

inline constexpr size_t batch_lanes = batch_vectors * lanes;

#define QK_ON_BATCH(name, parameters, value)                          \
  QK_INLINE FloatBatch name parameters {                              \
    FloatBatch result;                                                \
    QK_UNROLL                                                         \
    for (size_t i = 0; i < batch_vectors; ++i) result.v[i] = (value); \
    return result;                                                    \
  }
// Without the second form, a call would find xsimd's template of the same name.
#define QK_ON_TWO_BATCHES(name)                                                       \
  QK_ON_BATCH(name, (const FloatBatch& a, const FloatBatch& b), name(a.v[i], b.v[i])) \
  QK_ON_BATCH(name, (const FloatBatch& a, const Floats& b), name(a.v[i], b))
#define QK_ON_THREE_BATCHES(name)                                                    \
  QK_ON_BATCH(name, (const FloatBatch& a, const FloatBatch& b, const FloatBatch& c), \
              name(a.v[i], b.v[i], c.v[i]))
QK_ON_BATCH(load_batch, (const Byte* from), load_floats(from + i * vector_bytes))
QK_ON_BATCH(same_nan, (const FloatBatch& a), same_nan(a.v[i]))
QK_ON_BATCH(negative_magnitude, (const FloatBatch& a), negative_magnitude(a.v[i]))
QK_ON_BATCH(low_bits_as_exponent, (const FloatBatch& a), low_bits_as_exponent(a.v[i]))
QK_ON_TWO_BATCHES(add)
QK_ON_TWO_BATCHES(sub)
QK_ON_TWO_BATCHES(mul)
QK_ON_TWO_BATCHES(div)
QK_ON_TWO_BATCHES(min_or_second)
QK_ON_TWO_BATCHES(max_or_second)
QK_ON_THREE_BATCHES(clamp)
QK_ON_THREE_BATCHES(multiply_add)
QK_ON_THREE_BATCHES(add_product)
QK_ON_BATCH(if_less,
            (const FloatBatch& a, const FloatBatch& b, const FloatBatch& c, const FloatBatch& d),
            if_less(a.v[i], b.v[i], c.v[i], d.v[i]))
#undef QK_ON_THREE_BATCHES
#undef QK_ON_TWO_BATCHES
#undef QK_ON_BATCH

QK_INLINE void store_batch(Byte* to, const FloatBatch& batch) {
  QK_UNROLL
  for (size_t i = 0; i < batch_vectors; ++i) store(to + i * vector_bytes, batch.v[i]);
}
