// A pool in the child of a fork.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <thread>

#include "qk/thread_pool.hpp"

namespace {

using Body = std::function<void(std::size_t index, std::size_t worker)>;

qk::ThreadPool static_pool(3);

void run(qk::ThreadPool& pool, std::size_t count, const Body& body) {
  const qk::ParallelFor parallel = pool.parallel_for();
  const auto call = [](const void* state, std::size_t index, std::size_t worker) {
    (*static_cast<const Body*>(state))(index, worker);
  };
  parallel.run(parallel.host, count, {call, &body});
}

bool runs_on_this_thread(qk::ThreadPool& pool) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<std::size_t> sum{0};
  run(pool, 100, [&](std::size_t index, std::size_t /*worker*/) {
    if (std::this_thread::get_id() == caller) sum += index;
  });
  return sum == 4950;
}

// Each of two tasks waits for the other, so this returns only if two threads run them.
void meet(
    qk::ThreadPool& pool, const Body& then = [](std::size_t, std::size_t) {}) {
  std::atomic<int> arrived{0};
  run(pool, 2, [&](std::size_t index, std::size_t worker) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    then(index, worker);
  });
}

// A child that hangs is ended by the alarm.
pid_t fork_with_alarm() {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) alarm(20);
  return child;
}

bool succeeds(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

// The child leaves through exit, which destroys the static pool.
bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork_with_alarm();
  if (child == 0) std::exit(check() ? 0 : 1);
  return succeeds(child);
}

TEST(Fork, AChildMayExitWhileThreadsSpinOrSleep) {
  meet(static_pool);
  EXPECT_TRUE(holds_in_a_child([] { return true; }));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_TRUE(holds_in_a_child([] { return runs_on_this_thread(static_pool); }));
  meet(static_pool);
}

TEST(Fork, DuringAnotherThreadsCall) {
  auto pool = std::make_unique<qk::ThreadPool>(2);
  std::atomic<int> stage{0};
  std::thread caller([&] {
    meet(*pool, [&](std::size_t, std::size_t) {
      for (++stage; stage < 3;) std::this_thread::yield();
    });
  });
  while (stage < 2) std::this_thread::yield();
  EXPECT_TRUE(holds_in_a_child([&] {
    const bool ran = runs_on_this_thread(*pool);
    pool.reset();
    return ran;
  }));
  ++stage;
  caller.join();
}

TEST(Fork, FromATaskOfTheCallingThread) {
  qk::ThreadPool pool(2);
  std::atomic<pid_t> child{-1};
  meet(pool, [&](std::size_t, std::size_t worker) {
    if (worker == 0) child = fork_with_alarm();
    while (child == -1) std::this_thread::yield();
  });
  if (child == 0) std::exit(runs_on_this_thread(pool) ? 0 : 1);
  EXPECT_TRUE(succeeds(child));
}

TEST(Fork, AChildsOwnPoolHasThreads) {
  EXPECT_TRUE(holds_in_a_child([] {
    qk::ThreadPool own(2);
    meet(own);
    return holds_in_a_child(
        [&] { return runs_on_this_thread(own) && runs_on_this_thread(static_pool); });
  }));
}

}  // namespace
