// Two to four rows times panels of int8 weights, with a byte multiply that saturates.
//
// The sum of two products leaves 16 bits only if their weights have one sign and add up to more
// than 128 in magnitude, since 255 * 128 = 32,640. Packing lists those few heavy pairs. They are
// multiplied again in 32 bits, and what the saturation cut off is added back.
#pragma once

#include "qk/core/prefetch.hpp"
#include "qk/product/panels.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

inline constexpr size_t most_few_rows = 4;

struct HeavyPair {
  std::int16_t weights[2];
  std::uint16_t pair;
  std::uint16_t channel;  // Within the panel.
};

// Four inputs of each row, and two again as words.
struct InputQuads {
  Byte rows[most_few_rows][4];
};
struct InputPairs {
  std::int16_t rows[most_few_rows][2];
};

struct FewRowsProduct {
  const InputQuads* quads;
  const InputPairs* words;
  size_t row_count;
  size_t pairs;
  const Byte* panels;
  size_t panel_count;  // At most a strip.
  const HeavyPair* heavy;
  const std::uint32_t* heavy_starts;  // For each of these panels, and one more.
  std::int32_t* sums;                 // [most_few_rows][strip_width]
};

struct FewRowsKernels {
  // Fills two InputPairs for each InputQuads.
  void (*widen)(const InputQuads* quads, size_t count, InputPairs* words);
  void (*multiply)(const FewRowsProduct&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/few_rows/few_rows_kernels.inl"
#define QK_KERNEL_SETS QK_SET_AVX2
#define QK_KERNEL_TYPE FewRowsKernels
#define QK_KERNEL_TABLE few_rows_kernels
#define QK_KERNEL_FINDER few_rows_kernels_for
#include "qk/simd/each_isa.inl"
