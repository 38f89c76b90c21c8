#include "cores.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#ifdef __linux__
#include <sched.h>

#include <cerrno>
#include <system_error>
#include <vector>

namespace bench {
namespace {

// Last first, since core 0 tends to take the interrupts.
const std::vector<int>& allowed_cores() {
  static const std::vector<int> cores = [] {
    std::vector<int> found;
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) != 0) return found;
    for (int core = CPU_SETSIZE - 1; core >= 0; --core) {
      if (CPU_ISSET(core, &set)) found.push_back(core);
    }
    return found;
  }();
  return cores;
}

}  // namespace

std::size_t pinnable_cores() { return allowed_cores().size(); }

void pin_to_core(std::size_t index) {
  if (index >= pinnable_cores()) return;
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(allowed_cores()[index], &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot pin to a core");
  }
}

}  // namespace bench
#else
std::size_t bench::pinnable_cores() { return 0; }
void bench::pin_to_core(std::size_t) {}
#endif

bench::Timer bench::on_two_cores(const Timer& timer) {
  return [timer](std::size_t calls) {
    std::atomic<int> absent{2};
    const auto run = [&] {
      for (--absent; absent != 0;) {
      }
      return timer(calls);
    };
    pin_to_core(1);
    std::future<double> other = std::async(std::launch::async, run);
    pin_to_core(0);
    const double own = run();
    return std::max(own, other.get());
  };
}
