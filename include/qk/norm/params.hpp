/// @file
/// The public types that describe a normalization.
#pragma once

#include <cstddef>

#include "qk/core/quantization.hpp"
#include "qk/core/views.hpp"
#include "qk/norm/row_quantization.hpp"

namespace qk {

/// For `layer_norm`, `rms_norm` and `group_norm`.
struct NormParams {
  PerChannel<float> gain = 1.0F;   ///< By column, or in `group_norm` by channel.
  PerChannel<float> shift = 0.0F;  ///< Likewise.
  float epsilon = 1e-5F;
  Quantization x{};         ///< Counts only if that tensor is 8-bit.
  Quantization y{};         ///< Likewise.
  Quantization residual{};  ///< Likewise.
};

/// What `layer_norm` and `rms_norm` can fuse. All are optional, and the matrices have x's shape.
struct NormExtras {
  ConstMatrix residual{};  ///< Float or 8-bit. It is added to x first.
  Matrix sum{};            ///< Receives that sum as floats, for a pre-norm block's next residual.
  /// Beside an 8-bit y, receives the result before rotation and rounding, for a post-norm block's
  /// next residual.
  Matrix floats{};
  /// An 8-bit y takes a scale for each row, in place of `NormParams::y`.
  const RowQuantization* rows = nullptr;
};

/// The groups of `group_norm`. Their count divides the channels.
struct ChannelGroups {
  std::size_t count = 0;  ///< 0 makes each channel a group, which is instance normalization.
  int axis = 1;           ///< Of the channels: 1 for NCHW, and -1 for NHWC. Axis 0 is the batch.
};

}  // namespace qk
