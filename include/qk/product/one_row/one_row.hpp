// A layer on a single row of inputs, over the panels that gemm.hpp packs.
#pragma once

#include "qk/product/one_row/nibble_kernels.hpp"
#include "qk/product/words/words.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE bool suits_gemv(const LayerCall& call) {
  const PackedLayer& layer = *call.layer;
  return !layer.plan.wide && call.y.elements == layer.shape.outputs &&
         layer.shape.depth == layer.shape.inputs && layer.shape.groups == 1 &&
         call.placement.vertical.origin == 0 && call.placement.horizontal.origin == 0;
}

// The widened rows of gemm.hpp's scratch are room enough for the nibbles.
inline void gemv_task(const LayerCall& call, Range groups, Byte* scratch) {
  const PackedLayer& layer = *call.layer;
  const GemvKernels* kernels = gemv_kernels_for(layer.isa);
  const size_t depth = layer.shape.depth;
  const InputCodes codes = call.codes_for(0);
  auto* row = reinterpret_cast<NibblePair*>(scratch);
  kernels->split(call.x.data, depth, codes.flip, row);
  std::uint32_t row_sum = 0;
  for (size_t i = 0; i < depth && layer.has_zero_points; ++i)
    row_sum += static_cast<Byte>(call.x.data[i] ^ codes.flip);

  constexpr size_t group_width = gemv_panels * panel_width;
  alignas(cache_line) std::int32_t sums[tile_values(gemv_panels)];
  for (size_t group = groups.begin; group < groups.end; ++group) {
    const size_t first = group * group_width;
    const size_t width = lesser(group_width, layer.shape.outputs - first);
    kernels->multiply({row, divide_up(depth, 2),
                       layer.data + group * gemv_panels * panel_size(depth), panel_size(depth),
                       divide_up(width, panel_width), sums});
    for (size_t i = 0; i < width && layer.has_zero_points; i += panel_width) {
      const auto signed_sum = static_cast<std::int32_t>(row_sum);
      gemm_kernels_for(layer.isa)->remove_zero_points(sums + i, 1, &signed_sum,
                                                      layer.zero_points + first + i);
    }
    PixelSums part{sums, {}, 1, first, width, codes.zero};
    part.panel_step = panel_width;
    finish_pixels(call, part);
  }
}

inline void run_gemv(const LayerCall& call) {
  const LayerShape& shape = call.layer->shape;
  run_ranges(*call.context, divide_up(shape.outputs, gemv_panels * panel_width),
             shape.outputs * shape.depth / 16, [&](Range groups, size_t worker) {
               gemv_task(call, groups, call.scratch_of(worker));
             });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
