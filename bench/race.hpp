// Interleaved timing: contenders take short turns, so that the machine's moods hit all alike.
#pragma once

#include <cstddef>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "contender.hpp"

namespace bench {

class Race {
 public:
  void enter(const std::string& name, Timer timer);
  void run_round();
  // Seconds per call in the best turn.
  [[nodiscard]] double best(const std::string& name) const { return lanes_.at(name).best; }

 private:
  struct Lane {
    Timer timer;
    std::size_t calls_per_turn = 1;
    double best = std::numeric_limits<double>::infinity();
  };
  std::map<std::string, Lane> lanes_;
};

// The winner of a short race. There must be at least one.
Contender fastest(std::vector<Contender> configurations, int rounds);

}  // namespace bench
