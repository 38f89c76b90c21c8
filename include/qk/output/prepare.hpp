// The arithmetic that turns scales and biases into an OutputRule.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/core/rescale.hpp"
#include "qk/output/stage_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE float finite_product(float a, float b) { return limit_magnitude(exact_multiply(a, b)); }

// The same steps as the kernels take when a call brings its own input scale.
QK_INLINE float multiplier_of(float input_scale, float weight_scale, float gain,
                              float output_scale) {
  return scale_ratio(finite_product(finite_product(input_scale, weight_scale), gain), output_scale);
}

inline Fault check_factors(const char* name, const PerChannel<float>& values, size_t channels,
                           float neutral, Type type) {
  if (values.size() != 1 && values.size() != channels) {
    return invalid(name, "needs one value, or one for each output channel");
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_finite(values[i])) return invalid(name, "is NaN or infinite");
    if (type == Type::int32 && values[i] != neutral) {
      return invalid(name, "does not apply to int32 output");
    }
  }
  return {};
}

// The part of a rule that is the same for all channels.
inline Fault begin_rule(const char* name, Type type, Quantization output, Activation activation,
                        Rounding rounding, OutputRule& rule) {
  QK_TRY(check_rounding(rounding));
  if (type < Type::uint8 || type > Type::float32) return invalid(name, "unknown element type");
  QK_TRY(check_activation(activation));
  rule = {};
  rule.type = type;
  rule.output_scale = 1.0F;
  rule.float_low = float_bound(activation.min);
  rule.float_high = float_bound(activation.max);
  if (is_8_bit(type)) {
    QK_TRY(check_quantization(name, output, type));
    rule.output_scale = output.scale;
    rule.codes = output_codes(type, output, activation, rounding);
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
QK_INLINE void ignore_sign_if_clamped(OutputRule& rule) {
  if (rule.codes.low >= rule.codes.zero) rule.fixed.needs.sign = false;
}

// Whether sums up to `largest` in magnitude stay well inside int32 once they are scaled.
QK_INLINE bool stays_small(std::int64_t largest, float multiplier, float offset) {
  const double size = static_cast<double>(largest) * bits_as<float>(magnitude_bits(multiplier)) +
                      bits_as<float>(magnitude_bits(offset));
  return size < 0x1p30;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
