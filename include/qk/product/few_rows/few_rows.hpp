// A dense layer on two to four rows, over the panels that gemm.hpp packs and a list of their heavy
// pairs. The list is the index at which each panel's pairs start, one more, and then the pairs.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/product/byte_rows.hpp"
#include "qk/product/few_rows/few_rows_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// With more than one pair in 64, the 16-bit product is about as fast.
QK_INLINE size_t most_heavy_pairs(const LayerShape& shape) {
  return shape.outputs * shape.depth / 128;
}

inline bool few_rows_apply(const LayerShape& shape, Isa isa) {
  return isa == Isa::avx2 && shape.op == Operator::dense && shape.depth >= 128 &&
         shape.depth / 2 <= UINT16_MAX && most_heavy_pairs(shape) <= UINT32_MAX;
}

QK_INLINE size_t heavy_pairs_offset(const LayerShape& shape) {
  return (panel_count(shape) + 1) * sizeof(std::uint32_t);
}

QK_INLINE size_t heavy_pair_bytes(const LayerShape& shape) {
  return cache_line + heavy_pairs_offset(shape) + most_heavy_pairs(shape) * sizeof(HeavyPair);
}

// After the layer's other data. With too many pairs, the layer goes without a list.
inline void append_heavy_pairs(PackedLayer& layer) {
  const LayerShape& shape = layer.shape;
  const size_t offset = round_up(layer.plan.data_bytes, cache_line);
  auto* starts = reinterpret_cast<std::uint32_t*>(layer.data + offset);
  auto* list = reinterpret_cast<HeavyPair*>(layer.data + offset + heavy_pairs_offset(shape));
  std::uint32_t count = 0;
  // In the panels' own order, neighbours in the list seldom wait for the same channel's total.
  const auto* weights = reinterpret_cast<const std::int8_t*>(layer.data);
  for (size_t panel = 0; panel < panel_count(shape); ++panel) {
    *starts++ = count;
    for (size_t i = 0; i < panel_size(shape.depth) / 2; ++i, weights += 2) {
      // Weights of opposite signs never add up to this much.
      const int total = weights[0] + weights[1];
      if (total >= -128 && total <= 128) continue;
      if (count == most_heavy_pairs(shape)) return;
      list[count++] = {{weights[0], weights[1]},
                       static_cast<std::uint16_t>(i / panel_width),
                       static_cast<std::uint16_t>(i % panel_width)};
    }
  }
  *starts = count;
  layer.heavy_pairs = layer.data + offset;
  layer.plan.data_bytes = offset + heavy_pairs_offset(shape) + count * sizeof(HeavyPair);
}

// One worker's scratch.
struct FewRowsScratch {
  size_t row_stride;
  size_t rows;
  size_t quads;
  size_t words;
  size_t total;
};

QK_INLINE FewRowsScratch few_rows_scratch(size_t depth) {
  const size_t stride = round_up(depth + run_slack, cache_line);
  Carver carver{};
  return {stride, carver.take<Byte>(most_few_rows * stride),
          carver.take<InputQuads>(divide_up(depth, 4)),
          carver.take<InputPairs>(2 * divide_up(depth, 4)), carver.size};
}

QK_INLINE bool suits_few_rows(const LayerCall& call) {
  const size_t rows = pixel_count(call.y);
  return call.layer->heavy_pairs != nullptr && rows >= 2 && rows <= most_few_rows;
}

inline void interleave_quads(const ByteRows& rows, size_t row_count, size_t depth,
                             InputQuads* quads) {
  std::memset(quads, 0, divide_up(depth, 4) * sizeof *quads);
  for (size_t row = 0; row < row_count; ++row) {
    const Byte* from = rows.rows + row * rows.row_stride;
    for (size_t i = 0; i < depth / 4; ++i) std::memcpy(quads[i].rows[row], from + 4 * i, 4);
    if (depth % 4 != 0) copy_short(quads[depth / 4].rows[row], from + depth / 4 * 4, depth % 4);
  }
}

inline void few_rows_task(const LayerCall& call, Range panels, Byte* scratch) {
  const PackedLayer& layer = *call.layer;
  const FewRowsKernels& kernels = *few_rows_kernels_for(layer.isa);
  const size_t depth = layer.shape.depth;
  const Range all{0, pixel_count(call.y)};
  const FewRowsScratch at = few_rows_scratch(depth);
  auto* quads = reinterpret_cast<InputQuads*>(scratch + at.quads);
  auto* words = reinterpret_cast<InputPairs*>(scratch + at.words);
  std::int32_t row_terms[2][most_few_rows];
  ByteRows rows{call, nullptr, 0, 0, row_terms[0], row_terms[1]};
  rows.gather(all, {}, scratch + at.rows, at.row_stride);
  interleave_quads(rows, all.size(), depth, quads);
  kernels.widen(quads, divide_up(depth, 4), words);

  const auto* starts = reinterpret_cast<const std::uint32_t*>(layer.heavy_pairs);
  const auto* list =
      reinterpret_cast<const HeavyPair*>(layer.heavy_pairs + heavy_pairs_offset(layer.shape));
  constexpr size_t sums_step = tile_values(most_few_rows);
  alignas(cache_line) std::int32_t sums[strip_panels * sums_step];
  for (size_t panel = panels.begin; panel < panels.end;) {
    const PanelChannels strip =
        channels_of_panel(layer.shape, panel, lesser(strip_panels, panels.end - panel));
    for (size_t i = 0; i * panel_width < strip.width; ++i, ++panel) {
      kernels.multiply({quads, words, all.size(), divide_up(depth, 2),
                        layer.data + panel * panel_size(depth), list + starts[panel],
                        list + starts[panel + 1], sums + i * sums_step});
      if (rows.needs_correcting()) rows.correct(sums + i * sums_step, all, panel * panel_width);
    }
    PixelSums part{sums, {}, 0, strip.first, strip.width, rows.excess(strip.first)};
    part.panel_step = sums_step;
    finish_range(call, all, part);
  }
}

inline void run_few_rows(const LayerCall& call) {
  const LayerShape& shape = call.layer->shape;
  run_ranges(
      *call.context, panel_count(shape), pixel_count(call.y) * shape.outputs * shape.depth / 24,
      [&](Range panels, size_t worker) { few_rows_task(call, panels, call.scratch_of(worker)); });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
