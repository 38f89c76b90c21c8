// Ways to run the runner's own loops: on wider vectors, on several threads, and from late tables.
#pragma once

#include <memory>
#include <optional>

#include "base/types.hpp"
#include "qk/core/context.hpp"
#include "qk/isa.hpp"

namespace runner {

// Runs `loop`, compiled a second time for wider vectors if the CPU has them.
#if defined(__x86_64__) && defined(__GNUC__)
template <class Loop>
__attribute__((target("avx2"), flatten)) void with_avx2(const Loop& loop) {
  loop();
}
template <class Loop>
void vectorized(const Loop& loop) {
  qk::active_isa() == qk::Isa::portable ? loop() : with_avx2(loop);
}
#else
template <class Loop>
void vectorized(const Loop& loop) {
  loop();
}
#endif

// Calls function(task) for each task, on the context's threads if `work` operations repay that.
template <class Function>
void run_tasks(const qk::Context& context, Index tasks, Index work, const Function& function) {
  const auto call = [](const void* state, std::size_t task, std::size_t /*worker*/) {
    (*static_cast<const Function*>(state))(static_cast<Index>(task));
  };
  const qk::ParallelFor& parallel = context.parallel;
  if (parallel.run != nullptr && work > 100000)
    return parallel.run(parallel.host, static_cast<std::size_t>(tasks), {call, &function});
  for (Index task = 0; task < tasks; ++task) function(task);
}

// Calls `make` on first use only. A table with an entry for each index must wait until the run, so
// that a shape beyond the limits is refused before anything of its size is allocated.
template <class Make>
auto lazily(Make make) {
  return [ make, made = std::make_shared<std::optional<decltype(make())>>() ]() -> const auto& {
    if (!made->has_value()) *made = make();
    return **made;
  };
}

}  // namespace runner
