#include "rewrite/rewrite.hpp"

#include "operators/operators.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

// Changes nothing, but gives a reason to each node that no other pass has explained.
void explain_float(Graph& /*graph*/, Node& node) {
  const std::string no_q = "its result is not quantized, or is also read as float";
  Node* before = node.kernel == Kernel::quantize ? owned_producer(node.input(0)) : nullptr;
  if (before != nullptr && before->why_float == no_q)
    before->why_float = "qk has no kernel for these operands";
  if (node.kernel.kind != StepKind::floating || !node.why_float.empty()) return;
  node.why_float = is_float(node.output()->type) ? no_q : "it has no implementation in integers";
  for (const Value* input : node.inputs) {
    if (input == nullptr || input->constant || !is_float(input->type) ||
        dequantizer(input) != nullptr)
      continue;
    node.why_float = "its input '" + input->name + "' is not quantized";
    return;
  }
}

}  // namespace

bool is_supported(const std::string& op) {
  return find_operator(op) != nullptr || is_qoperator(op);
}

void rewrite(Graph& graph) {
  const auto run = [&](std::initializer_list<Pass*> passes) {
    for (const auto pass : passes) graph.sweep([&](Node& node) { pass(graph, node); });
  };
  run({lower_blocks, widen_nibbles});
  // Bring each Q and DQ next to the arithmetic that it belongs to.
  run({read_parameters, simplify_arithmetic, remove_no_op});
  merge_quantizers(graph);
  // Add, Sub and Mul get their kernels first, so that what replaces one can be made by running it.
  for (const auto sink : {sink_dequantize, sink_dequantize_past_qmul}) {
    run({flip_negative_scales, sink, hoist_quantize, lower_arithmetic});
    fold_constants(graph, false);
  }
  // Choose the other kernels.
  tabulate(graph);
  run({lower_layer, lower_exact_sums, fuse_dynamic_scale, lower_operator, lower_channelwise,
       tabulate_pair, recognize_function, recognize_norm});
  // Fill their output stages, in the order in which a stage works.
  run({fuse_affine, hoist_quantize, fuse_activation, fuse_quantize, fuse_table, fuse_residual});
  run({fuse_norm_inputs, fuse_float_step, choose_rounding, recognize_attention, fuse_smoothing,
       quantize_by_rows});
  merge_quantizers(graph);
  run({explain_float});
  fold_constants(graph, true);
}

}  // namespace runner
