// Multiplying bytes, on the instruction sets whose dot products add into 32 bits.
#pragma once

#include <cstdint>

#include "qk/product/byte_rows.hpp"
#include "qk/product/dots/dot_kernels.hpp"
#include "qk/product/words/word_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// For panels that are packed ahead of time, they may be `interleaved`.
QK_INLINE PanelFormat dot_format_for(Isa isa, size_t depth, bool interleaved = false) {
  const DotKernels& kernels = *best_dot_kernels(isa);
  return {kernels.format.group, 1, kernels.padded_depth(depth), interleaved};
}

// Narrower tiles would use only some of the cache's sets.
QK_INLINE bool reads_whole_strips(Isa isa) {
  return dot_kernels_for(isa)->largest_tile.panels == strip_panels;
}

// At those from `column` on, up to the end of its strip.
QK_INLINE void aim_at_panels(StripProduct& strip, const Byte* data, const ProductShape& shape,
                             const PanelFormat& format, size_t group, size_t column) {
  const PanelPlace place = place_of_panel(shape, format, group, column);
  strip.panels = data + place.offset;
  strip.panel_bytes = format.interleaved ? format.step * panel_width : bytes_of_panel(format);
  strip.interleave = place.interleave;
}

// Multiply-adds in a cycle.
QK_INLINE size_t dot_rate(Isa isa) {
  return word_kernels_for(isa)->rate * best_dot_kernels(isa)->format.speedup;
}

// Rows whose sums wait for the output stage at once: whole tiles on every instruction set.
QK_INLINE size_t rows_with_sums(const DotKernels& kernels) { return kernels.is_amx() ? 32 : 48; }

// Shallow rows stay in the first-level cache. Deep ones take up to half of the second, so that the
// weights stream through the rest less often.
inline size_t most_dot_rows(Isa isa, size_t depth, size_t l2_size) {
  const size_t unit = rows_with_sums(*best_dot_kernels(isa));
  return unit * clamped<size_t>((depth <= 256 ? 16384 : l2_size / 2) / (depth + 1) / unit, 1, 6);
}

struct DotScratch {
  size_t sums;
  ByteRowScratch rows;
  size_t total;
};

QK_INLINE DotScratch dot_scratch(size_t padded_depth, size_t most_rows) {
  Carver carver{};
  return {carver.take<std::int32_t>(48 * strip_width),
          // AMX reads whole tiles of rows, also from a block that ends inside one.
          take_byte_row_scratch(carver, padded_depth, round_up(most_rows, 32)), carver.size};
}

class DotMethod {
 public:
  QK_INLINE explicit DotMethod(ProductTask& task)
      : task_(task),
        kernels_(best_dot_kernels(task.isa())),
        depth_(kernels_->padded_depth(task.shape().depth)),
        at_(dot_scratch(depth_, task.product.most_rows)),
        rows_{task, at_.rows, static_cast<Byte>(kernels_->format.signed_inputs ? 0x80 : 0)} {
    if (kernels_->is_amx() && (task.rows.size() < fewest_amx_rows || depth_ <= deepest_without_amx))
      kernels_ = dot_kernels_for(task.isa());
  }

  static ProductPace pace(Isa isa) {
    const DotKernels& kernels = *best_dot_kernels(isa);
    // AMX multiplies faster than it gets its rows and weights, so its own rate would forbid splits
    // that pay.
    const size_t rate = dot_rate(kernels.is_amx() ? Isa::avx512_vnni : isa);
    return {kernels.largest_tile.rows, rate, 2 * kernels.format.speedup,
            2 * kernels.format.speedup};
  }

  static void take_rows(ProductTask& task) {
    const DotMethod method(task);
    method.rows_.take(method.depth_, method.kernels_->is_amx());
  }

  static void multiply(ProductTask& task, Range columns, Target target) {
    const DotMethod method(task);
    if (method.kernels_->is_amx() && !task.holds_tiles) method.kernels_->configure_amx();
    task.holds_tiles = task.holds_tiles || method.kernels_->is_amx();
    const bool delivers = method.tiles_deliver(columns);
    for (size_t column = columns.begin; column < columns.end;) {
      const size_t width = lesser(strip_width - column % strip_width, columns.end - column);
      method.run_strip(column, width, target, delivers);
      column += width;
      target.data += width * size_of(task.product.output->stage->type);
    }
  }

  static void release_tiles(Isa isa) { best_dot_kernels(isa)->release_amx(); }

 private:
  // Those that can apply the stage, up to its table, to this many columns. Null if none can.
  [[nodiscard]] QK_INLINE const FinishingTiles* finishing_tiles(size_t width) const {
    const Output& output = *task_.product.output;
    const Stage& stage = *output.stage;
    if (kernels_->is_amx() || task_.rows.size() < kernels_->largest_tile.rows ||
        task_.product.rows.zero_points.row_step != 0 || (width & (kernels_->output_unit - 1)) != 0)
      return nullptr;
    if (makes_plain_floats(stage, output.input_scales)) return stage.float_tiles;
    if (!is_bounded(stage, output.input_scales)) return nullptr;
    if (stage.fixed_point.rescale == nullptr) return kernels_->code_tiles;
    return stage.option_kernels != nullptr && takes_quarters(stage.fixed_point.needs)
               ? stage.option_kernels->fixed_point
               : nullptr;
  }

  // The overlapped kernel that does the work of these tiles on whole strips, or null.
  [[nodiscard]] QK_INLINE TileFinisher overlapped(const FinishingTiles& tiles) const {
    const Panels& panels = task_.product.panels;
    const Stage& stage = *task_.product.output->stage;
    if (!suits_overlapping(depth_) || !panels.interleaved || panels.zero_points != nullptr)
      return nullptr;
    if (stage.type == Type::float32 || (!stage.has_offsets && stage.slopes == nullptr))
      return tiles.overlapped;
    if (stage.option_kernels == nullptr) return nullptr;
    return stage.slopes != nullptr ? stage.option_kernels->overlapped_slopes
                                   : stage.option_kernels->overlapped_offsets;
  }

  // Whether tiles can also add the residual, and so write their rows straight to y.
  [[nodiscard]] QK_INLINE bool tiles_deliver(Range columns) const {
    const Output& output = *task_.product.output;
    if (output.stage->residual_tiles == nullptr || !output.evenly_spaced ||
        (columns.begin | columns.end) % strip_width != 0)
      return false;
    const FinishingTiles* tiles = finishing_tiles(strip_width);
    return tiles != nullptr && tiles->overlapped != nullptr &&
           overlapped(*tiles) == tiles->overlapped;
  }

  [[nodiscard]] QK_INLINE StripProduct strip_at(size_t column, size_t width) const {
    const Panels& panels = task_.product.panels;
    const PanelFormat format{kernels_->format.group, 1, depth_, panels.interleaved};
    StripProduct strip;
    strip.row_stride = task_.taken_stride;
    strip.row_bytes = depth_;
    aim_at_panels(strip, panels.data, panels.shape, format, task_.group, column);
    strip.width = width;
    strip.rows = task_.taken;
    strip.row_count = task_.rows.size();
    strip.starts_stride = 0;
    strip.sums = task_.at<std::int32_t>(at_.sums);
    strip.sums_stride = strip_width;
    strip.ahead_bytes = strip_panels * bytes_of_panel(format);
    strip.ahead = address_of(strip.panels) + divide_up(width, panel_width) * bytes_of_panel(format);
    return strip;
  }

  // Has the tiles write the results of as many of the strip's rows as they can.
  QK_NOINLINE size_t finish_in_tiles(const FinishingTiles& tiles, StripProduct& strip,
                                     size_t channel, Target target, bool delivers) const {
    const Output& output = *task_.product.output;
    const Stage& stage = *output.stage;
    const std::int32_t excess = rows_.excess();
    alignas(cache_line) std::int32_t starts[strip_width];
    zero_point_kernels_for(task_.isa())
        ->subtract({stage.bias + channel, starts, 0, 1, strip_width, &excess,
                    task_.product.panels.sums + channel});
    strip.starts = starts;
    TileOutput to{};
    to.stage = &stage;
    to.channel = channel;
    to.multipliers = stage.multipliers + channel;
    to.y = target;
    if (const std::int32_t* zero_points = task_.product.panels.zero_points) {
      to.by_row = task_.at<std::int32_t>(at_.rows.sums);
      to.by_column = zero_points + channel;
    }
    if (delivers) {
      const Pixel first{0, 0, task_.rows.begin};
      to.y = {output.y.at(first) + channel, output.y.pixel_stride};
      to.residual = {output.residual.at(first) + channel, output.residual.pixel_stride};
      to.residual_signed = output.residual_signed;
      return task_.delivered = finish_with_overlap(stage.residual_tiles, strip, to);
    }
    const auto finish = [&] {
      const TileFinisher kernel = strip.width == strip_width ? overlapped(tiles) : nullptr;
      return kernel != nullptr ? finish_with_overlap(kernel, strip, to)
                               : finish_with_tiles(tiles, strip, to);
    };
    if (stage.type != Type::float32) return finish();
    const QuietFloats quiet;
    alignas(cache_line) float multipliers[strip_width];
    if (const float* input_scale = output.input_scales.values) {
      write_kernels_for(task_.isa())
          ->find_multipliers(stage, *input_scale, channel, strip_width, multipliers);
      to.multipliers = multipliers;
    }
    return finish();
  }

  QK_INLINE void run_strip(size_t column, size_t width, Target target, bool delivers) const {
    const size_t channel = task_.channel_of(column);
    const size_t rows = task_.rows.size();
    StripProduct strip = strip_at(column, width);
    const FinishingTiles* tiles = finishing_tiles(width);
    const size_t finished =
        tiles != nullptr ? finish_in_tiles(*tiles, strip, channel, target, delivers) : 0;
    static constexpr std::int32_t zeros[strip_width] = {};
    strip.starts = zeros;
    const size_t at_once = rows_with_sums(*kernels_);
    if (finished != 0) strip.ahead_bytes = 0;
    if (rows > at_once) strip.ahead_bytes /= rows / at_once;
    for (size_t row = finished; row < rows; row += at_once, strip.ahead += strip.ahead_bytes) {
      strip.rows = task_.taken + row * strip.row_stride;
      strip.row_count = lesser(at_once, rows - row);
      multiply_strip(*kernels_, strip);
      SumBlock block{strip.sums, strip_width, strip.row_count, channel, width};
      rows_.write(block, row, 0, target);
    }
  }

  ProductTask& task_;
  const DotKernels* kernels_;
  size_t depth_;  // Padded.
  DotScratch at_;
  ByteRows rows_;
};

inline constexpr ProductMethod dot_method{DotMethod::pace, DotMethod::take_rows,
                                          DotMethod::multiply, DotMethod::release_tiles};

}  // namespace QK_BUILD
}  // namespace qk::detail
