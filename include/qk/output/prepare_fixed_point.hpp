// The multipliers of a layer in the fixed-point roundings.
#pragma once

#include "qk/layer/layer.hpp"
#include "qk/output/fixed_point_kernels.hpp"
#include "qk/output/prepare.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct FixedRequest {
  const PackedLayer& layer;
  const ChannelQuantization& input;
  Rounding rounding;
  const ChannelFixedPoint* multipliers;  // Or null.
};

inline Rescale rescale_of_channel(const FixedRequest& request, size_t channel, OutputRule& rule) {
  const LayerShape& shape = request.layer.shape;
  RescaleNeeds& needs = rule.fixed.needs;
  const bool tflite = is_tflite(request.rounding);
  // TFLite's uint8 depthwise kernel rounds twice in either build.
  const bool depthwise = shape.op == Operator::conv && shape.groups > 1 && shape.group_inputs == 1;
  const Rounding rounding =
      tflite && depthwise && rule.type == Type::uint8 ? Rounding::tflite : request.rounding;
  if (request.multipliers != nullptr) {
    return rescale_by(of_channel(*request.multipliers, channel), rounding, needs);
  }
  const float input = request.input.scale[channel / shape.group_outputs];
  const float weight = request.layer.scales[channel];
  const double ratio = ratio_of_product(input, weight, rule.output_scale, rounding);
  return with_sign_of(weight,
                      tflite && shape.op == Operator::dense
                          ? rescale_in_double(ratio, needs)
                          : rescale_by(fixed_point_of(ratio), rounding, needs),
                      needs);
}

// A bias of zeros, and then the planes.
QK_INLINE size_t fixed_rule_values(size_t outputs) {
  return (1 + Rescale::fields) * (outputs + panel_width);
}

// Moves the bias and the scaling of a filled rule to its fixed-point part. `multipliers` are the
// rule's own, and `values` start as zeros.
inline void make_rule_fixed(const FixedRequest& request, float* multipliers, std::int32_t* values,
                            OutputRule& rule) {
  const size_t stride = request.layer.shape.outputs + panel_width;
  for (size_t channel = 0; channel < request.layer.shape.outputs; ++channel) {
    put_rescale(rescale_of_channel(request, channel, rule), values + stride + channel, stride);
    multipliers[channel] = 1.0F;
  }
  ignore_sign_if_clamped(rule);
  rule.fixed.rescale = fixed_output_kernels_for(request.layer.isa)->rescale;
  rule.fixed.planes = {values + stride, stride};
  rule.fixed.bias = rule.bias;
  rule.fixed.bias_can_overflow = rule.bias_can_overflow;
  rule.bias = values;
  rule.bias_can_overflow = false;
  rule.fits_int32 = true;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
