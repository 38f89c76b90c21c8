// Operators whose kernels need 8 bits on both sides. These passes start at the Q and look back.
#include <cmath>

#include "operators/operators.hpp"
#include "operators/window.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

constexpr Index longest_mean = 1 << 23;

Kernel kernel_for(const Node& node, const Clamp& clamp) {
  if (node.is("Add")) return Kernel::add;
  if (node.is("Sub")) return Kernel::sub;
  if (node.is("Mul")) return Kernel::mul;
  if (node.is("AveragePool") && window_of(node).suits_library()) return Kernel::average_pool;
  if (node.is("GlobalAveragePool", "ReduceMean", "ReduceSum")) {
    const bool fits = node.input(0)->size() <= longest_mean * node.output()->size();
    return fits ? Kernel::mean : Kernel::onnx;
  }
  if (node.is("Softmax") && clamp.is_open()) return Kernel::softmax;
  const bool blends = node.is("Resize") && node.get_text("mode", "nearest") != "nearest";
  if (!blends || node.get_float("extrapolation_value", 0) != 0) return Kernel::onnx;
  return blends_in_fixed_point(node) ? Kernel::interpolate : Kernel::onnx;
}

void lower_requantize(Node& quantize, const Node& source) {
  const Quant& from = source.fusion.a;
  const Quant& to = quantize.fusion.y;
  if (!from.per_tensor() && !to.per_tensor() && from.axis != to.axis) return;
  quantize.op = "Requantize";
  quantize.kernel = Kernel::requantize;
  quantize.inputs = source.inputs;
  quantize.fusion.a = from;
}

}  // namespace

// DQ -> Add, Sub, Mul, AveragePool, ReduceMean, Softmax, Resize -> Q   becomes   that kernel
// DQ -> Q, per channel                                                 becomes   requantize
// Either operand of the first three may be a constant or an activation.
void lower_operator(Graph& /*graph*/, Node& node) {
  if (node.kernel != Kernel::quantize) return;
  if (const Node* source = quantized_source(node.input(0))) return lower_requantize(node, *source);
  Node* op = owned_producer(node.input(0));
  const Kernel kernel = op != nullptr ? kernel_for(*op, node.fusion.clamp) : Kernel::onnx;
  if (kernel == Kernel::onnx || !node.fusion.y.per_tensor()) return;
  const Index operands = role_of(*op) == Role::elementwise ? 2 : 1;
  for (Index i = 0; i < operands; ++i) {
    const Node* source = quantized_source(op->input(i));
    if (source == nullptr || !source->fusion.a.per_tensor()) return;
    // A sum is a mean at a larger scale.
    if (op->is("ReduceSum") && std::isinf(source->fusion.a.scale[0] * longest_mean)) return;
  }
  op->kernel = kernel;
  op->fusion = node.fusion;
  for (Index i = 0; i < operands; ++i) {
    const Node& source = *op->input(i)->producer;
    (i == 0 ? op->fusion.a : op->fusion.b) = source.fusion.a;
    op->inputs[i] = source.input(0);
  }
  absorb(*op, node);
}

void lower_arithmetic(Graph& graph, Node& node) {
  Node* op = node.kernel == Kernel::quantize ? owned_producer(node.input(0)) : nullptr;
  if (op == nullptr || !op->is("Add", "Sub", "Mul")) return;
  lower_operator(graph, node);
  choose_rounding(graph, *op);
}

// DQ -> BatchNormalization, or arithmetic with per-channel constants -> PRelu -> Q
// becomes the same behind a layer that does nothing, whose output stage will then take them all.
void lower_channelwise(Graph& graph, Node& node) {
  if (node.kernel != Kernel::quantize) return;
  std::vector<Node*> chain;  // The last first.
  Value* x = node.input(0);
  while (owned_producer(x) != nullptr && varying_operand(*x->producer) != nullptr) {
    x = varying_operand(*chain.emplace_back(x->producer));
  }
  const Node* source = quantized_source(x);
  if (source == nullptr || chain.empty()) return;
  for (Index axis = 0; axis < x->rank(); ++axis) {
    const auto fits = [&](const Node* link) {
      return affine_of(*link, axis) || (link == chain[0] && slope_of(*link, axis));
    };
    if (!source->fusion.a.per_tensor() && source->fusion.a.axis != axis) continue;
    if (!all_of(chain, fits)) continue;
    Node& first = *chain.back();
    Node& layer = graph.add_node(first, "Channelwise", source->inputs,
                                 graph.add_value(x->name, x->type, x->shape));
    layer.kernel = Kernel::channelwise;
    layer.fusion.a = source->fusion.a;
    layer.fusion.channel_axis = axis;
    *std::find(first.inputs.begin(), first.inputs.end(), x) = layer.output();
    return;
  }
}

}  // namespace runner
