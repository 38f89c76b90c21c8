inline constexpr size_t most_product_rows = tile_rows;

QK_INLINE Ints load_pair(const std::int16_t* from) { return splat_from(from); }

#include "qk/product/words/tiles.inl"

inline void sum_rows(const std::int16_t* rows, size_t row_stride, size_t row_count, size_t depth,
                     std::int32_t* row_sums) {
  for (size_t row = 0; row < row_count; ++row) {
    const std::int16_t* a = rows + row * row_stride;
    PairSums sum{};
    for (size_t i = 0; i < depth; i += words_per_vector) {
      sum = add_dot16(sum, load_some(a + i, 2 * (depth - i)), splat16(1));
    }
    row_sums[row] = sum32(total(sum));
  }
}

inline void remove_zero_points(std::int32_t* sums, size_t row_count, const std::int32_t* row_sums,
                               const std::int32_t* zero_points) {
  for (size_t row = 0; row < row_count; ++row) {
    QK_UNROLL
    for (size_t i = 0; i < panel_width; i += lanes) {
      std::int32_t* at = sums + row * panel_width + i;
      store(at, sub32(load(at), mul32(splat32(row_sums[row]), load(zero_points + i))));
    }
  }
}

inline constexpr GemmKernels gemm_kernels{multiply_panel<std::int8_t>, multiply_panel<std::int16_t>,
                                          sum_rows, remove_zero_points};
