// 3x3 convolutions of stride 1 by Winograd's F(2,3) or F(4,3), with 2.25 or 4 times fewer
// multiplies, in integers and exactly.
//
// The weight transform is scaled to whole numbers, so a tile comes out as its true sums times 4, or
// times 576. Transformed values fit int16: inputs, centred on 128, grow at most 100-fold to 12,800,
// and weights less their zero point at most 49-fold to 12,495. Everything after that is linear, so
// it may wrap modulo 2^32. The factor 9 of 576 has an inverse modulo 2^32, and the remaining 4 or
// 64 is shifted out. That recovers any sum below 2^29 or 2^25 in magnitude, and with centred inputs
// no sum exceeds 128 * sum|weight|, which packing checks.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/winograd/transform_kernels.hpp"
#include "qk/core/parallel.hpp"
#include "qk/cpu/caches.hpp"
#include "qk/product/words/vnni_word_kernels.hpp"
#include "qk/product/words/words.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline bool winograd_applies(const LayerShape& shape) {
  const Window& window = shape.window;
  return shape.inputs >= panel_width && shape.group_inputs > 1 && shape.outputs != 0 &&
         window.kernel.height == 3 && window.kernel.width == 3 && window.stride.height == 1 &&
         window.stride.width == 1;
}

// With groups, the outputs of a panel, or of each half for small groups, are a band. A band may
// span several groups, with zero weights for the inputs of other groups.
struct Bands {
  size_t width;
  size_t inputs;  // That each reads.
};

inline Bands bands_of(const LayerShape& shape) {
  const size_t outputs = shape.group_outputs;
  const size_t width =
      shape.groups > 1 && outputs % panel_width != 0 ? panel_width / 2 : panel_width;
  const size_t latest_start = outputs - common_divisor(outputs, width);
  return {width,
          lesser(shape.groups, (latest_start + width - 1) / outputs + 1) * shape.group_inputs};
}

// Of the band that `output` is in.
QK_INLINE size_t first_input(const LayerShape& shape, const Bands& bands, size_t output) {
  if (shape.groups == 1) return 0;
  return lesser((output - output % bands.width) / shape.group_outputs * shape.group_inputs,
                shape.inputs - bands.inputs);
}

// Along one axis, a tile holds outputs that lie `dilation` apart, so each phase has its own tiles.
struct TileAxis {
  size_t phases;
  size_t per_phase;
};

QK_INLINE TileAxis tile_axis(size_t outputs, size_t dilation, size_t side) {
  return {lesser(outputs, dilation), divide_up(outputs, dilation * side)};
}

QK_INLINE bool is_winograd(Algorithm algorithm) {
  return algorithm == Algorithm::winograd2 || algorithm == Algorithm::winograd4;
}

// The side of a tile of outputs.
QK_INLINE size_t side_of(Algorithm algorithm) { return algorithm == Algorithm::winograd2 ? 2 : 4; }
QK_INLINE size_t positions_of(size_t side) { return (side + 2) * (side + 2); }

struct WinogradScratch {
  size_t row_stride;
  size_t rows_position_stride;
  size_t sums_position_stride;
  size_t rows;
  size_t sums;
  size_t pixels;
  size_t padding;
  size_t total;
};

QK_INLINE WinogradScratch winograd_scratch(size_t channels, size_t side, size_t tiles) {
  tiles = round_up(tiles, tile_rows);
  const size_t row_stride = spread_stride(channels + 1, 2);
  const size_t rows_stride = spread_stride(tiles * row_stride, 2);
  const size_t sums_stride = spread_stride(tiles * panel_width, 4);
  Carver carver{};
  return {row_stride,
          rows_stride,
          sums_stride,
          carver.take<std::int16_t>(positions_of(side) * rows_stride),
          carver.take<std::int32_t>(positions_of(side) * sums_stride),
          carver.take<std::int32_t>(tile_values(tiles * side * side)),
          carver.take<Byte>(channels),
          carver.size};
}

// Two input channels of a panel's weights at one tap or position.
struct WeightPairs {
  std::int16_t values[2 * panel_width];
};

template <size_t side>
QK_INLINE void transform_weights(const WeightPairs& a, const WeightPairs& b, const WeightPairs& c,
                                 WeightPairs (&out)[side + 2]) {
  constexpr int factors2[][3] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
  constexpr int factors4[][3] = {{6, 0, 0}, {-2, -2, -2}, {-2, 2, -2},
                                 {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
  QK_UNROLL
  for (size_t line = 0; line < side + 2; ++line) {
    const int* f = side == 2 ? factors2[line] : factors4[line];
    for (size_t i = 0; i < 2 * panel_width; ++i) {
      out[line].values[i] =
          static_cast<std::int16_t>(f[0] * a.values[i] + f[1] * b.values[i] + f[2] * c.values[i]);
    }
  }
}

// The layout is [panel][position][pair of input channels].
template <size_t side>
bool pack_winograd(PackedLayer& layer, const std::int8_t* weights) {
  constexpr size_t span = side + 2;
  const LayerShape& shape = layer.shape;
  const Bands bands = bands_of(shape);
  const size_t pairs = divide_up(bands.inputs, 2);
  auto* packed = reinterpret_cast<WeightPairs*>(layer.data);
  for (size_t first = 0; first < layer.shape.outputs; first += panel_width) {
    const size_t width = lesser(panel_width, layer.shape.outputs - first);
    size_t own_first[panel_width];  // Where each channel's group begins among its band's inputs.
    for (size_t i = 0; i < width; ++i)
      own_first[i] = (first + i) / shape.group_outputs * shape.group_inputs -
                     first_input(shape, bands, first + i);
    for (size_t pair = 0; pair < pairs; ++pair) {
      WeightPairs taps[9] = {};
      for (size_t i = 0; i < 2 * width; ++i) {
        const size_t input = 2 * pair + i % 2 - own_first[i / 2];
        if (input >= shape.group_inputs) continue;
        const std::int8_t* from = weights + (first + i / 2) * shape.depth + input;
        const std::int32_t zero_point = layer.zero_points[first + i / 2];
        QK_UNROLL
        for (size_t tap = 0; tap < 9; ++tap) {
          taps[tap].values[i] =
              static_cast<std::int16_t>(from[tap * shape.group_inputs] - zero_point);
        }
      }
      WeightPairs rows[3][span];
      for (size_t row = 0; row < 3; ++row) {
        transform_weights<side>(taps[3 * row], taps[3 * row + 1], taps[3 * row + 2], rows[row]);
      }
      for (size_t column = 0; column < span; ++column) {
        WeightPairs line[span];
        transform_weights<side>(rows[0][column], rows[1][column], rows[2][column], line);
        for (size_t row = 0; row < span; ++row)
          packed[(row * span + column) * pairs + pair] = line[row];
      }
    }
    packed += span * span * pairs;
  }
  return true;
}

inline Packer winograd_packer(const LayerShape& shape, Algorithm algorithm) {
  const size_t side = side_of(algorithm);
  LayerPlan plan{};
  plan.algorithm = algorithm;
  plan.wide = true;
  plan.data_bytes = capped_product(divide_up(shape.outputs, panel_width),
                                   2 * positions_of(side) * panel_size(bands_of(shape).inputs));
  const size_t tile_bytes = 2 * positions_of(side) * shape.inputs;
  plan.most_rows = clamped<size_t>(l2_bytes() * 2 / 3 / tile_bytes, 18, 30);
  plan.scratch_bytes = winograd_scratch(shape.inputs, side, plan.most_rows).total;
  if (side == 2) return {plan, pack_winograd<2>, (std::int64_t{1} << 29) / 128};
  return {plan, pack_winograd<4>, (std::int64_t{1} << 25) / 128};
}

// Estimated time per output channel, in 16-bit multiplies.
inline size_t winograd_cost(const LayerShape& shape, Size2 output, size_t side) {
  constexpr size_t fetch_cost = 8;  // Of a weight from memory.
  const TileAxis down = tile_axis(output.height, shape.window.dilation.height, side);
  const TileAxis across = tile_axis(output.width, shape.window.dilation.width, side);
  const size_t tiles = down.phases * down.per_phase * across.phases * across.per_phase;
  const size_t transforms = 10 + 9 * shape.inputs / round_up(shape.outputs, panel_width / 2);
  return positions_of(side) *
         (tiles * (bands_of(shape).inputs + transforms) + fetch_cost * bands_of(shape).inputs);
}

// One of the Winograd algorithms, or else `direct`. `output` may be empty.
inline Algorithm best_for_3x3(const LayerShape& shape, Isa isa, Size2 output, Algorithm direct) {
  if (output.height == 0 || output.width == 0) {
    // Networks halve their images as they double their channels.
    output.height = output.width = clamped<size_t>(3584 / shape.inputs, 7, 56);
  }
  size_t products = (direct == Algorithm::gemm ? 9 : 7) * shape.group_inputs;
  if (const DotKernels* dots = dots_of(isa)) {
    products = products * round_up(shape.group_outputs, panel_width) /
               (shape.group_outputs * dots->format.speedup);
  }
  const size_t gathering = 9 * (80 + 3 * shape.group_inputs) / shape.group_outputs;
  const size_t direct_cost = (products + gathering) * (output.height * output.width + 8);
  const size_t small_tiles = winograd_cost(shape, output, 2);
  const size_t large_tiles = winograd_cost(shape, output, 4);
  if (direct_cost <= lesser(small_tiles, large_tiles)) return direct;
  // Large tiles take more than twice the memory, so they must win clearly.
  return 10 * large_tiles < 9 * small_tiles ? Algorithm::winograd4 : Algorithm::winograd2;
}

QK_INLINE const TileTransforms& transforms_of(const PackedLayer& layer) {
  const WinogradKernels& kernels =
      *winograd_kernels_for(layer.shape.inputs >= 2 * panel_width ? layer.isa : base_of(layer.isa));
  return layer.plan.algorithm == Algorithm::winograd2 ? kernels.side2 : kernels.side4;
}

class WinogradRun {
 public:
  explicit WinogradRun(const LayerCall& call)
      : call_(call),
        layer_(*call.layer),
        side_(side_of(layer_.plan.algorithm)),
        kernels_(transforms_of(layer_)),
        codes_(call.codes_for(0)),
        bands_(bands_of(layer_.shape)),
        down_(tile_axis(call.y.shape[height_axis], call.placement.vertical.dilation, side_)),
        across_(tile_axis(call.y.shape[width_axis], call.placement.horizontal.dilation, side_)),
        tiles_(call.y) {
    tiles_.shape[height_axis] = down_.per_phase * down_.phases * across_.phases;
    tiles_.shape[width_axis] = across_.per_phase;
  }

  void run() const {
    const size_t tiles = pixel_count(tiles_);
    const size_t panels = divide_up(layer_.shape.outputs, panel_width);
    const size_t cycles =
        capped_product(tiles * panels, positions_of(side_) * (bands_.inputs + 20)) / 2;
    const size_t workers = useful_workers(*call_.context, cycles);
    const Grid grid = split_grid({tiles, layer_.plan.most_rows, panels * panel_width,
                                  9 * layer_.shape.inputs / bands_.inputs, 2},
                                 panels, workers);
    run_tasks(*call_.context, workers, grid.tasks(), [&](size_t task, size_t worker) {
      const Range part = share_of(tiles, grid.row_parts, task / grid.column_parts);
      const WinogradScratch at = winograd_scratch(layer_.shape.inputs, side_, part.size());
      transform_inputs(part, at, call_.scratch_of(worker));
      const Range own = share_of(panels, grid.column_parts, task % grid.column_parts);
      for (size_t panel = own.begin; panel < own.end; ++panel) {
        compute_panel(part, panel, at, call_.scratch_of(worker));
      }
    });
  }

 private:
  // A tile's first output.
  [[nodiscard]] Pixel corner_of(Pixel tile) const {
    const size_t phases = down_.phases * across_.phases;
    if (phases == 1) return {tile.image, tile.row * side_, tile.column * side_};
    const size_t phase = tile.row % phases;
    return {tile.image, phase / across_.phases + tile.row / phases * side_ * down_.phases,
            phase % across_.phases + tile.column * side_ * across_.phases};
  }

  void transform_inputs(Range tiles, const WinogradScratch& at, Byte* scratch) const {
    const size_t channels = layer_.shape.inputs;
    const size_t span = side_ + 2;
    Byte* padding = scratch + at.padding;
    auto* rows = reinterpret_cast<std::int16_t*>(scratch + at.rows);
    std::memset(padding, codes_.zero ^ codes_.flip, channels);
    // The weight that meets this value is zero, but memory checkers would not know that.
    for (size_t i = 0; i < positions_of(side_) * tiles.size() && bands_.inputs % 2 != 0; ++i) {
      rows[i / tiles.size() * at.rows_position_stride + i % tiles.size() * at.row_stride +
           channels] = 0;
    }
    for_each_row_part(tiles_, tiles, [&](Pixel first, size_t count, size_t done) {
      const Byte* pixels[36];
      const Pixel corner = corner_of(first);
      for (size_t tile = 0; tile < count; ++tile) {
        for (size_t row = 0; row < span; ++row) {
          const auto y = static_cast<size_t>(call_.placement.vertical.position(corner.row, row));
          for (size_t column = 0; column < span; ++column) {
            const auto x = static_cast<size_t>(call_.placement.horizontal.position(
                corner.column + tile * side_ * across_.phases, column));
            const bool inside = y < call_.x.shape[height_axis] && x < call_.x.shape[width_axis];
            pixels[row * span + column] =
                inside ? address_in(call_.x, {first.image, y, x}) : padding;
          }
        }
        kernels_.transform_input({pixels, channels, codes_.flip,
                                  rows + (done + tile) * at.row_stride, at.rows_position_stride});
      }
    });
  }

  void compute_panel(Range tiles, size_t panel, const WinogradScratch& at, Byte* scratch) const {
    const size_t channel = panel * panel_width;
    const size_t width = lesser(panel_width, layer_.shape.outputs - channel);
    const auto* rows = reinterpret_cast<const std::int16_t*>(scratch + at.rows);
    auto* sums = reinterpret_cast<std::int32_t*>(scratch + at.sums);
    auto* pixels = reinterpret_cast<std::int32_t*>(scratch + at.pixels);
    const size_t position_words = panel_size(bands_.inputs);
    const auto* weights = reinterpret_cast<const std::int16_t*>(layer_.data) +
                          panel * positions_of(side_) * position_words;
    // A partial tile of rows, or a register as wide as a panel, would write over the other band.
    const bool whole = bands_.width == panel_width;
    const size_t row_count = whole ? tiles.size() : round_up(tiles.size(), tile_rows);
    for (size_t band = 0; band < width; band += bands_.width) {
      PanelProduct product{rows + first_input(layer_.shape, bands_, channel + band),
                           at.row_stride,
                           row_count,
                           weights + 2 * band,
                           divide_up(bands_.inputs, 2),
                           lesser(bands_.width, width - band),
                           sums + band};
      product.repeats = {positions_of(side_), at.rows_position_stride, at.sums_position_stride};
      multiply_words(whole ? layer_.isa : base_of(layer_.isa), product);
    }
    for_each_row_part(tiles_, tiles, [&](Pixel first, size_t count, size_t done) {
      const Pixel corner = corner_of(first);
      const size_t height = call_.y.shape[height_axis];
      const size_t length = call_.y.shape[width_axis];
      if (corner.row >= height || corner.column >= length) return;
      kernels_.transform_output(
          {sums + done * panel_width, at.sums_position_stride, count, pixels});
      const size_t columns =
          steps_inside(signed_size(corner.column), across_.phases, count * side_, length).end;
      PixelSums part{pixels, corner, columns, channel, width, codes_.zero - 128, across_.phases};
      part.lines = {steps_inside(signed_size(corner.row), down_.phases, side_, height).end,
                    count * side_, down_.phases};
      finish_pixels(call_, part);
    });
  }

  const LayerCall& call_;
  const PackedLayer& layer_;
  size_t side_;
  const TileTransforms& kernels_;
  InputCodes codes_;
  Bands bands_;
  TileAxis down_;
  TileAxis across_;
  Strided tiles_;  // Only its shape is used. A row holds the tiles of one phase.
};

}  // namespace QK_BUILD
}  // namespace qk::detail
