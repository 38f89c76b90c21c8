#include "qk/output/rows.inl"

#include "qk/output/general.inl"
#include "qk/output/plain.inl"
#include "qk/output/wide.inl"

inline void finish_with(const OutputRule& rule, const Tile& tile, const Fusion* fusion) {
  if (!is_plain(rule, tile.input_scales != nullptr)) return finish_general(rule, tile, fusion);
  const bool bare = is_bare(rule);
  if constexpr (finishes_by_channel) {
    if (tile.by_channel)
      return (bare ? finish_by_channel<true> : finish_by_channel<false>)(rule, tile, fusion);
  }
  (bare ? finish_by_row<true> : finish_by_row<false>)(rule, tile, fusion);
}

inline void finish_tile(const OutputRule& rule, const Tile& tile) {
  finish_with(rule, tile, nullptr);
}

QK_INLINE void finish_by_panel(const OutputRule& rule, const Tile& tile, size_t first_column,
                               void (*finish)(const OutputRule&, const Tile&)) {
  for (size_t done = first_column; done < tile.width; done += panel_width) {
    Tile part = tile;
    part.sums += sums_offset(tile, done);
    part.channel += done;
    part.width = lesser(panel_width, tile.width - done);
    part.y += done * size_of(rule.type);
    if (rule.has_residual) part.residual += done;
    finish(rule, part);
  }
}

inline void finish_wide(const OutputRule& rule, const Tile& tile) {
  size_t done = 0;
  if constexpr (has_byte_products) {
    if (is_plain(rule, tile.input_scales != nullptr)) done = finish_plain_columns(rule, tile);
  }
  finish_by_panel(rule, tile, done, finish_tile);
}

inline constexpr OutputKernels output_kernels{finish_tile, finish_wide};
