// Rounding keeps order, so a Q can move ahead of whatever only selects or bounds values, as long as
// nothing else reads the value in between.
//
//   Relu or Clip -> Q                    becomes   Q with a clamp: a Relu's bound is the zero point
//   MaxPool, Pad, Reshape... -> Q        becomes   Q -> that operator
//   Concat(a, b) -> Q                    becomes   Concat(Q(a), Q(b))
//
// So Concat requantizes its inputs: a Q that meets a DQ of equal parameters vanishes in `tabulate`.
#include "rewrite/passes.hpp"

namespace runner {
namespace {

// The parameters that the input of `before` needs.
std::optional<Quant> quant_ahead(const Node& before, Quant quant) {
  if (quant.per_tensor()) return quant;
  for (Index axis = 0; !before.is("Pad") && axis < before.input(0)->rank(); ++axis) {
    if (axis_after(before, axis) != quant.axis) continue;
    quant.axis = axis;
    return quant;
  }
  return {};
}

// Returns the new Qs, which may move further.
std::vector<Node*> hoist_once(Graph& graph, Node& quantize) {
  Node* before = owned_producer(quantize.input(0));
  if (before == nullptr || before->outputs.size() != 1) return {};
  if (const auto clamp = clamp_of(*before)) {
    quantize.fusion.clamp = clamp->then(quantize.fusion.clamp);
    quantize.inputs = {before->input(0)};
    if (quantize.absorbed.empty()) quantize.absorbed = before->op;
    return {&quantize};
  }
  const auto quant =
      commutes_with_quantize(*before) ? quant_ahead(*before, quantize.fusion.y) : std::nullopt;
  if (!quant) return {};

  std::vector<Node*> hoisted;
  const auto quantize_input = [&](Index i) {
    Node& ahead = add_quantize(graph, quantize, before->input(i), *quant, quantize.output()->type);
    ahead.fusion.clamp = quantize.fusion.clamp;
    ahead.absorbed = quantize.absorbed;
    before->inputs[i] = ahead.output();
    hoisted.push_back(&ahead);
  };
  for (Index i = 0; i < data_inputs(*before); ++i) quantize_input(i);
  if (before->is("Pad")) {
    if (before->input(2) == nullptr)
      before->set_input(2, graph.add_number(before->get_float("value", 0)));
    quantize_input(2);
  }
  before->set_output(quantize.output());
  return hoisted;
}

}  // namespace

void hoist_quantize(Graph& graph, Node& node) {
  if (node.kernel != Kernel::quantize) return;
  for (std::vector<Node*> pending{&node}; !pending.empty();) {
    Node& quantize = *pending.back();
    pending.pop_back();
    for (Node* next : hoist_once(graph, quantize)) pending.push_back(next);
  }
}

}  // namespace runner
