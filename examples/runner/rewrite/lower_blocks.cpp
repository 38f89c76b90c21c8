// Block-scaled weights go to their kernels as the file has them.
//
//   MatMul(x, DQ(w)), with a Transpose between or as a Gemm   becomes   block_dense(x)
//   Gather(DQ(w), indices)                                    becomes   read_block_rows(indices)
#include "operators/operators.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

// Why the kernels cannot take a blocked DQ's weights for this node, or null.
const char* obstacle_to_blocks(const Node& node, const Node& source, bool by_rows) {
  const Index block = source.get_int("block_size");
  const Value* bias = node.input(2);
  if (block < 16 || block > 256) return "its weights' blocks are not of 16 to 256";
  if (!is_8bit(source.input(0)->type) || source.input(1)->size() <= 1 ||
      !all_of(source.inputs, [](Value* x) { return !x || (x->constant && x->rank() == 2); }))
    return "its blocked weights are not a constant matrix";
  if (quantization_axis(source) != (by_rows ? 1 : 0) || normal_axis(node.get_int("axis"), 2) != 0)
    return "its weights' blocks lie across the channels";
  const Index width = node.output()->shape.back();
  const bool bias_fits = !bias || (bias->rank() > 0 && bias->shape.back() == width &&
                                   bias->size() == width && node.get_float("beta", 1) == 1);
  if (node.is_set("transA") || node.get_float("alpha", 1) != 1 || !bias_fits)
    return "blocked weights take no transA, no factor, and only a bias for each channel";
  return nullptr;
}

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
  if (source == nullptr || !source->is("DequantizeLinear") || source->get_int("block_size") == 0)
    return false;
  if (const char* obstacle = obstacle_to_blocks(node, *source, by_rows)) {
    node.why_float = obstacle;
    return false;
  }
  node.inputs = {node.input(gathers ? 1 : 0),
                 source->input(0),
                 source->input(1),
                 source->input(2),
                 nullptr,
                 node.input(2)};
  node.attributes["block_size"].ints = {source->get_int("block_size")};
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
