// One library, set up in one way for one problem.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "problem.hpp"

namespace bench {

// Makes one call to warm the caches and then `calls` more, and returns their seconds per call.
using Timer = std::function<double(std::size_t calls)>;

template <class Call>
Timer timer_of(Call call) {
  return [call](std::size_t calls) {
    using Clock = std::chrono::steady_clock;
    call();
    const Clock::time_point start = Clock::now();
    for (std::size_t i = 0; i < calls; ++i) call();
    return std::chrono::duration<double>(Clock::now() - start).count() / static_cast<double>(calls);
  };
}

// Which of a problem's copies of the weights a call uses.
class Turn {
 public:
  explicit Turn(std::size_t copies) : copies_(copies) {}
  std::size_t next() const { return last_ = last_ + 1 == copies_ ? 0 : last_ + 1; }

 private:
  std::size_t copies_;
  mutable std::size_t last_ = 0;
};

// It may refer to its Problem, which must outlive it.
struct Contender {
  std::string setup;  // The algorithm or configuration.
  Timer time;
  std::function<Bytes()> output{};  // Of the last call. Absent for a float32 baseline.
  Timer overhead{};                 // An all but empty call, for a peer reached through a runtime.
  std::size_t workspace_bytes = 0;
};

struct Peer {
  std::string name;
  std::string version;
  // Every configuration worth trying. None, if the peer lacks the operator.
  std::function<std::vector<Contender>(const Problem&)> configurations;
};

}  // namespace bench
