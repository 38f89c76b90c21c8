namespace scores {

// Each step goes over several rows, so that none waits for its own reduction.
inline void softmax(const ScoreRows& rows) {
  constexpr size_t most = 8;
  const size_t group = rows.stride <= 1024 ? most : 2;
  for (size_t first = 0; first < rows.count; first += group) {
    const size_t count = lesser(group, rows.count - first);
    float* const scores = rows.scores + first * rows.stride;
    const size_t* const visible = rows.visible + first;
    Floats found[most];
    for (size_t i = 0; i < count; ++i) {
      const Byte* const mask =
          rows.mask.data != nullptr ? rows.mask.data + (first + i) * rows.mask.row_stride : nullptr;
      found[i] =
          prepare_row<false>(scores + i * rows.stride, visible[i],
                             {nullptr, rows.scale, mask, rows.mask.column_stride}, splat(-FLT_MAX));
    }
    for (size_t i = 0; i < count; ++i)
      found[i] =
          reciprocal_of_total(exponentiate_row(scores + i * rows.stride, visible[i], found[i]));
    for (size_t i = 0; i < count; ++i) {
      const Floats factor = found[i];
      float* row = scores + i * rows.stride;
      for (const float* end = row + visible[i]; row < end; row += lanes)
        store(row, mul(load_floats(row), factor));
    }
  }
}

}  // namespace scores

inline constexpr ScoreKernels score_kernels{scores::softmax};
