// Shape inference and constant folding.
#include <unordered_set>

#include "operators/operators.hpp"
#include "rewrite/match.hpp"
#include "rewrite/passes.hpp"
#include "rewrite/rewrite.hpp"

namespace runner {
namespace {

using Values = std::unordered_set<const Value*>;

bool reads_only_shape(const Node& node) { return node.op == "Shape" || node.op == "Size"; }

// The values that must be known before the run, because some shape depends on them.
Values shape_values(const Graph& graph) {
  Values needed;
  for (auto each = graph.order.rbegin(); each != graph.order.rend(); ++each) {
    const Node& node = **each;
    for (const Index i : find_operator(node.op)->shape_inputs) needed.insert(node.input(i));
    const bool unneeded =
        all_of(node.outputs, [&](const Value* y) { return needed.count(y) == 0; });
    if (!unneeded && !reads_only_shape(node)) needed.insert(node.inputs.begin(), node.inputs.end());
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

void become_constant(Node& node, const std::vector<Tensor>& results) {
  for (Index i = 0; i < count(results); ++i) {
    node.outputs[i]->constant = results[i];
    node.outputs[i]->producer = nullptr;
  }
  // Float weights behind a Q are large, so they go now rather than at the end of the pass.
  for (Value* input : node.inputs) {
    if (input != nullptr && --input->uses == 0) input->constant = {};
  }
}

void infer(Node& node, const Values& needed) {
  require(!node.outputs.empty(), "it has no output");
  std::vector<Tensor> operands;
  for (const Value* input : node.inputs) {
    Tensor& operand = operands.emplace_back();
    if (input) operand = input->constant ? input->constant : placeholder(input->type, input->shape);
  }
  bool known = all_of(node.inputs, [](const Value* input) { return !input || input->constant; });
  // Quantized weights stay quantized, and integer sums wait for their exact kernels.
  const bool waits = node.op == "DequantizeLinear" || node.sums_integers();
  if (node.op == "CastLike") known = !operands.empty() && operands[0].has_data();
  const bool folds =
      reads_only_shape(node) || (known && (!waits || needed.count(node.output()) != 0));
  // Given the data, the operator would widen all the weights only to find a shape.
  if (waits && !folds && !operands.empty() && operands[0])
    operands[0] = placeholder(operands[0].type, operands[0].shape);
  const std::vector<Tensor> results =
      folds ? evaluate(node, operands) : Site(node, operands).outputs;
  for (Index i = 0; i < count(results); ++i) {
    node.outputs[i]->type = results[i].type;
    node.outputs[i]->shape = results[i].shape;
  }
  if (folds) become_constant(node, results);
}

void fold_if_constant(Node& node) {
  if (!all_of(node.inputs, [](const Value* input) { return !input || is_constant(input); })) return;
  std::vector<Tensor> operands;
  for (const Value* input : node.inputs) operands.push_back(constant_of(input));
  become_constant(node, evaluate(node, operands));
}

}  // namespace

std::vector<std::string> resolve(Graph& graph) {
  graph.sweep([&](Node& node) { expand_qoperator(graph, node); });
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
  graph.sweep([&](Node& node) { infer(node, needed); });
  return notes;
}

// constant -> Transpose -> DQ   becomes   constant -> DQ
// constant -> DQ -> Mul by 2    becomes   constant
void fold_constant(Graph& /*graph*/, Node& node) {
  if (node.kernel != Kernel::dequantize && !node.sums_integers()) fold_if_constant(node);
}

// constant -> DQ   becomes   constant, for the float steps that still read it.
void fold_dequantize(Graph& /*graph*/, Node& node) {
  if (node.kernel == Kernel::dequantize) fold_if_constant(node);
}

}  // namespace runner
