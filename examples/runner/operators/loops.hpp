// What the runner's own loops share: wider vectors, threads, late tables and small primitives.
#pragma once

#include <cstring>
#include <memory>
#include <optional>

#include "base/types.hpp"
#include "qk/core/context.hpp"
#include "qk/isa.hpp"

namespace runner {

#if defined(__x86_64__) && defined(__GNUC__)
#define RUNNER_FOR(features) __attribute__((target(features), flatten))
#else
#define RUNNER_FOR(features)
#endif

// Runs `loop`, compiled again for wider vectors if the CPU has them.
template <class Loop>
void vectorized(const Loop& loop) {
  const auto with_avx2 = [&]() RUNNER_FOR("avx2") { loop(); };
  const auto with_avx512 = [&]() RUNNER_FOR("avx512f,avx512bw,avx512dq,avx512vl") { loop(); };
  const qk::Isa isa = qk::active_isa();
  if (isa == qk::Isa::avx2 || isa == qk::Isa::avx_vnni) return with_avx2();
  isa == qk::Isa::avx512 || isa == qk::Isa::avx512_vnni || isa == qk::Isa::amx ? with_avx512()
                                                                               : loop();
}

inline constexpr float rounder = 0x1.8p23F;  // Adding it leaves a whole number in the low bits.
inline std::uint32_t bits_of(float value) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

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
