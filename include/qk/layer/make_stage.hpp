// Checking a layer's scales, bias and options, and turning them into its output stage.
#pragma once

#include <cstdint>
#include <cstring>
#include <new>

#include "qk/core/strided.hpp"
#include "qk/layer/layer_stage.hpp"
#include "qk/output/fixed_point_kernels.hpp"
#include "qk/output/float_writers.hpp"
#include "qk/output/prepare.hpp"
#include "qk/output/prepare_fusion.hpp"
#include "qk/output/transposed_writers.hpp"
#include "qk/product/dots/float_tiles.hpp"
#include "qk/product/dots/option_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct StageRequest {
  const PackedLayer* layer;
  Type type;
  const ChannelQuantization& input;
  Quantization output;
  const Bias& bias;
  Activation activation;
  const StageOptions& options;
};

struct StageOffsets {
  size_t bias;
  size_t multipliers;
  size_t offsets;
  size_t slopes;
  size_t weight_scales;
  size_t gains;
  size_t input_zero_points;
  size_t fusion;
  size_t rescale_planes;
  size_t total;
};

inline StageOffsets stage_offsets(size_t outputs, Rounding rounding) {
  Carver carver{};
  carver.take<LayerStage>(1);
  const auto arrays = [&](size_t count) {
    return carver.take<float>(count * (outputs + channel_slack));
  };
  return {arrays(1),
          arrays(1),
          arrays(1),
          arrays(1),
          arrays(1),
          arrays(1),
          arrays(1),
          carver.take<Fusion>(1),
          arrays(rounding == Rounding::ort ? 0 : size_t{Rescale::fields}),
          carver.size};
}

inline Fault check_bias(const Bias& bias, size_t channels, Type type) {
  if (bias.size == 0) return {};
  if (bias.size != channels)
    return invalid("bias", "has % values, and needs one for each of % output channels", bias.size,
                   channels);
  if (bias.data.address == nullptr) return invalid("bias", "data is null");
  if (bias.data.type == Type::int32) return {};
  if (bias.data.type != Type::float32) return invalid("bias", "type must be int32 or float32");
  if (type == Type::int32) return invalid("bias", "must be int32 for int32 output");
  return check_factors("bias", {static_cast<const float*>(bias.data.address), channels}, channels,
                       0.0F, type);
}

// The input's type is not known until a call, which checks the zero points against it.
inline Fault check_stage_input(const ChannelQuantization& input, const LayerShape& shape) {
  if (!is_per_tensor(input) && (shape.op == Operator::dense || shape.group_inputs != 1)) {
    return invalid("input", "only a depthwise convolution takes a scale or zero point per channel");
  }
  QK_TRY(check_scales("input", input.scale, shape.inputs));
  QK_TRY(check_zero_point_count("input", input.zero_point.size(), shape.inputs));
  for (size_t i = 0; i < input.zero_point.size(); ++i) {
    const std::int32_t zero = input.zero_point[i];
    QK_TRY(check_zero_point("input", zero, zero < 0 ? Type::int8 : Type::uint8));
  }
  return {};
}

// The stage's memory is cleared before anything is copied into it.
inline Fault check_stage_memory(const StageRequest& request) {
  const StageOptions& options = request.options;
  if (options.memory.data == nullptr) return {};
  if (spans_meet(options.memory.data, options.memory.size, request.layer, request.layer->bytes))
    return invalid("memory", "overlaps the packed weights");
  const auto holds = [&](const void* data, size_t bytes) {
    return data != nullptr && spans_meet(options.memory.data, options.memory.size, data, bytes);
  };
  const auto holds_any = [&](const auto&... lists) {
    return (holds(lists.data(), lists.size() * sizeof lists[0]) || ...);
  };
  const ChannelFixedPoint* fixed = options.multipliers;
  const bool overlaps = holds(request.bias.data.address, request.bias.size * 4) ||
                        holds(options.table, sizeof(LookupTable)) ||
                        holds_any(request.input.scale, request.input.zero_point, options.gain,
                                  options.shift, options.slope) ||
                        (fixed != nullptr && holds_any(fixed->multiplier, fixed->shift));
  return overlaps ? invalid("memory", "overlaps an array that the stage is made from") : Fault{};
}

inline Fault check_stage_options(const StageRequest& request) {
  const StageOptions& options = request.options;
  const size_t channels = request.layer->shape.outputs;
  QK_TRY(check_factors("gain", options.gain, channels, 1.0F, request.type));
  QK_TRY(check_factors("shift", options.shift, channels, 0.0F, request.type));
  QK_TRY(check_factors("slope", options.slope, channels, 1.0F, request.type));
  QK_TRY(check_multipliers(options.multipliers, channels, options.rounding, request.type));
  if (is_fixed_point(options.rounding, request.type)) {
    if (request.bias.size != 0 && request.bias.data.type != Type::int32)
      return unsupported("bias", "must be int32 in a fixed-point rounding");
    QK_TRY(check_neutral("gain", options.gain, 1.0F));
    QK_TRY(check_neutral("shift", options.shift, 0.0F));
    QK_TRY(check_neutral("slope", options.slope, 1.0F));
  }
  if (options.dynamic && request.bias.size != 0 && request.bias.data.type == Type::int32)
    return invalid("bias",
                   "must be float32 in a dynamic stage, since an int32 one is at a fixed scale");
  if (options.dynamic && is_fixed_point(options.rounding, request.type))
    return unsupported("dynamic", "is not for 8-bit output in a fixed-point rounding");
  return check_stage_memory(request);
}

inline void fill_channels(const StageRequest& request, const Block& block, const StageOffsets& at,
                          LayerStage& prepared) {
  const PackedLayer& layer = *request.layer;
  const StageOptions& options = request.options;
  const void* biases = request.bias.data.address;
  const bool has_float_bias = request.bias.size != 0 && !prepared.has_int32_bias;
  Stage& stage = prepared.stage;
  // Without an int32 bias, a call may bring another input scale.
  const bool may_settle =
      prepared.has_int32_bias && is_8_bit(stage.type) && options.rounding == Rounding::ort;
  const auto largest_with = [&](std::int64_t bias) {
    return layer.facts.largest_sum + greater(bias, -bias);
  };
  stage.fits_int32 = true;
  for (size_t channel = 0; channel < layer.shape.outputs; ++channel) {
    const size_t input = channel / layer.shape.group_outputs;
    const float real_bias = has_float_bias ? static_cast<const float*>(biases)[channel] : 0.0F;
    const float gain = options.gain[channel];
    const float slope = options.slope[channel];
    ChannelFactors factors{
        prepared.has_int32_bias ? static_cast<const std::int32_t*>(biases)[channel] : 0,
        multiplier_of(request.input.scale[input], layer.scales()[channel], gain,
                      stage.output_scale),
        scale_ratio(
            limit_magnitude(exact_add(exact_multiply(real_bias, gain), options.shift[channel])),
            stage.output_scale)};
    if (may_settle && is_one(slope) &&
        (!is_zero(factors.offset) || largest_with(factors.bias) > INT32_MAX))
      factors = settle_constant(factors, layer.facts.largest_sum, stage.codes);
    const auto [bias, multiplier, offset] = factors;
    const std::int32_t zero_point = request.input.zero_point[input];
    block.at<std::int32_t>(at.bias)[channel] = bias;
    block.at<float>(at.multipliers)[channel] = multiplier;
    block.at<float>(at.offsets)[channel] = offset;
    block.at<float>(at.slopes)[channel] = slope;
    block.at<float>(at.weight_scales)[channel] = layer.scales()[channel];
    block.at<float>(at.gains)[channel] = gain;
    block.at<std::int32_t>(at.input_zero_points)[channel] = zero_point;

    const std::int64_t largest = largest_with(bias);
    stage.bias_can_overflow = stage.bias_can_overflow || largest > INT32_MAX;
    if (largest > largest_in_quarters) stage.fixed_point.needs.all_bits = true;
    stage.fits_int32 = stage.fits_int32 && stays_small(largest, multiplier, offset, slope);
    stage.has_offsets = stage.has_offsets || !is_zero(offset);
    if (!is_one(slope)) stage.slopes = block.at<float>(at.slopes);
    if (!is_one(gain)) stage.gains = block.at<float>(at.gains);
    prepared.lowest_input_zero_point = lesser(prepared.lowest_input_zero_point, zero_point);
    prepared.highest_input_zero_point = greater(prepared.highest_input_zero_point, zero_point);
  }
  stage.bias = block.at<std::int32_t>(at.bias);
  stage.multipliers = block.at<float>(at.multipliers);
  stage.offsets = block.at<float>(at.offsets);
  stage.weight_scales = block.at<float>(at.weight_scales);
  prepared.input_zero_points = block.at<std::int32_t>(at.input_zero_points);
}

inline double ratio_of_channel(const StageRequest& request, size_t channel) {
  return ratio_of_product(request.input.scale[channel / request.layer->shape.group_outputs],
                          request.layer->scales()[channel], request.output.scale,
                          request.options.rounding);
}

inline Rescale rescale_of_channel(const StageRequest& request, size_t channel, bool in_doubles,
                                  RescaleNeeds& needs) {
  const LayerShape& shape = request.layer->shape;
  // TFLite's uint8 depthwise kernel rounds twice in either build.
  const bool depthwise = shape.op == Operator::conv && shape.groups > 1 && shape.group_inputs == 1;
  const Rounding rounding =
      is_tflite(request.options.rounding) && depthwise && request.type == Type::uint8
          ? Rounding::tflite
          : request.options.rounding;
  if (const ChannelFixedPoint* given = request.options.multipliers)
    return rescale_to_codes(of_channel(*given, channel), rounding, needs);
  const double ratio = ratio_of_channel(request, channel);
  const Rescale magnitude = in_doubles ? rescale_in_double(ratio, needs)
                                       : rescale_to_codes(fixed_point_of(ratio), rounding, needs);
  return with_sign_of(request.layer->scales()[channel], magnitude, needs);
}

// Stands in for doubles, if every channel has a fixed-point multiplier that gives the same codes.
inline bool fill_equal_rescales(const StageRequest& request, std::int32_t* planes, Stage& stage) {
  const OutputCodes& codes = stage.codes;
  const std::int32_t steps = greater(codes.high - codes.zero, codes.zero - codes.low);
  RescaleNeeds needs = stage.fixed_point.needs;
  FixedPoint equal{};
  std::uint64_t known = 0;  // The bits of the ratio that it is for.
  for (size_t channel = 0; channel < request.layer->shape.outputs; ++channel) {
    const double ratio = ratio_of_channel(request, channel);
    if (bits_as<std::uint64_t>(ratio) != known && !find_equal_fixed_point(ratio, steps, equal))
      return false;
    known = bits_as<std::uint64_t>(ratio);
    put_rescale(with_sign_of(request.layer->scales()[channel],
                             rescale_by(equal, Rounding::tvm_upward, needs), needs),
                planes + channel, stage.fixed_point.planes.stride);
  }
  stage.fixed_point.needs = needs;
  return true;
}

inline void fill_rescale_planes(const StageRequest& request, std::int32_t* planes, Stage& stage) {
  const size_t channels = request.layer->shape.outputs;
  FixedPointScaling& scaling = stage.fixed_point;
  scaling.rescale = fixed_point_stage_kernels_for(Isa::portable)->rescale;
  scaling.planes = {planes, channels + channel_slack};
  const bool in_doubles = is_tflite(request.options.rounding) &&
                          request.layer->shape.op == Operator::dense &&
                          request.options.multipliers == nullptr;
  if (in_doubles && fill_equal_rescales(request, planes, stage)) return;
  for (size_t channel = 0; channel < channels; ++channel)
    put_rescale(rescale_of_channel(request, channel, in_doubles, scaling.needs), planes + channel,
                scaling.planes.stride);
  ignore_sign_if_clamped(stage);
}

// A stage works without these, but more slowly.
template <bool has_options, bool may_give_floats>
void take_kernels(Isa isa, Stage& stage) {
  if constexpr (may_give_floats) {
    stage.float_tiles = float_tiles_for(isa);
    stage.write_floats = float_writer_for(isa);
    stage.write_transposed_floats = transposed_float_writer_for(isa);
  }
  if constexpr (has_options) {
    if (stage.fixed_point.rescale != nullptr)
      stage.fixed_point.rescale = fixed_point_stage_kernels_for(isa)->rescale;
    take_option_kernels(isa, stage);
  }
  stage.write_transposed_codes = transposed_writer_for<has_options>(isa, stage);
}

// Without options, their checks and the kernels that they bring need not be compiled. The same goes
// for the kernels of float output.
template <bool has_options, bool may_give_floats = true>
Fault make_layer_stage(const StageRequest& request, Block& block) {
  QK_TRY(check_packed(request.layer));
  const StageOptions& options = request.options;
  const size_t channels = request.layer->shape.outputs;
  LayerStage prepared{};
  [[maybe_unused]] Fusion fusion{};
  QK_TRY(check_stage_input(request.input, request.layer->shape));
  QK_TRY(begin_stage("output", request.type, request.output, request.activation, options.rounding,
                     prepared.stage));
  QK_TRY(check_bias(request.bias, channels, request.type));
  if constexpr (has_options) {
    QK_TRY(check_stage_options(request));
    QK_TRY(prepare_fusion(options, request.output, request.layer->isa, fusion, prepared.stage));
  }

  const StageOffsets at = stage_offsets(channels, options.rounding);
  QK_TRY(block.acquire("memory", at.total, options.memory));
  std::memset(block.at(), 0, at.total);
  prepared.bytes = at.total;
  prepared.fingerprint = request.layer->fingerprint;
  prepared.channels = channels;
  prepared.has_int32_bias = request.bias.size != 0 && request.bias.data.type == Type::int32;
  fill_channels(request, block, at, prepared);
  if constexpr (has_options) {
    if (is_fixed_point(options.rounding, request.type))
      fill_rescale_planes(request, block.at<std::int32_t>(at.rescale_planes), prepared.stage);
    if (options.residual != nullptr)
      prepared.residual_zero_point = options.residual->residual.zero_point;
    prepared.dynamic = options.dynamic;
    prepared.stage.fusion = new (block.at(at.fusion)) Fusion(fusion);
  }
  prepared.isa = request.layer->isa;
  prepared.for_other_sets = prepared.stage;
  take_kernels<has_options, may_give_floats>(prepared.isa, prepared.stage);
  new (block.at()) LayerStage(prepared);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
