// A parallel-for that claims many workers, runs its tasks in turn on one core, and works out from
// their times how the workers would have fared. It knows nothing of what real ones would add: the
// cost of waking, cold caches, and shared bandwidth.
#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include "contender.hpp"
#include "qk/core/context.hpp"

namespace bench {

class Replay {
 public:
  static constexpr std::size_t workers = 64;

  // Of one call, in seconds. What it does outside its tasks counts in both times.
  struct Outcome {
    std::size_t tasks = 0;
    double busy = 0;     // Summed over the workers.
    double elapsed = 0;  // If each task goes to the first worker that is free.
  };

  qk::ParallelFor parallel_for() { return {workers, run_tasks, this}; }
  // `contender` runs on parallel_for(). The result makes the same calls, and this records them.
  Contender recording(Contender contender);
  [[nodiscard]] Outcome outcome() const;

 private:
  static void run_tasks(void* host, std::size_t count, qk::Task task);

  using Loop = std::vector<double>;  // The time of each task.
  std::vector<Loop> latest_;         // The loops since the last turn.
  std::vector<Loop> best_;           // Those of one call, with each task's best time.
  double best_outside_ = std::numeric_limits<double>::infinity();
};

}  // namespace bench
