// Quantize, dequantize, and requantize in the `ort` rounding.
#pragma once

#include <cstring>

#include "qk/core/checks.hpp"
#include "qk/core/rescale.hpp"
#include "qk/elementwise/by_channel.hpp"
#include "qk/elementwise/convert_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The quantization of a float tensor is ignored.
struct ConvertRequest {
  Strided x;
  Strided y;
  ChannelQuantization from;
  ChannelQuantization to;
  Activation activation;
  size_t axis;
  Rounding rounding = Rounding::ort;
};

inline Fault check_conversion(ConvertRequest& request, int axis, Rounding rounding,
                              const ChannelFixedPoint* multipliers = nullptr) {
  QK_TRY(check_activation(request.activation));
  QK_TRY(check_rounding(rounding));
  size_t channels = 1;
  request.axis = 0;
  request.rounding = rounding;
  if (!is_per_tensor(request.from) || !is_per_tensor(request.to) || !is_per_tensor(multipliers)) {
    QK_TRY(resolve_axis(axis, request.x.rank, request.axis));
    channels = request.x.shape[request.axis];
  }
  QK_TRY(check_multipliers(multipliers, channels, rounding, request.y.type));
  const bool to_float = request.y.type == Type::float32;
  QK_TRY(check_channels("x", request.from, request.x.type, channels,
                        to_float ? AllowedScales::finite : AllowedScales::positive));
  return check_channels("y", request.to, request.y.type, channels);
}

QK_INLINE Conversion conversion_of_channel(const ConvertRequest& request, size_t channel) {
  Conversion conversion{};
  conversion.x_type = request.x.type;
  conversion.ties_away = request.rounding != Rounding::ort;
  conversion.x_zero = request.from.zero_point[channel];
  if (request.y.type == Type::float32) {
    conversion.factor = request.from.scale[channel];
    conversion.bounds = {float_bound(request.activation.min), float_bound(request.activation.max)};
    conversion.bounded = is_finite(conversion.bounds.min) || is_finite(conversion.bounds.max);
    return conversion;
  }
  const Quantization to{request.to.scale[channel], request.to.zero_point[channel]};
  conversion.factor = request.x.type == Type::float32
                          ? to.scale
                          : scale_ratio(request.from.scale[channel], to.scale);
  conversion.codes = output_codes(request.y.type, to, request.activation, request.rounding);
  return conversion;
}

QK_INLINE ConvertKernels::Kernel kernel_for(const ConvertRequest& request,
                                            const ConvertKernels& kernels) {
  return request.y.type == Type::float32 ? kernels.to_floats : kernels.to_codes;
}

// As convert_by_channel describes.
class FloatConverter {
 public:
  static constexpr size_t capacity = 512;
  static constexpr size_t long_row = 128;

  FloatConverter(const ConvertRequest& request, Isa isa)
      : request_(request),
        kernels_(*convert_kernels_for(isa)),
        copying_(*copy_kernels_for(isa)),
        kernel_(kernel_for(request, kernels_)) {}

  void convert_channel(size_t channel, const Byte* x, Byte* y, size_t count) const {
    kernel_(conversion_of_channel(request_, channel), x, y, count);
  }

  void spread(ChunkChannels channels, size_t rows, size_t columns) {
    const size_t count = round_up(rows * columns, cache_line);
    // What is the same for all channels stays from the last time.
    const bool grows = count > filled_;
    const auto fill = [&](auto& array, const auto& values) {
      const size_t step = values.size() > 1 ? 4 : 0;
      if (step == 0 && !grows) return false;
      Byte* const to = reinterpret_cast<Byte*>(array);
      auto* const first =
          const_cast<Byte*>(reinterpret_cast<const Byte*>(values.data())) + step * channels.first;
      if (grows) std::memset(to + 4 * (count - cache_line), 0, 4 * cache_line);
      pack_elements(copying_, to, {first, step * channels.row_step, step * channels.column_step}, 4,
                    step == 0 ? 1 : rows, step == 0 ? count : columns);
      return true;
    };
    if (filled_ == 0) begin();
    filled_ = greater(filled_, count);
    const bool from_floats = request_.x.type == Type::float32;
    if (is_8_bit(request_.x.type)) fill(x_zeros_, request_.from.zero_point);
    const bool new_x_scales = !from_floats && fill(x_scales_, request_.from.scale);
    if (request_.y.type == Type::float32) return;
    const bool new_y_scales = fill(y_scales_, request_.to.scale);
    if (!from_floats && (new_x_scales || new_y_scales))
      kernels_.ratios(x_scales_, y_scales_, ratios_, count);
    if (conversion_.varying != Varying::all) return;
    fill(y_zeros_, request_.to.zero_point);
    if (!conversion_.bounded || !new_y_scales) return;
    kernels_.bounds(request_.activation.min, conversion_.ties_away, y_scales_, lows_, count);
    kernels_.bounds(request_.activation.max, conversion_.ties_away, y_scales_, highs_, count);
  }

  void convert_spread(const Byte* x, Byte* y, size_t count) const {
    kernel_(conversion_, x, y, count);
  }

 private:
  void begin() {
    conversion_ = conversion_of_channel(request_, 0);
    conversion_.varying = is_per_tensor(request_.to) ? Varying::input : Varying::all;
    if (conversion_.varying == Varying::all) {
      conversion_.codes = output_codes(request_.y.type, {}, {});
      conversion_.bounded =
          !is_unbounded(request_.activation.min) || !is_unbounded(request_.activation.max);
    }
    const float* const factors = request_.x.type == Type::float32   ? y_scales_
                                 : request_.y.type == Type::float32 ? x_scales_
                                                                    : ratios_;
    conversion_.each = {factors, x_zeros_, y_zeros_, lows_, highs_};
  }

  static constexpr size_t padded = capacity + cache_line / 4;
  alignas(cache_line) float x_scales_[padded];
  alignas(cache_line) float y_scales_[padded];
  alignas(cache_line) float ratios_[capacity];
  alignas(cache_line) std::int32_t x_zeros_[padded];
  alignas(cache_line) std::int32_t y_zeros_[padded];
  alignas(cache_line) std::int32_t lows_[capacity];
  alignas(cache_line) std::int32_t highs_[capacity];
  const ConvertRequest& request_;
  const ConvertKernels& kernels_;
  const CopyKernels& copying_;
  ConvertKernels::Kernel kernel_;
  Conversion conversion_{};
  size_t filled_ = 0;
};

inline void convert(const ConvertRequest& request, Isa isa, const Context& context) {
  if (request.y.elements == 0) return;
  if (!is_per_tensor(request.from) || !is_per_tensor(request.to)) {
    return convert_by_channel<FloatConverter>(request.x, request.y, request.axis, isa, context,
                                              request, isa);
  }
  const Conversion conversion = conversion_of_channel(request, 0);
  const ConvertKernels::Kernel kernel = kernel_for(request, *convert_kernels_for(isa));
  map_unary<QuietFloats>(
      request.x, request.y, isa, context,
      [&](const Byte* x, Byte* y, size_t count) { kernel(conversion, x, y, count); });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
