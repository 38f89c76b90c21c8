// Matrix products on bytes, for instruction sets that multiply them straight into 32-bit sums.
// Nothing saturates, so they are exact for every value.
//
// Beside its DotFormat, such a set has these primitives:
//   dot_tiles            The shapes that suit its registers, smallest first. One is a panel wide,
//                        and each has a multiple of the instruction's rows.
//   finishing_shapes     Those that apply the output stage, narrowest first.
//   load_inputs(from)    One step of a row: group * parts / rows bytes.
//   load_weights(from)   A group of weights for each lane, or for each two of a 2x2 instruction.
//   add_dots<part>       One instruction.
//   store_piece<n>       `count` of the codes that came from n of a bundle's registers. Without
//                        masks, that is whole panels.
//   swap_halves          For instructions of two rows.
// As one of QK_QUAD_SETS it also has:
//   add_quads            Adds the products of each lane's four bytes.
#pragma once

#include "qk/product/dots/finishing.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// At this depth, or below these rows, most of an AMX tile would be padding, and VNNI is faster.
inline constexpr size_t deepest_without_amx = 24;
inline constexpr size_t fewest_amx_rows = 5;

struct DotKernels {
  DotFormat format;
  TileShape largest_tile;
  size_t output_unit;  // With a TileOutput, the width is a multiple of this.
  size_t (*padded_depth)(size_t depth);
  const TileKernels* tiles;  // These are null for AMX, which has the rest.
  const FinishingTiles* code_tiles;

  // It reads and writes rows by sixteens. A thread configures before its first product, and
  // releases after its last.
  void (*multiply_on_amx)(const StripProduct&) = nullptr;
  void (*configure_amx)() = nullptr;
  void (*release_amx)() = nullptr;

  [[nodiscard]] QK_INLINE bool is_amx() const { return tiles == nullptr; }
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/dots/dot_kernels.inl"
#define QK_KERNEL_SETS QK_DOT_SETS
#define QK_KERNEL_TYPE DotKernels
#define QK_KERNEL_TABLE dot_kernels
#define QK_KERNEL_FINDER dot_kernels_for
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/product/dots/amx_kernels.inl"
#define QK_KERNEL_SETS QK_SET_AMX
#define QK_KERNEL_TYPE DotKernels
#define QK_KERNEL_TABLE amx_kernels
#define QK_KERNEL_FINDER amx_kernels_for
#include "qk/simd/each_isa.inl"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE void multiply_strip(const DotKernels& kernels, const StripProduct& product) {
  kernels.is_amx() ? kernels.multiply_on_amx(product)
                   : multiply_with_tiles(*kernels.tiles, product);
}

// Null if `isa` has only 16-bit products.
QK_INLINE const DotKernels* best_dot_kernels(Isa isa) {
  return row_of(isa).has_tiles ? amx_kernels_for(isa) : dot_kernels_for(isa);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
