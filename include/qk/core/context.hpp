/// @file
/// The host's threads and memory.
#pragma once

#include <cstddef>

#include "qk/core/config.hpp"

namespace qk {

/// A piece of work that qk hands to a `ParallelFor`.
struct Task {
  void (*function)(const void* state, std::size_t index, std::size_t worker);
  const void* state;

  /// Does part `index` of the work, in the scratch of `worker`.
  QK_INLINE void operator()(std::size_t index, std::size_t worker) const {
    function(state, index, worker);
  }
};

/// The host's parallel-for. `run` calls `task(index, worker)` once for each index below `count`, in
/// any order, and returns when all are done. `worker` is below `concurrency`, and calls that run at
/// the same time have different workers.
/// @snippet basics.cpp ParallelFor
struct ParallelFor {
  std::size_t concurrency = 1;
  void (*run)(void* host, std::size_t count, Task task) = nullptr;  ///< Null: the calling thread.
  void* host = nullptr;                                             ///< Is passed to `run`.
};

/// The caller's memory, of any alignment. With a null `data`, qk allocates what it needs.
struct Memory {
  void* data = nullptr;
  std::size_t size = 0;  ///< In bytes.
};

/// The threads and the scratch of a call. Results do not depend on it.
struct Context {
  ParallelFor parallel{};
  Memory workspace{};  ///< Scratch for one call at a time. Given this, a run allocates nothing.
};

}  // namespace qk
