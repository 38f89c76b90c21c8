// The operators on rows of floats. With a null `context`, qk's scalar reference runs instead.
//
//   float_step, the norms but group_norm, row_codes, quantize_weights   `batch` rows of channels
//   group_norm                                                          an image, in `groups`
//   masked_softmax, rotary                                     [batch, heads, tokens, channels]
#pragma once

#include "problem.hpp"
#include "qk/core/context.hpp"
#include "qk/core/float_step.hpp"

namespace bench {

qk::FloatStep float_step_of(Step step);

void run_float_step(const Problem& p, const qk::ConstTensor& x, const qk::Tensor& y,
                    const qk::Context* context);
void run_float_rows(const Problem& p, Bytes& output, const qk::Context* context);

}  // namespace bench
