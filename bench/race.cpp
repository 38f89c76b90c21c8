#include "race.hpp"

#include <algorithm>
#include <utility>

namespace bench {

void Race::enter(const std::string& name, Timer timer) { lanes_[name].timer = std::move(timer); }

void Race::run_round() {
  // Long enough to dwarf the clock's cost, and short enough that some turns go uninterrupted.
  constexpr double turn_seconds = 1e-3;
  constexpr double shortest_call = 1e-8;
  for (auto& [name, lane] : lanes_) {
    const double seconds = lane.timer(lane.calls_per_turn);
    // A turn that was too short only finds the number of calls.
    if (seconds * static_cast<double>(lane.calls_per_turn) > turn_seconds / 4) {
      lane.best = std::min(lane.best, seconds);
    }
    const double estimate = std::max(std::min(lane.best, seconds), shortest_call);
    lane.calls_per_turn = 1 + static_cast<std::size_t>(turn_seconds / estimate);
  }
}

Contender fastest(std::vector<Contender> configurations, int rounds) {
  Race race;
  for (const Contender& entry : configurations) race.enter(entry.setup, entry.time);
  for (int round = 0; configurations.size() > 1 && round < rounds; ++round) race.run_round();
  return *std::min_element(configurations.begin(), configurations.end(),
                           [&](const Contender& a, const Contender& b) {
                             return race.best(a.setup) < race.best(b.setup);
                           });
}

}  // namespace bench
