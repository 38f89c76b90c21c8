// A layer's weights as panels of sixteen output channels, for the matrix products.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/layer/pack.hpp"
#include "qk/product/dots/dot_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Values in one panel for the 16-bit products.
QK_INLINE size_t panel_size(size_t depth) { return round_up(depth, 2) * panel_width; }

QK_INLINE size_t bytes_of_panel(Isa isa, bool wide, size_t depth) {
  const DotKernels* dots = dots_of(isa);
  return dots != nullptr ? dots->padded_depth(depth) * panel_width
                         : panel_size(depth) * (wide ? 2 : 1);
}

QK_INLINE size_t panel_count(const LayerShape& shape) {
  return shape.groups * divide_up(shape.group_outputs, panel_width);
}

struct PanelChannels {
  size_t group;
  size_t first;
  size_t width;
};

// Of up to `count` panels from `panel` on. No panel crosses from one group to the next.
QK_INLINE PanelChannels channels_of_panel(const LayerShape& shape, size_t panel, size_t count = 1) {
  const size_t group_panels = divide_up(shape.group_outputs, panel_width);
  const size_t group = shape.groups == 1 ? 0 : panel / group_panels;
  const size_t within = (panel - group * group_panels) * panel_width;
  return {group, group * shape.group_outputs + within,
          lesser(count * panel_width, shape.group_outputs - within)};
}

// These write `depth` weights of one channel into its place in a panel.

template <size_t group>
inline void place_bytes(const std::int8_t* weights, size_t depth, Byte* column) {
  size_t i = 0;
  for (; i + group <= depth; i += group) std::memcpy(column + i * panel_width, weights + i, group);
  if (i != depth) std::memcpy(column + i * panel_width, weights + i, depth - i);
}

inline void place_words(const std::int8_t* weights, size_t depth, std::int32_t zero_point,
                        std::int16_t* column) {
  for (size_t i = 0; i < depth; ++i) {
    column[i / 2 * 2 * panel_width + i % 2] = static_cast<std::int16_t>(weights[i] - zero_point);
  }
}

// `weights_of(channel)` points to a channel's `depth` weights.
template <class WeightsOf>
void pack_panels(const PackedLayer& layer, size_t depth, Byte* data, const WeightsOf& weights_of) {
  const size_t panel_bytes = bytes_of_panel(layer.isa, layer.plan.wide, depth);
  const DotKernels* dots = dots_of(layer.isa);
  const size_t group = dots != nullptr ? dots->format.group : 2;
  const auto place = group == 2 ? place_bytes<2> : group == 4 ? place_bytes<4> : place_bytes<8>;
  for (size_t panel = 0; panel < panel_count(layer.shape); ++panel, data += panel_bytes) {
    const PanelChannels channels = channels_of_panel(layer.shape, panel);
    std::memset(data, 0, panel_bytes);
    for (size_t i = 0; i < channels.width; ++i) {
      const size_t channel = channels.first + i;
      if (layer.plan.wide) {
        place_words(weights_of(channel), depth, layer.zero_points[channel],
                    reinterpret_cast<std::int16_t*>(data) + 2 * i);
      } else {
        place(weights_of(channel), depth, data + group * i);
      }
    }
  }
}

inline bool pack_gemm(PackedLayer& layer, const std::int8_t* weights) {
  const size_t depth = layer.shape.depth;
  pack_panels(layer, depth, layer.data, [&](size_t channel) { return weights + channel * depth; });
  return true;
}

QK_INLINE size_t gemm_data_bytes(const LayerShape& shape, Isa isa, bool wide) {
  return capped_product(panel_count(shape), bytes_of_panel(isa, wide, shape.depth));
}

}  // namespace QK_BUILD
}  // namespace qk::detail
