// Shape inference and constant folding.
#include <unordered_map>
#include <unordered_set>

#include "operators/operators.hpp"
#include "rewrite/passes.hpp"
#include "rewrite/rewrite.hpp"

namespace runner {
namespace {

using Values = std::unordered_set<const Value*>;

bool reads_only_shape(const Node& node) { return node.op == "Shape" || node.op == "Size"; }

bool decides_a_shape(const Node& node, const Values& needed) {
  return !all_of(node.outputs, [&](const Value* y) { return needed.count(y) == 0; });
}

// The values that must be known before the run, because some shape depends on them.
Values shape_values(const Graph& graph) {
  Values needed;
  for (auto each = graph.order.rbegin(); each != graph.order.rend(); ++each) {
    const Node& node = **each;
    for (const Index i : find_operator(node.op)->shape_inputs) needed.insert(node.input(i));
    if (decides_a_shape(node, needed) && !reads_only_shape(node))
      needed.insert(node.inputs.begin(), node.inputs.end());
  }
  return needed;
}

// Scales, zero points and a convolution's weights, which the kernels take ahead of the run.
Values parameter_values(const Graph& graph) {
  Values parameters;
  for (const Node* node : graph.order) {
    const bool is_conv = node->op.rfind("Conv", 0) == 0;
    if (!is_conv && role_of(*node) != Role::convert) continue;
    for (const Value* operand : {node->input(1), node->input(2)}) {
      const Node* source = operand != nullptr ? operand->producer : nullptr;
      if (!is_conv) parameters.insert(operand);
      if (is_conv && source != nullptr && source->is("DequantizeLinear"))
        parameters.insert(source->input(0));
    }
  }
  return parameters;
}

// Constants get their types and shapes at once, but their data only in `finish`. So a model is
// refused for its shapes, or for the memory that its constants would take, before any is made.
class Folding {
 public:
  // The operands are constants, made or not, and so the node's outputs become.
  void fold(Node& node, const std::vector<Tensor>& operands) {
    const std::vector<Tensor> results = plan(node, operands);
    for (Index i = 0; i < count(results); ++i) {
      Value& value = *results_.emplace_back(node.outputs[i]);
      value = {value.name, results[i].type, results[i].shape, results[i],
               nullptr,    nullptr,         value.uses};
    }
    // Float weights behind a Q are large, so they go as soon as the job has run.
    for (Value* input : node.inputs) {
      if (input != nullptr && --input->uses == 0) input->constant = {};
    }
  }

  void fold_if_constant(Node& node) {
    if (!all_of(node.inputs, [](const Value* x) { return !x || is_constant(x); })) return;
    std::vector<Tensor> operands;
    for (const Value* input : node.inputs) {
      const Node* source = dequantizer(input);
      operands.push_back(source ? plan(*source, {source->input(0)->constant})[0]
                                : constant_of(input));
    }
    fold(node, operands);
  }

  // `besides` is bytes that the run is sure to need as well.
  void finish(Graph& graph, Index besides = 0) {
    // A buffer lives from the job that makes it to the last that reads it, unless a value keeps it.
    for (const Value* value : results_) last_job_.erase(value->constant.buffer.get());
    for (const auto& [buffer, job] : last_job_) jobs_[job].freed += buffer->size;
    Index peak = 0;
    for (const Job& job : jobs_) {
      for (const auto& buffer : job.made) peak = std::max(peak, graph.folded_bytes += buffer->size);
      graph.folded_bytes -= job.freed;
    }
    if (peak > 0) peak = std::max(peak, graph.folded_bytes + besides);
    require(peak <= Graph::memory_limit, "with its folded constants, its tensors need ", peak,
            " bytes at once, above the size limit of ", Graph::memory_limit);
    for (Job& job : jobs_) {
      if (!job.steps.empty()) within(job.steps.back().label, [&] { run_now(job.steps, job.made); });
      job = {};
    }
  }

 private:
  struct Job {
    std::vector<Step> steps;
    std::vector<std::shared_ptr<Buffer>> made;
    Index freed = 0;  // Bytes, once it has run.
  };

  std::vector<Tensor> plan(const Node& node, const std::vector<Tensor>& operands) {
    for (const Tensor& x : operands) {
      if (x.is_4bit() && !node.reads_blocks()) loaded(x);
    }
    Site site(node, operands, {}, Site::Constants::defer);
    for (const auto& buffer : site.buffers) last_job_[buffer.get()] = count(jobs_);
    for (const Tensor& x : operands) {
      if (last_job_.count(x.buffer.get()) != 0) last_job_[x.buffer.get()] = count(jobs_);
    }
    jobs_.push_back({std::move(site.steps), std::move(site.buffers)});
    return std::move(site.outputs);
  }

  std::vector<Job> jobs_;
  std::vector<Value*> results_;
  std::unordered_map<const Buffer*, Index> last_job_;
};

// 4-bit constants have no data until a rewrite decides whether to widen them.
void refuse_nibbles(const Node& node) {
  if (node.is("DequantizeLinear", "com.microsoft.DequantizeLinear", gather_blocks)) return;
  for (const Value* input : node.inputs) {
    if (input != nullptr && input->constant.is_4bit())
      fail("tensor '", input->name, "' is int4 or uint4, which may only be dequantized");
  }
}

void infer(Graph& graph, Node& node, const Values& needed, Folding& later) {
  refuse_nibbles(node);  // A Constant node's result is known only now.
  require(!node.outputs.empty(), "it has no output");
  require(node.inputs.empty() || node.input(0) != nullptr, "input 0 is missing");
  std::vector<Tensor> operands;
  for (const Value* input : node.inputs) {
    Tensor& operand = operands.emplace_back();
    if (input) operand = input->constant ? input->constant : placeholder(input->type, input->shape);
  }
  bool known = all_of(node.inputs, [](const Value* input) { return !input || input->constant; });
  if (node.op == "CastLike") known = node.input(0) != nullptr && node.input(0)->constant;
  known = known || reads_only_shape(node);
  if (known && decides_a_shape(node, needed)) {
    Folding now;
    now.fold(node, operands);
    return now.finish(graph);
  }
  // Quantized weights stay quantized, and integer sums wait for their exact kernels.
  if (known && node.op != "DequantizeLinear" && !node.sums_integers() && !node.reads_blocks())
    return later.fold(node, operands);
  const std::vector<Tensor> results = Site(node, operands, {}, Site::Constants::defer).outputs;
  for (Index i = 0; i < count(results); ++i) {
    node.outputs[i]->type = results[i].type;
    node.outputs[i]->shape = results[i].shape;
  }
}

}  // namespace

Shapes resolve_shapes(Graph& graph) {
  graph.sweep(refuse_nibbles);
  graph.sweep([&](Node& node) { expand_qoperator(graph, node); });
  merge_quantizers(graph);  // Or weights would be folded once for each Q that reads them.
  const Values needed = shape_values(graph);
  const Values parameters = parameter_values(graph);
  std::vector<std::string> notes;
  for (const Input& input : graph.inputs) {
    input.value->type = input.data.type;
    input.value->shape = input.data.shape;
    if (needed.count(input.value) == 0 && parameters.count(input.value) == 0) continue;
    input.value->constant = loaded(input.data);
    notes.push_back("input '" + input.value->name +
                    "' sets a shape or a parameter, so it is taken as a constant");
  }
  Folding folding;
  graph.sweep([&](Node& node) { infer(graph, node, needed, folding); });
  Index output_bytes = 0;
  for (const Output& output : graph.outputs) {
    require(!output.value->constant.is_4bit(), "output '", output.name, "' is int4 or uint4");
    output_bytes += output.value->size() * size_of(output.value->type);
  }
  return {notes, [&graph, folding = std::move(folding), output_bytes]() mutable {
            folding.finish(graph, output_bytes);
          }};
}

// constant -> Transpose -> DQ   becomes   constant -> DQ
// constant -> DQ -> Mul by 2    becomes   constant
// constant -> DQ                becomes   constant, once only float steps still read it.
void fold_constants(Graph& graph, bool codes) {
  Folding folding;
  graph.sweep([&](Node& node) {
    const bool holds_codes = node.kernel == Kernel::dequantize ||
                             (node.is("DequantizeLinear") && node.is_from_qlinear());
    if (holds_codes == codes && !node.sums_integers()) folding.fold_if_constant(node);
  });
  folding.finish(graph);
}

Value* add_arithmetic(Graph& graph, const Node& origin, const char* op, Value* a, Value* b) {
  Value* y = graph.add_value(a->name + "/" + op, a->type, broadcast_shapes(a->shape, b->shape));
  ++a->uses, ++b->uses;
  Folding folding;
  folding.fold_if_constant(graph.add_node(origin, op, {a, b}, y));
  folding.finish(graph);
  return y;
}

}  // namespace runner
