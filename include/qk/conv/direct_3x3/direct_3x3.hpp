// 3x3 convolutions that are depthwise or have narrow groups, a register of channels at a time.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/areas.hpp"
#include "qk/conv/direct_3x3/block_kernels.hpp"
#include "qk/layer/pack.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline constexpr size_t widest_block = 64;

QK_INLINE size_t quads_of(const LayerShape& shape) {
  return shape.group_inputs == 1 ? 0 : divide_up(shape.group_inputs, 4);
}

QK_INLINE size_t weight_bytes_per_channel(const LayerShape& shape) {
  return shape.group_inputs == 1 ? 12 : 36 * quads_of(shape);
}

inline bool direct_3x3_applies(const LayerShape& shape, Isa isa) {
  const BlockKernels* kernels = block_kernels_for(isa);
  const Window& window = shape.window;
  return kernels != nullptr && shape.inputs != 0 && shape.group_inputs == shape.group_outputs &&
         8 % shape.group_inputs == 0 && shape.outputs % kernels->width_unit == 0 &&
         window.kernel.height == 3 && window.kernel.width == 3 &&
         undilated(window.stride.width, window.dilation.width).stride <= 2;
}

// A block costs the same however few channels it holds, so a single group would waste most of one.
// A matrix product is worse on several, and the general depthwise kernels are slow on partial
// panels and at a stride of 2.
inline bool direct_3x3_pays(const LayerShape& shape, Isa isa) {
  if (shape.groups == 1) return false;
  const size_t stride = undilated(shape.window.stride.width, shape.window.dilation.width).stride;
  return shape.group_inputs != 1 || shape.outputs % panel_width != 0 ||
         shape.outputs * stride > block_kernels_for(isa)->block_width / 2;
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

inline bool pack_direct_3x3(PackedLayer& layer, const std::int8_t* weights) {
  // Less its zero point, a weight may not fit a byte.
  if (layer.has_zero_points) return false;
  const size_t width = block_kernels_for(layer.isa)->block_width;
  std::memset(layer.data, 0, layer.plan.data_bytes);
  const size_t group = layer.shape.group_inputs;
  for (size_t channel = 0; channel < layer.shape.outputs; ++channel) {
    const size_t output = channel % width;
    Byte* block = layer.data + (channel - output) * weight_bytes_per_channel(layer.shape);
    for (size_t tap = 0; tap < 9; ++tap) {
      for (size_t i = 0; i < group; ++i) {
        block[group == 1 ? depthwise_weight_place(width, output, tap)
                         : group_weight_place(width, quads_of(layer.shape), output, tap,
                                              output / group * group + i)] =
            static_cast<Byte>(*weights++);
      }
    }
  }
  return true;
}

inline Packer direct_3x3_packer(const LayerShape& shape, Isa isa) {
  const size_t width = block_kernels_for(isa)->block_width;
  LayerPlan plan{};
  plan.algorithm = Algorithm::direct3x3;
  plan.data_bytes = round_up(shape.outputs, width) * weight_bytes_per_channel(shape);
  Carver carver{};
  carver.take<std::int32_t>(width / panel_width * tile_values(area_pixels));
  plan.scratch_bytes = carver.size;
  return {plan, pack_direct_3x3, any_magnitude};
}

class Direct3x3Run {
 public:
  explicit Direct3x3Run(const LayerCall& call)
      : call_(call),
        kernels_(*block_kernels_for(call.layer->isa)),
        down_(undilated(call.placement.vertical.stride, call.placement.vertical.dilation)),
        across_(undilated(call.placement.horizontal.stride, call.placement.horizontal.dilation)),
        finishes_(can_finish_in_registers(call)) {
    for (size_t i = 0; i < widest_block && call.dynamic_input != nullptr; ++i)
      dynamic_zero_points_[i] = call.dynamic_input->zero_point[0];
  }

  void run() const {
    // Without sums to hold, an area is only a unit of work whose inputs stay in the cache.
    const size_t pixels = finishes_ ? 2 * area_pixels : area_pixels;
    const AxisBlocks columns(call_.y.shape[width_axis], across_.phases, area_pixels);
    const AxisBlocks rows(call_.y.shape[height_axis], down_.phases, pixels / columns.longest());
    run_areas(
        call_, rows, columns, kernels_.block_width,
        capped_product(call_.y.elements, weight_bytes_per_channel(call_.layer->shape) + 20) / 64,
        [&](const Area& area, size_t channel, Byte* scratch) {
          multiply(area, channel, reinterpret_cast<std::int32_t*>(scratch));
        });
  }

 private:
  void multiply(const Area& area, size_t channel, std::int32_t* sums) const {
    const PackedLayer& layer = *call_.layer;
    const OutputRule& rule = call_.stage->rule;
    const size_t width = lesser(kernels_.block_width, layer.shape.outputs - channel);
    const Size2 inputs{down_.inputs_for(area.rows.outputs, 3),
                       across_.inputs_for(area.columns.outputs, 3)};
    const BlockOutput output{rule.bias + channel,
                             rule.multipliers + channel,
                             rule.codes,
                             address_in(call_.y, area.corner()) + channel,
                             area.rows.step * call_.y.strides[height_axis],
                             area.columns.step * call_.y.strides[width_axis]};
    kernels_.multiply(
        {footprint_of(call_, area, inputs, channel), flip_of(call_.x.type),
         call_.dynamic_input != nullptr ? dynamic_zero_points_
                                        : call_.stage->input_zero_points + channel,
         quads_of(layer.shape), layer.data + channel * weight_bytes_per_channel(layer.shape),
         layer.weight_sums + channel, width, area.rows.outputs, area.columns.outputs, down_.stride,
         across_.stride, sums, tile_values(area_pixels), finishes_ ? &output : nullptr});
    for (size_t done = 0; done < width && !finishes_;
         done += panel_width, sums += tile_values(area_pixels)) {
      finish_area(call_, area, {0, area.rows.outputs}, channel + done, sums);
    }
  }

  const LayerCall& call_;
  const BlockKernels& kernels_;
  Undilated down_;
  Undilated across_;
  bool finishes_;
  std::int32_t dynamic_zero_points_[widest_block]{};
};

}  // namespace QK_BUILD
}  // namespace qk::detail
