// A product of quantized operands runs on their codes. Its result stays float until later passes
// fill the output stage, so it does not matter what follows.
//
//   Conv(DQ(x), DQ(w), bias)   becomes   qconv(x) -> Add(bias)
//   Gemm(DQ(a), DQ(b), c)      becomes   qdense(a) -> Mul(alpha) -> Add(beta c)
//   MatMul(DQ(a), DQ(b))       becomes   qdense(a) for a constant matrix b, or else qmatmul(a, b)
#include <climits>
#include <cmath>

#include "operators/window.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

constexpr Index always_safe_depth = 33025;  // Any sum of this many 8-bit products fits int32.

struct Operand {
  Value* codes = nullptr;
  Quant quant;
  Value* scale = nullptr;  // These two are set if they are computed at run time.
  Value* zero_point = nullptr;

  [[nodiscard]] bool is_fixed() const { return codes->constant && !scale && !zero_point; }
  [[nodiscard]] bool is_fixed_matrix() const {
    return is_fixed() && codes->rank() > 1 && product(codes->shape, 0, codes->rank() - 2) == 1;
  }
};

Operand operand_of(const Value* value, bool is_weights) {
  const Node* node = is_weights ? dequantizer(value) : quantized_source(value);
  if (node != nullptr && is_8bit(node->input(0)->type)) return {node->input(0), node->fusion.a};
  node = value->producer;
  if (node == nullptr || !node->is("DequantizeLinear") || !is_8bit(node->input(0)->type)) return {};
  for (const Value* parameter : {node->input(1), node->input(2)}) {
    if (parameter != nullptr && parameter->size() != 1) return {};
  }
  return {node->input(0), {}, node->input(1), node->input(2)};
}

bool sums_fit(const Operand& w, Index channel_axis) {
  const Tensor& weights = w.codes->constant;
  if (weights.size() / weights.shape[channel_axis] <= always_safe_depth) return true;
  for (Index c = 0; c < weights.shape[channel_axis]; ++c) {
    const Index zero = w.quant.zero_point_at(c);
    Index reach[2] = {};  // Upward and downward.
    for (const Index code : to_vector<Index>(sliced(weights, channel_axis, c, 1))) {
      reach[code < zero ? 1 : 0] += 255 * std::abs(code - zero);
    }
    if (std::max(reach[0], reach[1]) > INT32_MAX) return false;
  }
  return true;
}

// ConvTranspose's weights are [inputs, outputs / groups, ...]. Gives each output its parameters.
bool spread_over_outputs(Quant& quant, const Shape& weights, Index groups) {
  if (quant.axis > 1 || (quant.axis == 0 && weights[0] != groups)) return false;
  Quant spread{{}, {}, 1};
  for (Index c = 0; c < weights[1] * groups; ++c) {
    const Index index = quant.axis == 0 ? c / weights[1] : c % weights[1];
    spread.scale.push_back(quant.scale[index]);
    spread.zero_point.push_back(quant.zero_point[index]);
  }
  quant = spread;
  return true;
}

// These two set the node's kernel, or return the reason why there is none.
const char* choose_conv(Node& node, const Operand& x, Operand& w) {
  const Shape& shape = w.codes->shape;
  const Index groups = node.get_int("group", 1);
  const bool transposed = node.op == "ConvTranspose";
  const bool depthwise = !transposed && groups == x.codes->shape[1];
  if (count(shape) > 4) return "only 1-D and 2-D convolutions have an integer kernel";
  const Window window = window_of(node);
  if (!window.suits_library() || (transposed && product(window.strides) > 65536))
    return "its kernel, strides or dilations are beyond qk's limits";
  if (!w.is_fixed()) return "its weights are computed at run time";
  if (!x.quant.per_tensor() && !(depthwise && x.quant.axis == 1))
    return "its input's scales vary along an axis that it sums over";
  if (!w.quant.per_tensor() &&
      !(transposed ? spread_over_outputs(w.quant, shape, groups) : w.quant.axis == 0)) {
    return "its weights' scales vary along an axis that it sums over";
  }
  if (transposed ? product(shape) / shape[1] / groups > always_safe_depth : !sums_fit(w, 0))
    return "its sums could overflow int32";
  node.kernel = transposed ? Kernel::conv_transpose : Kernel::conv;
  node.fusion.channel_axis = 1;
  return nullptr;
}

const char* choose_product(Node& node, Operand& a, Operand& b) {
  const bool a_transposed = a.codes->rank() > 1 && node.is_set("transA");
  const bool b_transposed = node.is_set("transB");
  const Index rows_axis = a.codes->rank() - (a_transposed ? 1 : 2);
  const Index columns_axis = b.codes->rank() - (b_transposed ? 2 : 1);
  const Index depth = a.codes->shape[a.codes->rank() - (a_transposed ? 2 : 1)];
  if (!a.quant.per_tensor() && a.quant.axis != rows_axis)
    return "its input's scales vary, but not by row";
  if (!b.quant.per_tensor() && (b.codes->rank() == 1 || b.quant.axis != columns_axis)) {
    return "its weights' scales vary along an axis that it sums over, or by batch";
  }
  // Weights on the left make a dense layer too, which computes the transposed product.
  const bool swaps =
      a.is_fixed_matrix() && !b.is_fixed_matrix() && b.codes->rank() > 1 && b.quant.per_tensor();
  const bool dense = swaps || (b.is_fixed_matrix() && a.quant.per_tensor());
  if (dense ? !sums_fit(swaps ? a : b, swaps ? rows_axis : columns_axis)
            : depth > always_safe_depth)
    return "its sums could overflow int32";
  node.kernel = dense ? Kernel::dense : Kernel::matmul;
  node.fusion.channel_axis = node.output()->rank() - (swaps ? 2 : 1);
  if (swaps) std::swap(a, b);
  node.attributes["transA"].ints = {(swaps ? !b_transposed : a_transposed) ? 1 : 0};
  node.attributes["transB"].ints = {(swaps ? !a_transposed : b_transposed) ? 1 : 0};
  return nullptr;
}

// last -> y   becomes   last -> op(operand) -> y.   Returns the new node.
Node* follow(Graph& graph, Node& last, const char* op, Value* operand) {
  Value* y = last.output();
  last.set_output(graph.add_value(y->name + "/before" + op, y->type, y->shape));
  return &graph.add_node(last, op, {last.output(), operand}, y);
}

// A convolution's bias as [channels, 1...], which broadcasts. Its DQ stays in sight of fuse_affine.
Value* as_column(Graph& graph, const Node& conv, Value* bias) {
  const Shape shape = channel_shape(conv.output()->rank(), bias->size());
  if (!is_constant(bias) || bias->constant) return add_reshape(graph, conv, bias, shape);
  const Node& source = *bias->producer;
  Value* column = graph.add_value(bias->name, bias->type, shape);
  add_dequantize(graph, conv, add_reshape(graph, conv, source.input(0), shape),
                 {source.fusion.a.scale, source.fusion.a.zero_point}, column);
  return column;
}

void split_off_bias(Graph& graph, Node& node, Value* bias) {
  Node* last = &node;
  const float alpha = node.op == "Gemm" ? node.get_float("alpha", 1) : 1;
  const float beta = node.op == "Gemm" ? node.get_float("beta", 1) : 1;
  if (alpha != 1) last = follow(graph, *last, "Mul", graph.add_number(alpha));
  if (bias == nullptr || beta == 0) return;
  if (node.op != "Gemm") bias = as_column(graph, node, bias);
  if (beta != 1) bias = add_arithmetic(graph, node, "Mul", bias, graph.add_number(beta));
  follow(graph, *last, "Add", bias);
}

}  // namespace

void lower_layer(Graph& graph, Node& node) {
  const bool conv = node.is("Conv", "ConvTranspose", "ConvInteger");
  if (!conv && !node.is("Gemm", "MatMul", "MatMulInteger")) return;
  Operand x = operand_of(node.input(0), false);
  Operand w = operand_of(node.input(1), true);
  const char* obstacle = node.input(0)->size() * node.output()->size() == 0 ? "a tensor is empty"
                         : node.sums_integers() && !(x.codes && w.codes)
                             ? "its zero points vary by batch, or by channel at run time"
                         : !w.codes
                             ? (node.input(1)->constant ? "its weights are float, with no Q and DQ"
                                                        : "its second operand is not quantized")
                         : !x.codes ? "its input is not quantized"
                         : conv     ? choose_conv(node, x, w)
                                    : choose_product(node, x, w);
  if (obstacle != nullptr) {
    if (node.why_float.empty()) node.why_float = obstacle;
    return;
  }
  Value* bias = node.input(2);
  node.inputs = {x.codes, w.codes, x.scale, x.zero_point, w.scale, w.zero_point};
  node.fusion.a = x.quant;
  node.fusion.b = w.quant;
  split_off_bias(graph, node, bias);
}

// DynamicQuantizeLinear -> qdense   becomes   quantize_rows -> qdense, if the user asks for it
void quantize_by_rows(Graph& graph, Node& node) {
  if (!graph.dynamic_rows || !node.runs(Kernel::dense) || node.is_set("transA")) return;
  const Value* x = node.input(slot::x);
  const std::vector<Value*> read{node.input(slot::x), node.input(slot::x_scale),
                                 node.input(slot::x_zero_point)};
  if (!x->producer || !x->producer->is("DynamicQuantizeLinear") || x->producer->outputs != read)
    return;
  Node rows = *x->producer;
  const Shape each{x->size() / x->shape.back()};
  rows.kernel = Kernel::quantize_rows;
  rows.outputs = {
      node.inputs[slot::x] = graph.add_value(x->name, x->type, x->shape),
      node.inputs[slot::x_scale] = graph.add_value(read[1]->name, DType::f32, each),
      node.inputs[slot::x_zero_point] = graph.add_value(read[2]->name, DType::s32, each)};
  graph.add_node(std::move(rows));
}

}  // namespace runner
