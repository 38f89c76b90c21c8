// Any bytes as a model: they are refused, or load, rewrite, plan and run. Besides what the
// sanitizers see, it is a finding if the rewrites change an output's type or shape, or if a graph
// that runs without them is refused with them.
#include "cli/inputs.hpp"
#include "cli/report.hpp"
#include "harness.hpp"
#include "load/load.hpp"
#include "plan/plan.hpp"
#include "rewrite/passes.hpp"
#include "rewrite/rewrite.hpp"

namespace runner::fuzz {
namespace {

Graph resolved_graph(const std::string& path) {
  LoadLog log;
  Graph graph = load_model(path, log);
  for (Input& input : graph.inputs) {
    if (!input.dimensions) input.dimensions.emplace();
    for (Dimension& each : *input.dimensions) each.length = each.length < 0 ? 2 : each.length;
  }
  bind_inputs(graph, {}, log);
  resolve(graph);
  return graph;
}

std::string signature(const Graph& graph) {
  std::string list;
  for (const Output& each : graph.outputs) append(list, join(each.value->type, each.value->shape));
  return list;
}

// Returns whether it ran, which a plan with large tensors does not.
bool plan_and_run(Graph graph, const std::string& expected, bool compact) {
  constexpr Index largest_arena = 1 << 16;
  PlanOptions options;
  options.kernels.compact = compact;
  options.explain = true;
  const Plan plan = make_plan(std::move(graph), options);
  std::string planned;
  for (const Tensor& output : plan.outputs) append(planned, join(output.type, output.shape));
  if (planned != expected) report_finding("the outputs are " + planned + ", not " + expected);
  json_report(plan, "");
  reason_counts(plan);
  if (plan.arena_size > largest_arena) return false;
  execute(plan);
  for (const Tensor& output : plan.outputs) encode_npy(output);
  return true;
}

void try_model(const std::string& path, bool compact) {
  Graph graph;
  if (refusal_of([&] { graph = resolved_graph(path); })) return;
  const std::string expected = signature(graph);
  const auto refusal = refusal_of([&] {
    rewrite(graph);
    plan_and_run(std::move(graph), expected, compact);
  });
  if (!refusal || *refusal == out_of_memory) return;
  // The one known difference: an integer layer refuses an input scale that is computed as zero.
  if (refusal->find("scale is zero") != std::string::npos) return;
  bool runs_plain = false;
  refusal_of([&] {
    Graph plain = resolved_graph(path);
    // 4-bit constants have no data before this.
    plain.sweep([&](Node& node) { widen_nibbles(plain, node); });
    runs_plain = plan_and_run(std::move(plain), expected, compact);
  });
  if (runs_plain) report_finding("only the rewritten graph is refused: " + *refusal);
}

}  // namespace
}  // namespace runner::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  runner::fuzz::try_model(runner::fuzz::as_file(data, size), size % 4 == 0);
  return 0;
}
