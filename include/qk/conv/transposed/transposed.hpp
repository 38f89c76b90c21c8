// A transposed convolution as a set of ordinary ones, with no multiplications by inserted zeros.
//
// Input i and tap k meet at output i * stride + k * dilation - padding. So the outputs that are
// equal modulo the stride, one phase, all use the same few taps, on consecutive inputs.
#pragma once

#include <cstring>

#include "qk/product/words/words.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The taps of a phase, from the last to the first, which is the order of their inputs.
struct PhaseTaps {
  size_t count;
  size_t last;
  size_t step;
};

inline PhaseTaps taps_of_phase(const Slide& slide, size_t phase) {
  const size_t step = slide.stride / common_divisor(slide.stride, slide.dilation);
  for (size_t first = 0; first < lesser(step, slide.taps); ++first) {
    if (first * slide.dilation % slide.stride != phase) continue;
    const size_t count = divide_up(slide.taps - first, step);
    return {count, first + (count - 1) * step, step};
  }
  return {0, 0, step};
}

struct Phase {
  size_t row;
  size_t column;
  PhaseTaps down;
  PhaseTaps across;
  size_t depth;
  size_t weight_sums;  // This and the panels are offsets in bytes.
  size_t panels;
};

// Returns the bytes of all phases.
template <class Visit>
size_t for_each_phase(const LayerShape& shape, Isa isa, bool wide, const Visit& visit) {
  const Placement axes = unplaced(shape.window);
  size_t offset = 0;
  for (size_t row = 0; row < axes.vertical.stride; ++row) {
    const PhaseTaps down = taps_of_phase(axes.vertical, row);
    for (size_t column = 0; column < axes.horizontal.stride; ++column) {
      const PhaseTaps across = taps_of_phase(axes.horizontal, column);
      const size_t depth = down.count * across.count * shape.group_inputs;
      const size_t sums = offset;
      offset += round_up((shape.outputs + panel_width) * sizeof(std::int32_t), cache_line);
      visit(Phase{row, column, down, across, depth, sums, offset});
      offset += panel_count(shape) * bytes_of_panel(isa, wide, depth);
    }
  }
  return offset;
}

inline bool pack_transposed(PackedLayer& layer, const std::int8_t* weights) {
  const LayerShape& shape = layer.shape;
  // One channel's weights for one phase are collected after the panels.
  auto* collected =
      reinterpret_cast<std::int8_t*>(layer.data + layer.plan.data_bytes - shape.depth);
  for_each_phase(shape, layer.isa, layer.plan.wide, [&](const Phase& phase) {
    auto* weight_sums = reinterpret_cast<std::int32_t*>(layer.data + phase.weight_sums);
    std::memset(weight_sums, 0, phase.panels - phase.weight_sums);
    pack_panels(layer, phase.depth, layer.data + phase.panels, [&](size_t channel) {
      for (size_t i = 0; i < phase.down.count * phase.across.count; ++i) {
        const size_t row = phase.down.last - i / phase.across.count * phase.down.step;
        const size_t column = phase.across.last - i % phase.across.count * phase.across.step;
        const size_t tap = row * shape.window.kernel.width + column;
        std::memcpy(collected + i * shape.group_inputs,
                    weights + channel * shape.depth + tap * shape.group_inputs, shape.group_inputs);
      }
      const ChannelSums sums = sum_channel(collected, phase.depth, layer.zero_points[channel]);
      weight_sums[channel] = static_cast<std::int32_t>(sums.positive - sums.negative);
      return collected;
    });
  });
  return true;
}

inline Packer transposed_packer(const LayerShape& shape, Isa isa, bool compact) {
  Packer packer = gemm_packer(shape, isa, compact);
  packer.plan.data_bytes =
      for_each_phase(shape, isa, packer.plan.wide, [](const Phase& /*phase*/) {}) + shape.depth;
  packer.pack = pack_transposed;
  return packer;
}

// A transposed Slide's origin is minus its leading padding, and `outputs` is the output's size.
inline Fault place_transposed_slide(Slide& slide, size_t input, size_t extra, size_t before,
                                    size_t after, PadMode mode) {
  if (input == 0) return {};
  if (capped_product(input, slide.stride) >= too_large) return invalid("x", "its size overflows");
  const size_t full = (input - 1) * slide.stride + slide.reach() + extra;
  if (mode != PadMode::given) {
    slide.outputs = input * slide.stride;
    before = leading_share(greater(full, slide.outputs) - slide.outputs, mode);
  } else if (full > before + after) {
    slide.outputs = full - before - after;
  } else {
    return invalid("x", "is so small that the padding removes the whole output");
  }
  slide.origin = -signed_size(before);
  return {};
}

inline Fault place_transposed(const LayerShape& shape, Size2 input, Placement& placement) {
  const Window& window = shape.window;
  placement = unplaced(window);
  QK_TRY(place_transposed_slide(placement.vertical, input.height, shape.output_padding.height,
                                window.padding.top, window.padding.bottom, window.pad_mode));
  return place_transposed_slide(placement.horizontal, input.width, shape.output_padding.width,
                                window.padding.left, window.padding.right, window.pad_mode);
}

// Narrows the call to one phase along `axis`, and makes `slide` that phase's ordinary convolution.
inline bool select_phase(LayerCall& call, size_t axis, Slide& slide, size_t phase, PhaseTaps taps) {
  const auto padding = static_cast<size_t>(-slide.origin);
  const size_t stride = slide.stride;
  const size_t first = (phase + stride - padding % stride) % stride;
  if (first >= slide.outputs) return false;
  const ptrdiff_t origin =
      (signed_size(first + padding) - signed_size(taps.last * slide.dilation)) /
      signed_size(stride);
  const size_t outputs = divide_up(slide.outputs - first, stride);
  slide = {taps.count, 1, taps.step * slide.dilation / stride, origin, outputs, 0};
  for (Strided* view : {&call.y, &call.residual}) {
    if (view == &call.residual && !call.stage->rule.has_residual) break;
    view->data += first * view->strides[axis];
    view->strides[axis] *= stride;
    view->shape[axis] = outputs;
  }
  return true;
}

inline void run_transposed(const LayerCall& whole) {
  PackedLayer layer = *whole.layer;
  for_each_phase(layer.shape, layer.isa, layer.plan.wide, [&](const Phase& phase) {
    LayerCall call = whole;
    call.layer = &layer;
    layer.weight_sums = reinterpret_cast<std::int32_t*>(layer.data + phase.weight_sums);
    if (select_phase(call, height_axis, call.placement.vertical, phase.row, phase.down) &&
        select_phase(call, width_axis, call.placement.horizontal, phase.column, phase.across)) {
      run_gemm(call, layer.data + phase.panels);
    }
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
