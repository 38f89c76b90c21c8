// Passes that put equal things in one form.
#include <unordered_map>

#include "operators/operators.hpp"
#include "rewrite/match.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

template <class T>
bool is_uniform(const std::vector<T>& values) {
  return std::equal(values.begin() + 1, values.end(), values.begin());
}

}  // namespace

// Q(x, scale, zero point)   becomes   Q(x), which holds its parameters. DQ likewise.
// By now they are folded, or behind a DQ. A list of equal parameters, or of one, is per tensor.
void read_parameters(Graph& graph, Node& node) {
  const bool quantizes = node.is("QuantizeLinear");
  if (!quantizes && !node.is("DequantizeLinear")) return;
  const Value* scale = node.input(1);
  const Value* zero = node.input(2);
  // Matrix products give theirs as a row or a column, which broadcasts.
  std::optional<Index> axis;
  for (const Value* list : {scale, zero != nullptr ? zero : scale}) {
    const Index size = list->size();
    if (!is_constant(list) || size == 0) return;
    if (size == 1) continue;
    const Index from_end =
        list->shape.end() - std::find(list->shape.begin(), list->shape.end(), size);
    const Index own =
        list->rank() == 1 ? quantization_axis(node) : node.input(0)->rank() - from_end;
    if (from_end == 0 || own != axis.value_or(own)) return;
    axis = own;
  }
  if (quantizes && node.input(0)->type != DType::f32) return;

  Quant quant{to_vector<float>(constant_of(scale))};
  if (zero != nullptr) quant.zero_point = to_vector<std::int32_t>(zero->constant);
  for (const float each : quant.scale) check_scale(each, !quantizes);
  const bool uniform = is_uniform(quant.scale) && is_uniform(quant.zero_point);
  if (!uniform && node.get_int("block_size") > 0) return;
  const std::size_t size = uniform ? 1 : std::max(quant.scale.size(), quant.zero_point.size());
  quant.scale.resize(size, float{quant.scale[0]});
  quant.zero_point.resize(size, std::int32_t{quant.zero_point[0]});
  if (!uniform) quant.axis = axis.value_or(0);
  // The library takes int32 only with zero points of 0.
  if (node.input(0)->type == DType::s32 && quant.zero_point != std::vector<std::int32_t>(size))
    return;

  node.kernel = quantizes ? Kernel::quantize : Kernel::dequantize;
  (quantizes ? node.fusion.y : node.fusion.a) = quant;
  node.fusion.rounding = graph.rounding;
  node.inputs.resize(1);
}

// Sum(a, b)                      becomes   Add(a, b)
// Add(x [4, 8], c [1, 1, 8])     becomes   Add(Reshape(x), c), so that it keeps its input's shape
void simplify_arithmetic(Graph& graph, Node& node) {
  if (node.is("Sum") && node.inputs.size() == 2) node.op = "Add";
  if (role_of(node) != Role::elementwise || node.inputs.size() != 2 || !node.input(1)) return;
  const Index i = is_constant(node.input(0)) ? 1 : 0;
  Value* x = node.input(i);
  const Shape& shape = node.output()->shape;
  if (!is_constant(node.input(1 - i)) || is_constant(x) || x->shape == shape) return;
  if (product(shape) > 1 && x->size() == product(shape))
    node.inputs[i] = add_reshape(graph, node, x, shape);
}

// x -> Identity, Dropout, Cast to x's type, Mul or Div by 1   becomes   x
void remove_no_op(Graph& /*graph*/, Node& node) {
  Value* x = node.input(0);
  if (node.is("Mul", "Div")) {
    const bool one_first = node.is("Mul") && scalar_of(x) == 1.0F;
    if (one_first) x = node.input(1);
    if (x->type != DType::f32 || (!one_first && scalar_of(node.input(1)) != 1.0F)) return;
  } else if (!node.is("Identity", "Dropout", "Cast", "CastLike")) {
    return;
  }
  if (x->type == node.output()->type && x->shape == node.output()->shape)
    node.output()->replacement = x;
}

// x -+-> Q -> a   becomes   x -> Q -+-> a   if the parameters are equal, so that x has one reader.
//    +-> Q -> b                     +-> b
void merge_quantizers(Graph& graph) {
  std::unordered_map<const Value*, const Node*> first_reader;
  graph.sweep([&](const Node& node) {
    if (node.kernel != Kernel::quantize) return;
    const Node& first = *first_reader.emplace(node.input(0), &node).first->second;
    if (&first != &node && first.fusion.y == node.fusion.y &&
        first.output()->type == node.output()->type) {
      node.output()->replacement = first.output();
    }
  });
}

}  // namespace runner
