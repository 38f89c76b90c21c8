// An 8-bit tensor has only 256 values, so any element-wise function of it is a table. The table is
// made by running the operators or kernels that it replaces, so it gives their bytes.
#include <unordered_map>

#include "operators/operators.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

// Every code, in the order of its byte.
Tensor all_codes(DType type) { return converted(from_vector(iota(256), {256}), type); }

// The node's result for these operands, whatever their shapes were in the graph.
Tensor evaluate_on(const Node& node, const std::vector<Tensor>& operands) {
  Value result{"", node.output()->type, {}, {}};
  for (const Tensor& operand : operands)
    result.shape = broadcast_shapes(result.shape, operand.shape);
  Node probe = node;
  probe.outputs = {&result};
  return evaluate(probe, operands)[0];
}

bool is_elementwise(const Node& node) {
  if (node.kernel == Kernel::quantize) return node.fusion.y.per_tensor();
  if (node.kernel == Kernel::dequantize) return node.fusion.a.per_tensor();
  // qadd's ties depend on which operand is the single number, so two of them must stay as they are.
  if (node.runs(Kernel::add, Kernel::sub, Kernel::mul)) return node.output()->size() > 1;
  // A Clip's bounds cannot stand for all codes at once, since they must be single numbers.
  for (Index i = 1; node.is("Clip") && i < count(node.inputs); ++i) {
    if (node.input(i) != nullptr && !is_constant(node.input(i))) return false;
  }
  return role_of(node) == Role::elementwise;
}

// A value as a function of the codes in `root`.
struct Function {
  Value* root = nullptr;
  Tensor values;
  std::string operators;
};
using Functions = std::unordered_map<const Value*, Function>;

Function function_of(const Node& node, const Functions& known) {
  Function result;
  std::vector<Tensor> operands;
  for (Value* input : node.inputs) {
    if (input == nullptr || is_constant(input)) {
      if (input != nullptr && input->size() != 1) return {};
      operands.push_back(input != nullptr ? try_reshape(constant_of(input), {}) : Tensor{});
      continue;
    }
    const auto found = known.find(input);
    if (found == known.end() && !is_8bit(input->type)) return {};
    const Function operand =
        found != known.end() ? found->second : Function{input, all_codes(input->type), ""};
    if (result.root != nullptr && result.root != operand.root) return {};
    result.root = operand.root;
    result.operators = std::max(result.operators, operand.operators,
                                [](auto& a, auto& b) { return a.size() < b.size(); });
    operands.push_back(operand.values);
  }
  if (result.root == nullptr || result.root->shape != node.output()->shape) return {};
  result.values = evaluate_on(node, operands);
  const bool converts = node.runs(Kernel::quantize, Kernel::dequantize);
  for (const std::string& added : {converts ? "" : node.op, node.absorbed}) {
    if (!added.empty() && result.operators.size() < 100) append(result.operators, added);
  }
  return result;
}

}  // namespace

// x -> DQ -> Sigmoid -> Q                   becomes   x -> Lookup
// x -> DQ -+-> Sigmoid -> Q -> DQ -> Mul    becomes   x -> Lookup
//          +-------------------------^ -> Q
// x -> DQ -> Q, with equal parameters       becomes   x
void tabulate(Graph& graph) {
  Functions known;
  graph.sweep([&](Node& node) {
    Value* y = node.output();
    // The fixed-point roundings requantize without floats, which lower_operator sees to.
    const Node* source =
        node.kernel == Kernel::quantize ? quantized_source(node.input(0)) : nullptr;
    if (graph.rounding != qk::Rounding::ort && source != nullptr &&
        source->fusion.a.scale != node.fusion.y.scale)
      return;
    const Function function = is_elementwise(node) ? function_of(node, known) : Function{};
    if (function.root == nullptr) return;
    if (!is_8bit(y->type)) return void(known.emplace(y, function));
    const std::vector<std::uint8_t> table = to_vector<std::uint8_t>(function.values);
    const bool same_type = y->type == function.root->type;
    if (same_type && table == to_vector<std::uint8_t>(all_codes(y->type)))
      return void(y->replacement = function.root);

    Node& lookup = graph.add_node(node, "Lookup", {function.root}, y);
    lookup.kernel = Kernel::lookup;
    lookup.fusion.table = table;
    lookup.absorbed = function.operators;
    // A mere clamp will join the step before it, which later tables must not bypass.
    if (!same_type || !code_bounds(table, y->type)) known.emplace(y, function);
  });
}

// Q(Div(DQ(a), DQ(b)))   becomes   Lookup(a, b), for any element-wise operator that has no kernel.
void tabulate_pair(Graph& graph, Node& node) {
  const Node* pair = node.kernel == Kernel::quantize ? owned_producer(node.input(0)) : nullptr;
  if (pair == nullptr || !is_elementwise(node) || !is_elementwise(*pair) ||
      pair->inputs.size() != 2)
    return;
  std::vector<Value*> codes;
  std::vector<Tensor> reals;
  for (const Value* input : pair->inputs) {
    const Node* source = quantized_source(input);
    if (source == nullptr || !is_elementwise(*source)) return;
    codes.push_back(source->input(0));
    reals.push_back(evaluate_on(*source, {all_codes(codes.back()->type)}));
  }
  reals[0] = try_reshape(reals[0], {256, 1});
  Node& lookup = graph.add_node(*pair, pair->op, codes, node.output());
  lookup.kernel = Kernel::pair_lookup;
  lookup.fusion.table = to_vector<std::uint8_t>(evaluate_on(node, {evaluate_on(*pair, reals)}));
}

}  // namespace runner
