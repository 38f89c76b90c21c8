// The forms that rewrite/recognize.cpp finds: attention, the norms and the functions of floats.
#include "qk/attention.hpp"

#include "operators/bridge.hpp"
#include "qk/norm.hpp"
#include "qk/qattention.hpp"

namespace runner {
namespace {

// The node is the second product. Fills `table` if the scores need one.
qk::QAttentionParams static_params(const Node& node, std::optional<qk::LookupTable>& table) {
  const Node& product = *node.part("product");
  const Fusion &first = product.fusion, &second = node.fusion;
  qk::QAttentionParams params{whole(first.a), whole(first.b), whole(second.b), whole(second.y)};
  params.scores = {qk_type(product.output()->type), whole(first.y)};
  params.probabilities = {qk_type(node.part("probabilities")->output()->type), whole(second.a)};
  if (!first.gain.empty()) params.gain = first.gain[0];
  params.integer_softmax = node.part("softmax")->runs(Kernel::softmax);
  const Node* reader = node.part(params.integer_softmax ? "softmax" : "dequantize");
  if (const Node* add = node.part("qadd")) {
    params.mask = whole(add->fusion.b);
    params.masked_scores = {qk_type(add->output()->type), whole(add->fusion.y)};
    reader = add;
  }
  const Node* lookup = node.part("table");
  if (lookup == nullptr && (reader == nullptr || reader->fusion.a == first.y)) return params;
  // A table that changes no code still tells the scale at which they are read.
  table = {params.scores.type, qk_type(reader->input(0)->type), {}, whole(reader->fusion.a)};
  for (int code = 0; code < 256; ++code)
    table->bytes[code] = lookup ? lookup->fusion.table[code] : static_cast<std::uint8_t>(code);
  return params;
}

// The inputs are q, k transposed, v and the mask.
void prepare_attention(Site& site) {
  // With the heads of a token side by side, the Transpose and Reshape that follow are views.
  Shape order = iota(site.node.output()->rank());
  if (order.size() > 2) std::swap(order.rbegin()[1], order.rbegin()[2]);
  const Tensor y = with_rank(declared_output(site, order), 4);
  const auto heads = [&](Index i) {
    const Tensor x = with_rank(site.input(i), 4);
    return broadcast(x, {y.shape[0], y.shape[1], x.shape[2], x.shape[3]});
  };
  const Tensor q = heads(0), k = permuted(heads(1), {0, 1, 3, 2}), v = heads(2);
  const Tensor mask = site.has(3) ? with_rank(site.input(3), 4) : Tensor{};
  const bool floats = site.node.runs(Kernel::attention);
  std::optional<qk::LookupTable> table;
  const auto fixed = floats ? qk::QAttentionParams{} : static_params(site.node, table);
  const auto workspace_size = floats ? qk::attention_workspace_size : qk::qattention_workspace_size;
  site.workspace = checked(workspace_size(k.shape, v.shape, site.options.threads));
  site.run([=, scale = site.node.get_float("scale", 1)](const Context& context) {
    qk::QAttentionParams params = fixed;
    params.attention = {scale, false, nullptr, qk_tensor(mask)};
    params.table = table ? &*table : nullptr;
    const qk::Tensor queries = qk_tensor(q), keys = qk_tensor(k), values = qk_tensor(v);
    check(floats ? qk::attention(queries, keys, values, qk_tensor(y), params.attention, context)
                 : qk::qattention(queries, keys, values, qk_tensor(y), params, context));
  });
}

template <decltype(qk::layer_norm)* call>
void prepare_norm(Site& site) {
  const Tensor x = site.packed(site.input(0));
  const Tensor residual = site.has(1) ? site.packed(site.input(1)) : Tensor{};
  const Tensor y = declared_output(site);
  const float epsilon = site.node.get_float("epsilon", 0);
  site.run([=, fusion = site.node.fusion](const Context& context) {
    const qk::NormParams params{fusion.gain,     fusion.shift,    epsilon,
                                whole(fusion.a), whole(fusion.y), whole(fusion.b)};
    check(call(qk_matrix(x), qk_matrix(y), params, context, {qk_matrix(residual)}));
  });
}

}  // namespace

const Kernel Kernel::attention("attention", StepKind::floating, prepare_attention);
const Kernel Kernel::qattention("qattention", StepKind::integer, prepare_attention);

const Kernel Kernel::layer_norm("layer_norm", StepKind::floating, prepare_norm<qk::layer_norm>);
const Kernel Kernel::rms_norm("rms_norm", StepKind::floating, prepare_norm<qk::rms_norm>);

const Kernel Kernel::float_step("float_step", StepKind::floating, [](Site& site) {
  site.outputs = {float_function(site, site.node.fusion.step.function, site.input(0))};
});

}  // namespace runner
