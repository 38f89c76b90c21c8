// The vocabulary of the rewrites.
#pragma once

#include "graph/graph.hpp"

namespace runner {

// The DQ with constant parameters that produces `value`, or null.
inline Node* dequantizer(const Value* value) {
  Node* node = value != nullptr ? value->producer : nullptr;
  return node != nullptr && node->kernel == Kernel::dequantize ? node : nullptr;
}

// The same, if an integer kernel can take its input: 8-bit, with normal and positive scales.
Node* quantized_source(const Value* value);
// Whether the node is a Mul of two such values, not both constant, which qmul takes if a Q follows.
bool multiplies_codes(const Node& node);
inline bool has_fixed_quantization(const Node& product) {
  return !product.input(slot::x_scale) && !product.input(slot::weights_scale);
}

// The producer of `value` if it has no other reader, graph outputs included. Else null.
inline Node* owned_producer(const Value* value) {
  return value != nullptr && value->uses == 1 ? value->producer : nullptr;
}

// A constant may lie behind a DQ. constant_of returns a null tensor for anything else.
inline bool is_constant(const Value* value) {
  if (const Node* node = dequantizer(value)) value = node->input(0);
  return value != nullptr && value->constant;
}

Tensor constant_of(const Value* value);
std::optional<float> scalar_of(const Value* value);
// Input i, which older opsets give as an attribute. NaN if it is not a constant number.
float number_of(const Node& node, Index i, const char* key, float fallback);
// A constant that varies along `axis` of `shape` at most, as one value for each index of that axis.
std::optional<Floats> channel_values(const Value* value, const Shape& shape, Index axis);

std::optional<Clamp> clamp_of(const Node& node);  // Of a Relu, or a Clip with constant bounds.
// The bounds, if a lookup table does nothing but clamp codes.
std::optional<std::pair<int, int>> code_bounds(const std::vector<std::uint8_t>& table, DType type);

// y = gain * x + shift, with one value of each for every index of `axis`.
struct Affine {
  Floats gain, shift;
};
Value* varying_operand(const Node& node);  // x, if the node might be an Affine or have a slope.
std::optional<Affine> affine_of(const Node& node, Index axis);
std::optional<Floats> slope_of(const Node& node, Index axis);  // Of PRelu or LeakyRelu.

// Whether quantizing before and after `node` gives the same codes.
bool commutes_with_quantize(const Node& node);
// How many inputs of such a node are data.
inline Index data_inputs(const Node& node) { return node.is("Concat") ? count(node.inputs) : 1; }
// Or Flatten, Squeeze or Unsqueeze.
inline bool is_reshape(const Node& node) {
  return node.is("Reshape", "Flatten", "Squeeze", "Unsqueeze");
}

// Where an axis of its input is in its output, if it gets there with each index intact.
std::optional<Index> axis_after(const Node& node, Index axis);

Node& add_quantize(Graph& graph, const Node& origin, Value* real, const Quant& quant, DType type);
void add_dequantize(Graph& graph, const Node& origin, Value* codes, const Quant& quant,
                    Value* real);
Value* add_reshape(Graph& graph, const Node& origin, Value* x, const Shape& shape);
// The result of a new node, which is folded if both operands are constant.
Value* add_arithmetic(Graph& graph, const Node& origin, const char* op, Value* a, Value* b);
// `host` takes over the output of `guest`, the node after it.
void absorb(Node& host, const Node& guest);

}  // namespace runner
