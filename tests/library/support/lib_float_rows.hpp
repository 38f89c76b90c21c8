// As lib.hpp, for the operators on rows of floats, and those that move data.
#pragma once

#include "qk/copy.hpp"
#include "qk/float_step.hpp"
#include "qk/masked_softmax.hpp"
#include "qk/norm.hpp"
#include "qk/quantize_rows.hpp"
#include "qk/remap.hpp"
#include "qk/rotary.hpp"

namespace qk::test::lib {

Status float_step(const ConstTensor& x, const Tensor& y, const FloatStep& step,
                  const Context& context = {});
Status float_step(const ConstTensor& x, const ConstTensor& operand, const Tensor& y,
                  const FloatStep& step, const Context& context = {});
StageStep stage_step(const FloatStep& step);
Status layer_norm(const ConstMatrix& x, const Matrix& y, const NormParams& params,
                  const Context& context = {}, const NormExtras& extras = {});
Status rms_norm(const ConstMatrix& x, const Matrix& y, const NormParams& params,
                const Context& context = {}, const NormExtras& extras = {});
Status group_norm(const ConstTensor& x, const Tensor& y, ChannelGroups groups,
                  const NormParams& params, const Context& context = {});
Status quantize_rows(const ConstMatrix& x, const Matrix& y, const RowQuantization& rows,
                     const Context& context = {});
Status rotate_rows(const ConstMatrix& x, const Matrix& y, std::size_t rotation);
Status quantize_weights(const ConstMatrix& weights, const Matrix& y, float* scales,
                        const QuantizeWeightsParams& params = {}, const Context& context = {});
Status masked_softmax(const ConstTensor& x, const Tensor& y, const MaskedSoftmaxParams& params = {},
                      const Context& context = {});
Status rotary_embedding(const ConstTensor& x, const Tensor& y, const RotaryParams& params,
                        const Context& context = {});
Status rotary_tables(const Matrix& cosines, const Matrix& sines,
                     const RotaryFrequencies& frequencies = {}, const Context& context = {});
Status copy(const ConstTensor& x, const Tensor& y, const Context& context = {});
Status remap(const ConstTensor& x, const Tensor& y, const RemapParams& params,
             const Context& context = {});

}  // namespace qk::test::lib
