// The arithmetic that turns scales and biases into a Stage.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/core/rescale.hpp"
#include "qk/output/stage.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE float weight_scale(float scale) { return is_zero_or_subnormal(scale) ? 0.0F : scale; }

QK_INLINE float finite_product(float a, float b) { return limit_magnitude(exact_multiply(a, b)); }

// The same steps as the kernels take when a call brings its own input scale.
QK_INLINE float multiplier_of(float input_scale, float weight_scale, float gain,
                              float output_scale) {
  return scale_ratio(finite_product(finite_product(input_scale, weight_scale), gain), output_scale);
}

inline Fault check_factors(const char* name, const PerChannel<float>& values, size_t channels,
                           float neutral, Type type) {
  if (values.size() != 1 && values.size() != channels) {
    return invalid(name, "has % values, and needs 1, or one for each of % output channels",
                   values.size(), channels);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_finite(values[i])) return invalid(name, "value % is NaN or infinite", i);
    if (type == Type::int32 && values[i] != neutral) {
      return invalid(name, "does not apply to int32 output");
    }
  }
  return {};
}

// The part of a stage that is the same for all channels.
inline Fault begin_stage(const char* name, Type type, Quantization output, Activation activation,
                         Rounding rounding, Stage& stage) {
  QK_TRY(check_rounding(rounding));
  if (type < Type::uint8 || type > Type::float32) return invalid(name, "unknown element type");
  QK_TRY(check_activation(activation));
  stage = {};
  stage.type = type;
  stage.output_scale = 1.0F;
  stage.float_low = float_bound(activation.min);
  stage.float_high = float_bound(activation.max);
  if (is_8_bit(type)) {
    QK_TRY(check_quantization(name, output, type));
    stage.output_scale = output.scale;
    stage.codes = output_codes(type, output, activation, rounding);
  } else if (type == Type::int32 &&
             !(is_unbounded(activation.min) && is_unbounded(activation.max))) {
    return invalid("activation", "does not apply to int32 output");
  }
  return {};
}

// Float and int32 outputs are the same in every rounding.
QK_INLINE bool is_fixed_point(Rounding rounding, Type type) {
  return rounding != Rounding::ort && is_8_bit(type);
}

inline Fault check_neutral(const char* name, const PerChannel<float>& values, float neutral) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != neutral) return unsupported(name, "has no place in a fixed-point rounding");
  }
  return {};
}

// A negative sum gives at most the zero point, whichever way its ties go.
QK_INLINE void ignore_sign_if_clamped(Stage& stage) {
  if (stage.codes.low >= stage.codes.zero) stage.fixed_point.needs.sign = false;
}

QK_INLINE double magnitude_of(float value) { return bits_as<float>(magnitude_bits(value)); }

// Whether sums up to `largest` in magnitude stay well inside int32 through the float steps.
QK_INLINE bool stays_small(std::int64_t largest, float multiplier, float offset, float slope) {
  const double size =
      static_cast<double>(largest) * magnitude_of(multiplier) + magnitude_of(offset);
  return size * greater(magnitude_of(slope), 1.0) < 0x1p30;
}

// What the float steps of one channel take.
struct ChannelFactors {
  std::int32_t bias;
  float multiplier;
  float offset;
};

// Quantizers give a channel that training has left dead a tiny scale, and so a bias at the limit of
// int32. That, or an offset in its place, would keep the whole stage from being plain. So if all
// sums up to `largest` in magnitude get one code, this gives plain factors for that code.
QK_NOINLINE ChannelFactors settle_constant(ChannelFactors given, std::int64_t largest,
                                           const OutputCodes& codes) {
  constexpr std::int32_t big_bias = 1 << 30;
  if (!stays_small(INT32_MAX, given.multiplier, given.offset, 1.0F)) return given;
  std::int32_t ends[2];
  for (size_t end = 0; end < 2; ++end) {
    const auto sum = static_cast<std::int32_t>(
        clamped<std::int64_t>(given.bias + (end == 0 ? -largest : largest), INT32_MIN, INT32_MAX));
    const float steps =
        exact_add(exact_multiply(static_cast<float>(sum), given.multiplier), given.offset);
    ends[end] = clamped(round_to_even(steps), codes.low - codes.zero, codes.high - codes.zero);
  }
  // The sums then move the result by at most 3/8 of a step.
  const bool settles = ends[0] == ends[1] && largest * greater(greater(ends[0], -ends[0]), 1) <=
                                                 std::int64_t{big_bias} / 8 * 3;
  return settles ? ChannelFactors{big_bias, static_cast<float>(ends[0]) * 0x1p-30F, 0.0F} : given;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
