/// @file
/// A parallel-for for hosts that have none. No other header starts a thread.
#pragma once

#include <cstddef>

#include "qk/core/context.hpp"
#include "qk/core/thread_team.hpp"

namespace qk {

/// Calls from several threads take turns. A task must not call back into the pool.
///
/// In the child of a fork, an inherited pool runs its tasks on the calling thread, and is safe to
/// destroy, even if another thread was in a call. A pool that the child makes has threads of its
/// own. In WebAssembly without `-pthread`, every pool runs its tasks on the calling thread.
/// @snippet basics.cpp ThreadPool
class ThreadPool {
 public:
  /// `threads` counts the caller, who also works.
  QK_INLINE explicit ThreadPool(std::size_t threads)
      : parallel_(detail::ThreadTeam::start(threads)), stop_(detail::ThreadTeam::stop) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  QK_INLINE ~ThreadPool() { stop_(parallel_.host); }

  /// For a `Context`. Valid while the pool lives.
  QK_INLINE ParallelFor parallel_for() QK_VIEWED { return parallel_; }

 private:
  // The team is reached through pointers, so that files with any flags can share the pool.
  ParallelFor parallel_;
  void (*stop_)(void* team);
};

}  // namespace qk
