// Matrix products on bytes, for instruction sets that multiply them straight into 32-bit sums.
// Nothing saturates, so they are exact for every value.
//
// Beside its DotFormat, such a set has these primitives:
//   dot_tiles            The shapes that suit its registers, best first, and {1, 1} last.
//   load_inputs(from)    One step of a row: group * parts / rows bytes.
//   load_weights(from)   A group of weights for each lane, or for each two of a 2x2 instruction.
//   add_dots<part>       One instruction.
//   store_piece<n>       The codes that came from n of four registers. With masks, only `count`.
//   swap_halves           For instructions of two rows.
// For words.inl it may have its own load_pair and add_dot16, and as one of QK_QUAD_SETS:
//   add_quads            Adds the products of each lane's four bytes.
//   pair_pixels, store_quads    Interleave four pixels of a panel's channels.
//   load_piece           `count` bytes. Without masks, that is a register or 16.
//   swap_lane_pairs      Lanes 1, 0, 3, 2 and so on.
//   zip_low32, zip_high32       As zip_low16 and zip_high16.
#pragma once

#include "qk/simd/common.hpp"
#include "qk/simd/dot_format.hpp"

namespace qk::detail {

// The most panels in one product.
inline constexpr size_t strip_panels = 4;

// At this depth, or below these rows, most of an AMX tile would be padding, and VNNI is faster.
inline constexpr size_t deepest_without_tiles = 24;
inline constexpr size_t least_tile_rows = 5;

// The usual output stage for a strip of panels. A product applies it while the sums are still in
// registers, which saves a fifth of the time of a shallow layer.
struct StripOutput {
  const std::int32_t* bias;
  const std::int32_t* weight_sums;
  std::int32_t excess;  // As in Tile.
  const float* multipliers;
  OutputCodes codes;
  Byte* y;
  size_t y_stride;
  size_t width;
};

// A panel is [depth / group][panel_width][group] of int8, with zeros beyond the layer's depth.
struct DotProduct {
  const Byte* rows;
  size_t row_stride;
  size_t row_count;
  const Byte* panels;
  size_t panel_count;
  size_t depth;        // Padded.
  std::int32_t* sums;  // [panel][row][panel_width]
  size_t sums_panel_step;
  bool* holds_tiles;          // Set if the caller must call release_tiles after its last product.
  const StripOutput* output;  // If not null, it takes the place of the sums.
};

struct DotKernels {
  DotFormat format;
  size_t rows_at_once;     // That `sums` has room for.
  bool takes_whole_tiles;  // It may read and write that many rows, and has no StripOutput.
  size_t output_unit;      // A StripOutput's width is a multiple of this.
  size_t (*padded_depth)(size_t depth);
  void (*multiply)(const DotProduct&);
  void (*release_tiles)();
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/dots/dot_kernels.inl"
#define QK_KERNEL_SETS \
  (QK_SET_AVX_VNNI | QK_SET_AVX512_VNNI | QK_SET_NEON | QK_SET_NEON_DOT | QK_SET_NEON_I8MM)
#define QK_KERNEL_TYPE DotKernels
#define QK_KERNEL_TABLE dot_kernels
#define QK_KERNEL_FINDER dot_kernels_for
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/product/dots/amx_kernels.inl"
#define QK_KERNEL_SETS QK_SET_AMX
#define QK_KERNEL_TYPE DotKernels
#define QK_KERNEL_TABLE tile_kernels
#define QK_KERNEL_FINDER tile_kernels_for
#include "qk/simd/each_isa.inl"

namespace qk::detail {
inline namespace QK_BUILD {

// Null if `isa` has only 16-bit products.
QK_INLINE const DotKernels* dots_of(Isa isa) {
  return isa == Isa::amx ? tile_kernels_for(isa) : dot_kernels_for(isa);
}

// For a call of this size. They take the same panels.
QK_INLINE const DotKernels& dots_of(Isa isa, size_t rows, size_t depth) {
  return *(rows < least_tile_rows || depth <= deepest_without_tiles ? dot_kernels_for(isa)
                                                                    : dots_of(isa));
}

}  // namespace QK_BUILD
}  // namespace qk::detail
