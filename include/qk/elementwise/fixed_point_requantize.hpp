// Requantize in the fixed-point roundings.
#pragma once

#include <cstring>

#include "qk/elementwise/convert.hpp"
#include "qk/elementwise/fixed_point_requantize_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// As convert_by_channel describes.
class FixedPointConverter {
 public:
  static constexpr size_t capacity = 256;
  static constexpr size_t long_row = 16;
  using Constants = std::int32_t[FixedPointConversion::fields];

  FixedPointConverter(const ConvertRequest& request, const ChannelFixedPoint* multipliers, Isa isa)
      : request_(request),
        multipliers_(multipliers),
        kernel_(fixed_point_requantize_kernels_for(isa)->requantize) {}

  // A channel's constants take a division and some shifts.
  static void compute(const ConvertRequest& request, const ChannelFixedPoint* multipliers,
                      size_t channel, Constants& constants, RescaleNeeds& needs) {
    const Quantization to{request.to.scale[channel], request.to.zero_point[channel]};
    const FixedPoint multiplier =
        multipliers != nullptr ? of_channel(*multipliers, channel)
                               : fixed_point_of(wide_ratio(request.from.scale[channel], to.scale));
    put_rescale(rescale_to_codes(multiplier, request.rounding, needs), constants, 1);
    const OutputCodes codes =
        output_codes(request.y.type, to, request.activation, request.rounding);
    constants[FixedPointConversion::x_zero] = request.from.zero_point[channel];
    constants[FixedPointConversion::y_zero] = codes.zero;
    constants[FixedPointConversion::y_low] = codes.low;
    constants[FixedPointConversion::y_high] = codes.high;
  }

  void convert_channel(size_t channel, const Byte* x, Byte* y, size_t count) const {
    Constants constants;
    RescaleNeeds needs{};
    compute(request_, multipliers_, channel, constants, needs);
    kernel_({request_.x.type, flip_of(request_.y.type), needs, {constants, 1}, false}, x, y, count);
  }

  void spread(ChunkChannels channels, size_t rows, size_t columns) {
    const bool by_column = channels.column_step != 0;
    const size_t count = rows * columns;
    needs_ = {};
    for (size_t channel = 0; channel < (by_column ? columns : rows); ++channel) {
      Constants constants;
      compute(request_, multipliers_, channels.first + channel, constants, needs_);
      const size_t end = by_column ? count : (channel + 1) * columns;
      for (size_t i = by_column ? channel : channel * columns; i < end;
           i += by_column ? columns : 1) {
        for (size_t field = 0; field < FixedPointConversion::fields; ++field)
          planes_[field][i] = constants[field];
      }
    }
    for (auto& plane : planes_)
      std::memset(plane + count, 0, 4 * (round_up(count, cache_line) - count));
  }

  void convert_spread(const Byte* x, Byte* y, size_t count) const {
    kernel_({request_.x.type, flip_of(request_.y.type), needs_, {&planes_[0][0], capacity}, true},
            x, y, count);
  }

 private:
  alignas(cache_line) std::int32_t planes_[FixedPointConversion::fields][capacity];
  const ConvertRequest& request_;
  const ChannelFixedPoint* multipliers_;
  decltype(FixedPointRequantizeKernels::requantize) kernel_;
  RescaleNeeds needs_{};
};

inline void requantize_in_fixed_point(const ConvertRequest& request,
                                      const ChannelFixedPoint* multipliers, Isa isa,
                                      const Context& context) {
  if (request.y.elements == 0) return;
  if (!is_per_tensor(request.from) || !is_per_tensor(request.to) || !is_per_tensor(multipliers)) {
    return convert_by_channel<FixedPointConverter>(request.x, request.y, request.axis, isa, context,
                                                   request, multipliers, isa);
  }
  FixedPointConverter::Constants constants;
  FixedPointConversion conversion{
      request.x.type, flip_of(request.y.type), {}, {constants, 1}, false};
  FixedPointConverter::compute(request, multipliers, 0, constants, conversion.needs);
  const auto kernel = fixed_point_requantize_kernels_for(isa)->requantize;
  map_unary(request.x, request.y, isa, context,
            [&](const Byte* x, Byte* y, size_t count) { kernel(conversion, x, y, count); });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
