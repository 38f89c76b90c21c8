#include "operators/site.hpp"

#include "operators/operators.hpp"

namespace runner {
namespace {

StepKind kind_of(const Node& node, bool computes_floats) {
  if (node.kernel != Kernel::onnx) return node.kernel.kind;
  if (node.sums_integers()) return StepKind::integer;
  if (role_of(node) == Role::convert) return StepKind::convert;
  if (role_of(node) == Role::move) return StepKind::layout;
  return computes_floats ? StepKind::floating : StepKind::integer;
}

}  // namespace

std::string text(StepKind kind) {
  constexpr const char* names[] = {"integer", "float", "convert", "layout"};
  return names[static_cast<int>(kind)];
}

Site::Site(const Node& prepared, std::vector<Tensor> operands, const KernelOptions& given,
           Constants constants)
    : node(prepared), options(given), inputs_(std::move(operands)), constants_(constants) {
  for (const Tensor& tensor : inputs_) {
    if (!tensor || contains(tensor.strides, 0)) continue;
    const Tensor*& largest = largest_[tensor.rank()];
    if (largest == nullptr || tensor.size() > largest->size()) largest = &tensor;
  }
  const Operator* plain = node.kernel == Kernel::onnx ? find_operator(node.op) : nullptr;
  (plain ? plain->prepare : node.kernel.prepare)(*this);
  if (plain && !plain->shape_inputs.empty()) has(plain->shape_inputs.back());
  require(!plain || count(inputs_) <= inputs_seen_, "it has too many inputs");
  for (Index i = count(outputs); i < count(node.outputs); ++i) {
    require(node.outputs[i]->uses == 0, "output ", i, " is not supported");
  }
  outputs.resize(std::min(outputs.size(), node.outputs.size()));
  if (started_) {
    if (!plain) steps.back().op = node.kernel.name;
    steps.back().result = outputs[0];
    steps.back().kind = kind_of(node, computes_floats_ || is_float(inputs_[0].type));
    if (plain && node.sums_integers()) algorithm = "plain loops, because " + node.why_float;
  }
}

Tensor Site::temporary(DType type, const Shape& shape, const Shape& order) {
  Tensor tensor = placeholder(type, shape, order);
  buffers.push_back(tensor.buffer);
  computes_floats_ = computes_floats_ || is_float(type);
  return tensor;
}

Shape Site::preferred_order(const Shape& shape) const {
  const Index rank = count(shape);
  if (node.output()->wanted == Layout::packed) return iota(rank);
  if (node.output()->wanted == Layout::channels_last && rank > 2) return with_axis_last(rank, 1);
  return largest_.count(rank) != 0 ? memory_order(*largest_.at(rank)) : iota(rank);
}

// A constant that was broadcast may be vast. Its copy goes to the arena, whose size is checked,
// unless a kernel has to pack it.
bool Site::converts_at_once(const Tensor& tensor) const {
  constexpr Index small = 16384;
  return tensor.has_data() && constants_ == Constants::convert &&
         (node.kernel != Kernel::onnx || tensor.size() <= std::max(tensor.buffer->size, small));
}

Tensor Site::packed(const Tensor& tensor, const Shape& order) {
  if (is_packed(tensor, order)) return tensor;
  if (converts_at_once(tensor)) return converted(tensor, tensor.type, order);
  Tensor result = temporary(tensor.type, tensor.shape, order);
  reorder(result, tensor, result);
  return result;
}

void Site::reorder(const Tensor& to, const Tensor& from, const Tensor& result) {
  if (!started_) steps.push_back({"Copy", node.name, StepKind::layout, {}, result, node.label()});
  steps.back().actions.emplace_back([=](const Context& context) { fast_copy(to, from, context); });
}

Tensor Site::cast(const Tensor& tensor, DType type) {
  if (tensor.type == type) return tensor;
  if (converts_at_once(tensor)) return converted(tensor, type);
  Tensor result = temporary(type, tensor.shape, memory_order(tensor));
  run_copy(result, tensor);
  return result;
}

void Site::run(Action action) {
  if (!started_) steps.push_back({node.op, node.name, StepKind::floating, {}, {}, node.label()});
  started_ = true;
  steps.back().actions.push_back(std::move(action));
}

void Site::run_copy(const Tensor& to, const Tensor& from) {
  run([=](const Context& context) { fast_copy(to, from, context); });
}

void run_now(const std::vector<Step>& steps, const std::vector<std::shared_ptr<Buffer>>& buffers) {
  for (const auto& buffer : buffers) buffer->own(std::string(buffer->size, '\0'));
  for (const Step& step : steps) {
    for (const Action& action : step.actions) action({});
  }
}

std::vector<Tensor> evaluate(const Node& node, std::vector<Tensor> operands) {
  Site site(node, std::move(operands));
  run_now(site.steps, site.buffers);
  return std::move(site.outputs);
}

}  // namespace runner
