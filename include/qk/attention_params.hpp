/// @file
/// What every form of attention shares.
#pragma once

#include <cstdint>

#include "qk/core/views.hpp"

namespace qk {

/// `y = softmax(q * k^T * scale + mask) * v`, where the tensors are
///
///     q  [batch, heads,           queries, head size]
///     k  [batch, key-value heads, keys,    head size]
///     v  [batch, key-value heads, keys,    value size]
///     y  [batch, heads,           queries, value size]
///
/// and all may leave out the batch axis. Any strides will do, so heads can be views into the rows
/// of a projection, but y's last axis has stride 1. With fewer key-value heads than heads, each
/// serves that many heads in a row.
///
/// `causal` and `key_counts` hide keys: whatever those hold has no effect, NaN included. A query
/// that sees no key, or whose mask is minus infinity throughout, gives real zeros.
struct AttentionParams {
  float scale = 1.0F;  ///< Multiplies the scores. Usually `1 / sqrt(head size)`.
  /// The queries are the last tokens, so query i sees the keys up to `i + keys - queries`.
  bool causal = false;
  /// If not null, one for each batch entry. The keys from there on are padding.
  const std::int32_t* key_counts = nullptr;
  /// If its data is not null, it broadcasts to `[batch, heads, queries, keys]`. It is float32, or
  /// in `qattention` also 8-bit.
  ConstTensor mask{};
};

}  // namespace qk
