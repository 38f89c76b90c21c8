// What dense layers and convolutions share: their packed form, and one checked call.
#pragma once

#include <cstdint>

#include "qk/core/block.hpp"
#include "qk/core/parallel.hpp"
#include "qk/core/placement.hpp"
#include "qk/core/strided.hpp"
#include "qk/cpu/isa_list.hpp"
#include "qk/output/stage_kernels.hpp"

namespace qk::detail {

enum class Operator { dense, conv, conv_transpose };

enum class Algorithm {
  automatic,
  gemm,
  depthwise,
  direct3x3,
  winograd2,
  winograd4,
  chains,
  gemm_and_chains
};
// Those that tests can force.
inline constexpr Algorithm all_algorithms[] = {Algorithm::gemm,      Algorithm::depthwise,
                                               Algorithm::direct3x3, Algorithm::winograd2,
                                               Algorithm::winograd4, Algorithm::chains};
inline constexpr const char* algorithm_names[] = {"automatic", "gemm",          "depthwise",
                                                  "direct3x3", "winograd2",     "winograd4",
                                                  "chains",    "gemm or chains"};

// A dense layer is a 1x1 convolution.
struct LayerShape {
  Operator op;
  size_t outputs;
  size_t inputs;
  size_t groups;
  size_t group_outputs;
  size_t group_inputs;
  size_t depth;  // Weights per output channel.
  Window window;
  Size2 output_padding;
};

// An algorithm's decisions, which follow from the shape alone.
struct LayerPlan {
  Algorithm algorithm;
  bool wide;         // The weights are stored as int16, less their zero points.
  size_t most_rows;  // Pixels or tiles in one task.
  size_t data_bytes;
  size_t scratch_bytes;  // For each worker.
};

// Arrays have one value per output channel, and are readable for a panel past the last.
struct PackedLayer {
  LayerShape shape;
  LayerPlan plan;
  Isa isa;
  size_t total_bytes;
  std::uint64_t fingerprint;  // Of all that an output stage is derived from.
  bool has_zero_points;
  std::int64_t largest_sum;        // In magnitude, over all inputs and input zero points.
  std::int64_t largest_magnitude;  // Of the channels' sums of |weight - zero point|.
  float* scales;
  std::int32_t* zero_points;  // As for int8 weights.
  std::int32_t* weight_sums;  // Of weight - zero point.
  Byte* data;
  const Byte* chains;       // Within `data`, if the algorithm has them.
  const Byte* heavy_pairs;  // Likewise, or null.
};

struct PreparedStage {
  OutputRule rule;
  std::uint64_t fingerprint;
  bool has_int32_bias;
  const std::int32_t* input_zero_points;  // By output channel.
  std::int32_t lowest_input_zero_point;
  std::int32_t highest_input_zero_point;
  std::int32_t residual_zero_point;
  FixedAdd fixed_residual;
  size_t bytes;  // Of this and its arrays.
};

inline namespace QK_BUILD {

struct RowSink;

struct LayerCall {
  const PackedLayer* layer;
  const PreparedStage* stage;
  const ChannelQuantization* dynamic_input;  // Or null.
  const Context* context;
  Strided x;
  Strided y;
  Strided residual;
  Placement placement;
  Byte* scratch;
  // Copies the inputs of some output pixels. Through this, a dense layer compiles no window walk.
  void (*gather)(const LayerCall&, size_t group, Range pixels, const RowSink&);

  [[nodiscard]] QK_INLINE Byte* scratch_of(size_t worker) const {
    return scratch + worker * layer->plan.scratch_bytes;
  }

  [[nodiscard]] QK_INLINE bool has_zero_points_by_row() const {
    return dynamic_input != nullptr && dynamic_input->zero_point.size() > 1;
  }

  [[nodiscard]] QK_INLINE InputCodes codes_for(size_t output_channel, size_t row = 0) const {
    return input_codes(x.type, dynamic_input != nullptr ? dynamic_input->zero_point[row]
                                                        : stage->input_zero_points[output_channel]);
  }
};

// Whether the stage is only a bias, a multiplier and a clamp, which some products apply themselves.
QK_INLINE bool can_finish_in_registers(const LayerCall& call) {
  const OutputRule& rule = call.stage->rule;
  return is_plain(rule, call.dynamic_input != nullptr) && !is_fused(rule) && !rule.has_offsets &&
         rule.fixed.rescale == nullptr;
}

// The sums of some channels of pixels that lie `pixel_step` apart in y.
struct PixelSums {
  std::int32_t* sums;  // The output stage may overwrite them.
  Pixel first;
  size_t count;
  size_t channel;
  size_t width;
  std::int32_t excess = 0;  // By how much each input that went into the sums was too large.
  size_t pixel_step = 1;
  struct {
    size_t count;
    size_t sums_step;  // In pixels.
    size_t row_step;   // In y.
  } lines{1, 0, 0};    // The same columns of further image rows.
  bool by_channel = false;
  size_t panel_step = 0;  // Between the sums of panels, if there may be several.
};

QK_INLINE Tile tile_of(const LayerCall& call, const PixelSums& part) {
  const OutputRule& rule = call.stage->rule;
  Tile tile;  // Zeroing it first would cost as much as a short tile.
  tile.sums = part.sums;
  tile.rows = part.count;
  tile.channel = part.channel;
  tile.width = part.width;
  tile.by_channel = part.by_channel;
  tile.sums_panel_step = part.panel_step;
  tile.lines = part.lines.count;
  tile.sums_line_step = part.lines.sums_step * panel_width;
  tile.y_line_stride = part.lines.row_step * call.y.strides[height_axis];
  tile.excess = part.excess;
  tile.weight_sums = call.layer->weight_sums;
  tile.y = address_in(call.y, part.first) + part.channel * size_of(rule.type);
  tile.y_stride = part.pixel_step * call.y.strides[width_axis];
  tile.residual =
      rule.has_residual ? address_in(call.residual, part.first) + part.channel : nullptr;
  tile.residual_stride =
      rule.has_residual ? part.pixel_step * call.residual.strides[width_axis] : 0;
  tile.residual_line_stride =
      rule.has_residual ? part.lines.row_step * call.residual.strides[height_axis] : 0;
  tile.residual_signed = rule.has_residual && call.residual.type == Type::int8;
  tile.input_scales = nullptr;
  tile.input_scale_step = 0;
  if (call.dynamic_input != nullptr) {
    tile.input_scale_step = call.dynamic_input->scale.size() > 1 ? 1 : 0;
    tile.input_scales =
        call.dynamic_input->scale.data() + part.first.column * tile.input_scale_step;
  }
  return tile;
}

// Every tile passes through here on its way to the output kernels.
QK_INLINE void rescale_if_fixed(const OutputRule& rule, Tile& tile) {
  if (rule.fixed.rescale == nullptr) return;
  rule.fixed.rescale(rule.fixed, tile);
  tile.excess = 0;
}

QK_INLINE void finish_pixels(const LayerCall& call, const PixelSums& part) {
  const OutputRule& rule = call.stage->rule;
  Tile tile = tile_of(call, part);
  rescale_if_fixed(rule, tile);
  const Isa isa = part.by_channel ? base_of(call.layer->isa) : call.layer->isa;
  const OutputKernels& kernels =
      is_fused(rule) ? *rule.fused_kernels_for(isa) : *output_kernels_for(isa);
  (part.panel_step != 0 ? kernels.finish_wide : kernels.finish)(rule, tile);
}

// Products read a little past the depth of each row. Those weights are zero, but memory checkers
// would not know that, so the bytes get a value.
inline void define_row_ends(const LayerCall& call, size_t workers, size_t first_end,
                            size_t row_stride, size_t rows, size_t bytes = 4) {
  for (size_t worker = 0; worker < (workers == 1 ? 1 : concurrency_of(*call.context)); ++worker) {
    for (size_t row = 0; row < rows; ++row)
      std::memset(call.scratch_of(worker) + first_end + row * row_stride, 0, bytes);
  }
}

// The int32 values of a Tile of up to `rows` rows.
QK_INLINE constexpr size_t tile_values(size_t rows) { return (rows + 3) * panel_width; }

// An odd number of cache lines spreads rows that are read together over the cache's sets.
QK_INLINE constexpr size_t spread_stride(size_t count, size_t element_size) {
  return (divide_up(count * element_size, cache_line) | 1) * cache_line / element_size;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
