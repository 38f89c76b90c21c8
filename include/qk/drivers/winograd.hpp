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

#include "qk/core/parallel.hpp"
#include "qk/cpu/caches.hpp"
#include "qk/drivers/gemm.hpp"
#include "qk/kernels/winograd.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline bool winograd_applies(const LayerShape& shape) {
  const Window& window = shape.window;
  return shape.groups == 1 && shape.inputs >= panel_width && window.kernel.height == 3 &&
         window.kernel.width == 3 && window.stride.height == 1 && window.stride.width == 1 &&
         window.dilation.height == 1 && window.dilation.width == 1;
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
  const size_t row_stride = round_up(channels, cache_line / 2);
  const size_t rows_stride = spread_stride(tiles * row_stride, 2);
  const size_t sums_stride = spread_stride(tiles * panel_width, 4);
  Carver carver;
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
void pack_winograd(PackedLayer& layer, const std::int8_t* weights) {
  constexpr size_t span = side + 2;
  const size_t inputs = layer.shape.inputs;
  const size_t pairs = divide_up(inputs, 2);
  auto* packed = reinterpret_cast<WeightPairs*>(layer.data);
  for (size_t first = 0; first < layer.shape.outputs; first += panel_width) {
    const size_t width = lesser(panel_width, layer.shape.outputs - first);
    for (size_t pair = 0; pair < pairs; ++pair) {
      WeightPairs taps[9] = {};
      for (size_t i = 0; i < 2 * width; ++i) {
        const size_t input = 2 * pair + i % 2;
        if (input == inputs) continue;
        const std::int8_t* from = weights + (first + i / 2) * 9 * inputs + input;
        const std::int32_t zero_point = layer.zero_points[first + i / 2];
        QK_UNROLL
        for (size_t tap = 0; tap < 9; ++tap) {
          taps[tap].values[i] = static_cast<std::int16_t>(from[tap * inputs] - zero_point);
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
}

inline Packer winograd_packer(const LayerShape& shape, Algorithm algorithm) {
  const size_t side = side_of(algorithm);
  LayerPlan plan{};
  plan.algorithm = algorithm;
  plan.wide = true;
  plan.data_bytes =
      capped_product(panel_count(shape), 2 * positions_of(side) * panel_size(shape.inputs));
  const size_t tile_bytes = 2 * positions_of(side) * shape.inputs;
  plan.most_rows = clamped<size_t>(l2_bytes() * 2 / 3 / tile_bytes, 18, 30);
  plan.scratch_bytes = winograd_scratch(shape.inputs, side, plan.most_rows).total;
  if (side == 2) return {plan, pack_winograd<2>, (std::int64_t{1} << 29) / 128};
  return {plan, pack_winograd<4>, (std::int64_t{1} << 25) / 128};
}

// Estimated time, in multiplies per pair of an input and an output channel.
inline size_t winograd_cost(const LayerShape& shape, Size2 output, size_t side) {
  constexpr size_t fetch_cost = 8;  // Of a weight from memory.
  const size_t tiles = divide_up(output.height, side) * divide_up(output.width, side);
  const size_t products = positions_of(side) * tiles;
  const size_t padded_outputs = round_up(shape.outputs, panel_width / 2);
  return products + products * 8 / shape.inputs + products * 6 / padded_outputs +
         positions_of(side) * fetch_cost;
}

class WinogradRun {
 public:
  explicit WinogradRun(const LayerCall& call)
      : call_(call),
        layer_(*call.layer),
        side_(side_of(layer_.plan.algorithm)),
        kernels_(side_ == 2 ? QK_KERNELS_FOR(layer_.isa, winograd2_kernels)
                            : QK_KERNELS_FOR(layer_.isa, winograd4_kernels)),
        codes_(call.codes_for(0)),
        tiles_(call.y) {
    tiles_.shape[height_axis] = divide_up(tiles_.shape[height_axis], side_);
    tiles_.shape[width_axis] = divide_up(tiles_.shape[width_axis], side_);
  }

  void run() const {
    const size_t tiles = pixel_count(tiles_);
    const size_t panels = panel_count(layer_.shape);
    const size_t cycles =
        capped_product(tiles * panels, positions_of(side_) * layer_.shape.inputs) / 2;
    const size_t workers = useful_workers(*call_.context, cycles);
    const Grid grid =
        split_grid({tiles, layer_.plan.most_rows, panels * panel_width, 6, 4}, panels, workers);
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
  void transform_inputs(Range tiles, const WinogradScratch& at, Byte* scratch) const {
    const size_t channels = layer_.shape.inputs;
    const size_t span = side_ + 2;
    Byte* padding = scratch + at.padding;
    auto* rows = reinterpret_cast<std::int16_t*>(scratch + at.rows);
    std::memset(padding, codes_.zero ^ codes_.flip, channels);
    // The last pair's second weight is zero, but memory checkers would not know that.
    if (channels % 2 != 0) std::memset(rows, 0, at.sums - at.rows);
    for_each_row_part(tiles_, tiles, [&](Pixel first, size_t count, size_t done) {
      const Byte* pixels[36];
      for (size_t tile = 0; tile < count; ++tile) {
        for (size_t row = 0; row < span; ++row) {
          const auto y =
              static_cast<size_t>(call_.placement.vertical.position(first.row * side_, row));
          for (size_t column = 0; column < span; ++column) {
            const auto x = static_cast<size_t>(
                call_.placement.horizontal.position((first.column + tile) * side_, column));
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
    const PanelChannels channels = channels_of_panel(layer_.shape, panel);
    const size_t inputs = layer_.shape.inputs;
    const auto* rows = reinterpret_cast<const std::int16_t*>(scratch + at.rows);
    auto* sums = reinterpret_cast<std::int32_t*>(scratch + at.sums);
    auto* pixels = reinterpret_cast<std::int32_t*>(scratch + at.pixels);
    for (size_t position = 0; position < positions_of(side_); ++position) {
      const Byte* weights =
          layer_.data + (panel * positions_of(side_) + position) * 2 * panel_size(inputs);
      QK_KERNELS_FOR(layer_.isa, gemm_kernels)
          .multiply_words({rows + position * at.rows_position_stride, at.row_stride, tiles.size(),
                           weights, divide_up(inputs, 2), channels.width,
                           sums + position * at.sums_position_stride});
    }
    // The inputs were centred on 128, and not on their zero point.
    std::int32_t corrections[panel_width];
    for (size_t i = 0; i < panel_width; ++i) {
      corrections[i] = (128 - codes_.zero) * layer_.weight_sums[channels.first + i];
    }
    for_each_row_part(tiles_, tiles, [&](Pixel first, size_t count, size_t done) {
      kernels_.transform_output(
          {sums + done * panel_width, at.sums_position_stride, count, pixels});
      const Pixel corner{first.image, first.row * side_, first.column * side_};
      const size_t columns = lesser(count * side_, call_.y.shape[width_axis] - corner.column);
      for (size_t row = 0; row < lesser(side_, call_.y.shape[height_axis] - corner.row); ++row) {
        finish_pixels(call_, {pixels + row * count * side_ * panel_width,
                              {corner.image, corner.row + row, corner.column},
                              columns,
                              channels.first,
                              channels.width,
                              corrections});
      }
    });
  }

  const LayerCall& call_;
  const PackedLayer& layer_;
  size_t side_;
  const WinogradKernels& kernels_;
  InputCodes codes_;
  Strided tiles_;  // Only its shape is used.
};

}  // namespace QK_BUILD
}  // namespace qk::detail
