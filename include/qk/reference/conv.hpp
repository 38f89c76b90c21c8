// Convolution and transposed convolution. They differ only in which input lies under a tap.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qk/qconv.hpp"
#include "qk/qconv_transpose.hpp"
#include "qk/reference/dot.hpp"
#include "qk/reference/geometry.hpp"
#include "qk/reference/stage.hpp"

namespace qk::detail::reference {

// `input` counts within the group of `output`.
inline std::size_t weight_offset(const ConvDesc& desc, std::size_t output, std::size_t tap,
                                 std::size_t input) {
  const std::size_t taps = desc.window.kernel.height * desc.window.kernel.width;
  const std::size_t inputs = desc.input_channels / desc.groups;
  const std::size_t outputs = desc.output_channels / desc.groups;
  if (desc.layout == ConvLayout::oihw) return (output * inputs + input) * taps + tap;
  if (desc.layout == ConvLayout::ohwi) return (output * taps + tap) * inputs + input;
  if (desc.layout == ConvLayout::hwio)
    return (tap * inputs + input) * desc.output_channels + output;
  return ((output / outputs * inputs + input) * outputs + output % outputs) * taps + tap;
}

inline void convolve(LayerKind kind, const ConstImage& x, ConstPointer weights,
                     const ConvDesc& desc, const WindowAxes& axes, const Stage& stage,
                     const Image& y, const ConvExtras& extras) {
  const ChannelQuantization& input = extras.input != nullptr ? *extras.input : stage.input;
  const std::size_t inputs = desc.input_channels / desc.groups;
  const std::size_t outputs = desc.output_channels / desc.groups;
  const std::size_t depth = desc.window.kernel.height * desc.window.kernel.width * inputs;

  // Only a depthwise layer has several input quantizations, and there a group is a channel.
  Centered filters(desc.output_channels * depth);
  std::vector<ChannelStage> stages;
  stages.reserve(desc.output_channels);
  for (std::size_t n = 0; n < desc.output_channels; ++n) {
    for (std::size_t k = 0; k < depth; ++k) {
      filters[n * depth + k] = centered(weights, weight_offset(desc, n, k / inputs, k % inputs),
                                        desc.quantization.zero_point[n]);
    }
    stages.emplace_back(stage, kind, y.data.type, n, input.scale[n / outputs],
                        desc.quantization.scale[n]);
  }

  Centered patches(desc.groups * depth);
  visit_pixels(y.batch, {y.height, y.width}, [&](Pixel out) {
    std::fill(patches.begin(), patches.end(), std::int16_t{0});
    visit_taps(axes, out, [&](std::size_t tap, Pixel in) {
      const std::size_t from = offset_in(x, in.batch, in.row, in.column);
      for (std::size_t group = 0; group < desc.groups; ++group) {
        const std::int32_t zero_point = input.zero_point[group];
        for (std::size_t i = 0; i < inputs; ++i) {
          patches[group * depth + tap * inputs + i] =
              centered(x.data, from + group * inputs + i, zero_point);
        }
      }
    });
    const std::size_t to = offset_in(y, out.batch, out.row, out.column);
    const std::size_t beside = offset_in(extras.residual, out.batch, out.row, out.column);
    for (std::size_t n = 0; n < desc.output_channels; ++n) {
      const std::int32_t sum =
          dot_product(patches.data() + n / outputs * depth, filters.data() + n * depth, depth);
      const std::int32_t residual =
          takes_residual(stage) ? read_code(extras.residual.data, beside + n) : 0;
      stages[n].write(sum, residual, y.data, to + n);
    }
  });
}

inline void qconv(const ConstImage& x, ConstPointer weights, const ConvDesc& desc,
                  const Stage& stage, const Image& y, const ConvExtras& extras = {}) {
  const bool depthwise = desc.groups > 1 && desc.groups == desc.input_channels;
  convolve(depthwise ? LayerKind::depthwise : LayerKind::conv, x, weights, desc,
           sliding_axes(desc.window, {x.height, x.width}), stage, y, extras);
}

inline void qconv_transpose(const ConstImage& x, ConstPointer weights,
                            const ConvTransposeDesc& desc, const Stage& stage, const Image& y,
                            const ConvExtras& extras = {}) {
  const WindowAxes axes =
      transposed_axes(desc.conv.window, {x.height, x.width}, desc.output_padding);
  convolve(LayerKind::conv, x, weights, desc.conv, axes, stage, y, extras);
}

}  // namespace qk::detail::reference
