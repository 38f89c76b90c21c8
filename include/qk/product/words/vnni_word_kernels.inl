// Twelve sums cover the instruction's latency.
inline constexpr size_t most_product_rows = 12 / panel_vectors;

#include "qk/product/words/tiles.inl"

inline constexpr WordKernels word_kernels{multiply_panel<std::int16_t>};
