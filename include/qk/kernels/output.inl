#include "qk/kernels/output_rows.inl"

#include "qk/kernels/output_general.inl"
#include "qk/kernels/output_plain.inl"
#include "qk/kernels/output_wide.inl"

inline void finish_with(const OutputRule& rule, const Tile& tile, const Fusion* fusion) {
  if (!is_plain(rule, tile.input_scales != nullptr)) return finish_general(rule, tile, fusion);
  const bool bare = is_bare(rule);
  if constexpr (finishes_by_channel) {
    if (tile.by_channel)
      return (bare ? finish_by_channel<true> : finish_by_channel<false>)(rule, tile, fusion);
  }
  (bare ? finish_by_row<true> : finish_by_row<false>)(rule, tile, fusion);
}

QK_NOINLINE void finish_fused(const OutputRule& rule, const Tile& tile) {
  Fusion fusion;
  prepare_fusion(rule, tile, fusion);
  finish_with(rule, tile, &fusion);
}

inline void finish_tile(const OutputRule& rule, const Tile& tile) {
  is_fused(rule) ? finish_fused(rule, tile) : finish_with(rule, tile, nullptr);
}

inline void finish_wide(const OutputRule& rule, const Tile& tile) {
  const bool plain = !is_fused(rule) && is_plain(rule, tile.input_scales != nullptr);
  for (size_t done = plain ? finish_plain_columns(rule, tile) : 0; done < tile.width;
       done += panel_width) {
    Tile part = tile;
    part.sums += sums_offset(tile, done);
    part.channel += done;
    part.width = lesser(panel_width, tile.width - done);
    part.y += done * size_of(rule.type);
    if (rule.has_residual) part.residual += done;
    finish_tile(rule, part);
  }
}

inline constexpr OutputKernels output_kernels{finish_tile, finish_wide};
