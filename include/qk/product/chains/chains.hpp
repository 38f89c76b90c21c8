// Any dense layer or convolution as a matrix product on bytes, for enough rows to fill registers.
// A tile of windows is transposed into slices, multiplied block by block of depth, and its sums are
// transposed back for the output stage.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/product/byte_rows.hpp"
#include "qk/product/chains/schedule.hpp"
#include "qk/product/chains/transpose_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

static_assert(slice_rows == by_channel_rows);

// The packed form is a table of starts, [block][group][channel pair] and one more, then the chains.
struct ChainLayout {
  size_t slices;
  size_t blocks;
  size_t block_slices;
  size_t group_pairs;
  size_t span;    // Channels whose sums wait in the scratch while the blocks of depth go by.
  size_t chains;  // Their offset in the packed form.

  size_t window_stride;  // The rest is one worker's scratch.
  size_t windows;
  size_t transposed;
  size_t sums;
  size_t tile;
  size_t row_terms;
  size_t scratch_bytes;
};

QK_INLINE ChainLayout chain_layout(const LayerShape& shape) {
  ChainLayout layout{};
  layout.slices = divide_up(shape.depth, 4);
  layout.blocks = greater<size_t>(1, divide_up(layout.slices, most_slices));
  layout.block_slices = divide_up(layout.slices, layout.blocks);
  layout.group_pairs = divide_up(shape.group_outputs, 2);
  layout.chains = round_up(4 * (layout.blocks * shape.groups * layout.group_pairs + 1), cache_line);
  layout.window_stride = spread_stride(shape.depth + run_slack, 1);
  Carver carver{};
  layout.windows = carver.take<Byte>(slice_rows * layout.window_stride);
  layout.transposed = carver.take<Byte>((layout.slices + 4) * slice_bytes);
  layout.span = layout.blocks == 1 ? 64 : 256;
  layout.sums = carver.take<std::int32_t>(layout.span * slice_rows);
  layout.tile = carver.take<std::int32_t>(tile_values(slice_rows));
  layout.row_terms = carver.take<std::int32_t>(2 * slice_rows);
  layout.scratch_bytes = carver.size;
  return layout;
}

// The room that packing has. Beyond it, chains could not be the faster product.
QK_INLINE size_t most_chains(const LayerShape& shape) {
  const ChainLayout layout = chain_layout(shape);
  return capped_product(shape.groups * layout.group_pairs, layout.slices * 3 / 4 + layout.blocks);
}

// At three chains for four slices, less some for their transposition, panels are as fast.
QK_INLINE bool chains_pay(const LayerShape& shape, size_t packed_bytes) {
  const ChainLayout layout = chain_layout(shape);
  const size_t chains = (packed_bytes - layout.chains) / sizeof(Chain);
  return packed_bytes != 0 &&
         4 * chains <= 3 * (layout.slices - 1) * shape.groups * layout.group_pairs;
}

// Returns the bytes used, or 0 if the weights need too many chains.
inline size_t pack_chains(const LayerShape& shape, const std::int8_t* weights, Byte* data) {
  const ChainLayout layout = chain_layout(shape);
  const size_t capacity = most_chains(shape);
  auto* start = reinterpret_cast<std::uint32_t*>(data);
  auto* chains = reinterpret_cast<Chain*>(data + layout.chains);
  ChainScheduler scheduler;
  size_t used = 0;
  for (size_t block = 0; block < layout.blocks; ++block) {
    const size_t first = lesser(shape.depth, 4 * block * layout.block_slices);
    const size_t depth = lesser(shape.depth - first, 4 * layout.block_slices);
    for (size_t group = 0; group < shape.groups; ++group) {
      for (size_t output = 0; output < shape.group_outputs; output += 2) {
        const std::int8_t* own =
            weights + (group * shape.group_outputs + output) * shape.depth + first;
        const bool paired = output + 1 < shape.group_outputs;
        const size_t count = scheduler.schedule(own, paired ? own + shape.depth : nullptr, depth);
        if (used + count > capacity) return 0;
        *start++ = static_cast<std::uint32_t>(used);
        scheduler.write(chains + used);
        used += count;
      }
    }
  }
  *start = static_cast<std::uint32_t>(used);
  return layout.chains + used * sizeof(Chain);
}

class ChainRun {
 public:
  explicit ChainRun(const LayerCall& call)
      : call_(call),
        layer_(*call.layer),
        kernels_(chain_kernels_for(layer_.isa)),
        layout_(chain_layout(layer_.shape)),
        group_panels_(divide_up(layer_.shape.group_outputs, panel_width)),
        by_channel_(!layer_.has_zero_points && output_is_one_row(call) &&
                    is_plain(call.stage->rule, call.dynamic_input != nullptr)) {}

  void run() const {
    constexpr size_t tile_vectors = slice_rows / chain_vector_rows;
    const size_t pixels = pixel_count(call_.y);
    const size_t vectors = divide_up(pixels, chain_vector_rows);
    const size_t tiles = divide_up(vectors, tile_vectors);
    const size_t panels = panel_count(layer_.shape);
    const size_t workers = useful_workers(
        *call_.context, capped_product(pixels * panels, layer_.shape.depth + 16) / 2);
    const size_t row_setup = layer_.shape.groups == 1 ? 4 : 0;
    const Grid grid = split_grid({tiles, 8, panels * panel_width, row_setup, 0}, panels, workers);
    if (layer_.shape.depth % 4 != 0)
      define_row_ends(call_, workers, layout_.windows + layer_.shape.depth, layout_.window_stride,
                      slice_rows);
    run_tasks(*call_.context, workers, grid.tasks(), [&](size_t task, size_t worker) {
      const Range own_tiles = share_of(tiles, grid.row_parts, task / grid.column_parts);
      const Range own_panels = share_of(panels, grid.column_parts, task % grid.column_parts);
      for (size_t tile = own_tiles.begin; tile < own_tiles.end; ++tile) {
        const Range own = share_of(vectors, tiles, tile);
        run_tile({own.begin * chain_vector_rows, lesser(pixels, own.end * chain_vector_rows)},
                 own_panels, call_.scratch_of(worker));
      }
    });
  }

 private:
  void run_tile(Range pixels, Range panels, Byte* scratch) const {
    auto* sums = reinterpret_cast<std::int32_t*>(scratch + layout_.sums);
    const auto* starts = reinterpret_cast<const std::uint32_t*>(layer_.chains);
    ChainProduct product{nullptr,
                         pixels.size(),
                         reinterpret_cast<const Chain*>(layer_.chains + layout_.chains),
                         nullptr,
                         0,
                         sums,
                         false};
    for (size_t panel = panels.begin; panel < panels.end;) {
      const PanelChannels channels = channels_of_panel(layer_.shape, panel);
      const size_t group_first = channels.group * layer_.shape.group_outputs;
      const size_t end_panel = lesser(panels.end, (channels.group + 1) * group_panels_);
      const size_t end = lesser(group_first + layer_.shape.group_outputs,
                                channels.first + (end_panel - panel) * panel_width);
      make_slices(pixels, channels, scratch);
      for (size_t first = channels.first; first < end; first += layout_.span) {
        const size_t width = lesser(layout_.span, end - first);
        product.channel_pairs = divide_up(width, 2);
        if (by_channel_ && layout_.blocks == 1) prefetch_outputs(pixels, first);
        for (size_t block = 0; block < layout_.blocks; ++block) {
          product.slices =
              scratch + layout_.transposed + block * layout_.block_slices * slice_bytes;
          product.starts = starts +
                           (block * layer_.shape.groups + channels.group) * layout_.group_pairs +
                           (first - group_first) / 2;
          product.accumulate = block != 0;
          kernels_->multiply(product);
        }
        if (by_channel_) {
          PixelSums part{sums,  {0, 0, pixels.begin},       pixels.size(), first,
                         width, call_.codes_for(first).zero};
          part.by_channel = true;
          finish_pixels(call_, part);
          continue;
        }
        for (size_t done = 0; done < width; done += panel_width) {
          finish_panel(sums + done * slice_rows, pixels, first + done,
                       lesser(panel_width, width - done), scratch);
        }
      }
      panel = end_panel;
    }
  }

  // A shallow product would otherwise spend much of its time waiting for these lines.
  QK_INLINE void prefetch_outputs(Range pixels, size_t channel) const {
    const auto fetch = [&](const Strided& view) {
      const size_t stride = view.strides[width_axis];
      for (size_t pixel = pixels.begin; pixel < pixels.end; ++pixel)
        prefetch(address_of(view.data) + pixel * stride + channel);
    };
    fetch(call_.y);
    if (call_.stage->rule.has_residual) fetch(call_.residual);
  }

  QK_INLINE ByteRows rows_in(Byte* scratch) const {
    auto* row_terms = reinterpret_cast<std::int32_t*>(scratch + layout_.row_terms);
    return {call_,     scratch + layout_.windows, layout_.window_stride, 0,
            row_terms, row_terms + slice_rows};
  }

  void make_slices(Range pixels, const PanelChannels& channels, Byte* scratch) const {
    ByteRows rows = rows_in(scratch);
    rows.gather(pixels, channels, scratch + layout_.windows, layout_.window_stride);
    transpose_kernels_for(layer_.isa)
        ->transpose({rows.rows, rows.row_stride, round_up(pixels.size(), chain_vector_rows),
                     round_up(layout_.slices, 4), scratch + layout_.transposed, slice_bytes});
  }

  void finish_panel(const std::int32_t* sums, Range pixels, size_t channel, size_t width,
                    Byte* scratch) const {
    auto* tile = reinterpret_cast<std::int32_t*>(scratch + layout_.tile);
    transpose_kernels_for(layer_.isa)
        ->transpose({reinterpret_cast<const Byte*>(sums), 4 * slice_rows, round_up(width, 8),
                     round_up(pixels.size(), 4), scratch + layout_.tile, 4 * panel_width});
    const ByteRows rows = rows_in(scratch);
    rows.correct(tile, {0, pixels.size()}, channel);
    finish_range(call_, pixels, {tile, {}, 0, channel, width, rows.excess(channel)});
  }

  const LayerCall& call_;
  const PackedLayer& layer_;
  const ChainKernels* kernels_;
  ChainLayout layout_;
  size_t group_panels_;

  bool by_channel_;  // The output stage can take the sums as they are.
};

}  // namespace QK_BUILD
}  // namespace qk::detail
