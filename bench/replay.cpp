#include "replay.hpp"

#include <algorithm>
#include <array>
#include <chrono>

namespace bench {

void Replay::run_tasks(void* host, std::size_t count, qk::Task task) {
  using Clock = std::chrono::steady_clock;
  Loop& times = static_cast<Replay*>(host)->latest_.emplace_back(count);
  Clock::time_point start = Clock::now();
  for (std::size_t index = 0; index < count; ++index) {
    task(index, 0);
    const Clock::time_point end = Clock::now();
    times[index] = std::chrono::duration<double>(end - start).count();
    start = end;
  }
}

Contender Replay::recording(Contender contender) {
  contender.time = [this, timer = contender.time](std::size_t /*calls*/) {
    latest_.clear();
    const double seconds = timer(1);
    // The first half of the loops is of the call that warms the caches.
    const std::size_t loops = latest_.size() / 2;
    best_.resize(loops);
    double outside = seconds;
    for (std::size_t loop = 0; loop < loops; ++loop) {
      const Loop& times = latest_[loops + loop];
      best_[loop].resize(times.size(), std::numeric_limits<double>::infinity());
      for (std::size_t task = 0; task < times.size(); ++task) {
        best_[loop][task] = std::min(best_[loop][task], times[task]);
        outside -= times[task];
      }
    }
    best_outside_ = std::min(best_outside_, outside);
    return seconds;
  };
  return contender;
}

Replay::Outcome Replay::outcome() const {
  Outcome outcome{0, best_outside_, best_outside_};
  for (const Loop& loop : best_) {
    std::array<double, workers> busy_until{};
    for (const double seconds : loop) {
      *std::min_element(busy_until.begin(), busy_until.end()) += seconds;
      outcome.busy += seconds;
    }
    outcome.tasks += loop.size();
    outcome.elapsed += *std::max_element(busy_until.begin(), busy_until.end());
  }
  return outcome;
}

}  // namespace bench
