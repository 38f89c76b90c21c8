// Passes that move the nodes after a kernel into it, if nothing else reads the value between.
#include <cmath>

#include "rewrite/passes.hpp"

namespace runner {
namespace {

// The layer, product or norm that makes `value` for one reader, if its result is still of `type`.
Node* open_stage(const Value* value, DType type = DType::f32) {
  Node* node = owned_producer(value);
  if (node == nullptr || value->type != type || value->rank() == 0) return nullptr;
  return node->is_layer() || node->is_norm() || node->runs(Kernel::matmul) ? node : nullptr;
}

bool is_dynamic_scale(const Value* value) {
  const Node* node = value != nullptr ? value->producer : nullptr;
  return node != nullptr && node->is("DynamicQuantizeLinear") && value->type == DType::f32;
}

// An int32 constant at exactly the scale of the sums can be added to them. Where that could
// saturate, which the graph does not, the channel takes its `real` value as a shift.
bool take_integer_bias(Node& layer, const Node& add, const Floats& real) {
  Fusion& fusion = layer.fusion;
  const Node* source = dequantizer(add.input(add.input(0) == varying_operand(add) ? 1 : 0));
  if (!add.is("Add") || source == nullptr || source->input(0)->type != DType::s32) return false;
  if (!fusion.bias.empty() || !fusion.gain.empty() || layer.input(slot::x_scale) != nullptr ||
      !fusion.a.per_tensor())
    return false;
  std::vector<std::int32_t> bias = to_vector<std::int32_t>(source->input(0)->constant);
  bias.resize(layer.output()->shape[fusion.channel_axis], std::int32_t{bias[0]});
  for (Index c = 0; c < count(bias); ++c) {
    if (source->fusion.a.scale_at(c) != fusion.a.scale[0] * fusion.b.scale_at(c)) return false;
  }
  for (Index c = 0; c < count(bias); ++c) {
    if (std::abs(Index{bias[c]}) <= 1 << 30) continue;
    fusion.shift.resize(bias.size());
    fusion.shift[c] = real[c];
    bias[c] = 0;
  }
  fusion.bias = bias;
  return true;
}

bool take_affine(Node& layer, Affine affine) {
  Fusion& fusion = layer.fusion;
  for (Index c = 0; c < count(affine.gain); ++c) {
    if (!fusion.shift.empty()) affine.shift[c] += affine.gain[c] * fusion.shift[c];
    if (!fusion.gain.empty()) affine.gain[c] *= fusion.gain[c];
    if (!std::isfinite(affine.gain[c]) || !std::isfinite(affine.shift[c])) return false;
    // qmatmul has one gain and no bias.
    if (layer.kernel == Kernel::matmul &&
        (affine.shift[c] != 0 || affine.gain[c] != affine.gain[0]))
      return false;
  }
  fusion.gain = std::move(affine.gain);
  fusion.shift = std::move(affine.shift);
  return true;
}

}  // namespace

// As quantize_dynamic writes it, where s comes from DynamicQuantizeLinear:
// int32 layer -> Cast -> Mul(Mul(s, w))   becomes   float layer with input scale s -> Mul(w)
// int32 layer -> Cast -> Mul(s)           becomes   that layer alone
void fuse_dynamic_scale(Graph& /*graph*/, Node& node) {
  if (node.is("Cast") && node.output()->type == DType::f32) {
    if (Node* layer = open_stage(node.input(0), DType::s32)) absorb(*layer, node);
  }
  for (Index i = 0; node.is("Mul") && i < 2; ++i) {
    Node* layer = open_stage(node.input(i));
    const Node* scales = node.input(1 - i)->producer;
    if (layer == nullptr || !layer->sums_integers() || !layer->fusion.a.per_tensor() ||
        is_dynamic_scale(layer->input(slot::x_scale)))
      continue;
    if (is_dynamic_scale(node.input(1 - i))) {
      layer->set_input(slot::x_scale, node.input(1 - i));
      return absorb(*layer, node);
    }
    if (scales == nullptr || !scales->is("Mul")) continue;
    const Index dynamic = is_dynamic_scale(scales->input(0)) ? 0 : 1;
    if (!is_dynamic_scale(scales->input(dynamic))) continue;
    layer->set_input(slot::x_scale, scales->input(dynamic));
    node.inputs[1 - i] = scales->input(1 - dynamic);
    return;
  }
}

// layer -> Add(bias), Mul, Sub, Div, BatchNormalization   becomes   layer with that in its stage
// layer -> Reshape or Transpose -> the same               becomes   such a layer -> the view
void fuse_affine(Graph& /*graph*/, Node& node) {
  constexpr Index most_views = 8;  // Keeps the pass linear.
  Value* x = varying_operand(node);
  std::vector<Node*> views;  // In running order.
  while (Node* view = owned_producer(x)) {
    if (count(views) == most_views || !(is_reshape(*view) || view->is("Transpose"))) break;
    views.insert(views.begin(), view);
    x = view->input(0);
  }
  Node* layer = open_stage(x);
  if (layer == nullptr) return;
  std::optional<Index> axis = layer->fusion.channel_axis;
  for (const Node* view : views) axis = axis ? axis_after(*view, *axis) : axis;
  const auto affine = axis ? affine_of(node, *axis) : std::nullopt;
  if (!affine) return;
  const bool is_bias = layer->is_layer() && take_integer_bias(*layer, node, affine->shift);
  if (!is_bias && !take_affine(*layer, *affine)) return;
  absorb(*layer, node);
  if (views.empty()) return;
  layer->set_output(x);
  views.back()->set_output(node.output());
}

// layer -> PRelu or LeakyRelu -> Relu or Clip   becomes   layer with a slope and a clamp
void fuse_activation(Graph& /*graph*/, Node& node) {
  Node* layer = open_stage(node.input(0));
  if (layer == nullptr || layer->is_norm()) return;
  Fusion& fusion = layer->fusion;
  if (const auto clamp = clamp_of(node)) {
    fusion.clamp = fusion.clamp.then(*clamp);
    absorb(*layer, node);
  } else if (const auto slope = slope_of(node, fusion.channel_axis)) {
    if (!layer->is_layer() || !fusion.slope.empty() || !fusion.clamp.is_open()) return;
    fusion.slope = *slope;
    absorb(*layer, node);
  }
}

// float layer or norm -> Q   becomes   8-bit layer or norm
void fuse_quantize(Graph& graph, Node& node) {
  Node* layer = node.kernel == Kernel::quantize ? open_stage(node.input(0)) : nullptr;
  if (layer == nullptr || !node.fusion.y.per_tensor()) return;
  if (layer->is_norm() && (!node.fusion.clamp.is_open() || graph.rounding != qk::Rounding::ort))
    return;
  layer->fusion.y = node.fusion.y;
  layer->fusion.clamp = layer->fusion.clamp.then(node.fusion.clamp);
  absorb(*layer, node);
}

// kernel -> Lookup that only clamps, as a Clip of codes   becomes   kernel with a tighter clamp
// layer or Lookup -> Lookup                               becomes   the first, with one table
void fuse_table(Graph& graph, Node& node) {
  Node* host = node.kernel == Kernel::lookup ? owned_producer(node.input(0)) : nullptr;
  if (host == nullptr || host->runs(Kernel::onnx, Kernel::softmax) || host->is_norm()) return;
  Fusion& fusion = host->fusion;
  const DType type = node.output()->type;
  // In this rounding, a depthwise layer's bytes depend on its type.
  if (graph.rounding == qk::Rounding::tflite_single && type != node.input(0)->type &&
      host->kernel == Kernel::conv)
    return;
  const auto bounds =
      type == node.input(0)->type ? code_bounds(node.fusion.table, type) : std::nullopt;
  if (!fusion.table.empty()) {
    for (std::uint8_t& byte : fusion.table) byte = node.fusion.table[byte];
  } else if (bounds && fusion.y.per_tensor() && std::isfinite(256 * fusion.y.scale[0])) {
    fusion.clamp =
        fusion.clamp.then({fusion.y.real_of(bounds->first), fusion.y.real_of(bounds->second)});
  } else if (host->has_weights()) {
    fusion.table = node.fusion.table;
  } else {
    return;
  }
  if (type != node.input(0)->type && host->is_layer()) {
    // A stage has one type. In the other one, the same real value has a code that is 128 away.
    fusion.y.zero_point[0] += lowest_code(type) - lowest_code(node.input(0)->type);
    std::rotate(fusion.table.begin(), fusion.table.begin() + 128, fusion.table.end());
  }
  absorb(*host, node);
}

// qadd(layer, other)   becomes   layer with `other` as its residual
void fuse_residual(Graph& /*graph*/, Node& node) {
  if (node.kernel != Kernel::add || node.input(0)->shape != node.input(1)->shape) return;
  for (const Index i : {1, 0}) {
    Node* layer = open_stage(node.input(i), node.output()->type);
    if (layer == nullptr || !layer->has_weights() || layer->fusion.residual) continue;
    const Fusion& add = node.fusion;
    const Residual residual{i == 0 ? add.a : add.b, i == 0 ? add.b : add.a, add.y, add.clamp,
                            i == 1};
    if (layer->fusion.table.empty() && !(residual.result == layer->fusion.y)) continue;
    layer->fusion.residual = residual;
    layer->set_input(slot::residual, node.input(1 - i));
    return absorb(*layer, node);
  }
}

// float layer -> GELU, SiLU... -> Add or Mul of a like tensor   becomes   layer with a float step
void fuse_float_step(Graph& /*graph*/, Node& node) {
  using Function = qk::FloatFunction;
  const bool combines = node.is("Add", "Mul") && node.input(0)->shape == node.input(1)->shape;
  const Function gelu =
      node.get_text("approximate", "") == "tanh" ? Function::gelu_tanh : Function::gelu;
  const Function function = node.is("Sigmoid") ? Function::sigmoid
                            : node.is("Tanh")  ? Function::tanh
                            : node.is("Gelu")  ? gelu
                                               : node.fusion.step.function;
  for (Index i = combines ? 1 : 0; i >= 0 && (combines || function != Function::identity); --i) {
    Node* layer = open_stage(node.input(i));
    if (layer == nullptr || !layer->has_weights() || layer->input(slot::residual)) continue;
    qk::FloatStep& step = layer->fusion.step;
    if (!combines && step.function != Function::identity) return;
    if (!combines) step.function = function;
    if (combines)
      step.combine = node.is("Add") ? qk::FloatCombine::add : qk::FloatCombine::multiply;
    if (combines) layer->set_input(slot::residual, node.input(1 - i));
    return absorb(*layer, node);
  }
}

// norm(Add(DQ(x), DQ(residual)))   becomes   norm(x, residual).   Any Add or DQ may be absent.
void fuse_norm_inputs(Graph& /*graph*/, Node& node) {
  if (!node.is_norm()) return;
  const Node* add = owned_producer(node.input(0));
  if (add != nullptr && add->is("Add") && add->input(0)->shape == add->input(1)->shape)
    node.inputs = add->inputs;
  for (Index i = 0; i < count(node.inputs); ++i) {
    const Node* source = quantized_source(node.input(i));
    if (source == nullptr || !source->fusion.a.per_tensor()) continue;
    (i == 0 ? node.fusion.a : node.fusion.b) = source->fusion.a;
    node.inputs[i] = source->input(0);
  }
}

// Mul by a positive number for each column, as SmoothQuant leaves it -> Q   becomes   Q by column
void fuse_smoothing(Graph& /*graph*/, Node& node) {
  const Node* mul = node.runs(Kernel::quantize) ? owned_producer(node.input(0)) : nullptr;
  const Quant& y = node.fusion.y;
  const Index axis = node.output()->rank() - 1;
  if (!mul || !mul->is("Mul") || axis < 0 || !y.per_tensor() || !node.fusion.clamp.is_open())
    return;
  Floats scales = affine_of(*mul, axis).value_or(Affine{}).gain;
  for (float& scale : scales) scale = y.scale[0] / scale;
  if (scales.empty() || !all_of(scales, [](float s) { return s > 0 && std::isnormal(s); })) return;
  node.fusion.y = {scales, std::vector(scales.size(), y.zero_point[0]), axis};
  node.inputs = {varying_operand(*mul)};
}

}  // namespace runner
