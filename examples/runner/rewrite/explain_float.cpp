// Changes nothing, but gives a reason to each node that no other pass has explained.
#include "rewrite/passes.hpp"

namespace runner {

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

}  // namespace runner
