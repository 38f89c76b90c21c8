#include "base/text.hpp"
#include "plan/plan.hpp"

namespace runner {

void explain(const Site& site, Plan& plan) {
  std::vector<std::string>& lines = plan.explanation;
  const Node& node = site.node;
  std::string operands;
  for (const Value* input : node.inputs) {
    if (input != nullptr && !input->constant) append(operands, input->name);
  }
  const Step* own =
      !site.steps.empty() && site.steps.back().op != "Copy" ? &site.steps.back() : nullptr;
  std::string line = (own != nullptr ? own->op : node.op) + "(" + operands + ") ->";
  for (const Value* output : node.outputs) {
    if (output->uses > 0) line += join(" ", output->name, " ", output->type, output->shape);
  }
  const Tensor& result = site.outputs[0];
  if (result.rank() == 4 && !is_packed(result) && is_packed(result, {0, 2, 3, 1})) line += " NHWC";
  if (!site.algorithm.empty()) line += "; " + site.algorithm;
  if (!node.fusion.bias.empty()) line += "; int32 bias";
  if (!node.rounding_note.empty()) line += "; " + node.rounding_note;
  if (!node.absorbed.empty()) line += "; with " + node.absorbed;

  if (own != nullptr && own->kind == StepKind::floating) {
    line += "; float because " + node.why_float;
    // Reasons that differ only in the name of a tensor count as one.
    std::string reason = node.why_float;
    const std::size_t name = reason.find(" '");
    if (name != std::string::npos) reason.erase(name, reason.rfind('\'') + 1 - name);
    ++plan.reasons["float, as " + reason];
  }
  if (node.rounding_note.rfind("ort", 0) == 0) ++plan.reasons[node.rounding_note];
  lines.insert(lines.end(), site.steps.size() - (own != nullptr ? 1 : 0),
               "layout   Copy, to reorder memory for the next line");
  lines.push_back(padded(own != nullptr ? text(own->kind) : "view", 9) + line);
}

}  // namespace runner
