// Quantize, dequantize and requantize. Parameters that vary along an axis are walked as broadcast
// tensors, so the kernels need not know which axis it is.
#pragma once

#include <cstring>

#include "qk/core/checks.hpp"
#include "qk/core/quiet_floats.hpp"
#include "qk/core/rescale.hpp"
#include "qk/elementwise/chunks.hpp"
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

// The parameters of channel 0, but for the factor and x's zero point.
inline Conversion begin_conversion(const ConvertRequest& request) {
  Conversion conversion{};
  conversion.x_type = request.x.type;
  conversion.ties_away = request.rounding != Rounding::ort;
  conversion.float_low = float_bound(request.activation.min);
  conversion.float_high = float_bound(request.activation.max);
  if (request.y.type != Type::float32) {
    conversion.codes =
        is_per_tensor(request.to)
            ? output_codes(request.y.type, {request.to.scale[0], request.to.zero_point[0]},
                           request.activation, request.rounding)
            : output_codes(request.y.type, {}, {});
  }
  return conversion;
}

inline void convert_uniform(const ConvertRequest& request, const ConvertKernels& kernels,
                            const Context& context) {
  const bool to_float = request.y.type == Type::float32;
  const float factor = request.x.type == Type::float32 ? request.to.scale[0]
                       : to_float                      ? request.from.scale[0]
                                  : scale_ratio(request.from.scale[0], request.to.scale[0]);
  Conversion conversion = begin_conversion(request);
  conversion.factors = &factor;
  conversion.x_zeros = request.from.zero_point.data();
  const auto kernel = to_float ? kernels.to_floats : kernels.to_codes;
  map_unary(request.x, request.y, context, [&](const Byte* x, Byte* y, size_t count) {
    const QuietFloats quiet;
    kernel(conversion, x, y, count);
  });
}

template <class T>
Strided along_axis(const PerChannel<T>& values, const Strided& like, size_t axis) {
  Strided view = like;
  view.data = reinterpret_cast<Byte*>(const_cast<T*>(values.data()));
  view.type = type_of<T>;
  for (size_t& stride : view.strides) stride = 0;
  view.strides[axis] = values.size() > 1 ? sizeof(T) : 0;
  return view;
}

// One task's buffers.
class VaryingConversion {
 public:
  static constexpr size_t capacity = 512;
  enum Operand : size_t { y, x, x_scale, x_zero, y_scale, y_zero, operands };

  VaryingConversion(const ConvertRequest& request, const ConvertKernels& kernels)
      : request_(request), kernels_(kernels), conversion_(begin_conversion(request)) {
    for (size_t i = x_scale; i < operands; ++i)
      std::memset(buffers_[i].as<Byte>(), 0, capacity * 4);
    conversion_.varying = is_per_tensor(request.to) ? Varying::input : Varying::all;
    conversion_.x_zeros = buffers_[x_zero].as<std::int32_t>();
    conversion_.y_zeros = buffers_[y_zero].as<std::int32_t>();
    conversion_.lows = lows_;
    conversion_.highs = highs_;
    conversion_.factors = request.x.type == Type::float32   ? buffers_[y_scale].as<float>()
                          : request.y.type == Type::float32 ? buffers_[x_scale].as<float>()
                                                            : ratios_;
  }

  void run(const Chunk (&parts)[operands]) {
    const size_t count = parts[y].count();
    const bool new_x_scales = buffers_[x_scale].fill(parts[x_scale]);
    const bool new_y_scales = buffers_[y_scale].fill(parts[y_scale]);
    buffers_[x_zero].fill(parts[x_zero]);
    const float* y_scales = buffers_[y_scale].as<float>();
    // A later chunk may reuse all that the buffers hold, which can be more than this one needs.
    longest_ = greater(longest_, round_up(count, 64));
    if (conversion_.factors == ratios_ && (new_x_scales || new_y_scales)) {
      kernels_.ratios(buffers_[x_scale].as<float>(), y_scales, ratios_, longest_);
    }
    if (conversion_.varying == Varying::all) {
      buffers_[y_zero].fill(parts[y_zero]);
      if (new_y_scales) {
        kernels_.bounds(request_.activation.min, conversion_.ties_away, y_scales, lows_, longest_);
        kernels_.bounds(request_.activation.max, conversion_.ties_away, y_scales, highs_, longest_);
      }
    }
    const auto kernel = request_.y.type == Type::float32 ? kernels_.to_floats : kernels_.to_codes;
    kernel(conversion_, buffers_[x].read(parts[x]), buffers_[y].target(parts[y]), count);
    buffers_[y].flush(parts[y]);
  }

 private:
  ChunkBuffer<4 * capacity> buffers_[operands];
  alignas(cache_line) float ratios_[capacity];
  alignas(cache_line) std::int32_t lows_[capacity];
  alignas(cache_line) std::int32_t highs_[capacity];
  const ConvertRequest& request_;
  const ConvertKernels& kernels_;
  Conversion conversion_;
  size_t longest_ = 0;
};

inline void convert(const ConvertRequest& request, Isa isa, const Context& context) {
  const ConvertKernels& kernels = *convert_kernels_for(isa);
  if (request.y.elements == 0) return;
  if (is_per_tensor(request.from) && is_per_tensor(request.to)) {
    return convert_uniform(request, kernels, context);
  }
  const Strided x_scale = along_axis(request.from.scale, request.y, request.axis);
  const Strided x_zero = along_axis(request.from.zero_point, request.y, request.axis);
  const Strided y_scale = along_axis(request.to.scale, request.y, request.axis);
  const Strided y_zero = along_axis(request.to.zero_point, request.y, request.axis);
  const Chunks<VaryingConversion::operands> chunks(
      {&request.y, &request.x, &x_scale, &x_zero, &y_scale, &y_zero}, VaryingConversion::capacity,
      true);
  run_ranges(context, chunks.count(), request.y.elements / 3, [&](Range range, size_t /*worker*/) {
    const QuietFloats quiet;
    VaryingConversion conversion(request, kernels);
    Chunk parts[VaryingConversion::operands];
    for (size_t index = range.begin; index < range.end; ++index) {
      chunks.get(index, parts);
      conversion.run(parts);
    }
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
