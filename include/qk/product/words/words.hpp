// Any dense layer or convolution as a matrix product: each task widens the windows of a few
// pixels to 16 bits, and multiplies them by panels of weights. Instruction sets that have a
// product of bytes go to dots.hpp instead.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/windows.hpp"
#include "qk/core/parallel.hpp"
#include "qk/cpu/caches.hpp"
#include "qk/product/dots/dots.hpp"
#include "qk/product/panels.hpp"
#include "qk/product/words/word_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// One worker's scratch.
struct GemmScratch {
  size_t row_stride;
  size_t rows;
  size_t sums;
  size_t row_sums;
  size_t total;
};

QK_INLINE GemmScratch gemm_scratch(size_t depth, size_t most_rows) {
  const size_t stride = spread_stride(depth + run_slack / 2, 2);
  Carver carver{};
  return {stride, carver.take<std::int16_t>(capped_product(most_rows, stride)),
          carver.take<std::int32_t>(tile_values(most_rows)), carver.take<std::int32_t>(most_rows),
          carver.size};
}

// Half of the cache holds the rows, while the weights stream through the rest.
inline size_t most_gemm_rows(size_t depth, size_t cache_bytes) {
  return clamped<size_t>(cache_bytes / 2 / (2 * depth + 1) / tile_rows, 2, 16) * tile_rows;
}

inline Packer gemm_packer(const LayerShape& shape, Isa isa, bool compact) {
  if (dots_of(isa) != nullptr) return dot_packer(shape, isa);
  LayerPlan plan{};
  plan.algorithm = Algorithm::gemm;

  // Widening as they are used costs a tenth of the speed, but is cheaper than missing the cache.
  plan.wide = !compact && gemm_data_bytes(shape, isa, true) <= l2_bytes() / 2;
  plan.data_bytes = gemm_data_bytes(shape, isa, plan.wide);
  plan.most_rows = most_gemm_rows(shape.depth, l2_bytes());
  plan.scratch_bytes = gemm_scratch(shape.depth, plan.most_rows).total;
  return {plan, pack_gemm, any_magnitude};
}

inline void widen_windows(const LayerCall& call, const PanelChannels& channels, Range pixels,
                          size_t depth, std::int16_t* rows, size_t row_stride) {
  RowSink sink{run_kernels_for(call.layer->isa)->widen,
               reinterpret_cast<Byte*>(rows),
               2 * row_stride,
               2,
               call.codes_for(channels.first),
               0,
               readable_end_of(call.x)};
  if (call.has_zero_points_by_row()) {
    for (size_t row = 0; row < pixels.size(); ++row) {
      sink.codes = call.codes_for(0, pixels.begin + row);
      sink.copy({row, 1, 0, depth}, {address_in(call.x, {0, 0, pixels.begin + row}), 0});
    }
  } else {
    call.gather(call, channels.group, pixels, sink);
  }
}

// `data` holds panels of the call's depth.
inline void gemm_task(const LayerCall& call, const Byte* data, Range pixels, Range panels,
                      Byte* scratch) {
  const PackedLayer& layer = *call.layer;
  const GemmKernels& kernels = *gemm_kernels_for(layer.isa);
  const size_t depth = depth_of(call);
  const GemmScratch at = gemm_scratch(depth, layer.plan.most_rows);
  auto* rows = reinterpret_cast<std::int16_t*>(scratch + at.rows);
  auto* sums = reinterpret_cast<std::int32_t*>(scratch + at.sums);
  auto* row_sums = reinterpret_cast<std::int32_t*>(scratch + at.row_sums);
  const bool zero_points_remain = layer.has_zero_points && !layer.plan.wide;
  const size_t panel_bytes = panel_size(depth) * (layer.plan.wide ? 2 : 1);
  const auto multiply = layer.plan.wide ? kernels.multiply_words : kernels.multiply_bytes;

  size_t widened_group = layer.shape.groups;
  for (size_t panel = panels.begin; panel < panels.end; ++panel) {
    const PanelChannels channels = channels_of_panel(layer.shape, panel);
    if (channels.group != widened_group) {
      widened_group = channels.group;
      widen_windows(call, channels, pixels, depth, rows, at.row_stride);
      if (zero_points_remain) kernels.sum_rows(rows, at.row_stride, pixels.size(), depth, row_sums);
    }
    multiply({rows, at.row_stride, pixels.size(), data + panel * panel_bytes, divide_up(depth, 2),
              channels.width, sums});
    if (zero_points_remain) {
      kernels.remove_zero_points(sums, pixels.size(), row_sums, layer.zero_points + channels.first);
    }
    finish_range(call, pixels, {sums, {}, 0, channels.first, channels.width});
  }
}

inline void run_gemm(const LayerCall& call, const Byte* data) {
  const PackedLayer& layer = *call.layer;
  if (dots_of(layer.isa) != nullptr) return DotRun(call, data).run();
  const size_t pixels = pixel_count(call.y);
  const size_t panels = panel_count(layer.shape);
  const size_t cycles = capped_product((pixels + 1) * panels, layer.shape.depth + 8) / 2;
  const size_t workers = useful_workers(*call.context, cycles);
  const size_t row_setup = layer.shape.groups == 1 ? 3 : 0;
  const Grid grid = split_grid({pixels, layer.plan.most_rows, panels * panel_width, row_setup, 2},
                               panels, workers);
  if (const size_t depth = depth_of(call); depth % 2 != 0) {
    const GemmScratch at = gemm_scratch(depth, layer.plan.most_rows);
    define_row_ends(call, workers, at.rows + 2 * depth, 2 * at.row_stride,
                    lesser(pixels, layer.plan.most_rows));
  }
  run_tasks(*call.context, workers, grid.tasks(), [&](size_t task, size_t worker) {
    gemm_task(call, data, share_of(pixels, grid.row_parts, task / grid.column_parts),
              share_of(panels, grid.column_parts, task % grid.column_parts),
              call.scratch_of(worker));
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
