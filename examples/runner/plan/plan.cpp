#include "plan/plan.hpp"

#include <unordered_map>

#include "base/text.hpp"
#include "operators/operators.hpp"
#include "plan/arena.hpp"

namespace runner {
namespace {

// Tells producers which layout their readers want, so that few copies are needed between them.
void mark_wanted_layouts(const Graph& graph) {
  for (const Output& output : graph.outputs) output.value->wanted = Layout::packed;
  for (auto each = graph.order.rbegin(); each != graph.order.rend(); ++each) {
    const Node& node = **each;
    const bool takes_images =
        node.runs(Kernel::conv, Kernel::conv_transpose, Kernel::average_pool) ||
        (node.is("MaxPool") && is_8bit(node.output()->type));
    const bool passes_on =
        node.is("Pad", "Concat", "Resize") || node.runs(Kernel::lookup, Kernel::add, Kernel::mul);
    if (!takes_images && !(passes_on && node.output()->wanted == Layout::channels_last)) continue;
    for (Value* input : node.inputs) {
      if (input != nullptr && input->rank() == node.output()->rank())
        input->wanted = Layout::channels_last;
    }
  }
}

// Those of a convolution or a matrix product, on a kernel or not. Other nodes have few.
double multiplies_of(const Node& node) {
  const bool transposed = node.op == "ConvTranspose";
  Index depth = 0;
  if (node.runs(Kernel::attention, Kernel::qattention)) {
    depth = 2 * node.input(1)->shape.back();
  } else if (transposed || node.op == "Conv" || node.op == "ConvInteger") {
    depth = product(node.input(1)->shape, 1);
  } else if (node.op == matmul_nbits || node.op == "Gemm" || node.op == "MatMul" ||
             node.op == "MatMulInteger") {
    depth =
        node.input(0)->shape.rbegin()[node.input(0)->rank() > 1 && node.is_set("transA") ? 1 : 0];
  }
  return static_cast<double>(depth * (transposed ? node.input(0) : node.output())->size());
}

// Adds what --explain prints for a prepared node.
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

class Planner {
 public:
  explicit Planner(const PlanOptions& options) : options_(options) {}

  Plan plan(Graph& graph) {
    mark_wanted_layouts(graph);
    // The inputs get their data last: to the operators, a tensor with data is a constant.
    Index input_bytes = 0;
    for (const Input& input : graph.inputs) {
      tensors_[input.value] = placeholder(input.data.type, input.data.shape);
      input_bytes += tensors_[input.value].buffer->size;
    }
    require(input_bytes <= Graph::memory_limit, "its inputs need ", input_bytes,
            " bytes, above the size limit of ", Graph::memory_limit);
    for (const Node* node : graph.order) within(node->label(), [&] { add(*node); });
    for (const Output& output : graph.outputs) add(output);
    allocate(graph.folded_bytes);
    for (const Input& input : graph.inputs)
      tensors_[input.value].buffer->own(to_bytes(loaded(input.data)));
    return std::move(plan_);
  }

 private:
  struct Block {
    Index offset;
    Index readers = 0;  // Still to come, of all values that are views of it.
  };

  Tensor tensor_of(const Value* value) const {
    if (value == nullptr) return {};
    return value->constant ? value->constant : tensors_.at(value);
  }

  void place(const std::shared_ptr<Buffer>& buffer) {
    const Index offset = arena_.take(buffer->size);
    live_[buffer.get()] = {offset};
    placed_.emplace_back(buffer, offset);
  }

  void add_readers(const Buffer* buffer, Index change) {
    const auto block = live_.find(buffer);
    if (block == live_.end() || (block->second.readers += change) > 0) return;
    arena_.give_back(block->second.offset, buffer->size);
    live_.erase(block);
  }

  void add(const Node& node) {
    std::vector<Tensor> operands;
    for (const Value* input : node.inputs) operands.push_back(tensor_of(input));
    Site site(node, operands, options_.kernels);
    if (options_.explain) explain(site, plan_);
    plan_.multiplies += multiplies_of(node);
    if (!site.steps.empty() && site.steps.back().kind == StepKind::floating)
      plan_.float_multiplies += multiplies_of(node);
    std::move(site.steps.begin(), site.steps.end(), std::back_inserter(plan_.steps));
    plan_.workspace.size = std::max(plan_.workspace.size, site.workspace);

    // The node's own buffers count as read by it, so none is reused before it is done.
    for (const auto& buffer : site.buffers) place(buffer);
    for (const auto& buffer : site.buffers) add_readers(buffer.get(), 1);
    for (Index i = 0; i < count(site.outputs); ++i) {
      if (node.outputs[i]->uses > 0) tensors_[node.outputs[i]] = site.outputs[i];
      add_readers(site.outputs[i].buffer.get(), node.outputs[i]->uses);
    }
    for (const auto& buffer : site.buffers) add_readers(buffer.get(), -1);
    for (Index i = 0; i < count(operands); ++i) {
      add_readers(operands[i].buffer.get(), -1);
      if (operands[i] && --node.inputs[i]->uses == 0) node.inputs[i]->constant = {};
    }
  }

  // An output is packed, and has memory of its own that is never given back.
  void add(const Output& output) {
    const Tensor from = tensor_of(output.value);
    if (is_packed(from) && live_.count(from.buffer.get()) != 0)
      return plan_.outputs.push_back(from);
    const Tensor to = plan_.outputs.emplace_back(placeholder(from.type, from.shape));
    place(to.buffer);
    const auto copy_all = [=](const Context& context) { fast_copy(to, from, context); };
    plan_.steps.push_back({"Copy", output.name, StepKind::layout, {copy_all}, to});
    if (options_.explain)
      plan_.explanation.push_back("layout   Copy, to the output " + output.name);
  }

  void allocate(Index folded_bytes) {
    plan_.arena_size = arena_.size();
    std::size_t bytes = arena_.size() + plan_.workspace.size;
    require(bytes + folded_bytes <= Graph::memory_limit, "its tensors need ", bytes + folded_bytes,
            " bytes at once, above the size limit of ", Graph::memory_limit);
    std::size_t space = bytes + Arena::alignment;
    plan_.memory.reset(new char[space]);
    void* start = plan_.memory.get();
    char* base = static_cast<char*>(std::align(Arena::alignment, bytes, start, space));
    for (const auto& [buffer, offset] : placed_) buffer->data = base + offset;
    plan_.workspace.data = base + arena_.size();
  }

  PlanOptions options_;
  Plan plan_;
  Arena arena_;
  std::unordered_map<const Value*, Tensor> tensors_;
  std::unordered_map<const Buffer*, Block> live_;
  std::vector<std::pair<std::shared_ptr<Buffer>, Index>> placed_;
};

}  // namespace

Plan make_plan(Graph graph, const PlanOptions& options) { return Planner(options).plan(graph); }

void execute(const Plan& plan, const qk::ParallelFor& parallel,
             const std::function<void(Index)>& after_step) {
  const qk::Context context{parallel, plan.workspace};
  for (Index i = 0; i < count(plan.steps); ++i) {
    for (const Action& action : plan.steps[i].actions)
      within(plan.steps[i].label, [&] { action(context); });
    if (after_step) after_step(i);
  }
}

}  // namespace runner
