// Products and convolutions of floats. Each sum is one chain of fused multiply-adds.
#pragma once

#include <cmath>
#include <cstddef>

#include "qk/float_conv.hpp"
#include "qk/float_matmul.hpp"
#include "qk/reference/elements.hpp"
#include "qk/reference/float_math.hpp"
#include "qk/reference/geometry.hpp"

namespace qk::detail::reference {

inline float float_at(const ConstTensor& tensor, const Index& index) {
  return read_as<float>(tensor.data.address, offset_in(tensor, index));
}

inline float biased(float value, const float* bias, std::size_t column, Activation activation) {
  if (bias != nullptr) value = f32(f32(value) + read_as<float>(bias, column));
  return same_nan(clamp_real(value, activation));
}

inline void float_matmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                         const FloatMatmulParams& params) {
  const std::size_t last = y.shape.size() - 1;
  visit_indices(y.shape, [&](const Index& index) {
    Index left = index;
    Index right = index;
    float sum = 0.0F;
    for (std::size_t k = 0; k < a.shape[a.shape.size() - 1]; ++k) {
      left.at[last] = right.at[last - 1] = k;
      sum = fused(float_at(a, left), float_at(b, right), sum);
    }
    write_as(y.data.address, offset_in(y, index),
             biased(sum * params.scale, params.bias, index.at[last], params.activation));
  });
}

inline void float_conv(const ConstImage& x, const float* weights, const Image& y,
                       const FloatConvParams& params) {
  const Size2 kernel = params.window.kernel;
  const WindowAxes axes = sliding_axes(params.window, {x.height, x.width});
  const std::size_t inputs = x.channels / params.groups;
  const std::size_t outputs = y.channels / params.groups;
  const bool skips_padding = inputs == 1 && outputs == 1;
  visit_pixels(y.batch, axes.output(), [&](Pixel out) {
    for (std::size_t channel = 0; channel < y.channels; ++channel) {
      float sum = 0.0F;
      for (std::size_t tap = 0; tap < kernel.height * kernel.width; ++tap) {
        const std::int64_t row = axes.down.position(out.row, tap / kernel.width);
        const std::int64_t column = axes.across.position(out.column, tap % kernel.width);
        const bool inside = axes.down.in_input(row) && axes.across.in_input(column);
        if (!inside && skips_padding) continue;
        const std::size_t first = offset_in(x, out.batch, static_cast<std::size_t>(row),
                                            static_cast<std::size_t>(column)) +
                                  channel / outputs * inputs;
        for (std::size_t i = 0; i < inputs; ++i) {
          sum = fused(inside ? read_as<float>(x.data.address, first + i) : 0.0F,
                      read_as<float>(weights, (tap * inputs + i) * y.channels + channel), sum);
        }
      }
      write_as(y.data.address, offset_in(y, out.batch, out.row, out.column) + channel,
               biased(sum, params.bias, channel, params.activation));
    }
  });
}

}  // namespace qk::detail::reference
