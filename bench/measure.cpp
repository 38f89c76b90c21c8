#include "measure.hpp"

#include <algorithm>
#include <cstdlib>
#include <list>
#include <map>
#include <stdexcept>
#include <string>

#include "ceiling.hpp"
#include "cores.hpp"
#include "qk_contender.hpp"
#include "race.hpp"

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

std::size_t count_beyond(int steps, const Bytes& output, const Bytes& exact) {
  if (output.size() != exact.size()) throw std::runtime_error("an output has the wrong size");
  std::size_t count = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    if (std::abs(output.data()[i] - exact.data()[i]) > steps) ++count;
  }
  return count;
}

void require_exact(const std::string& name, const Contender& qk, const Bytes& exact) {
  if (const std::size_t count = count_beyond(0, qk.output(), exact)) {
    throw std::runtime_error(name + " (" + qk.setup + ") differs from the reference in " +
                             std::to_string(count) + " of " + std::to_string(exact.size()) +
                             " bytes");
  }
}

}  // namespace

void measure_layer(benchmark::State& state, const Workload& layer, const std::vector<Peer>& peers,
                   bool with_portable) {
  const Problem problem(layer);
  Field ours{{"qk", qk_contender(problem)}};
  if (with_portable) ours["portable"] = qk_contender(problem, QkMode::portable);

  Field field = ours;
  const int trial_rounds = 3 + static_cast<int>(state.max_iterations / 6);
  for (const Peer& peer : peers) {
    const std::vector<Contender> configurations = peer.configurations(problem);
    if (!configurations.empty()) field[peer.name] = fastest(configurations, trial_rounds);
  }
  const Timer ceiling = ceiling_timer();
  if (ceiling) field["ceiling"] = {"", ceiling};
  race_and_report(state, field);

  state.counters["multiply_adds"] = static_cast<double>(layer.output_count() * layer.depth());
  if (ceiling) state.counters["ceiling.multiply_adds"] = ceiling_multiply_adds;
  const Bytes exact = exact_output(problem);
  for (const auto& [name, contender] : field) {
    if (ours.count(name) != 0) {
      require_exact(name, contender, exact);
    } else if (contender.output) {
      const std::size_t wrong = count_beyond(1, contender.output(), exact);
      state.counters[name + ".wrong"] =
          static_cast<double>(wrong) / static_cast<double>(exact.size());
    }
  }
}

void measure_threads(benchmark::State& state, const Workload& layer) {
  const Problem problem(layer);
  const Field ours{{"qk", qk_contender(problem)},
                   {"two_threads", qk_contender(problem, QkMode::two_threads)}};
  Field field = ours;
  // The control: two cores that are shared, or halves of one, do not double anything's speed.
  if (const Timer ceiling = ceiling_timer()) {
    field["one_core"] = {"", ceiling};
    field["two_cores"] = {"", on_two_cores(ceiling)};
  }
  race_and_report(state, field);
  const Bytes exact = exact_output(problem);
  for (const auto& [name, contender] : ours) require_exact(name, contender, exact);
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
