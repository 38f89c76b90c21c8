#include "support/lib_float_rows.hpp"

namespace qk::test::lib {

Status float_step(const ConstTensor& x, const Tensor& y, const FloatStep& step,
                  const Context& context) {
  return qk::float_step(x, y, step, context);
}

Status float_step(const ConstTensor& x, const ConstTensor& operand, const Tensor& y,
                  const FloatStep& step, const Context& context) {
  return qk::float_step(x, operand, y, step, context);
}

StageStep stage_step(const FloatStep& step) { return qk::stage_step(step); }

Status layer_norm(const ConstMatrix& x, const Matrix& y, const NormParams& params,
                  const Context& context, const NormExtras& extras) {
  return qk::layer_norm(x, y, params, context, extras);
}

Status rms_norm(const ConstMatrix& x, const Matrix& y, const NormParams& params,
                const Context& context, const NormExtras& extras) {
  return qk::rms_norm(x, y, params, context, extras);
}

Status group_norm(const ConstTensor& x, const Tensor& y, ChannelGroups groups,
                  const NormParams& params, const Context& context) {
  return qk::group_norm(x, y, groups, params, context);
}

Status quantize_rows(const ConstMatrix& x, const Matrix& y, const RowQuantization& rows,
                     const Context& context) {
  return qk::quantize_rows(x, y, rows, context);
}

Status rotate_rows(const ConstMatrix& x, const Matrix& y, std::size_t rotation) {
  return qk::rotate_rows(x, y, rotation);
}

Status quantize_weights(const ConstMatrix& weights, const Matrix& y, float* scales,
                        const QuantizeWeightsParams& params, const Context& context) {
  return qk::quantize_weights(weights, y, scales, params, context);
}

Status masked_softmax(const ConstTensor& x, const Tensor& y, const MaskedSoftmaxParams& params,
                      const Context& context) {
  return qk::masked_softmax(x, y, params, context);
}

Status rotary_embedding(const ConstTensor& x, const Tensor& y, const RotaryParams& params,
                        const Context& context) {
  return qk::rotary_embedding(x, y, params, context);
}

Status rotary_tables(const Matrix& cosines, const Matrix& sines,
                     const RotaryFrequencies& frequencies, const Context& context) {
  return qk::rotary_tables(cosines, sines, frequencies, context);
}

Status copy(const ConstTensor& x, const Tensor& y, const Context& context) {
  return qk::copy(x, y, context);
}

Status remap(const ConstTensor& x, const Tensor& y, const RemapParams& params,
             const Context& context) {
  return qk::remap(x, y, params, context);
}

}  // namespace qk::test::lib
