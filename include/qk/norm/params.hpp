// The public types that describe a normalization.
#pragma once

#include <cstddef>

#include "qk/core/quantization.hpp"
#include "qk/core/views.hpp"
#include "qk/norm/row_quantization.hpp"

namespace qk {

struct NormParams {
  PerChannel<float> gain = 1.0F;  // By column, or in group_norm by channel.
  PerChannel<float> shift = 0.0F;
  float epsilon = 1e-5F;
  Quantization x{};  // Each of these counts only for an 8-bit tensor.
  Quantization y{};
  Quantization residual{};
};

// All are optional. The matrices have x's shape.
struct NormExtras {
  ConstMatrix residual{};  // Float or 8-bit. It is added to x first.
  Matrix sum{};            // Receives that sum as floats, for a pre-norm block's next residual.
  Matrix floats{};         // Beside an 8-bit y, receives the result before rotation and rounding.
  const RowQuantization* rows = nullptr;  // An 8-bit y takes a scale for each row, not params.y.
};

struct ChannelGroups {
  std::size_t count = 0;  // 0 makes each channel a group, which is instance normalization.
  int axis = 1;           // Of the channels: 1 for NCHW, and -1 for NHWC. Axis 0 is the batch.
};

}  // namespace qk
