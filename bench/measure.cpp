#include "measure.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <list>
#include <map>
#include <stdexcept>
#include <string>

#include "ceiling.hpp"
#include "cores.hpp"
#include "qk_contender.hpp"
#include "race.hpp"
#include "replay.hpp"

namespace bench {
namespace {

using Field = std::map<std::string, Contender>;

// The iteration's time is that of the contender named "qk".
void race_and_report(benchmark::State& state, const Field& field) {
  Race race;
  for (const auto& [name, contender] : field) {
    race.enter(name, contender.time);
    if (contender.overhead) race.enter(name + ".overhead", contender.overhead);
  }
  race.run_round();  // These two find the length of a turn.
  race.run_round();
  while (state.KeepRunning()) {
    race.run_round();
    state.SetIterationTime(race.best("qk"));
  }
  std::string label;
  for (const auto& [name, contender] : field) {
    state.counters[name + ".us"] = race.best(name) * 1e6;
    if (contender.overhead) {
      state.counters[name + ".overhead_us"] = race.best(name + ".overhead") * 1e6;
    }
    if (!contender.setup.empty()) label += name + "=" + contender.setup + ";";
  }
  state.SetLabel(label);
}

struct Solved {
  Problem problem;
  Bytes exact = exact_output(problem);
};

// Kept, since drawing and solving take longer than a race, and each pass needs the same.
const Solved& solved(const Workload& layer) {
  static std::map<std::string, Solved> known;
  const auto found = known.find(layer.key);
  if (found != known.end()) return found->second;
  return known.emplace(layer.key, Solved{Problem(layer)}).first->second;
}

template <class T>
std::size_t count_beyond(float limit, const Bytes& output, const Bytes& exact) {
  if (output.size() != exact.size()) throw std::runtime_error("an output has the wrong size");
  std::size_t count = 0;
  for (std::size_t i = 0; i < exact.size() / sizeof(T); ++i) {
    const auto error = static_cast<float>(output.data<T>()[i] - exact.data<T>()[i]);
    if (!(std::abs(error) <= limit)) ++count;
  }
  return count;
}

void require_exact(const std::string& name, const Contender& qk, const Solved& task) {
  if (const std::size_t count = count_beyond<std::uint8_t>(0, qk.output(), task.exact)) {
    throw std::runtime_error(name + " (" + qk.setup + ") differs from the reference in " +
                             std::to_string(count) + " of " + std::to_string(task.exact.size()) +
                             " bytes");
  }
}

// The share of outputs that are off by more than one step, which for floats is y_q's.
double share_wrong(const Contender& peer, const Solved& task) {
  const Problem& p = task.problem;
  const std::size_t wrong = p.float_output
                                ? count_beyond<float>(p.y_q.scale, peer.output(), task.exact)
                                : count_beyond<std::uint8_t>(1, peer.output(), task.exact);
  return static_cast<double>(wrong) / static_cast<double>(p.output_count());
}

// A fused float step has its neighbour, and the float operators have ONNX Runtime.
bool races(const Peer& peer, const Problem& p) {
  if (peer.name == "ggml" || peer.name == "openvino") return p.op == Op::block_dense;
  const bool in_float = p.op == Op::block_dense || p.op == Op::floats || p.is_float_product();
  return in_float ? peer.name == "onnxruntime" : !p.has_float_step();
}

// Races `field` with qk and each peer's fastest configuration, and checks those.
void race_with_peers(benchmark::State& state, const Solved& task, const std::vector<Peer>& peers,
                     Field field) {
  field["qk"] = qk_contender(task.problem);
  const int trial_rounds = 3 + static_cast<int>(state.max_iterations / 6);
  for (const Peer& peer : peers) {
    if (!races(peer, task.problem)) continue;
    const std::vector<Contender> configurations = peer.configurations(task.problem);
    if (!configurations.empty()) field[peer.name] = fastest(configurations, trial_rounds);
  }
  race_and_report(state, field);
  require_exact("qk", field["qk"], task);
  for (const Peer& peer : peers) {
    if (field.count(peer.name) != 0 && field[peer.name].output) {
      state.counters[peer.name + ".wrong"] = share_wrong(field[peer.name], task);
    }
  }
  state.counters["multiply_adds"] = static_cast<double>(task.problem.multiply_adds());
  state.counters["outputs"] = static_cast<double>(task.problem.output_count());
}

}  // namespace

void measure_layer(benchmark::State& state, const Workload& layer, const std::vector<Peer>& peers,
                   bool with_portable) {
  const Solved& task = solved(layer);
  Field field;
  if (with_portable) field["portable"] = qk_on_portable_path(task.problem);
  const bool in_float =
      layer.keep_floats || (layer.is_float_product() && !layer.bytes && !layer.cached);
  if (const Contender ceiling = (in_float ? float_ceiling_of : ceiling_of)(qk_isa_name());
      ceiling.time) {
    field["ceiling"] = ceiling;
    state.counters["ceiling.multiply_adds"] = ceiling_multiply_adds;
  }
  const Solved* nearby = layer.neighbour ? &solved(*layer.neighbour) : nullptr;
  if (nearby != nullptr) {
    const Problem& p = nearby->problem;
    field["neighbour"] = p.op == Op::read ? plain_read(p) : qk_contender(p);
    field["neighbour"].setup = layer.neighbour_changes;
    state.counters["neighbour.multiply_adds"] = static_cast<double>(p.multiply_adds());
    state.counters["neighbour.outputs"] = static_cast<double>(p.output_count());
  }
  race_with_peers(state, task, peers, field);
  if (with_portable) require_exact("portable", field["portable"], task);
  if (nearby != nullptr && field["neighbour"].output) {
    require_exact("the neighbour", field["neighbour"], *nearby);
  }
}

void measure_real_layer(benchmark::State& state, const Workload& layer, const std::string& path,
                        const std::vector<Peer>& peers) {
  race_with_peers(state, {Problem(layer, path)}, peers, {});
}

void measure_threads(benchmark::State& state, const Workload& layer) {
  const Solved& task = solved(layer);
  const Field ours{{"qk", qk_contender(task.problem)},
                   {"two_threads", qk_on_two_threads(task.problem)}};
  Field field = ours;
  // The control: two cores that are shared, or halves of one, do not double anything's speed.
  if (const Timer ceiling = ceiling_of(qk_isa_name()).time) {
    field["one_core"] = {"", ceiling};
    field["two_cores"] = {"", on_two_cores(ceiling)};
  }
  race_and_report(state, field);
  for (const auto& [name, contender] : ours) require_exact(name, contender, task);
}

void measure_workers(benchmark::State& state, const Workload& layer) {
  const Solved& task = solved(layer);
  Replay replay;
  const Field field{{"qk", qk_contender(task.problem)},
                    {"split", replay.recording(qk_contender(task.problem, replay.parallel_for()))}};
  race_and_report(state, field);
  for (const auto& [name, contender] : field) require_exact(name, contender, task);
  const Replay::Outcome outcome = replay.outcome();
  state.counters["workers"] = Replay::workers;
  state.counters["tasks"] = static_cast<double>(outcome.tasks);
  state.counters["busy_us"] = outcome.busy * 1e6;
  state.counters["elapsed_us"] = outcome.elapsed * 1e6;
}

void measure_scaling(benchmark::State& state, const Workload& layer) {
  constexpr std::size_t usual_side = 224;
  constexpr struct {
    const char* name;
    std::size_t batch, side;
  } sizes[] = {{"qk", 1, usual_side},
               {"batch_4", 4, usual_side},
               {"batch_10", 10, usual_side},
               {"side_448", 1, 448},
               {"side_704", 1, 704}};

  std::list<Problem> problems;
  Field field;
  for (const auto& size : sizes) {
    Workload larger = layer;
    larger.batch = size.batch;
    larger.input = {layer.input.height * size.side / usual_side,
                    layer.input.width * size.side / usual_side};
    const std::string name = size.name;
    field[name] = qk_contender(problems.emplace_back(larger));
    state.counters[name + ".outputs"] = static_cast<double>(larger.output_count());
    state.counters[name + ".workspace_bytes"] = static_cast<double>(field[name].workspace_bytes);
  }
  race_and_report(state, field);
}

}  // namespace bench
