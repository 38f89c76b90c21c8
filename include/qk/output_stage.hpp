// What happens to a layer's exact sums: bias, scaling, activation, rounding, and fused operators.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>

#include "qk/core/lookup_table.hpp"
#include "qk/elementwise/fixed_add.hpp"
#include "qk/layer/call.hpp"
#include "qk/output/fusion_kernels.hpp"
#include "qk/output/prepare.hpp"
#include "qk/output/prepare_fixed_point.hpp"
#include "qk/weights.hpp"

namespace qk {

// One value per output channel, or none. An int32 bias is at the scale of input times weight, and
// is added with saturation. A float bias is in real units.
struct Bias {
  ConstPointer data;
  std::size_t size = 0;

  QK_INLINE Bias() = default;
  QK_INLINE Bias(ConstPointer values QK_VIEWED, std::size_t count) : data(values), size(count) {}
  template <class T, std::size_t count>
  QK_INLINE Bias(QK_VIEWED const T (&values)[count]) : Bias(&values[0], count) {}
  template <class Container, class = typename Container::value_type, detail::IfOwner<Container> = 0>
  QK_INLINE Bias(const Container& values QK_VIEWED) : Bias(values.data(), values.size()) {}
  template <class Span, class = typename Span::value_type, detail::IfView<Span> = 0>
  QK_INLINE Bias(const Span& values) : Bias(values.data(), values.size()) {}
  template <class Container, class = detail::IfTemporaryOf<Container, void>>
  QK_DANGLES QK_INLINE Bias& operator=(Container&& values) {
    *this = Bias(values);
    return *this;
  }
};

// y = qadd(the layer's result, a tensor given with each call), byte for byte.
struct ResidualAdd {
  Quantization residual{};
  Quantization sum{};
  Activation activation{};                        // After the add.
  bool residual_first = false;                    // The order of qadd's operands can decide a tie.
  const BinaryFixedPoint* multipliers = nullptr;  // As qadd takes them.
};

// In the order that they apply. Everything is copied. For 8-bit output, a fixed-point rounding
// takes no float bias, gain, shift or slope.
struct StageOptions {
  Rounding rounding = Rounding::ort;
  const ChannelFixedPoint* multipliers = nullptr;  // In place of the three scales.
  PerChannel<float> gain =
      1.0F;  // real = gain * (sum + bias) + shift, as in a batch normalization.
  PerChannel<float> shift = 0.0F;
  PerChannel<float> slope = 1.0F;      // For negative values, as in PRelu. Before the activation.
  const LookupTable* table = nullptr;  // After rounding. Both of its types are y's.
  const ResidualAdd* residual = nullptr;
  Memory memory{};  // At least output_stage_size(). It must outlive the stage.
};

// Immutable, and good only for the weights that it was made for.
class OutputStage {
 public:
  QK_INLINE OutputStage() = default;
  QK_INLINE explicit OutputStage(detail::Block block)
      : block_(static_cast<detail::Block&&>(block)) {}
  QK_INLINE OutputStage(OutputStage&&) noexcept = default;
  QK_INLINE OutputStage& operator=(OutputStage&&) noexcept = default;
  QK_INLINE ~OutputStage() = default;

  // Not public API. Null if empty.
  [[nodiscard]] QK_INLINE const detail::PreparedStage* detail_stage() const {
    return block_.at<const detail::PreparedStage>();
  }

 private:
  detail::Block block_;
};

namespace detail {
inline namespace QK_BUILD {

struct StageRequest {
  const PackedLayer& layer;
  const ChannelQuantization& input;
  Quantization output{};
  const Bias& bias;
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
  size_t table;
  size_t fixed;
  size_t total;
};

inline StageOffsets stage_offsets(size_t outputs, Rounding rounding) {
  Carver carver{};
  carver.take<PreparedStage>(1);
  const auto array = [&] { return carver.take<float>(outputs + panel_width); };
  return {array(),
          array(),
          array(),
          array(),
          array(),
          array(),
          array(),
          carver.take<Byte>(256),
          carver.take<std::int32_t>(rounding == Rounding::ort ? 0 : fixed_rule_values(outputs)),
          carver.size};
}

inline Fault check_bias(const Bias& bias, size_t channels, Type type) {
  if (bias.size == 0) return {};
  if (bias.size != channels) return invalid("bias", "needs one value for each output channel");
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

inline BinaryParams residual_params(const StageRequest& request) {
  const StageOptions& options = request.options;
  const ResidualAdd& add = *options.residual;
  const Quantization own = options.table != nullptr ? options.table->y : request.output;
  return {add.residual_first ? add.residual : own,
          add.residual_first ? own : add.residual,
          add.sum,
          add.activation,
          options.rounding,
          add.multipliers};
}

// The stage's memory is cleared before anything is copied into it.
inline Fault check_stage_memory(const StageRequest& request) {
  const StageOptions& options = request.options;
  if (options.memory.data == nullptr) return {};
  if (holds_weights(options.memory, request.layer))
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

inline Fault prepare_fusion(const StageRequest& request, PreparedStage& stage) {
  const LookupTable* table = request.options.table;
  const ResidualAdd* add = request.options.residual;
  const Type type = stage.rule.type;
  if (table != nullptr && (!is_8_bit(type) || table->x_type != type || table->y_type != type)) {
    return invalid("table", "both of its types must be the output's, which must be 8-bit");
  }
  if (table != nullptr || add != nullptr) stage.rule.fused_kernels_for = fused_output_kernels_for;
  if (add == nullptr) return {};
  QK_TRY(check_quantization("residual", add->sum, type));
  QK_TRY(check_quantization("residual", add->residual,
                            add->residual.zero_point < 0 ? Type::int8 : Type::uint8));
  QK_TRY(check_activation(add->activation));
  if (table != nullptr) QK_TRY(check_quantization("table", table->y, type));
  stage.rule.has_residual = true;
  stage.rule.residual_first = add->residual_first;
  stage.residual_zero_point = add->residual.zero_point;
  if (request.options.rounding != Rounding::ort) return {};
  const BinaryParams params = residual_params(request);
  stage.rule.residual_factors =
      add_factors(params.a, params.b, false, false, type, params.y, params.activation);
  return {};
}

inline Fault prepare_fixed_point(const StageRequest& request, PreparedStage& stage) {
  const StageOptions& options = request.options;
  const Type type = stage.rule.type;
  QK_TRY(
      check_multipliers(options.multipliers, request.layer.shape.outputs, options.rounding, type));
  if (options.residual != nullptr &&
      (options.rounding != Rounding::ort || options.residual->multipliers != nullptr)) {
    QK_TRY(
        prepare_fixed_add("residual", residual_params(request), false, type, stage.fixed_residual));
    stage.rule.fixed.add = fixed_add_kernels_for(request.layer.isa)->add;
  }
  if (!is_fixed_point(options.rounding, type)) return {};
  if (request.bias.size != 0 && request.bias.data.type != Type::int32) {
    return unsupported("bias", "must be int32 in a fixed-point rounding");
  }
  QK_TRY(check_neutral("gain", options.gain, 1.0F));
  QK_TRY(check_neutral("shift", options.shift, 0.0F));
  return check_neutral("slope", options.slope, 1.0F);
}

inline void fill_channels(const StageRequest& request, const Block& block, const StageOffsets& at,
                          PreparedStage& stage) {
  const PackedLayer& layer = request.layer;
  const StageOptions& options = request.options;
  const bool has_float_bias = request.bias.size != 0 && !stage.has_int32_bias;
  OutputRule& rule = stage.rule;
  rule.fits_int32 = true;
  for (size_t channel = 0; channel < layer.shape.outputs; ++channel) {
    const size_t input = channel / layer.shape.group_outputs;
    const std::int32_t bias =
        stage.has_int32_bias ? static_cast<const std::int32_t*>(request.bias.data.address)[channel]
                             : 0;
    const float real_bias =
        has_float_bias ? static_cast<const float*>(request.bias.data.address)[channel] : 0.0F;
    const float gain = options.gain[channel];
    const float multiplier =
        multiplier_of(request.input.scale[input], layer.scales[channel], gain, rule.output_scale);
    const float offset = scale_ratio(
        limit_magnitude(exact_add(exact_multiply(real_bias, gain), options.shift[channel])),
        rule.output_scale);
    const std::int32_t zero_point = request.input.zero_point[input];
    block.at<std::int32_t>(at.bias)[channel] = bias;
    block.at<float>(at.multipliers)[channel] = multiplier;
    block.at<float>(at.offsets)[channel] = offset;
    block.at<float>(at.slopes)[channel] = options.slope[channel];
    block.at<float>(at.weight_scales)[channel] = layer.scales[channel];
    block.at<float>(at.gains)[channel] = gain;
    block.at<std::int32_t>(at.input_zero_points)[channel] = zero_point;

    const std::int64_t largest =
        layer.largest_sum + greater<std::int64_t>(bias, -std::int64_t{bias});
    rule.bias_can_overflow = rule.bias_can_overflow || largest > INT32_MAX;
    rule.fits_int32 = rule.fits_int32 && stays_small(largest, multiplier, offset);
    rule.has_offsets = rule.has_offsets || !is_zero(offset);
    if (!is_one(options.slope[channel])) rule.slopes = block.at<float>(at.slopes);
    stage.lowest_input_zero_point = lesser(stage.lowest_input_zero_point, zero_point);
    stage.highest_input_zero_point = greater(stage.highest_input_zero_point, zero_point);
  }
  rule.bias = block.at<std::int32_t>(at.bias);
  rule.multipliers = block.at<float>(at.multipliers);
  rule.offsets = block.at<float>(at.offsets);
  rule.weight_scales = block.at<float>(at.weight_scales);
  rule.gains = block.at<float>(at.gains);
  stage.input_zero_points = block.at<std::int32_t>(at.input_zero_points);
}

// Without options, their checks and the kernels that they bring need not be compiled.
template <bool has_options>
Result<OutputStage> make_stage(Type type, const PackedWeights& weights,
                               const ChannelQuantization& input, Quantization output,
                               const Bias& bias, Activation activation,
                               const StageOptions& options) {
  QK_TRY(check_packed(weights.detail_layer()));
  const StageRequest request{*weights.detail_layer(), input, output, bias, options};
  const size_t channels = request.layer.shape.outputs;
  PreparedStage stage{};
  QK_TRY(check_stage_input(request.input, request.layer.shape));
  QK_TRY(begin_rule("output", type, request.output, activation, options.rounding, stage.rule));
  QK_TRY(check_bias(request.bias, channels, type));
  if constexpr (has_options) {
    QK_TRY(check_factors("gain", options.gain, channels, 1.0F, type));
    QK_TRY(check_factors("shift", options.shift, channels, 0.0F, type));
    QK_TRY(check_factors("slope", options.slope, channels, 1.0F, type));
    QK_TRY(prepare_fusion(request, stage));
    QK_TRY(prepare_fixed_point(request, stage));
    QK_TRY(check_stage_memory(request));
  }

  Block block;
  const StageOffsets at = stage_offsets(channels, options.rounding);
  QK_TRY(block.acquire("memory", at.total, options.memory));
  std::memset(block.at(), 0, at.total);
  stage.bytes = at.total;
  stage.fingerprint = request.layer.fingerprint;
  stage.has_int32_bias = request.bias.size != 0 && request.bias.data.type == Type::int32;
  fill_channels(request, block, at, stage);
  if constexpr (has_options) {
    if (is_fixed_point(options.rounding, type)) {
      make_rule_fixed({request.layer, input, options.rounding, options.multipliers},
                      block.at<float>(at.multipliers), block.at<std::int32_t>(at.fixed),
                      stage.rule);
    }
  }
  if (options.table != nullptr) {
    std::memcpy(block.at(at.table), options.table->bytes, sizeof options.table->bytes);
    stage.rule.table = block.at(at.table);
  }
  auto* kept = new (block.at()) PreparedStage(stage);
  kept->rule.fixed.residual = &kept->fixed_residual;
  return OutputStage(static_cast<Block&&>(block));
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline std::size_t output_stage_size(const PackedWeights& weights,
                                     const StageOptions& options = {}) {
  return detail::Block::size_for(
      detail::stage_offsets(weights.output_channels(), options.rounding).total);
}

// Prepares output of `type`:
//   int8, uint8   requantized to `output`.
//   float32       in real units; `output` is ignored, and there is no table or residual.
//   int32         the sums plus an int32 bias, and nothing else.
// `input` is per tensor, or per input channel for a depthwise convolution.
inline Result<OutputStage> output_stage(Type type, const PackedWeights& weights,
                                        const ChannelQuantization& input, Quantization output,
                                        Bias bias, Activation activation,
                                        const StageOptions& options) {
  return detail::make_stage<true>(type, weights, input, output, bias, activation, options);
}

inline Result<OutputStage> output_stage(Type type, const PackedWeights& weights,
                                        const ChannelQuantization& input, Quantization output,
                                        Bias bias = {}, Activation activation = {}) {
  return detail::make_stage<false>(type, weights, input, output, bias, activation, {});
}

template <class Out>
Result<OutputStage> output_stage(const PackedWeights& weights, const ChannelQuantization& input,
                                 Quantization output, Bias bias, Activation activation,
                                 const StageOptions& options) {
  return output_stage(type_of<Out>, weights, input, output, bias, activation, options);
}

template <class Out>
Result<OutputStage> output_stage(const PackedWeights& weights, const ChannelQuantization& input,
                                 Quantization output, Bias bias = {}, Activation activation = {}) {
  return output_stage(type_of<Out>, weights, input, output, bias, activation);
}

}  // namespace QK_BUILD
}  // namespace qk
