// The output stage: from a layer's integer sum to an element of its output.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "qk/output_stage.hpp"
#include "qk/reference/arithmetic.hpp"
#include "qk/reference/binary.hpp"
#include "qk/reference/elements.hpp"
#include "qk/reference/fixed_point.hpp"
#include "qk/reference/float_step.hpp"

namespace qk::detail::reference {

// The arguments of qk::output_stage. The type is y's.
struct Stage {
  ChannelQuantization input{};
  Quantization output{};
  Bias bias{};
  Activation activation{};
  StageOptions options{};
};

inline bool takes_residual(const Stage& stage) {
  return stage.options.residual != nullptr ||
         stage.options.float_step.step.combine != FloatCombine::none;
}

// TFLite's operators differ in how they scale their sums.
enum class LayerKind { dense, matmul, conv, depthwise };

// The stage of one output channel, for one input scale.
class ChannelStage {
 public:
  ChannelStage(const Stage& stage, LayerKind kind, Type type, std::size_t channel,
               float input_scale, float scale)
      : stage_(&stage), slope_(stage.options.slope[channel]), rounding_(stage.options.rounding) {
    float real_bias = 0.0F;
    if (stage.bias.size != 0 && stage.bias.data.type == Type::int32) {
      integer_bias_ = read_code(stage.bias.data, channel);
    } else if (stage.bias.size != 0) {
      real_bias = read_as<float>(stage.bias.data.address, channel);
    }
    const float gain = stage.options.gain[channel];
    multiplier_ = limited(limited(input_scale * weight_scale(scale)) * gain);
    offset_ = limited(f32(real_bias * gain) + stage.options.shift[channel]);
    if (type == Type::int8 || type == Type::uint8) {
      multiplier_ = limited(multiplier_ / stage.output.scale);
      offset_ = limited(offset_ / stage.output.scale);
      range_ = allowed_codes(type, stage.output, stage.activation, rounding_);
      if (rounding_ != Rounding::ort)
        choose_fixed_point(kind, type, channel, input_scale, weight_scale(scale));
    }
  }

  // `residual` is a code, or the bits of a float, if the stage takes one.
  void write(std::int32_t sum, std::int32_t residual, Pointer y, std::size_t offset) const {
    using Limits = std::numeric_limits<std::int32_t>;
    const auto acc = static_cast<std::int32_t>(std::clamp<std::int64_t>(
        std::int64_t{sum} + integer_bias_, (Limits::min)(), (Limits::max)()));
    if (y.type == Type::int32) return write_code(y, offset, acc);

    float value = f32(f32(static_cast<float>(acc) * multiplier_) + offset_);
    if (std::isinf(value) && has_slopes()) value = limited(value);
    if (value < 0.0F) value = f32(value * slope_);
    if (y.type == Type::float32) {
      return write_as(
          y.address, offset,
          step_value(stage_->options.float_step.step, clamp_real(value, stage_->activation),
                     read_as<float>(&residual, 0)));
    }

    std::int32_t code = round_to_code(value, stage_->output.zero_point, range_);
    if (rounding_ != Rounding::ort) {
      const std::int32_t signed_acc = negates_ ? -(std::max)(acc, -(Limits::max)()) : acc;
      const std::int64_t steps =
          in_double_ ? times_in_double(signed_acc, ratio_) : times(signed_acc, fixed_, rounding_);
      code = saturated(steps + stage_->output.zero_point, range_);
    }
    Quantization meaning = stage_->output;
    if (const LookupTable* table = stage_->options.table) {
      code = read_code({table->bytes, y.type}, static_cast<std::uint8_t>(code));
      meaning = table->y;
    }
    if (const ResidualAdd* add = stage_->options.residual) {
      BinaryParams params{
          meaning,         add->residual, add->sum, add->activation, stage_->options.rounding,
          add->multipliers};
      if (add->residual_first) {
        std::swap(params.a, params.b);
        std::swap(code, residual);
      }
      code = signed_sum(code, residual, 1, false, params,
                        allowed_codes(y.type, add->sum, add->activation, params.rounding));
    }
    write_code(y, offset, code);
  }

 private:
  void choose_fixed_point(LayerKind kind, Type type, std::size_t channel, float input_scale,
                          float scale) {
    const ChannelFixedPoint* given = stage_->options.multipliers;
    const bool tflite = of_tflite(rounding_);
    negates_ = scale < 0.0F && given == nullptr;
    ratio_ = product_ratio(input_scale, std::abs(scale), stage_->output.scale, rounding_);
    fixed_ = given_or(given, channel, ratio_);
    in_double_ = tflite && kind == LayerKind::dense && given == nullptr;
    if (tflite && kind == LayerKind::depthwise && type == Type::uint8) rounding_ = Rounding::tflite;
  }

  [[nodiscard]] bool has_slopes() const {
    const PerChannel<float>& slopes = stage_->options.slope;
    return std::any_of(slopes.data(), slopes.data() + slopes.size(),
                       [](float slope) { return slope != 1.0F; });
  }

  const Stage* stage_;
  float slope_;
  Rounding rounding_;
  bool in_double_ = false;
  bool negates_ = false;
  double ratio_ = 0.0;
  FixedPoint fixed_{};
  float multiplier_ = 0.0F;
  float offset_ = 0.0F;
  std::int32_t integer_bias_ = 0;
  CodeRange range_{};
};

}  // namespace qk::detail::reference
