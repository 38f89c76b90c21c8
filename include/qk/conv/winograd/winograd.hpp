// 3x3 convolutions of stride 1 by Winograd's F(2,3) or F(4,3), with 2.25 or 4 times fewer
// multiplies, in integers and exactly.
//
// A patch is `side` by `side` outputs. Its (side + 2)^2 inputs are transformed into as many
// positions, and so are the weights. Each position is then a matrix product of its own, patches by
// input channels by output channels, and a last transform turns the positions' sums into outputs.
//
// The weight transform is scaled to whole numbers, so a patch comes out as its true sums times 4,
// or times 576. Transformed values fit int16: inputs, centred on 128, grow at most 100-fold to
// 12,800, and weights less their zero point at most 49-fold to 12,495. Everything after that is
// linear, so it may wrap modulo 2^32. The factor 9 of 576 has an inverse modulo 2^32, and the
// remaining 4 or 64 is shifted out. That recovers any sum below 2^29 or 2^25 in magnitude, and with
// centred inputs no sum exceeds 128 * sum|weight|, which packing checks.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/winograd/layout.hpp"
#include "qk/conv/winograd/transform_kernels.hpp"
#include "qk/cpu/caches.hpp"
#include "qk/product/words/word_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Along one axis, a patch holds outputs that lie `dilation` apart, so each phase has its own.
struct PatchAxis {
  size_t phases;
  size_t per_phase;
};

QK_INLINE PatchAxis patch_axis(size_t outputs, size_t dilation, size_t side) {
  return {lesser(outputs, dilation), divide_up(outputs, dilation * side)};
}

// Of each pixel. A table or a residual is fastest over whole pixels, so results wait for more
// strips.
inline constexpr size_t waiting_pixel_bytes = 4 * strip_width;

// Strides count values, and the rest are offsets in bytes.
struct WinogradScratch {
  size_t row_stride;
  size_t rows_position_stride;
  size_t sums_position_stride;
  size_t rows;     // [position][patch][input channel]
  size_t sums;     // [position][patch][channel of a strip]
  size_t pixels;   // The sums of some patches' outputs.
  size_t waiting;  // Their results, if they must wait.
  size_t padding;  // A pixel of real zeros.
  size_t total;
};

QK_INLINE WinogradScratch winograd_scratch(size_t channels, size_t side, size_t patches,
                                           size_t strip) {
  patches = round_up(patches, word_tile_rows);
  const size_t row_stride = spread_stride(channels + 1, 2);
  const size_t rows_stride = spread_stride(patches * row_stride, 2);
  const size_t sums_stride = spread_stride(patches * strip, 4);
  Carver carver{};
  return {row_stride,
          rows_stride,
          sums_stride,
          carver.take<std::int16_t>(positions_of(side) * rows_stride),
          carver.take<std::int32_t>(positions_of(side) * sums_stride),
          carver.take<std::int32_t>(patches * side * side * strip),
          carver.take<Byte>(patches * side * side * waiting_pixel_bytes),
          carver.take<Byte>(channels),
          carver.size};
}

QK_INLINE bool has_narrow_bands(const Bands& bands) {
  return bands.width < panel_width && bands.inputs == narrow_band_inputs;
}

// Multiply-adds of words in a cycle.
QK_INLINE size_t winograd_rate(Isa isa) {
  const size_t rate = word_kernels_for(isa)->rate;
  return word_dot_kernels_for(isa) != nullptr ? rate : rate * 5 / 6;
}

// In multiply-adds of words, for each position and channel of a patch.
inline constexpr size_t input_transform_cost = 9;
inline constexpr size_t output_transform_cost = 12;

inline size_t winograd_cycles(const LayerShape& shape, Isa isa, size_t side, size_t patches) {
  const Bands bands = bands_of(shape);
  const size_t rate = winograd_rate(isa);
  // Half bands run on the base set's kernels, and dot products wait for loads on a lone panel.
  const bool has_dots = word_dot_kernels_for(isa) != nullptr;
  const bool is_slower = bands.width < panel_width || (has_dots && shape.groups > 1);
  const size_t band_rate = is_slower ? winograd_rate(base_of(isa)) : rate;
  const size_t each_position = round_up(shape.outputs, panel_width / 2) *
                                   (bands.inputs * rate / band_rate + output_transform_cost) +
                               shape.inputs * input_transform_cost;
  // Dot products are so fast that the cycles to start each position's product show, above all where
  // the inputs do not fill a register.
  const size_t starting = !has_dots ? 0 : shape.inputs < 2 * panel_width ? 26 : 16;
  // With groups, each panel is a product of its own.
  const size_t panels = shape.groups > 1 ? 4 * divide_up(shape.outputs, panel_width) : 0;
  return capped_ratio(patches * positions_of(side), each_position + (starting + panels) * rate,
                      rate);
}

class WinogradRun {
 public:
  WinogradRun(const LayerCall& call, size_t side)
      : call_(call),
        shape_(call.shape()),
        side_(side),
        strip_(winograd_strip_width(shape_, call.layer.isa)),
        codes_(call.zero_points.at(0, 0)),
        bands_(bands_of(shape_)),
        down_(patch_axis(call.output.height, call.placement.vertical.dilation, side)),
        across_(patch_axis(call.output.width, call.placement.horizontal.dilation, side)),
        lines_(down_.per_phase * down_.phases * across_.phases) {}

  void run() const {
    const size_t patches = call_.x.shape[batch_axis] * lines_ * across_.per_phase;
    const Context& context = *call_.workers.context;
    const size_t workers =
        useful_workers(context, winograd_cycles(shape_, call_.layer.isa, side_, patches));
    // Workers take whole strips, unless each would then fetch its weights for very few patches.
    const size_t whole_tasks =
        divide_up(patches, word_tile_rows) * divide_up(shape_.outputs, strip_);
    const size_t unit = whole_tasks >= workers ? strip_ : panel_width;
    const size_t units = divide_up(shape_.outputs, unit);
    // Tiles take patches by twos. A task also finds its inputs' addresses and fetches them, which
    // takes as long as their transform.
    const size_t twos = divide_up(patches, 2);
    const Grid grid =
        split_grid({twos, twos, round_up(shape_.outputs, panel_width), unit,
                    /*row_setup=*/2 * input_transform_cost * shape_.inputs / bands_.inputs,
                    /*column_setup=*/1},
                   units, workers);
    run_tasks(context, workers, grid.tasks(), [&](size_t task, size_t worker) {
      const Range own = share_of(units, grid.column_parts, task % grid.column_parts);
      run_part(share_of(patches, grid.row_parts, task / grid.column_parts),
               {own.begin * unit, lesser(own.end * unit, shape_.outputs)},
               call_.workers.scratch_of(worker));
    });
  }

 private:
  void run_part(Range patches, Range outputs, Byte* scratch) const {
    // Blocks are of nearly equal size, in whole tiles of the product.
    const size_t tiles = divide_up(patches.size(), word_tile_rows);
    const size_t blocks = divide_up(patches.size(), call_.layer.most_rows);
    for (size_t index = 0; index < blocks; ++index) {
      const Range own = share_of(tiles, blocks, index);
      const Range block{patches.begin + own.begin * word_tile_rows,
                        lesser(patches.end, patches.begin + own.end * word_tile_rows)};
      const WinogradScratch at = winograd_scratch(shape_.inputs, side_, block.size(), strip_);
      transform_inputs(block, at, scratch);
      const size_t region_width = waiting_pixel_bytes / size_of(call_.output.stage->type);
      for (size_t first = outputs.begin; first < outputs.end; first += region_width) {
        const Range region{first, lesser(outputs.end, first + region_width)};
        for (Range channels{first, first}; channels.end < region.end;) {
          channels = {channels.end, lesser(region.end, round_up(channels.end + 1, strip_))};
          multiply(block.size(), channels, at, scratch);
          transform_outputs(block, channels, region, at, scratch);
        }
      }
    }
  }

  // The input transform takes two channels for each lane.
  [[nodiscard]] QK_INLINE const PatchTransforms& transforms(bool few_channels) const {
    const WinogradKernels& kernels =
        *winograd_kernels_for(few_channels ? base_of(call_.layer.isa) : call_.layer.isa);
    return side_ == 2 ? kernels.side2 : kernels.side4;
  }

  // A patch's first output. A line of patches holds those of one phase.
  [[nodiscard]] Pixel corner_of(Pixel patch) const {
    const size_t phases = down_.phases * across_.phases;
    if (phases == 1) return {patch.image, patch.row * side_, patch.column * side_};
    const size_t phase = patch.row % phases;
    return {patch.image, phase / across_.phases + patch.row / phases * side_ * down_.phases,
            phase % across_.phases + patch.column * side_ * across_.phases};
  }

  void transform_inputs(Range patches, const WinogradScratch& at, Byte* scratch) const {
    const size_t channels = shape_.inputs;
    const size_t span = side_ + 2;
    const Strided& x = call_.x;
    const auto transform = transforms(channels < 2 * panel_width).transform_input;
    Byte* padding = scratch + at.padding;
    auto* rows = reinterpret_cast<std::int16_t*>(scratch + at.rows);
    std::memset(padding, codes_.zero ^ codes_.flip, channels);
    // The weight that meets this value is zero, but memory checkers would not know that.
    for (size_t i = 0; i < positions_of(side_) * patches.size() && bands_.inputs % 2 != 0; ++i)
      rows[i / patches.size() * at.rows_position_stride + i % patches.size() * at.row_stride +
           channels] = 0;
    for_each_line_part(
        lines_, across_.per_phase, patches, [&](Pixel first, size_t count, size_t done) {
          const Pixel corner = corner_of(first);
          const Byte* lines[6];  // Null in the padding.
          for (size_t row = 0; row < span; ++row) {
            const auto y = static_cast<size_t>(call_.placement.vertical.position(corner.row, row));
            lines[row] = y < x.shape[height_axis] ? address_in(x, {first.image, y, 0}) : nullptr;
          }
          for (size_t patch = 0; patch < count; ++patch) {
            const Byte* pixels[36];
            for (size_t column = 0; column < span; ++column) {
              const auto place = static_cast<size_t>(call_.placement.horizontal.position(
                  corner.column + patch * side_ * across_.phases, column));
              const bool inside = place < x.shape[width_axis];
              for (size_t row = 0; row < span; ++row)
                pixels[row * span + column] = inside && lines[row] != nullptr
                                                  ? lines[row] + place * x.strides[width_axis]
                                                  : padding;
            }
            transform({pixels, channels, codes_.flip, rows + (done + patch) * at.row_stride,
                       at.rows_position_stride});
          }
        });
  }

  void multiply(size_t patches, Range channels, const WinogradScratch& at, Byte* scratch) const {
    const Isa isa = call_.layer.isa;
    const size_t panel_bytes = bytes_of_panel(pair_format(bands_.inputs, 2));
    const size_t strip_first = channels.begin / strip_ * strip_;
    const Byte* weights =
        call_.layer.data + strip_first / panel_width * positions_of(side_) * panel_bytes;
    const auto* rows = reinterpret_cast<const std::int16_t*>(scratch + at.rows);
    auto* sums = reinterpret_cast<std::int32_t*>(scratch + at.sums);
    const bool whole = bands_.width == panel_width;
    const size_t interleave = divide_up(lesser(strip_, shape_.outputs - strip_first), panel_width);
    // Such products take so little time that one call should have all positions.
    const bool is_short = interleave == 1 && bands_.inputs <= 64;
    if (const TileKernels* dots = word_dot_kernels_for(isa);
        dots != nullptr && whole && !is_short) {
      static constexpr std::int32_t zeros[strip_width] = {};
      StripProduct p{};
      p.rows = reinterpret_cast<const Byte*>(rows + first_input(shape_, bands_, channels.begin));
      p.row_stride = 2 * at.row_stride;
      p.row_count = patches;
      p.row_bytes = panel_bytes / panel_width;
      p.panels = weights + (channels.begin - strip_first) / panel_width * sizeof(WeightPairs);
      p.panel_bytes = sizeof(WeightPairs);
      p.interleave = interleave;
      p.width = channels.size();
      p.starts = zeros;
      p.sums = sums;
      p.sums_stride = strip_;
      const size_t position_bytes = p.interleave * panel_bytes;
      p.ahead_bytes = divide_up(p.width, panel_width) == p.interleave ? position_bytes : 0;
      for (size_t position = 0; position < positions_of(side_); ++position) {
        p.ahead = address_of(p.panels) + greater<size_t>(position_bytes, 4096);
        multiply_with_tiles(*dots, p);
        p.rows += 2 * at.rows_position_stride;
        p.panels += position_bytes;
        p.sums += at.sums_position_stride;
      }
      return;
    }
    // A partial tile of rows, or a register as wide as a panel, would write over the other band.
    for (size_t band = 0; band < channels.size(); band += bands_.width) {
      if (has_narrow_bands(bands_)) {
        winograd_kernels_for(base_of(isa))
            ->multiply_narrow_band({rows + first_input(shape_, bands_, channels.begin + band),
                                    at.row_stride, at.rows_position_stride, weights + 4 * band,
                                    sums + band, at.sums_position_stride, positions_of(side_),
                                    round_up(patches, 2)});
        continue;
      }
      PanelProduct product{rows + first_input(shape_, bands_, channels.begin + band),
                           at.row_stride,
                           whole ? patches : round_up(patches, word_tile_rows),
                           weights + 4 * band,
                           divide_up(bands_.inputs, 2),
                           lesser(bands_.width, channels.size() - band),
                           sums + band,
                           strip_};
      product.repeats = {positions_of(side_), at.rows_position_stride, at.sums_position_stride};
      word_kernels_for(whole ? isa : base_of(isa))->multiply_words(product);
    }
  }

  // The last strip of `region_channels` delivers them all.
  void transform_outputs(Range patches, Range channels, Range region_channels,
                         const WinogradScratch& at, Byte* scratch) const {
    const Output& output = call_.output;
    const auto* sums = reinterpret_cast<const std::int32_t*>(scratch + at.sums);
    auto* pixels = reinterpret_cast<std::int32_t*>(scratch + at.pixels);
    for_each_line_part(
        lines_, across_.per_phase, patches, [&](Pixel first, size_t count, size_t done) {
          const Pixel corner = corner_of(first);
          if (corner.row >= output.height || corner.column >= output.width) return;
          transforms(false).transform_output({sums + done * strip_, at.sums_position_stride, strip_,
                                              channels.size(), count, pixels});
          const Area area{
              corner, steps_inside(signed_size(corner.row), down_.phases, side_, output.height).end,
              steps_inside(signed_size(corner.column), across_.phases, count * side_, output.width)
                  .end,
              down_.phases, across_.phases};
          const AreaRegion region(
              output, area, region_channels,
              scratch + at.waiting + done * side_ * side_ * waiting_pixel_bytes);
          region.write({pixels, strip_, area.count, channels.begin, channels.size(),
                        codes_.zero - 128, call_.layer.weight_sums},
                       {0, area.lines}, count * side_);
          if (channels.end == region_channels.end) region.deliver();
        });
  }

  const LayerCall& call_;
  const LayerShape& shape_;
  size_t side_;
  size_t strip_;
  InputCodes codes_;
  Bands bands_;
  PatchAxis down_;
  PatchAxis across_;
  size_t lines_;  // Of patches, in one image.
};

inline bool winograd_applies(const LayerRequest& request) {
  const LayerShape& shape = request.shape;
  const Window& window = shape.window;
  return shape.inputs >= panel_width && shape.group_inputs > 1 && shape.outputs != 0 &&
         window.kernel.height == 3 && window.kernel.width == 3 && window.stride.height == 1 &&
         window.stride.width == 1;
}

template <size_t side>
struct Winograd {
  static LayerPlan plan(const LayerRequest& request) {
    const LayerShape& shape = request.shape;
    const size_t strip = winograd_strip_width(shape, request.isa);
    const size_t patch_bytes = positions_of(side) * (2 * shape.inputs + 4 * strip);
    LayerPlan plan{};
    plan.data_bytes =
        capped_product(divide_up(shape.outputs, panel_width),
                       positions_of(side) * bytes_of_panel(pair_format(bands_of(shape).inputs, 2)));
    plan.most_rows =
        word_tile_rows * clamped<size_t>(l2_bytes() * 2 / 3 / patch_bytes / word_tile_rows, 3, 5);
    // These have so few weights that it is better to keep the sums in the first-level cache.
    if (has_narrow_bands(bands_of(shape))) plan.most_rows = word_tile_rows;
    plan.scratch_bytes = winograd_scratch(shape.inputs, side, plan.most_rows, strip).total;
    return plan;
  }

  static size_t cost(const LayerRequest& request) {
    const LayerShape& shape = request.shape;
    const PatchAxis down =
        patch_axis(request.typical_output.height, shape.window.dilation.height, side);
    const PatchAxis across =
        patch_axis(request.typical_output.width, shape.window.dilation.width, side);
    const size_t patches = down.phases * down.per_phase * across.phases * across.per_phase;
    // These weights are so large that they may come from memory, and set the pace.
    constexpr size_t memory_bytes_per_cycle = 7;
    const size_t bytes = plan(request).data_bytes;
    return greater(winograd_cycles(shape, request.isa, side, patches),
                   bytes / memory_bytes_per_cycle) +
           weight_fetch_cycles(bytes);
  }

  static bool pack(const PackJob& job, LayerPlan& /*plan*/) {
    constexpr std::int64_t largest_exact_sum = std::int64_t{1} << (side == 2 ? 29 : 25);
    if (128 * job.facts.largest_magnitude >= largest_exact_sum) return false;
    pack_transformed_weights<side>(job);
    return true;
  }

  static void run(const LayerCall& call) { WinogradRun(call, side).run(); }

  static constexpr Algorithm row(const char* name) {
    return {
        name, /*takes_any_weights=*/false, /*enlarges=*/true, winograd_applies, cost, plan, pack,
        run};
  }
};

inline constexpr Algorithm winograd2_algorithm = Winograd<2>::row("winograd2");
inline constexpr Algorithm winograd4_algorithm = Winograd<4>::row("winograd4");

}  // namespace QK_BUILD
}  // namespace qk::detail
