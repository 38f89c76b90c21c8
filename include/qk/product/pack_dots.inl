namespace dot_panels {
inline constexpr size_t step = dot_format.group;
#include "qk/product/pack_kernels.inl"
}  // namespace dot_panels

inline constexpr PackKernels dot_pack_kernels{dot_panels::from_rows, dot_panels::from_columns};
