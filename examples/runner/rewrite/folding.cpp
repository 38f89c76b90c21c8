#include "rewrite/folding.hpp"

#include <unordered_map>

#include "rewrite/match.hpp"
#include "rewrite/passes.hpp"

namespace runner {
namespace {

void fold_if_constant(Folding& folding, Node& node) {
  if (!all_of(node.inputs, [](const Value* input) { return !input || is_constant(input); })) return;
  std::vector<Tensor> operands;
  for (const Value* input : node.inputs) {
    const Node* source = dequantizer(input);
    operands.push_back(source != nullptr ? folding.plan(*source, {source->input(0)->constant})[0]
                                         : constant_of(input));
  }
  folding.fold(node, operands);
}

}  // namespace

std::vector<Tensor> Folding::plan(const Node& node, const std::vector<Tensor>& operands) {
  Site site(node, operands, {}, Site::Constants::defer);
  jobs_.push_back({node.label(), std::move(site.steps), std::move(site.buffers), operands});
  return std::move(site.outputs);
}

void Folding::fold(Node& node, const std::vector<Tensor>& operands) {
  const std::vector<Tensor> results = plan(node, operands);
  for (Index i = 0; i < count(results); ++i) {
    Value& value = *node.outputs[i];
    value.type = results[i].type;
    value.shape = results[i].shape;
    value.constant = results[i];
    value.producer = nullptr;
    results_.push_back(&value);
  }
  // Float weights behind a Q are large, so they go as soon as the job has run.
  for (Value* input : node.inputs) {
    if (input != nullptr && --input->uses == 0) input->constant = {};
  }
}

// A buffer lives from the job that makes it to the last that reads it, unless a value keeps it.
void Folding::check_memory(Index besides) {
  std::unordered_map<const Buffer*, Index> last_job;
  for (Index i = 0; i < count(jobs_); ++i) {
    for (const auto& buffer : jobs_[i].made) last_job[buffer.get()] = i;
    for (const Tensor& operand : jobs_[i].read) {
      if (last_job.count(operand.buffer.get()) != 0) last_job[operand.buffer.get()] = i;
    }
  }
  for (const Value* value : results_) last_job.erase(value->constant.buffer.get());
  Shape freed(jobs_.size());
  for (const auto& [buffer, job] : last_job) freed[job] += buffer->size;
  Index& bytes = graph_.folded_bytes;
  Index peak = 0;
  for (Index i = 0; i < count(jobs_); bytes -= freed[i++]) {
    for (const auto& buffer : jobs_[i].made) peak = std::max(peak, bytes += buffer->size);
  }
  if (peak > 0) peak = std::max(peak, bytes + besides);
  require(peak <= Graph::memory_limit, "with its folded constants, its tensors need ", peak,
          " bytes at once, above the size limit of ", Graph::memory_limit);
}

void Folding::finish(Index besides) {
  check_memory(besides);
  for (Job& job : jobs_) {
    for (const auto& buffer : job.made) buffer->own(std::string(buffer->size, '\0'));
    within(job.label, [&] { run_steps(job.steps); });
    job = {};
  }
}

// constant -> Transpose -> DQ   becomes   constant -> DQ
// constant -> DQ -> Mul by 2    becomes   constant
// constant -> DQ                becomes   constant, once only float steps still read it.
void fold_constants(Graph& graph, bool also_codes) {
  Folding folding(graph);
  graph.sweep([&](Node& node) {
    const bool holds_codes = node.kernel == Kernel::dequantize ||
                             (node.is("DequantizeLinear") && node.is_from_qlinear());
    if (holds_codes == also_codes && !node.sums_integers()) fold_if_constant(folding, node);
  });
  folding.finish();
}

Value* add_resolved(Graph& graph, const Node& origin, const char* op,
                    const std::vector<Value*>& operands, DType type, const Shape& shape) {
  Node& node =
      graph.add_node(origin, op, operands, graph.add_value(origin.name + "/" + op, type, shape));
  for (Value* operand : operands) ++operand->uses;
  Folding folding(graph);
  fold_if_constant(folding, node);
  folding.finish();
  return node.output();
}

}  // namespace runner
