// Changes nothing, but gives a reason to each node that no other pass has explained.
#include "rewrite/match.hpp"
#include "rewrite/passes.hpp"

namespace runner {

void explain_float(Graph& /*graph*/, Node& node) {
  if (node.kernel == Kernel::quantize && node.input(0)->producer != nullptr) {
    // The reason given below was wrong: there is a Q.
    std::string& why = node.input(0)->producer->why_float;
    if (why.rfind("its result", 0) == 0 && node.input(0)->uses == 1)
      why = "qk has no kernel for it with these parameters";
  }
  if (node.kernel != Kernel::onnx || !node.why_float.empty()) return;
  node.why_float = "its result is read as float";
  for (const Value* input : node.inputs) {
    if (input == nullptr || input->constant || !is_float(input->type) ||
        dequantizer(input) != nullptr)
      continue;
    node.why_float = "its input '" + input->name + "' is not quantized";
    return;
  }
}

}  // namespace runner
