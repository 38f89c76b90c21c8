// 3x3 convolutions that are depthwise or have narrow groups, a register of channels at a time.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/areas.hpp"
#include "qk/conv/direct_3x3/block_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline constexpr size_t widest_block = 64;

QK_INLINE size_t quads_of(const LayerShape& shape) {
  return shape.group_inputs == 1 ? 0 : divide_up(shape.group_inputs, 4);
}

QK_INLINE size_t weight_bytes_per_channel(const LayerShape& shape) {
  return shape.group_inputs == 1 ? 12 : 36 * quads_of(shape);
}

inline bool direct_3x3_applies(const LayerRequest& request) {
  const LayerShape& shape = request.shape;
  const BlockKernels* kernels = block_kernels_for(request.isa);
  const Window& window = shape.window;
  return kernels != nullptr && shape.inputs != 0 && shape.group_inputs == shape.group_outputs &&
         8 % shape.group_inputs == 0 && shape.outputs % kernels->width_unit == 0 &&
         window.kernel.height == 3 && window.kernel.width == 3 &&
         undilated(window.stride.width, window.dilation.width).stride <= 2;
}

// A block costs the same however few channels it holds.
inline size_t cost_of_direct_3x3(const LayerRequest& request) {
  constexpr size_t output_cycles = 8;  // For a pixel of a block, as are the rest.
  const LayerShape& shape = request.shape;
  const size_t stride = undilated(shape.window.stride.width, shape.window.dilation.width).stride;
  const size_t multiply_cycles = shape.group_inputs == 1 ? 6 + 4 * stride : 18 * quads_of(shape);
  return capped_product(request.typical_rows() *
                            divide_up(shape.outputs, block_kernels_for(request.isa)->block_width),
                        multiply_cycles + output_cycles);
}

// These give a weight's place in its block of `width` channels, in which `output` and `input`
// count.

QK_INLINE size_t depthwise_weight_place(size_t width, size_t output, size_t tap) {
  const size_t vector = tap % 3 * 4 + output % panel_width / 4;
  return vector * width + output / panel_width * 16 + output % 4 * 4 + tap / 3;
}

QK_INLINE size_t group_weight_place(size_t width, size_t quads, size_t output, size_t tap,
                                    size_t input) {
  const size_t vector = ((tap / 3 * quads + (output ^ input) / 4) * 3 + tap % 3) * 4 + output % 4;
  return vector * width + output / 4 * 4 + input % 4;
}

inline bool pack_direct_3x3(const PackJob& job, LayerPlan& plan) {
  // Less its zero point, a weight may not fit a byte.
  if (job.facts.has_zero_points) return false;
  const LayerShape& shape = job.request.shape;
  const size_t width = block_kernels_for(job.request.isa)->block_width;
  std::memset(job.data, 0, plan.data_bytes);
  const size_t group = shape.group_inputs;
  for (size_t channel = 0; channel < shape.outputs; ++channel) {
    const size_t output = channel % width;
    const std::int8_t* weights = job.weights.of(channel);
    Byte* block = job.data + (channel - output) * weight_bytes_per_channel(shape);
    for (size_t tap = 0; tap < 9; ++tap) {
      for (size_t i = 0; i < group; ++i) {
        block[group == 1 ? depthwise_weight_place(width, output, tap)
                         : group_weight_place(width, quads_of(shape), output, tap,
                                              output / group * group + i)] =
            static_cast<Byte>(*weights++);
      }
    }
  }
  return true;
}

inline LayerPlan plan_direct_3x3(const LayerRequest& request) {
  const size_t width = block_kernels_for(request.isa)->block_width;
  LayerPlan plan{};
  plan.data_bytes =
      round_up(request.shape.outputs, width) * weight_bytes_per_channel(request.shape);
  plan.scratch_bytes = area_waiting_bytes + area_pixels * width * sizeof(std::int32_t);
  return plan;
}

class Direct3x3Run {
 public:
  explicit Direct3x3Run(const LayerCall& call)
      : call_(call),
        kernels_(*block_kernels_for(call.layer.isa)),
        down_(undilated(call.placement.vertical.stride, call.placement.vertical.dilation)),
        across_(undilated(call.placement.horizontal.stride, call.placement.horizontal.dilation)),
        to_codes_(is_plain(*call.output.stage, call.output.input_scales)) {
    for (size_t i = 0; i < widest_block && call.zero_points.channel_step == 0; ++i)
      same_zero_points_[i] = call.zero_points.values[0];
  }

  void run() const {
    const LayerShape& shape = call_.shape();
    // Without sums to hold, an area is only a unit of work whose inputs stay in the cache.
    const size_t pixels = to_codes_ ? 2 * area_pixels : area_pixels;
    const AxisBlocks columns(call_.output.width, across_.phases, area_pixels);
    const AxisBlocks rows(call_.output.height, down_.phases, pixels / columns.longest());
    run_areas(
        call_, rows, columns, kernels_.block_width,
        capped_product(call_.pixels() * shape.outputs, weight_bytes_per_channel(shape) + 20) / 64,
        [&](const AreaRegion& region, size_t channel, Byte* scratch) {
          multiply(region, channel, reinterpret_cast<std::int32_t*>(scratch));
        });
  }

 private:
  void multiply(const AreaRegion& region, size_t channel, std::int32_t* sums) const {
    const LayerShape& shape = call_.shape();
    const Stage& stage = *call_.output.stage;
    const Area& area = region.area();
    const PlainOutput plain{stage.multipliers + channel, stage.codes, region.target(0, channel)};
    BlockProduct block;
    block.x = footprint_of(
        call_, area, {down_.inputs_for(area.lines, 3), across_.inputs_for(area.count, 3)}, channel);
    block.flip = flip_of(call_.x.type);
    block.zero_points = call_.zero_points.channel_step == 0 ? same_zero_points_
                                                            : call_.zero_points.values + channel;
    block.quads = quads_of(shape);
    block.weights = call_.layer.data + channel * weight_bytes_per_channel(shape);
    block.weight_sums = call_.layer.weight_sums + channel;
    block.width = lesser(kernels_.block_width, shape.outputs - channel);
    block.rows = area.lines;
    block.columns = area.count;
    block.row_stride = down_.stride;
    block.column_stride = across_.stride;
    block.sums = sums;
    block.output = to_codes_ ? &plain : nullptr;
    block.bias = stage.bias + channel;
    block.y_line_stride = region.line_stride();
    kernels_.multiply(block);
    if (!to_codes_)
      region.write({sums, kernels_.block_width, area.count, channel, block.width}, {0, area.lines},
                   area.count);
  }

  const LayerCall& call_;
  const BlockKernels& kernels_;
  Undilated down_;
  Undilated across_;
  bool to_codes_;
  std::int32_t same_zero_points_[widest_block]{};
};

inline void run_direct_3x3(const LayerCall& call) { Direct3x3Run(call).run(); }

inline constexpr Algorithm direct_3x3_algorithm{"direct3x3",        /*takes_any_weights=*/false,
                                                /*enlarges=*/false, direct_3x3_applies,
                                                cost_of_direct_3x3, plan_direct_3x3,
                                                pack_direct_3x3,    run_direct_3x3};

}  // namespace QK_BUILD
}  // namespace qk::detail
