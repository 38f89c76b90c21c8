namespace pair_panels {
inline constexpr size_t step = 2;
#include "qk/product/pack_kernels.inl"
}  // namespace pair_panels

inline constexpr PackKernels pair_pack_kernels{pair_panels::from_rows, pair_panels::from_columns};
