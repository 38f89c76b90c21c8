// A QLinear product means exact sums, also where no layer's kernel takes it.
//
//   Q(Conv(DQ(x), DQ(w), DQ(bias)))   becomes   Q(DQ(Add(ConvInteger(x, w), bias)))
//
// The last DQ has a layer's multiplier, sx * sw / sy, and the Q a scale of 1: a layer's bytes.
#include <climits>
#include <utility>

#include "operators/operators.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

// A DQ's scales, in a shape that broadcasts to its codes.
Value* scales_of(Graph& graph, const Node& source) {
  const Quant& quant = source.fusion.a;
  const bool read = source.kernel == Kernel::dequantize;
  Value* scales = read ? graph.add_constant("scale", from_vector(quant.scale, {count(quant.scale)}))
                       : source.input(1);
  if (scales->size() == 1) return add_reshape(graph, source, scales, {});
  if (scales->rank() > 1) return scales;
  const Index after = source.input(0)->rank() - (read ? quant.axis : quantization_axis(source));
  return add_reshape(graph, source, scales, channel_shape(after + 1, scales->size()));
}

// The codes less their zero points, as MatMulInteger and ConvInteger take them.
Value* unscaled(Graph& graph, Node source) {
  source.outputs = {graph.add_value(source.output()->name, DType::f32, source.output()->shape)};
  source.fusion.a.scale.assign(source.fusion.a.scale.size(), 1);
  if (source.kernel == Kernel::onnx) source.inputs[1] = graph.add_number(1);
  Node& added = graph.add_node(std::move(source));
  read_parameters(graph, added);
  return added.output();
}

}  // namespace

void lower_exact_sums(Graph& graph, Node& quantize) {
  if (quantize.op != "QuantizeLinear" || !quantize.is_from_qlinear() ||
      !quantize.input(0)->producer)
    return;
  const Node& node = *quantize.input(0)->producer;
  const bool conv = node.is("Conv");
  if ((!conv && !node.is("MatMul")) || !node.is_from_qlinear()) return;
  const Node& x = *node.input(0)->producer;
  const Node& w = *node.input(1)->producer;
  Value* bias = node.input(2) != nullptr ? node.input(2)->producer->input(0) : nullptr;
  if (!is_8bit(x.input(0)->type) || !is_8bit(w.input(0)->type)) return;
  if (bias != nullptr && bias->type != DType::s32) return;
  // Sums that could leave int32 are closer to the truth in float.
  const Index depth = conv ? product(w.output()->shape, 1) : x.output()->shape.back();
  const Shape addends = bias && bias->constant ? to_vector<Index>(bias->constant) : Shape{0};
  if (!all_of(addends, [&](Index b) { return depth * 255 * 255 + std::abs(b) <= INT32_MAX; }))
    return;

  Value* x_scales = scales_of(graph, x);
  Value* w_scales = scales_of(graph, w);
  const Shape& shape = node.output()->shape;
  // No scale may vary along an axis that is summed over.
  const Shape x_varies = with_rank(placeholder(DType::f32, x_scales->shape), max_rank).shape;
  const Shape w_varies = with_rank(placeholder(DType::f32, w_scales->shape), max_rank).shape;
  const bool has_vector = std::min(x.output()->rank(), w.output()->rank()) < 2;
  if (conv         ? x_scales->size() != 1 || product(w_varies, max_rank - count(shape) + 1) != 1
      : has_vector ? x_scales->size() * w_scales->size() != 1
                   : x_varies.back() * w_varies[max_rank - 2] != 1)
    return;

  Value* sums = graph.add_value(node.output()->name, DType::s32, shape);
  Node& integer =
      graph.add_node(node, node.op + "Integer", {unscaled(graph, x), unscaled(graph, w)}, sums);
  integer.attributes = node.attributes;
  lower_layer(graph, integer);
  const auto column = [&](Value* list) {
    return add_reshape(graph, node, list, channel_shape(count(shape), list->size()));
  };
  if (bias != nullptr) sums = add_arithmetic(graph, node, "Add", sums, column(bias));
  Value* scales = add_arithmetic(graph, node, "Mul", x_scales, conv ? column(w_scales) : w_scales);
  if (Quant& y = quantize.fusion.y; quantize.kernel == Kernel::quantize && y.per_tensor())
    scales =
        add_arithmetic(graph, node, "Div", scales, graph.add_number(std::exchange(y.scale[0], 1)));
  Node& scaling = graph.add_node(node, "DequantizeLinear", {sums, scales}, node.output());
  scaling.attributes["axis"].ints = {-1};
  read_parameters(graph, scaling);
}

}  // namespace runner
