// Shape inference and constant folding.
#include <unordered_set>

#include "operators/operators.hpp"
#include "rewrite/folding.hpp"
#include "rewrite/passes.hpp"
#include "rewrite/rewrite.hpp"

namespace runner {
namespace {

using Values = std::unordered_set<const Value*>;

bool reads_only_shape(const Node& node) { return node.op == "Shape" || node.op == "Size"; }

bool decides_a_shape(const Node& node, const Values& needed) {
  return !all_of(node.outputs, [&](const Value* y) { return needed.count(y) == 0; });
}

// The values that must be known before the run, because some shape depends on them.
Values shape_values(const Graph& graph) {
  Values needed;
  for (auto each = graph.order.rbegin(); each != graph.order.rend(); ++each) {
    const Node& node = **each;
    for (const Index i : find_operator(node.op)->shape_inputs) needed.insert(node.input(i));
    if (decides_a_shape(node, needed) && !reads_only_shape(node))
      needed.insert(node.inputs.begin(), node.inputs.end());
  }
  return needed;
}

// Scales, zero points and a convolution's weights, which the kernels take ahead of the run.
Values parameter_values(const Graph& graph) {
  Values parameters;
  for (const Node* node : graph.order) {
    const bool is_conv = node->op.rfind("Conv", 0) == 0;
    if (!is_conv && role_of(*node) != Role::convert) continue;
    for (const Value* operand : {node->input(1), node->input(2)}) {
      const Node* source = operand != nullptr ? operand->producer : nullptr;
      if (!is_conv) parameters.insert(operand);
      if (is_conv && source != nullptr && source->is("DequantizeLinear"))
        parameters.insert(source->input(0));
    }
  }
  return parameters;
}

void infer(Graph& graph, Node& node, const Values& needed, Folding& later) {
  require(!node.outputs.empty(), "it has no output");
  std::vector<Tensor> operands;
  for (const Value* input : node.inputs) {
    Tensor& operand = operands.emplace_back();
    if (input) operand = input->constant ? input->constant : placeholder(input->type, input->shape);
  }
  bool known = all_of(node.inputs, [](const Value* input) { return !input || input->constant; });
  if (node.op == "CastLike") known = node.input(0) != nullptr && node.input(0)->constant;
  known = known || reads_only_shape(node);
  if (known && decides_a_shape(node, needed)) {
    Folding now(graph);
    now.fold(node, operands);
    return now.finish();
  }
  // Quantized weights stay quantized, and integer sums wait for their exact kernels.
  if (known && node.op != "DequantizeLinear" && !node.sums_integers())
    return later.fold(node, operands);
  const std::vector<Tensor> results = Site(node, operands, {}, Site::Constants::defer).outputs;
  for (Index i = 0; i < count(results); ++i) {
    node.outputs[i]->type = results[i].type;
    node.outputs[i]->shape = results[i].shape;
  }
}

}  // namespace

std::vector<std::string> resolve(Graph& graph) {
  graph.sweep(check_attributes);
  graph.sweep([&](Node& node) { expand_qoperator(graph, node); });
  merge_quantizers(graph);  // Or weights would be folded once for each Q that reads them.
  const Values needed = shape_values(graph);
  const Values parameters = parameter_values(graph);
  std::vector<std::string> notes;
  for (const Input& input : graph.inputs) {
    input.value->type = input.data.type;
    input.value->shape = input.data.shape;
    if (needed.count(input.value) == 0 && parameters.count(input.value) == 0) continue;
    input.value->constant = loaded(input.data);
    notes.push_back("input '" + input.value->name +
                    "' sets a shape or a parameter, so it is taken as a constant");
  }
  Folding folding(graph);
  graph.sweep([&](Node& node) { infer(graph, node, needed, folding); });
  Index output_bytes = 0;
  for (const Output& output : graph.outputs)
    output_bytes += output.value->size() * size_of(output.value->type);
  folding.finish(output_bytes);
  return notes;
}

}  // namespace runner
