// The threads behind a ThreadPool.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

#include "qk/core/context.hpp"

#if defined(__unix__) || defined(__APPLE__)
#include <pthread.h>
#endif

namespace qk::detail {
inline namespace QK_BUILD {

// How many forks lie between the first call and this process. A process id would not do, since a
// descendant may be given its dead ancestor's.
inline unsigned count_forks() {
  static std::atomic<unsigned> forks{0};
#if defined(__unix__) || defined(__APPLE__)
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
#endif
  return forks.load(std::memory_order_relaxed);
}

// Without -pthread, WebAssembly cannot. The caller then takes every worker's share.
#if defined(__wasm__) && !defined(_REENTRANT)
inline constexpr bool can_start_threads = false;
#else
inline constexpr bool can_start_threads = true;
#endif

class ThreadTeam {
 public:
  // `threads` counts the caller.
  static ParallelFor start(std::size_t threads) {
    const auto call = [](void* team, std::size_t count, Task task) {
      static_cast<ThreadTeam*>(team)->run(count, task);
    };
    const std::size_t workers = threads > 1 ? threads : 1;
    return {workers, call, new ThreadTeam(workers)};
  }

  // A forked child has none of the threads, and its copies of the locks may be held or waited on.
  // So there the team is left as it is.
  static void stop(void* team) {
    if (!static_cast<ThreadTeam*>(team)->in_child()) delete static_cast<ThreadTeam*>(team);
  }

 private:
  explicit ThreadTeam(std::size_t workers) : shares_(workers) {
    for (std::size_t worker = 1; can_start_threads && worker < workers; ++worker) {
      helpers_.threads.emplace_back([this, worker] { serve(worker); });
    }
  }

  [[nodiscard]] bool in_child() const { return count_forks() != forks_; }

  // A member of its own, so that threads are joined even if starting a later one throws.
  struct Helpers {
    ThreadTeam& team;
    std::vector<std::thread> threads;

    ~Helpers() {
      team.stopping_ = true;
      team.wake_sleepers();
      for (std::thread& thread : threads) thread.join();
    }
  };

  // Each worker starts on its own run of indices, the same from call to call, so its data is still
  // in its cache. Then it helps the others.
  struct alignas(128) Share {
    Task task{};
    std::size_t end = 0;
    std::atomic<std::size_t> unclaimed{0};
  };

  void run(std::size_t count, Task task) {
    if (in_child()) {
      for (std::size_t index = 0; index < count; ++index) task(index, 0);
      return;
    }
    const std::lock_guard<std::mutex> turn(callers_);
    unfinished_ = count;
    const std::size_t workers = shares_.size();
    std::size_t end = 0;
    for (std::size_t worker = 0; worker < workers; ++worker) {
      const std::size_t own = count / workers + (worker < count % workers ? 1 : 0);
      shares_[worker].task = task;
      shares_[worker].end = end += own;
      shares_[worker].unclaimed = own;
    }
    if (sleepers_ != 0) wake_sleepers();
    work(0);
    // If one of this thread's tasks forked, the child has no one to wait for.
    while (unfinished_ != 0 && !in_child()) std::this_thread::yield();
  }

  // A claimed index keeps its job alive, so only then is it safe to read the rest of a share.
  void work(std::size_t worker) {
    std::size_t done = 0;
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(worker + i) % shares_.size()];
      for (std::size_t left = share.unclaimed; left != 0;) {
        if (!share.unclaimed.compare_exchange_weak(left, left - 1)) continue;
        share.task(share.end - left, worker);
        ++done;
        left = share.unclaimed;
      }
    }
    if (done != 0) unfinished_ -= done;
  }

  void serve(std::size_t worker) {
    // The next layer usually comes sooner than a sleeping thread could wake.
    constexpr std::chrono::microseconds spin_time{500};
    // A thread that was woken on its caller's core gets few turns in that time. It must stay awake
    // for the system to move it, or else it is woken there again.
    constexpr int fewest_turns = 1000;
    const auto called = [&] { return shares_[worker].unclaimed != 0 || stopping_; };
    while (!stopping_) {
      work(worker);
      const auto deadline = std::chrono::steady_clock::now() + spin_time;
      for (int turns = 0;
           !called() && (turns < fewest_turns || std::chrono::steady_clock::now() < deadline);
           ++turns)
        std::this_thread::yield();
      if (called()) continue;
      std::unique_lock<std::mutex> lock(sleep_);
      ++sleepers_;
      wake_.wait(lock, called);
      --sleepers_;
    }
  }

  void wake_sleepers() {
    const std::lock_guard<std::mutex> lock(sleep_);
    wake_.notify_all();
  }

  // What every call writes comes first, a cache line away from what waiting threads keep reading.
  std::mutex callers_;
  std::atomic<std::size_t> unfinished_{0};
  std::mutex sleep_;
  std::condition_variable wake_;
  std::vector<Share> shares_;
  std::atomic<std::size_t> sleepers_{0};
  std::atomic<bool> stopping_{false};
  const unsigned forks_ = count_forks();
  Helpers helpers_{*this, {}};
};

}  // namespace QK_BUILD
}  // namespace qk::detail
