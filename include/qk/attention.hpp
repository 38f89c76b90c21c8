/// @file
/// Attention on floats, fused, in memory that is linear in the length.
#pragma once

#include <cstddef>

#include "qk/attention/float_attention.hpp"
#include "qk/attention_params.hpp"
#include "qk/isa.hpp"

namespace qk {
inline namespace QK_BUILD {

/// The bytes of `Context::workspace` that `attention` needs for k and v of these shapes. Also
/// enough for smaller shapes and fewer workers, and for any queries.
/// @snippet attention.cpp attention
inline Result<std::size_t> attention_workspace_size(const Dims& k_shape, const Dims& v_shape,
                                                    std::size_t concurrency = 1);

/// `y = softmax(q * k^T * scale + mask) * v`, with all tensors float32. q is
/// `[batch, heads, queries, head size]`, and `AttentionParams` gives the shapes of the others. A
/// query's result depends only on that query, and on the keys and values that it sees.
/// @snippet attention.cpp attention
inline Status attention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v,
                        const Tensor& y, const AttentionParams& params,
                        const Context& context = {});

inline Result<std::size_t> attention_workspace_size(const Dims& k_shape, const Dims& v_shape,
                                                    std::size_t concurrency) {
  detail::KeyValueShape kv{};
  QK_TRY(detail::key_value_sizes(k_shape, v_shape, kv));
  return detail::workspace_size(detail::float_attention_scratch(kv).total, concurrency);
}

inline Status attention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v,
                        const Tensor& y, const AttentionParams& params, const Context& context) {
  using namespace detail;
  QK_TRY(check_float("q", q.data.type));
  QK_TRY(check_float("k", k.data.type));
  QK_TRY(check_float("v", v.data.type));
  QK_TRY(check_float("y", y.data.type));
  TensorAttention call{};
  QK_TRY(begin_attention(q, k, v, y, params, context, call));
  if (call.mask.rank != 0) QK_TRY(check_float("mask", call.mask.type));
  const Isa isa = active_isa();
  return attend_by_blocks(call, float_attention_rows,
                          (call.kv.key_size + call.kv.value_size) / 2 + 12,
                          float_attention_scratch(call.kv).total, context,
                          [&](Byte* scratch) { return FloatAttentionWorker(call, isa, scratch); });
}

}  // namespace QK_BUILD
}  // namespace qk
