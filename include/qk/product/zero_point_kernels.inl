inline void sum_rows_of_bytes(const Byte* rows, size_t stride, size_t count, size_t depth,
                              Byte shift, std::int32_t* sums) {
  // The zeros after a row's end count as `shift` too.
  const auto excess = static_cast<std::uint32_t>(round_up(depth, vector_bytes) * shift);
  for (size_t row = 0; row < count; ++row, rows += stride) {
    PairSums sum{};
    for (size_t i = 0; i < depth; i += vector_bytes) {
      const Ints bytes = bit_xor(load_some(rows + i, depth - i), splat8(shift));
      sum = add_dot16(sum, add16(bit_and(bytes, splat16(0xFF)), high_bytes(bytes)), splat16(1));
    }
    sums[row] = static_cast<std::int32_t>(static_cast<std::uint32_t>(sum32(total(sum))) - excess);
  }
}

inline void sum_rows_of_words(const std::int16_t* rows, size_t stride, size_t count, size_t depth,
                              std::int32_t* sums) {
  for (size_t row = 0; row < count; ++row, rows += stride) {
    PairSums sum{};
    for (size_t i = 0; i < depth; i += 2 * lanes)
      sum = add_dot16(sum, load_some(rows + i, 2 * (depth - i)), splat16(1));
    sums[row] = sum32(total(sum));
  }
}

inline void subtract_outer_product(const OuterProduct& given) {
  const OuterProduct p = given;  // Stores cannot alias a local copy.
  for (size_t column = 0; column < p.width; column += lanes) {
    const Ints by_column = load(p.by_column + column);
    for (size_t row = 0; row < p.rows; ++row) {
      store(p.to + row * p.stride + column, sub32(load(p.from + row * p.stride + column),
                                                  mul32(splat32(p.by_row[row]), by_column)));
    }
  }
}

inline constexpr ZeroPointKernels zero_point_kernels{sum_rows_of_bytes, sum_rows_of_words,
                                                     subtract_outer_product};
