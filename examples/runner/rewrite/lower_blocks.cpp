// Block-scaled weights go to their kernels as the file has them.
//
//   MatMul(x, DQ(w)), with a Transpose between or as a Gemm   becomes   block_dense(x)
//   Gather(DQ(w), indices)                                    becomes   read_block_rows(indices)
#include "operators/operators.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

// Gives the node the inputs of MatMulNBits, if it reads a DQ with blocks along each channel.
bool take_blocked_weights(Node& node) {
  const bool gathers = node.is("Gather");
  bool by_rows = gathers || node.is_set("transB");
  const Node* source = node.input(gathers ? 0 : 1)->producer;
  if (source != nullptr && !gathers && source->is("Transpose") &&
      transpose_order(*source) == Shape{1, 0}) {
    source = source->input(0)->producer;
    by_rows = !by_rows;
  }
  if (source == nullptr || !source->is("DequantizeLinear") || source->output()->rank() != 2)
    return false;
  const Index block = source->get_int("block_size");
  Value* const bias = node.input(2);
  if (block < 16 || block > 256 || quantization_axis(*source) != (by_rows ? 1 : 0) ||
      source->input(1)->size() <= 1 || !is_8bit(source->input(0)->type) ||
      !all_of(source->inputs, [](Value* x) { return !x || x->constant; }) ||
      !all_of(source->inputs, [&](Value* x) { return !x || x->rank() == 2; }) ||
      normal_axis(node.get_int("axis"), 2) != 0 || node.is_set("transA") ||
      node.get_float("alpha", 1) != 1 ||
      (bias != nullptr &&
       (node.get_float("beta", 1) != 1 || bias->shape != Shape{node.output()->shape[1]})))
    return false;
  node.inputs = {node.input(gathers ? 1 : 0),
                 source->input(0),
                 source->input(1),
                 source->input(2),
                 nullptr,
                 bias};
  node.attributes["block_size"].ints = {block};
  node.attributes["transB"].ints = {by_rows ? 1 : 0};
  return true;
}

}  // namespace

void lower_blocks(Graph& graph, Node& node) {
  if (!node.reads_blocks() && !(node.is("MatMul", "Gemm", "Gather") && take_blocked_weights(node)))
    return;
  if (node.op == gather_blocks) std::swap(node.inputs[0], node.inputs[1]);
  const bool quantizes = graph.int8_activations || node.get_int("accuracy_level") == 4;
  node.kernel = node.is("Gather", gather_blocks) ? Kernel::block_rows
                : quantizes                      ? Kernel::block_dense
                                                 : Kernel::block_dense_in_float;
  node.why_float =
      "its activations stay float, which takes 2 to 5 times as long as accuracy_level 4 or "
      "--int8-activations";
}

// Any other 4-bit constant gets a byte for each code, and so runs on the 8-bit kernels.
void widen_nibbles(Graph& /*graph*/, Node& node) {
  for (const Value* input : node.inputs) {
    if (node.kernel == Kernel::onnx && input != nullptr && input->constant.is_4bit())
      loaded(input->constant);
  }
}

}  // namespace runner
