// A QLinear product means exact sums, also where no layer's kernel takes it.
//
//   Conv(DQ(x), DQ(w), DQ(bias))   becomes   DQ(Add(ConvInteger(x, w), bias)), at x's times w's
//   scale
#include <climits>

#include "operators/operators.hpp"
#include "rewrite/match.hpp"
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
  if (source.kernel == Kernel::onnx) source.inputs[1] = graph.add_constant("1", scalar(1));
  Node& added = graph.add_node(std::move(source));
  read_parameters(graph, added);
  return added.output();
}

}  // namespace

void lower_exact_sums(Graph& graph, Node& node) {
  const bool conv = node.is("Conv");
  if ((!conv && !node.is("MatMul")) || !node.is_from_qlinear() || node.output()->size() == 0)
    return;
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
  const auto is_flat = [](const Value* scales, Index from_end) {
    return scales->rank() < from_end || scales->shape.end()[-from_end] == 1;
  };
  const bool factors_out = conv ? x_scales->size() == 1 &&
                                      w_scales->size() == product(w_scales->shape, 0, 1) &&
                                      (w_scales->size() == 1 || w_scales->rank() == count(shape))
                                : is_flat(x_scales, 1) && is_flat(w_scales, 2) &&
                                      (std::min(x.output()->rank(), w.output()->rank()) > 1 ||
                                       x_scales->size() * w_scales->size() == 1);
  if (!factors_out) return;

  Value* sums = graph.add_value(node.output()->name, DType::s32, shape);
  Node& product_node = graph.add_node(node, conv ? "ConvInteger" : "MatMulInteger",
                                      {unscaled(graph, x), unscaled(graph, w)}, sums);
  product_node.attributes = node.attributes;
  lower_layer(graph, product_node);
  const auto column = [&](Value* list) {
    return add_reshape(graph, node, list, channel_shape(count(shape), list->size()));
  };
  if (bias != nullptr)
    sums = add_resolved(graph, node, "Add", {sums, column(bias)}, DType::s32, shape);
  if (conv) w_scales = column(w_scales);
  Value* scales = add_resolved(graph, node, "Mul", {x_scales, w_scales}, DType::f32,
                               broadcast_shapes(x_scales->shape, w_scales->shape));
  if (scales->constant) {  // Negative scales give their sign to the sums, for requantize's sake.
    std::vector<float> magnitudes = to_vector<float>(scales->constant);
    std::vector<std::int32_t> signs;
    for (float& scale : magnitudes)
      scale *= static_cast<float>(signs.emplace_back(scale < 0 ? -1 : 1));
    Value* sign = graph.add_constant("sign", from_vector(signs, scales->shape));
    if (*std::min_element(signs.begin(), signs.end()) < 0)
      sums = add_resolved(graph, node, "Mul", {sums, sign}, DType::s32, shape);
    scales->constant = from_vector(magnitudes, scales->shape);
  }
  Node& scaling = graph.add_node(node, "DequantizeLinear", {sums, scales}, node.output());
  scaling.attributes["axis"].ints = {-1};
  read_parameters(graph, scaling);
}

}  // namespace runner
