// Passes that put equal things in one form.

#include "base/rows.hpp"
#include "operators/operators.hpp"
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
  for (const float each : quant.scale)
    check_scale(each, quantizes ? ScaleUse::encode : ScaleUse::decode);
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
  if (node.is("Mul", "Div") && !multiplies_codes(node)) {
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
  std::map<std::pair<std::vector<Value*>, std::string>, const Node*> firsts;
  graph.sweep([&](const Node& node) {
    if (node.op != "QuantizeLinear" && node.op != "DynamicQuantizeLinear") return;
    const Quant& quant = node.fusion.y;
    const auto bytes_of = [](const auto& list) {
      return to_bytes(from_vector(list, {count(list)}));
    };
    std::string key = join(node.op, node.kernel.name, quant.axis, " ", bytes_of(quant.scale),
                           bytes_of(quant.zero_point),
                           bytes_of(Floats{node.fusion.clamp.min, node.fusion.clamp.max}));
    for (const Value* output : node.outputs) key += text(output->type);
    std::vector<Value*> inputs = node.inputs;
    for (Index i = 1; i < count(inputs); ++i) {
      if (inputs[i] == nullptr || !inputs[i]->constant) continue;
      key += join(i, inputs[i]->type, inputs[i]->shape, to_bytes(inputs[i]->constant));
      inputs[i] = nullptr;
    }
    if (node.kernel == Kernel::onnx)
      key += text(
          Shape{node.get_int("axis", 1), node.get_int("block_size"), node.get_int("output_dtype")});
    const Node* first = firsts.emplace(std::pair(inputs, key), &node).first->second;
    for (Index i = 0; first != &node && i < count(node.outputs); ++i)
      node.outputs[i]->replacement = first->outputs[i];
  });
}

// constant -> DQ with negative scales   becomes   the same values from complemented codes, since
// -s (c - z) = s (~c - ~z). Weights keep theirs, which layers take, and so their zero points of 0.
void flip_negative_scales(Graph& graph, Node& node) {
  if (is_reshape(node) || node.is("Transpose")) return;  // It may lead to a layer.
  for (Index i = 0; i < count(node.inputs); ++i) {
    Node* source = is_constant(node.input(i)) ? dequantizer(node.input(i)) : nullptr;
    if (source == nullptr || (i == 1 && node.is("Conv", "ConvTranspose", "Gemm", "MatMul")))
      continue;
    const Value& codes = *source->input(0);
    Quant& quant = source->fusion.a;
    if (!is_8bit(codes.type) || all_of(quant.scale, [](float s) { return s >= 0; })) continue;
    const Tensor flipped = converted(codes.constant, codes.type);
    source->inputs = {graph.add_constant(codes.name, flipped)};
    for (Index c = 0; c < count(quant.scale); ++c) {
      if (quant.scale[c] >= 0) continue;
      quant.scale[c] = -quant.scale[c];
      quant.zero_point[c] = 2 * lowest_code(codes.type) + 255 - quant.zero_point[c];
      const Tensor channel = quant.per_tensor() ? flipped : sliced(flipped, quant.axis, c, 1);
      for (Rows rows{&channel}; rows.next();) {
        for (Index at = 0; at < rows.length(); ++at) rows.at<std::uint8_t>(0, at) ^= 0xFFU;
      }
    }
  }
}

}  // namespace runner
