/// @file
/// Layer, RMS, group and instance normalization.
///
/// x and y are each float32, int8 or uint8, and an output may be an input itself if their elements
/// have one size.
#pragma once

#include "qk/isa.hpp"
#include "qk/norm/group_norm.hpp"
#include "qk/norm/params.hpp"
#include "qk/norm/row_norm.hpp"

namespace qk {
inline namespace QK_BUILD {

/// In each row, `y = (x - mean) / sqrt(variance + epsilon) * gain + shift`. x and y are
/// `[rows, columns]`.
/// @snippet transformers.cpp layer_norm
inline Status layer_norm(const ConstMatrix& x, const Matrix& y, const NormParams& params,
                         const Context& context = {}, const NormExtras& extras = {}) {
  return detail::normalize_matrix(true, x, y, params, extras, active_isa(), context);
}

/// In each row, `y = x / sqrt(mean of the squares + epsilon) * gain + shift`. x and y are
/// `[rows, columns]`.
/// @snippet transformers.cpp rms_norm
inline Status rms_norm(const ConstMatrix& x, const Matrix& y, const NormParams& params,
                       const Context& context = {}, const NormExtras& extras = {}) {
  return detail::normalize_matrix(false, x, y, params, extras, active_isa(), context);
}

/// As `layer_norm`, over each group of channels of each image. x and y have one shape, with the
/// batch on axis 0, the channels on `groups.axis`, and any number of other axes.
/// @snippet transformers.cpp group_norm
inline Status group_norm(const ConstTensor& x, const Tensor& y, ChannelGroups groups,
                         const NormParams& params, const Context& context = {}) {
  return detail::normalize_groups(x, y, groups, params, active_isa(), context);
}

}  // namespace QK_BUILD
}  // namespace qk
