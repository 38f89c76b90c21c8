// Quantize, dequantize and requantize.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "qk/quantize.hpp"
#include "qk/reference/arithmetic.hpp"
#include "qk/reference/elements.hpp"
#include "qk/reference/fixed_point.hpp"
#include "qk/requantize.hpp"

namespace qk::detail::reference {

inline void quantize(const ConstTensor& x, const Tensor& y, const QuantizeParams& params) {
  visit_indices(y.shape, [&](const Index& index) {
    const Quantization to = of_channel(params.quantization, channel_of(index, params.axis));
    const auto real = read_as<float>(x.data.address, offset_in(x, index));
    write_code(
        y.data, offset_in(y, index),
        quantize_value(real, to, allowed_codes(y.data.type, to, params.activation, params.rounding),
                       params.rounding));
  });
}

inline void dequantize(const ConstTensor& x, const Tensor& y, const QuantizeParams& params) {
  visit_indices(y.shape, [&](const Index& index) {
    const Quantization from = of_channel(params.quantization, channel_of(index, params.axis));
    const float real = dequantize_value(read_code(x.data, offset_in(x, index)), from);
    write_as(y.data.address, offset_in(y, index), clamp_real(real, params.activation));
  });
}

inline void requantize(const ConstTensor& x, const Tensor& y, const RequantizeParams& params) {
  visit_indices(y.shape, [&](const Index& index) {
    const std::size_t channel = channel_of(index, params.axis);
    const Quantization to = of_channel(params.y, channel);
    const Quantization from = of_channel(params.x, channel);
    const CodeRange range = allowed_codes(y.data.type, to, params.activation, params.rounding);
    const FixedPoint by =
        given_or(params.multipliers, channel, ratio_in_double(from.scale, to.scale));
    write_code(y.data, offset_in(y, index),
               requantize_code(read_code(x.data, offset_in(x, index)), from, to, range,
                               params.rounding, by));
  });
}

inline Quantization quantize_dynamic(const ConstTensor& x, const Tensor& y) {
  float lowest = 0.0F;
  float highest = 0.0F;
  visit_indices(x.shape, [&](const Index& index) {
    const auto real = read_as<float>(x.data.address, offset_in(x, index));
    lowest = (std::min)(lowest, real);
    highest = (std::max)(highest, real);
  });
  float scale = f32(f32(highest - lowest) / 255.0F);
  if (scale < (std::numeric_limits<float>::min)()) scale = 1.0F;
  const CodeRange all = codes_of(y.data.type);
  const Quantization found{scale, round_to_code(-lowest / scale, all.lowest, all)};
  reference::quantize(x, y, {found});
  return found;
}

inline void quantize_dynamic_rows(const ConstMatrix& x, const Matrix& y, float* scales,
                                  std::int32_t* zero_points) {
  for (std::size_t row = 0; row < x.rows; ++row) {
    const std::size_t stored = x.columns != 0 ? row : 0;  // Empty rows may have no address.
    const float* from = static_cast<const float*>(x.data.address) + offset_in(x, stored, 0);
    void* to = static_cast<char*>(y.data.address) + offset_in(y, stored, 0);
    const Quantization found =
        reference::quantize_dynamic({from, {x.columns}}, {{to, y.data.type}, {y.columns}});
    scales[row] = found.scale;
    zero_points[row] = found.zero_point;
  }
}

}  // namespace qk::detail::reference
