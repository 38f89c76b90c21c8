// QOperator graphs are spelled as QDQ graphs, so that one set of rewrites serves both.
//
//   QLinearConv(x, w, bias)   becomes   Q(Conv(DQ(x), DQ(w), DQ(bias)))
//   MatMulInteger(a, b)       becomes   MatMulInteger(DQ(a), DQ(b)), with scales of 1
#include "operators/operators.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

// An operand is three inputs in a row: codes, scale, zero point. The result has the last two.
struct Form {
  const char* plain;
  Shape operands;
  Index result;
  Index bias = -1;
  const char* attributes = "";  // Beyond those of the plain operator.
};

constexpr const char* layout = " channels_last:0|1";
const std::map<std::string, Form> qoperators{
    {"QLinearConv", {"Conv", {0, 3}, 6, 8}},
    {"QLinearMatMul", {"MatMul", {0, 3}, 6}},
    {"com.microsoft.QGemm", {"Gemm", {0, 3}, 7, 6}},
    {"com.microsoft.QLinearAdd", {"Add", {0, 3}, 6}},
    {"com.microsoft.QLinearAveragePool", {"AveragePool", {0}, 3, -1, layout}},
    {"com.microsoft.QLinearConcat", {"Concat", {}, 0}},
    {"com.microsoft.QLinearGlobalAveragePool", {"GlobalAveragePool", {0}, 3, -1, layout}},
    {"com.microsoft.QLinearLeakyRelu", {"LeakyRelu", {0}, 3}},
    {"com.microsoft.QLinearMul", {"Mul", {0, 3}, 6}},
    {"com.microsoft.QLinearSigmoid", {"Sigmoid", {0}, 3}},
    {"com.microsoft.QLinearSoftmax", {"Softmax", {0}, 3, -1, " opset:int"}},
    {"com.microsoft.QLinearWhere", {"Where", {1, 4}, 7}}};

Value* apply(Graph& graph, const Node& origin, const char* op, std::vector<Value*> operands) {
  return graph.add_node(origin, op, std::move(operands), graph.add_value(origin.name + "/" + op))
      .output();
}

Value* dequantized(Graph& graph, const Node& origin, std::vector<Value*> operands, Index axis) {
  Value* real = apply(graph, origin, "DequantizeLinear", std::move(operands));
  real->producer->attributes["axis"].ints = {axis};
  return real;
}

// The axis of operand i that may have a scale for each index.
Index channel_axis(const Node& node, Index i) {
  if (node.op.find("Conv") != std::string::npos) return i == 0 ? 1 : 0;
  return i == 0 || node.is_set("transB") ? -2 : -1;
}

void expand_integer_product(Graph& graph, Node& node) {
  require(node.input(0) && node.input(1) && node.inputs.size() <= 4, "it takes 2 to 4 inputs");
  Value* one = graph.add_number(1);
  std::vector<Value*> operands;
  for (const Index i : {0, 1}) {
    operands.push_back(
        dequantized(graph, node, {node.input(i), one, node.input(i + 2)}, channel_axis(node, i)));
  }
  node.inputs = operands;
}

// channels_last=1 is a Transpose on each side.
Value* transposed(Graph& graph, const Node& node, Value* value, bool to_channels_first) {
  if (!node.is_set("channels_last")) return value;
  Value* result = apply(graph, node, "Transpose", {value});
  result->producer->attributes["qk.channels_first"].ints = {to_channels_first ? 1 : 0};
  return result;
}

}  // namespace

bool is_qoperator(const std::string& op) { return qoperators.count(op) != 0; }

void expand_qoperator(Graph& graph, Node& node) {
  const Form* form = is_qoperator(node.op) ? &qoperators.at(node.op) : nullptr;
  check_attributes(node, form ? find_operator(form->plain)->attributes + form->attributes
                              : find_operator(node.op)->attributes);
  if (node.sums_integers()) return expand_integer_product(graph, node);
  if (form == nullptr) return;
  require(node.outputs.size() == 1, "it must have one output");
  Shape starts = form->operands;
  for (Index i = 2; form->operands.empty() && i < count(node.inputs); i += 3) starts.push_back(i);
  require(!starts.empty(), "it has no operands");

  require(count(node.inputs) <= std::max({starts.back() + 3, form->result + 2, form->bias + 1}),
          "it has too many inputs");
  const bool is_gemm = node.op == "com.microsoft.QGemm";  // Whose result may be float.
  require(!is_gemm || !node.has("beta"), "the attribute 'beta' is unknown, and so not supported");
  require(is_gemm || node.input(form->result) != nullptr, "input ", form->result, " is missing");

  Value* zero_point = node.input(form->result + 1);
  if (zero_point == nullptr) {
    zero_point = apply(graph, node, "CastLike", {graph.add_number(0), node.input(starts[0])});
  }
  const auto quantized = [&](Value* real) {
    return apply(graph, node, "QuantizeLinear", {real, node.input(form->result), zero_point});
  };
  std::vector<Value*> operands;
  for (const Index i : starts) {
    for (const Index each : {i, i + 1})
      require(node.input(each) != nullptr, "input ", each, " is missing");
    Value* real = dequantized(graph, node, {node.input(i), node.input(i + 1), node.input(i + 2)},
                              channel_axis(node, i));
    operands.push_back(transposed(graph, node, real, true));
  }
  if (node.op == "com.microsoft.QLinearWhere") {  // Requantizes each side, and then picks codes.
    graph.add_node(node, "Where", {node.input(0), quantized(operands[0]), quantized(operands[1])},
                   node.output());
    return;
  }
  if (form->bias >= 0 && node.input(form->bias) != nullptr) {
    Value* scale = apply(graph, node, "Mul", {node.input(1), node.input(4)});
    Value* bias = node.input(form->bias);
    // QGemm's may broadcast along the columns, each of which has a scale.
    if (form->bias < form->result)
      bias = apply(graph, node, "Expand", {bias, apply(graph, node, "Shape", {scale})});
    operands.push_back(dequantized(graph, node, {bias, scale}, -1));
  }
  Value* real = apply(graph, node, form->plain, operands);
  Node& plain = *real->producer;
  plain.attributes = node.attributes;
  if (is_gemm) plain.attributes["beta"].floats = {node.get_float("alpha", 1)};
  if (plain.op == "Softmax") {
    plain.opset = node.get_int("opset", 13);
    plain.attributes["axis"].ints = {node.get_int("axis", -1)};
  }
  if (node.input(form->result) != nullptr) real = quantized(transposed(graph, node, real, false));
  real->producer->set_output(node.output());
}

}  // namespace runner
