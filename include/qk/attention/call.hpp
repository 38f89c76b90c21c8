// The checked arguments of any form of attention.
#pragma once

#include <cstdint>

#include "qk/attention_params.hpp"
#include "qk/core/block.hpp"
#include "qk/core/checks.hpp"
#include "qk/core/float_views.hpp"
#include "qk/core/parallel.hpp"
#include "qk/core/plane.hpp"
#include "qk/core/quiet_floats.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// After batch_axis.
enum AttentionAxis : size_t { head_axis = 1, token_axis, value_axis };

// A head of one batch entry.
struct Head {
  size_t entry;
  size_t index;
};

QK_INLINE Plane plane_of(const Strided& view, Head head, size_t first_token = 0) {
  if (view.elements == 0) return {nullptr, 0, 0};
  return {address_in(view, {head.entry, head.index, first_token}), view.strides[token_axis],
          view.shape[value_axis] == 1 ? size_of(view.type) : view.strides[value_axis]};
}

struct KeyValueShape {
  size_t batch;
  size_t heads;
  size_t keys;
  size_t key_size;
  size_t value_size;
};

struct AttentionCall {
  Strided q;  // Every view has four axes.
  Strided y;
  Strided mask;  // It has no elements if there is none.
  Strided key_counts;
  KeyValueShape kv;
  float scale;
  bool causal;

  [[nodiscard]] QK_INLINE size_t heads() const { return q.shape[head_axis]; }
  [[nodiscard]] QK_INLINE size_t queries() const { return q.shape[token_axis]; }
  [[nodiscard]] QK_INLINE size_t group() const { return heads() / kv.heads; }

  // How many keys, from the first, a query sees. It is never fewer for a later query.
  [[nodiscard]] QK_INLINE size_t visible(size_t entry, size_t query) const {
    const size_t count = key_counts.elements == 0
                             ? kv.keys
                             : static_cast<size_t>(read_int32(key_counts.data + 4 * entry));
    const size_t later = causal ? queries() - 1 - query : 0;
    return lesser(count, kv.keys - lesser(kv.keys, later));
  }
};

inline Fault check_heads_rank(const char* name, size_t rank) {
  if (rank == 3 || rank == 4) return {};
  return invalid(name, "rank is %, and must be 4, or 3 without a batch", rank);
}

inline Fault resolve_heads(const char* name, const ConstTensor& tensor, Strided& view) {
  QK_TRY(check_heads_rank(name, tensor.shape.size()));
  QK_TRY(resolve(name, tensor, view));
  if (view.rank == 3) {
    const Strided batched{nullptr, view.type, 4, {1, view.shape[0], view.shape[1], view.shape[2]},
                          {},      0,         0};
    stretch(view, batched);
  }
  return {};
}

inline Fault check_heads_shape(const char* name, const Strided& view, const size_t (&expected)[4]) {
  constexpr const char* reasons[] = {"has a batch of %, and needs %", "has % heads, and needs %",
                                     "has % tokens, and needs %",
                                     "its heads have size %, and need %"};
  for (size_t axis = 0; axis < 4; ++axis) {
    if (view.shape[axis] != expected[axis])
      return invalid(name, reasons[axis], view.shape[axis], expected[axis]);
  }
  return {};
}

inline Fault resolve_mask(const ConstTensor& mask, AttentionCall& call) {
  if (mask.data.address == nullptr && mask.shape.size() == 0) return {};
  Strided& view = call.mask;
  QK_TRY(resolve("mask", mask, view));
  if (view.rank > 4) return invalid("mask", "rank is %, and must be at most 4", view.rank);
  Strided scores = call.q;
  scores.shape[value_axis] = call.kv.keys;
  for (size_t axis = 0; axis < view.rank; ++axis) {
    const size_t length = scores.shape[axis + 4 - view.rank];
    if (view.shape[axis] == 1 || view.shape[axis] == length) continue;
    return invalid("mask", "axis % has length %, and needs 1 or %", axis, view.shape[axis], length);
  }
  stretch(view, scores);
  return {};
}

// All but the types. `call` starts out zeroed.
inline Fault begin_attention(const ConstTensor& q, const KeyValueShape& kv, const Tensor& y,
                             const AttentionParams& params, const Context& context,
                             AttentionCall& call) {
  QK_TRY(resolve_heads("q", q, call.q));
  QK_TRY(resolve_heads("y", y, call.y));
  call.kv = kv;
  call.scale = params.scale;
  call.causal = params.causal;
  if (kv.heads == 0 ? call.heads() != 0 : call.heads() % kv.heads != 0)
    return invalid("q", "has % heads, which is no multiple of the % key-value heads", call.heads(),
                   kv.heads);
  QK_TRY(check_heads_shape("q", call.q, {kv.batch, call.heads(), call.queries(), kv.key_size}));
  QK_TRY(check_heads_shape("y", call.y, {kv.batch, call.heads(), call.queries(), kv.value_size}));
  QK_TRY(check_scale("scale", params.scale, AllowedScales::finite));
  QK_TRY(resolve_mask(params.mask, call));
  QK_TRY(resolve("key_counts",
                 ConstTensor{params.key_counts, {params.key_counts != nullptr ? kv.batch : 0}},
                 call.key_counts));
  for (size_t entry = 0; params.key_counts != nullptr && entry < kv.batch; ++entry) {
    const std::int32_t count = read_int32(params.key_counts + entry);
    if (count >= 0 && static_cast<size_t>(count) <= kv.keys) continue;
    return invalid("key_counts", "entry % is %, and there are % keys", entry, count, kv.keys);
  }
  QK_TRY(check_contiguous_rows("y", call.y));
  return check_output_apart(call.y, {&call.q, &call.mask, &call.key_counts}, context);
}

// Attention whose keys and values are tensors.
struct TensorAttention : AttentionCall {
  Strided k;
  Strided v;
};

inline Fault begin_attention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v,
                             const Tensor& y, const AttentionParams& params, const Context& context,
                             TensorAttention& call) {
  QK_TRY(resolve_heads("k", k, call.k));
  QK_TRY(resolve_heads("v", v, call.v));
  const size_t* const shape = call.k.shape;
  const KeyValueShape kv{shape[batch_axis], shape[head_axis], shape[token_axis], shape[value_axis],
                         call.v.shape[value_axis]};
  QK_TRY(check_heads_shape("v", call.v, {kv.batch, kv.heads, kv.keys, kv.value_size}));
  QK_TRY(begin_attention(q, kv, y, params, context, call));
  return check_output_apart(call.y, {&call.k, &call.v}, context);
}

// For the size of a workspace, which depends on neither the batch nor the heads.
inline Fault key_value_sizes(const Dims& k, const Dims& v, KeyValueShape& kv) {
  QK_TRY(check_heads_rank("k", k.size()));
  QK_TRY(check_heads_rank("v", v.size()));
  kv = {1, 1, k[k.size() - 2], k[k.size() - 1], v[v.size() - 1]};
  if (greater(kv.keys, kv.key_size) >= too_large) return invalid("k", "its size overflows");
  return kv.value_size >= too_large ? invalid("v", "its size overflows") : Fault{};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
