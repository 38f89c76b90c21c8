// An operator whose result lies on its input's grid can run on the codes. No rounding is added.
//
//   DQ -> Pad, MaxPool, Reshape, Transpose, Concat...   becomes   that operator -> DQ
//   DQ -> Relu, or a Clip whose bounds are codes        becomes   Clip of the codes -> DQ
//   DQ -> Mul or Div by a positive number               becomes   DQ with another scale
//   DQ -> Relu or Pad, per-channel zero points          becomes   the same -> Q -> DQ
#include <cmath>

#include "operators/operators.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

// The code that stands for exactly `real` in every channel. A bound may also be out of range.
std::optional<std::int32_t> exact_code(float real, const Quant& quant, DType type, int side = 0) {
  if (!is_8bit(type)) return {};
  const std::int32_t code = code_of(real, quant.scale[0], quant.zero_point[0], type);
  for (Index c = 0; c < count(quant.scale); ++c) {
    const float nearest = quant.real_of(code, c);
    const bool unreachable = side < 0
                                 ? code == lowest_code(type) && real < nearest
                                 : side > 0 && code == lowest_code(type) + 255 && real > nearest;
    if (nearest != real && !unreachable) return {};
  }
  return code;
}

void dequantize_outputs(Graph& graph, Node& node, const Node& source, const Quant& quant) {
  for (Value*& output : node.outputs) {
    Value* codes = graph.add_value(output->name + "/codes", source.input(0)->type, output->shape);
    codes->producer = &node;
    codes->uses = output->uses;
    add_dequantize(graph, node, codes, quant, output);
    output = codes;
  }
}

// Zero is on every channel's grid, if at different codes. So a Q after Relu or Pad rounds nothing.
void requantize_output(Graph& graph, Node& node, const Node& source) {
  if (quantized_source(source.output()) == nullptr) return;
  Value* real = node.output();
  node.set_output(graph.add_value(real->name, real->type, real->shape));
  const Quant& quant = source.fusion.a;
  Value* codes = add_quantize(graph, node, node.output(), quant, source.input(0)->type).output();
  add_dequantize(graph, node, codes, quant, real);
}

void sink_past_move(Graph& graph, Node& node, const Node& source) {
  const DType type = source.input(0)->type;
  if (node.is("MaxPool", "GlobalMaxPool") && !is_8bit(type)) return;
  for (Index i = 1; i < data_inputs(node); ++i) {
    const Node* other = dequantizer(node.input(i));
    if (other == nullptr || !(other->fusion.a == source.fusion.a) || other->input(0)->type != type)
      return;
  }
  Quant quant = source.fusion.a;
  const std::optional<Index> axis = quant.per_tensor() ? 0 : axis_after(node, quant.axis);
  if (!axis) return;
  quant.axis = *axis;
  if (node.is("Pad")) {
    const bool fills = node.get_text("mode", "constant") == "constant";
    const float fill = number_of(node, 2, "value", 0);
    const std::optional<std::int32_t> code = fills ? exact_code(fill, quant, type) : 0;
    if (!code) return fill == 0 ? requantize_output(graph, node, source) : void();
    node.set_input(2, graph.add_number(*code, type));
  }
  for (Index i = 0; i < data_inputs(node); ++i) node.inputs[i] = node.inputs[i]->producer->input(0);
  dequantize_outputs(graph, node, source, quant);
}

void sink_past_clamp(Graph& graph, Node& node, const Node& source, const Clamp& clamp) {
  Value* codes = source.input(0);
  const auto min = exact_code(clamp.min, source.fusion.a, codes->type, -1);
  const auto max = exact_code(clamp.max, source.fusion.a, codes->type, 1);
  if (!min || !max) return node.is("Relu") ? requantize_output(graph, node, source) : void();
  node.op = "Clip";
  node.inputs = {codes, graph.add_number(*min, codes->type), graph.add_number(*max, codes->type)};
  dequantize_outputs(graph, node, source, source.fusion.a);
}

void sink_past_factor(Graph& graph, Node& node) {
  const Node* source = quantized_source(varying_operand(node));
  const bool x_first = source != nullptr && source->output() == node.input(0);
  if (source == nullptr || (node.is("Div") && !x_first)) return;
  const float factor = scalar_of(node.input(x_first ? 1 : 0)).value_or(0);
  Quant quant = source->fusion.a;
  for (float& scale : quant.scale) {
    if (factor > 0) scale = node.is("Mul") ? scale * factor : scale / factor;
    if (!(factor > 0) || !std::isnormal(scale)) return;
  }
  add_dequantize(graph, node, source->input(0), quant, node.output());
}

}  // namespace

void sink_dequantize(Graph& graph, Node& node) {
  if (multiplies_codes(node)) return;
  if (node.is("Mul", "Div")) return sink_past_factor(graph, node);
  const Node* source = dequantizer(node.input(0));
  if (source == nullptr) return;
  // A negative scale reverses the order of the codes.
  const bool keeps_order = all_of(source->fusion.a.scale, [](float scale) { return scale >= 0; });
  if (!keeps_order && role_of(node) != Role::move) return;
  if (commutes_with_quantize(node)) return sink_past_move(graph, node, *source);
  if (const auto clamp = clamp_of(node)) sink_past_clamp(graph, node, *source, *clamp);
}

// Once every Mul that qmul can take has gone to it.
void sink_dequantize_past_qmul(Graph& graph, Node& node) {
  (multiplies_codes(node) ? sink_past_factor : sink_dequantize)(graph, node);
}

}  // namespace runner
