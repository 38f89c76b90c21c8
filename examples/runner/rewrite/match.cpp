#include "rewrite/match.hpp"

#include <cfloat>
#include <cmath>

#include "operators/operators.hpp"
#include "operators/window.hpp"

namespace runner {
namespace {

bool all_finite(const Floats& values) {
  return all_of(values, [](float value) { return std::isfinite(value); });
}

// The maximum of a window that lies wholly in padding is minus infinity, which has no code.
bool may_miss_input(const Window& window) {
  for (Index axis = 0; axis < count(window.input); ++axis) {
    const Index reach = (window.kernel[axis] - 1) * window.dilations[axis];
    const Index pad = std::max(window.pads_begin[axis], window.pads_end[axis]);
    if (pad > reach || (pad > 0 && window.input[axis] < window.dilations[axis])) return true;
  }
  return false;
}

std::optional<Affine> batch_normalization(const Node& node) {
  Floats operands[4];  // Scale, bias, mean, variance.
  for (Index i = 0; i < 4; ++i) {
    if (!is_constant(node.input(i + 1))) return {};
    operands[i] = to_vector<float>(constant_of(node.input(i + 1)));
  }
  Affine affine{operands[0], operands[1]};
  for (Index c = 0; c < count(affine.gain); ++c) {
    affine.gain[c] /= std::sqrt(operands[3][c] + node.get_float("epsilon", 1e-5F));
    affine.shift[c] -= affine.gain[c] * operands[2][c];
  }
  return affine;
}

std::optional<Affine> arithmetic(const Node& node, Index axis) {
  const bool x_first = varying_operand(node) == node.input(0);
  auto values = channel_values(node.input(x_first ? 1 : 0), node.output()->shape, axis);
  if (!values) return {};
  const auto all = [&](float value) { return Floats(values->size(), value); };
  if (x_first && node.is("Sub", "Div")) {
    for (float& value : *values) value = node.is("Sub") ? -value : 1 / value;
  }
  if (node.is("Add", "Sub")) return Affine{all(node.is("Add") || x_first ? 1 : -1), *values};
  if (node.is("Mul") || (node.is("Div") && x_first)) return Affine{*values, all(0)};
  return {};
}

}  // namespace

Node* quantized_source(const Value* value) {
  Node* node = dequantizer(value);
  if (node == nullptr || !is_8bit(node->input(0)->type) || value->size() == 0) return nullptr;
  return all_of(node->fusion.a.scale, [](float s) { return s >= FLT_MIN; }) ? node : nullptr;
}

bool multiplies_codes(const Node& node) {
  return node.is("Mul") && all_of(node.inputs, quantized_source) &&
         !all_of(node.inputs, is_constant);
}

Tensor constant_of(const Value* value) {
  if (value == nullptr || !is_constant(value)) return {};
  const Node* node = dequantizer(value);
  return node != nullptr ? evaluate(*node, {node->input(0)->constant})[0] : value->constant;
}

std::optional<float> scalar_of(const Value* value) {
  if (!is_constant(value) || value->size() != 1) return {};
  return to_vector<float>(constant_of(value))[0];
}

float number_of(const Node& node, Index i, const char* key, float fallback) {
  return node.input(i) ? scalar_of(node.input(i)).value_or(NAN) : node.get_float(key, fallback);
}

std::optional<Floats> channel_values(const Value* value, const Shape& shape, Index axis) {
  if (!is_constant(value)) return {};
  const Index own_axis = axis - (count(shape) - value->rank());
  const Index size = value->size();
  if (size != 1 && (own_axis < 0 || value->shape[own_axis] != size)) return {};
  Floats values = to_vector<float>(constant_of(value));
  if (size == 1) values.assign(shape[axis], float{values[0]});
  return all_finite(values) ? std::optional(values) : std::nullopt;
}

std::optional<Clamp> clamp_of(const Node& node) {
  if (node.output()->type != DType::f32) return {};
  if (node.is("Relu")) return Clamp{0};
  if (!node.is("Clip")) return {};
  const float min = number_of(node, 1, "min", Clamp{}.min);
  const float max = number_of(node, 2, "max", Clamp{}.max);
  if (!(min < FLT_MAX && max > -FLT_MAX)) return {};  // NaN too.
  return Clamp{std::min(min, max), max};
}

std::optional<std::pair<int, int>> code_bounds(const std::vector<std::uint8_t>& table, DType type) {
  const int lowest = lowest_code(type);
  const auto result = [&](int code) {
    return (table[static_cast<std::uint8_t>(code)] - lowest) % 256 + lowest;
  };
  const int min = result(lowest);
  const int max = result(lowest + 255);
  for (int code = lowest; code < lowest + 256; ++code) {
    if (result(code) != std::min(std::max(code, min), max)) return {};
  }
  return std::pair(min, max);
}

Value* varying_operand(const Node& node) {
  const bool either = node.is("Add", "Sub", "Mul", "Div");
  if (!either && !node.is("BatchNormalization", "PRelu", "LeakyRelu")) return nullptr;
  Value* x = node.input(0);
  if (either && is_constant(x) && !(is_constant(node.input(1)) && x->shape == node.output()->shape))
    x = node.input(1);
  return x->type == DType::f32 && x->shape == node.output()->shape ? x : nullptr;
}

std::optional<Affine> affine_of(const Node& node, Index axis) {
  if (varying_operand(node) == nullptr) return {};
  std::optional<Affine> affine;
  if (!node.is("BatchNormalization")) affine = arithmetic(node, axis);
  if (node.is("BatchNormalization") && axis == 1) affine = batch_normalization(node);
  return affine && all_finite(affine->gain) && all_finite(affine->shift) ? affine : std::nullopt;
}

std::optional<Floats> slope_of(const Node& node, Index axis) {
  if (varying_operand(node) == nullptr) return {};
  const Shape& shape = node.output()->shape;
  if (node.is("PRelu")) return channel_values(node.input(1), shape, axis);
  if (!node.is("LeakyRelu") || !std::isfinite(node.get_float("alpha", 0))) return {};
  return Floats(shape[axis], node.get_float("alpha", 0.01F));
}

bool commutes_with_quantize(const Node& node) {
  if (node.output()->type != DType::f32) return false;
  if (node.is("MaxPool", "GlobalMaxPool")) return !may_miss_input(window_of(node));
  return role_of(node) == Role::move;
}

std::optional<Index> axis_after(const Node& node, Index axis) {
  const Shape& from = node.input(0)->shape;
  const Shape& to = node.output()->shape;
  if (node.is("Transpose")) {
    const Shape order = transpose_order(node);
    return std::find(order.begin(), order.end(), axis) - order.begin();
  }
  for (Index i = 0; is_reshape(node) && i < count(to); ++i) {
    if (to[i] == from[axis] && product(to, 0, i) == product(from, 0, axis)) return i;
  }
  if (node.is("Slice") && to[axis] == from[axis]) {
    const Shape steps = node.get_list("steps", 4, {1});
    if (all_of(steps, [](Index step) { return step > 0; })) return axis;
  }
  if (node.is("Pad")) {
    const Shape pads = pad_amounts(node);
    if (pads[axis] == 0 && pads[axis + count(from)] == 0) return axis;
  }
  const bool spares_axis =
      node.is("MaxPool")
          ? axis < 2
          : node.is("Concat", "Split") && normal_axis(node.get_int("axis"), count(from)) != axis;
  return spares_axis ? std::optional(axis) : std::nullopt;
}

Node& add_quantize(Graph& graph, const Node& origin, Value* real, const Quant& quant, DType type) {
  Node& node = graph.add_node(origin, "QuantizeLinear", {real},
                              graph.add_value(real->name + "/codes", type, real->shape));
  node.kernel = Kernel::quantize;
  node.fusion.y = quant;
  node.fusion.rounding = graph.rounding;
  return node;
}

void add_dequantize(Graph& graph, const Node& origin, Value* codes, const Quant& quant,
                    Value* real) {
  Node& node = graph.add_node(origin, "DequantizeLinear", {codes}, real);
  node.kernel = Kernel::dequantize;
  node.fusion.a = quant;
}

Value* add_reshape(Graph& graph, const Node& origin, Value* x, const Shape& shape) {
  Value* lengths = graph.add_constant("shape", from_vector(shape, {count(shape)}));
  Value* y = graph.add_value(x->name, x->type, shape);
  if (x->constant) y->constant = try_reshape(converted(x->constant, x->type), shape);
  return x->constant ? y : graph.add_node(origin, "Reshape", {x, lengths}, y).output();
}

void absorb(Node& host, const Node& guest) {
  host.set_output(guest.output());
  constexpr std::size_t longest_list = 200;
  if (host.absorbed.size() > longest_list) return;
  if (!guest.runs(Kernel::lookup, Kernel::quantize, Kernel::float_step))
    append(host.absorbed, guest.op);
  if (!guest.absorbed.empty()) append(host.absorbed, guest.absorbed);
}

}  // namespace runner
