inline Byte largest_code(const Byte* x, size_t count, Byte flip) {
  Ints best = splat32(0);
  size_t i = 0;
  for (; i + vector_bytes <= count; i += vector_bytes) {
    best = max_u8(best, bit_xor(load(x + i), splat8(flip)));
  }
  Byte candidates[vector_bytes];
  store(candidates, best);
  Byte largest = 0;
  for (const Byte candidate : candidates) largest = greater(largest, candidate);
  for (; i < count; ++i) largest = greater(largest, static_cast<Byte>(x[i] ^ flip));
  return largest;
}

QK_INLINE Ints exponentials_of(const SoftmaxRow& row, const Byte* x) {
  const Ints codes = bit_xor(load_u8_as32(x), splat32(row.flip));
  // The padding of a tail may exceed the largest code.
  return gather32(row.exponentials, max32(sub32(splat32(row.largest), codes), splat32(0)));
}

inline std::int64_t sum_of_exponentials(const SoftmaxRow& row, const Byte* x, size_t count) {
  constexpr size_t most_in_32_bits = 128;
  std::int64_t total = 0;
  size_t i = 0;
  while (i + lanes <= count) {
    Ints sum = splat32(0);
    for (const size_t end = lesser(count, i + most_in_32_bits); i + lanes <= end; i += lanes) {
      sum = add32(sum, exponentials_of(row, x + i));
    }
    total += sum32(sum);
  }
  for (; i < count; ++i) total += row.exponentials[row.largest - (x[i] ^ row.flip)];
  return total;
}

QK_INLINE Ints normalize_vector(const SoftmaxRow& row, const Encoder& encoder, const Byte* x) {
  Ints steps[4];
  QK_UNROLL
  for (size_t v = 0; v < 4; ++v) {
    steps[v] =
        round_to_ints(mul(to_floats(exponentials_of(row, x + v * lanes)), splat(row.multiplier)));
  }
  return encode(steps, encoder);
}

inline void normalize_codes(const SoftmaxRow& given, const Byte* x, Byte* y, size_t count) {
  const SoftmaxRow row = given;  // Stores to y cannot alias a local copy.
  const Encoder encoder = encoder_for(row.codes);
  size_t i = 0;
  for (; i + vector_bytes <= count; i += vector_bytes) {
    store(y + i, normalize_vector(row, encoder, x + i));
  }
  if (i == count) return;
  const Tail<vector_bytes> tail(x + i, count - i);
  store_some(y + i, normalize_vector(row, encoder, tail.bytes), count - i);
}

inline constexpr SoftmaxKernels softmax_kernels{largest_code, sum_of_exponentials, normalize_codes};
