/// @file
/// Attention on static 8-bit operands, fused, with the bytes of the separate operators.
#pragma once

#include <cstddef>

#include "qk/attention/static_attention.hpp"
#include "qk/attention_params.hpp"
#include "qk/isa.hpp"

namespace qk {

/// The type of a tensor between two steps of `qattention`. A float32 one has no quantization.
struct AttentionIntermediate {
  Type type = Type::float32;
  Quantization quantization{};
};

/// Quantizers differ in which of attention's tensors they quantize, so most steps are optional:
///
/// 1. `qmatmul` of q and k, with `gain`. It gives `scores`, in float32 or 8 bits.
/// 2. `qlookup` if there is a `table`, as for a quantized multiply by a scale.
/// 3. `qadd` of the mask, if that is 8-bit. It gives `masked_scores`.
/// 4. A softmax gives `probabilities`. With `integer_softmax` it is `qsoftmax`. Otherwise it is
///    `dequantize` if need be, `masked_softmax` with the scale and a float mask, and `quantize`.
/// 5. `qmatmul` with v. It gives y.
struct QAttentionParams {
  Quantization q{};
  Quantization k{};
  Quantization v{};
  Quantization y{};  ///< For 8-bit output.
  AttentionParams attention{};
  AttentionIntermediate probabilities{Type::uint8, {1.0F / 255, 0}};  ///< 8-bit.
  AttentionIntermediate scores{};
  float gain = 1.0F;
  const LookupTable* table = nullptr;     ///< For 8-bit scores.
  Quantization mask{};                    ///< For an 8-bit mask, which needs 8-bit scores.
  AttentionIntermediate masked_scores{};  ///< The 8-bit sum of the scores and such a mask.
  bool integer_softmax = false;           ///< Needs 8-bit scores, a scale of 1 and no float mask.
};

inline namespace QK_BUILD {

/// The bytes of `Context::workspace` that `qattention` needs for k and v of these shapes. Also
/// enough for smaller shapes and fewer workers, and for any queries.
/// @snippet attention.cpp qattention
inline Result<std::size_t> qattention_workspace_size(const Dims& k_shape, const Dims& v_shape,
                                                     std::size_t concurrency = 1);

/// Attention on q, k and v of int8 or uint8, into y of 8 bits or float32. q is
/// `[batch, heads, queries, head size]`, and `AttentionParams` gives the shapes of the others. The
/// head size and the number of keys are each at most 33,025. Probabilities below half their scale
/// round to zero, which over long rows is most of them.
/// @snippet attention.cpp qattention
inline Status qattention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v,
                         const Tensor& y, const QAttentionParams& params,
                         const Context& context = {});

}  // namespace QK_BUILD

namespace detail {
inline namespace QK_BUILD {

inline Fault check_static_sizes(const KeyValueShape& kv) {
  if (kv.key_size > deepest_matmul)
    return unsupported("k", "its heads have size %, and more than 33,025 could overflow int32",
                       kv.key_size);
  if (kv.keys > deepest_matmul)
    return unsupported("k", "has % tokens, and more than 33,025 could overflow int32", kv.keys);
  return {};
}

inline Fault check_intermediate(const char* name, const AttentionIntermediate& tensor) {
  if (tensor.type == Type::float32) return {};
  if (!is_8_bit(tensor.type)) return invalid(name, "type must be int8, uint8 or float32");
  return check_quantization(name, tensor.quantization, tensor.type);
}

// The steps between the two products.
inline Fault plan_softmax(const QAttentionParams& params, StaticAttention& call) {
  const AttentionIntermediate& probabilities = params.probabilities;
  QK_TRY(check_quantization("probabilities", probabilities.quantization, probabilities.type));
  AttentionIntermediate scores = params.scores;
  if (params.table != nullptr) {
    if (!is_8_bit(scores.type) || params.table->x_type != scores.type)
      return invalid("table", "its input type differs from that of the scores");
    scores = {params.table->y_type, params.table->y};
    QK_TRY(check_quantization("table", scores.quantization, scores.type));
    call.table = params.table->bytes;
  }
  const bool has_float_mask = call.mask.rank != 0 && call.mask.type == Type::float32;
  if (call.mask.rank != 0 && !has_float_mask) {
    const AttentionIntermediate& sum = params.masked_scores;
    QK_TRY(check_quantization("mask", params.mask, call.mask.type));
    if (!is_8_bit(scores.type)) return invalid("mask", "is 8-bit, and the scores are float32");
    QK_TRY(check_quantization("masked_scores", sum.quantization, sum.type));
    call.adds_mask = true;
    call.signed_before_mask = scores.type == Type::int8;
    call.mask_factors =
        add_factors(scores.quantization, params.mask, false, false, sum.type, sum.quantization, {});
    scores = sum;
  }
  call.integer_softmax = params.integer_softmax;
  call.quantize.x_type = Type::float32;
  call.quantize.factor = probabilities.quantization.scale;
  call.quantize.codes = output_codes(probabilities.type, probabilities.quantization, {});
  call.dequantize.x_type = scores.type;
  call.dequantize.factor = scores.quantization.scale;
  call.dequantize.x_zero = scores.quantization.zero_point;
  call.dequantize.bounds = {float_bound(-FLT_MAX), float_bound(FLT_MAX)};
  if (!params.integer_softmax) return {};
  if (!is_8_bit(scores.type)) return invalid("integer_softmax", "needs 8-bit scores");
  if (has_float_mask) return invalid("integer_softmax", "takes no float mask");
  if (!is_one(call.scale))
    return invalid("integer_softmax", "needs a scale of 1; use the gain or a table");
  fill_exponentials(scores.quantization.scale, call.softmax.exponentials);
  call.softmax.x_flip = flip_of(scores.type);
  call.softmax.y_scale = probabilities.quantization.scale;
  call.softmax.codes = call.quantize.codes;
  return {};
}

inline Fault plan_products(const QAttentionParams& params, StaticAttention& call) {
  QK_TRY(check_quantization("q", params.q, call.q.type));
  QK_TRY(check_quantization("k", params.k, call.k.type));
  QK_TRY(check_quantization("v", params.v, call.v.type));
  QK_TRY(check_intermediate("scores", params.scores));
  QK_TRY(check_intermediate("y", {call.y.type, params.y}));
  QK_TRY(check_factors("gain", params.gain, 1, 1.0F, Type::float32));
  StaticProduct& first = call.products[0];
  StaticProduct& second = call.products[1];
  first = {call.q.type, call.k.type, params.q, params.k, params.gain, {}};
  second = {params.probabilities.type,
            call.v.type,
            params.probabilities.quantization,
            params.v,
            1.0F,
            {}};
  QK_TRY(begin_stage("scores", params.scores.type, params.scores.quantization, {}, Rounding::ort,
                     first.stage));
  return begin_stage("y", call.y.type, params.y, {}, Rounding::ort, second.stage);
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Result<std::size_t> qattention_workspace_size(const Dims& k_shape, const Dims& v_shape,
                                                     std::size_t concurrency) {
  detail::KeyValueShape kv{};
  QK_TRY(detail::key_value_sizes(k_shape, v_shape, kv));
  QK_TRY(detail::check_static_sizes(kv));
  return detail::workspace_size(detail::static_attention_scratch(kv).total, concurrency);
}

inline Status qattention(const ConstTensor& q, const ConstTensor& k, const ConstTensor& v,
                         const Tensor& y, const QAttentionParams& params, const Context& context) {
  using namespace detail;
  StaticAttention call{};
  QK_TRY(begin_attention(q, k, v, y, params.attention, context, call));
  QK_TRY(check_static_sizes(call.kv));
  QK_TRY(plan_products(params, call));
  QK_TRY(plan_softmax(params, call));
  if (call.table != nullptr) {
    Strided table{};
    QK_TRY(resolve("table", ConstTensor{call.table, {256}}, table));
    QK_TRY(check_output_apart(call.y, {&table}, context));
  }
  call.isa = active_isa();
  return attend_by_blocks(call, static_attention_rows(call),
                          (call.kv.key_size + call.kv.value_size) / 8 + 16,
                          static_attention_scratch(call.kv).total, context,
                          [&](Byte* scratch) { return StaticAttentionWorker(call, scratch); });
}

}  // namespace QK_BUILD
}  // namespace qk
