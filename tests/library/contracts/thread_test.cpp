// Results do not depend on the number of workers, or on the order of the tasks.
#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>

#include "qk/thread_pool.hpp"
#include "support/each_isa.hpp"
#include "support/random_layer.hpp"
#include "support/stateless.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Threads);

// Claims many workers, and runs their tasks one at a time in a random order.
class ShuffledHost {
 public:
  ParallelFor parallel_for(std::size_t concurrency) {
    concurrency_ = concurrency;
    return {concurrency, run, this};
  }
  // The most tasks of any one call since this was last asked.
  std::size_t take_widest() { return std::exchange(widest_, 0); }

 private:
  static void run(void* host, std::size_t count, Task task) {
    auto& self = *static_cast<ShuffledHost*>(host);
    self.widest_ = std::max(self.widest_, count);
    Shape order(count);
    std::iota(order.begin(), order.end(), 0);
    self.trial_.shuffle(order);
    for (const std::size_t index : order) task(index, self.trial_.size(0, self.concurrency_ - 1));
  }

  Trial trial_{1};
  std::size_t concurrency_ = 1;
  std::size_t widest_ = 0;
};

// Each is large enough to be worth splitting.
std::vector<Geometry> large_layers() {
  return {dense(1, 2048, 2051),
          dense(130, 520, 270),
          dense(2000, 130, 40),
          conv({28, 29}, 64, 70, square(3)),
          conv({7, 7}, 256, 260, square(3)),
          conv({29, 28}, 130, 140, square(1)),
          conv({120, 121}, 3, 33, square(3, 2)),
          conv({30, 30}, 96, 96, square(3), 4),
          conv({57, 56}, 100, 100, square(3), 100),
          conv({33, 36}, 72, 144, square(3), 72),
          conv({1, 9000}, 32, 32, {{1, 9}}, 32),
          transposed({24, 24}, 192, 72, {{4, 4}, {2, 2}})};
}

// Calls `after` once each operator has run.
void check_stateless(const ParallelFor& parallel, const std::function<void(const char*)>& after) {
  Trial trial(1);
  const Context context{parallel};
  const Shape shape{2, 115, 117, 67};
  const Array a = trial.array(u8, shape);
  const Array b = trial.array(s8, {67});
  const Array y = trial.array(u8, shape);
  const Array reals(f32, shape);
  const Quantization q{0.05F, 100};
  const Channels channels{std::vector<float>(67, 0.04F), {90}};
  const PoolParams pool{square(4, 2), q, q};
  const Array pooled(u8, pooled_shape(a, pool));
  const auto expect = [&](const char* name, const testing::AssertionResult& result) {
    EXPECT_TRUE(result) << name;
    after(name);
  };
  expect("qadd", check_binary(Binary::add, a, y, y, {q, q, q}, context));
  expect("qmul", check_binary(Binary::multiply, a, b, y, {q, {0.01F, 0}, q}, context));
  expect("requantize", check_requantize(a, y, {channels.view(), q}, context));
  expect("dequantize", check_dequantize(a, reals, {q}, context));
  expect("quantize", check_quantize(reals, y, {channels.view()}, context));
  expect("quantize_dynamic", check_dynamic(reals, y, context));
  expect("max_pool", check_pool(Pool::max, a, pooled, pool, context));
  expect("average_pool", check_pool(Pool::average, a, pooled, pool, context));
  expect("global_average_pool", check_global_pool(a, Array(u8, {2, 1, 1, 67}), {q, q}, context));
  expect("qsoftmax", check_softmax(a, y, {q, {0x1p-8F, 0}}, context));
  // These have one row, one image or one pixel of output.
  const Array signal = trial.array(s8, {1, 1, 90001, 21});
  const Array line = trial.array(u8, {200003});
  const Array mean(u8, {1, 1, 1, 21});
  const Quantization signed_q{0.05F, 3};
  const PoolParams along{{{1, 3}, {1, 2}, {1, 1}, {0, 1, 0, 1}}, signed_q, q};
  const Array halved(u8, pooled_shape(signal, along));
  expect("max_pool in 1-D", check_pool(Pool::max, signal, halved, along, context));
  expect("average_pool in 1-D", check_pool(Pool::average, signal, halved, along, context));
  expect("max_pool of all",
         check_pool(Pool::max, signal, mean, {{{1, 90001}}, signed_q, q}, context));
  expect("global_average_pool of one",
         check_global_pool(signal, mean, {signed_q, {0.001F, 128}}, context));
  expect("qsoftmax of one row", check_softmax(line, line, {q, {0x1p-20F, 0}}, context));
  const Channels by_row{std::vector<float>(4000, 0.04F), {90}};
  const Array matrix = trial.array(u8, {4000, 60});
  expect("requantize by row",
         check_requantize(matrix, matrix, {by_row.view(), q, {}, 0, Rounding::tflite}, context));
  const auto negate = [](double x) { return -x; };
  expect("qlookup", check_lookup(a, *lib::lookup_table(u8, u8, {q, q}, negate), y, context));

  Array rows(f32, {700, 1001});
  rows.fill([&](std::size_t) { return trial.normal(); });
  expect("quantize_dynamic_rows", check_dynamic_rows(rows, Array(s8, rows.shape()), context));
  for (const std::size_t batch : {1, 5}) {
    const Array left = trial.array(u8, {batch, 130, 700});
    const Array right = trial.array(s8, {batch, 700, 140});
    expect("qmatmul", check_matmul(left, right, Array(s32, {batch, 130, 140}), {}, parallel));
  }
}

TEST_P(Threads, LayersOnShuffledWorkers) {
  ShuffledHost host;
  Trial trial(1);
  for (const Geometry& geometry : large_layers()) {
    for (const std::size_t concurrency : {3, 64}) {
      const Layer layer = random_layer(trial, geometry);
      ASSERT_TRUE(matches_reference(layer, host.parallel_for(concurrency)));
      EXPECT_GT(host.take_widest(), 1U) << describe(layer);
    }
  }
}

TEST_P(Threads, SmallLayersOnShuffledWorkers) {
  ShuffledHost host;
  run_trials(150, [&](Trial& trial) {
    const Size2 input{trial.size(1, 30), trial.size(1, 30)};
    const std::size_t channels = trial.size(1, 70);
    Geometry geometry = trial.pick({dense(1, 4 * channels, trial.size(1, 300)),
                                    conv(input, channels, 40, trial.window(input, 3)),
                                    conv(input, channels, channels, square(3), channels)});
    geometry.batch = geometry.kind == Kind::dense ? trial.size(1, 200) : trial.size(1, 3);
    const Layer layer = random_layer(trial, geometry);
    ASSERT_TRUE(matches_reference(layer, host.parallel_for(trial.size(2, 64))));
  });
}

TEST_P(Threads, EachAlgorithmOnBothHosts) {
  ShuffledHost host;
  ThreadPool pool(3);
  Trial trial(1);
  for (const Algorithm algorithm : all_algorithms) {
    if (!has_algorithm(algorithm)) continue;
    Layer layer = forced_layer(trial, geometry_for(algorithm, {29, 32}, 144), algorithm);
    add_stage(trial, layer, u8, with_residual_in_place, Scales::ordinary);
    ASSERT_TRUE(matches_reference(layer, host.parallel_for(64)));
    ASSERT_TRUE(matches_reference(layer, pool.parallel_for()));
  }
}

// Results wait in y for the areas beside them, if a task has those, and all their channels.
TEST_P(Threads, FusedRibbonsAcrossAreas) {
  ShuffledHost host;
  Trial trial(1);
  for (const std::size_t channels : {32, 192}) {
    Geometry geometry = conv({17, 75}, channels, channels, square(3), channels);
    geometry.batch = 2;  // So that a worker goes on from the end of its lines.
    Layer layer = forced_layer(trial, geometry, Algorithm::depthwise_pairs);
    add_stage(trial, layer, u8, with_table, Scales::ordinary);
    layer.y_strides = Strides::packed;
    for (const std::size_t workers : {1, 2, 5})
      ASSERT_TRUE(matches_reference(layer, host.parallel_for(workers))) << workers;
  }
}

TEST_P(Threads, LayersOnAPool) {
  ThreadPool pool(4);
  Trial trial(2);
  for (const Geometry& geometry : large_layers()) {
    ASSERT_TRUE(matches_reference(random_layer(trial, geometry), pool.parallel_for()));
  }
}

TEST_P(Threads, StatelessOperatorsOnShuffledWorkers) {
  ShuffledHost host;
  check_stateless(host.parallel_for(64),
                  [&](const char* name) { EXPECT_GT(host.take_widest(), 1U) << name; });
}

TEST_P(Threads, StatelessOperatorsOnAPool) {
  ThreadPool pool(3);
  check_stateless(pool.parallel_for(), [](const char*) {});
}

TEST_P(Threads, ShareOneSetOfPackedWeights) {
  if (!detail::can_start_threads) GTEST_SKIP() << "this target has no threads";
  Trial trial(3);
  for (const Geometry& geometry : {dense(40, 300, 70), conv({14, 14}, 32, 32, square(3)),
                                   conv({14, 14}, 32, 32, square(3), 32)}) {
    Layer layer = summing_layer(trial, geometry);
    add_stage(trial, layer, u8, with_float_bias | with_dynamic_input, Scales::ordinary);
    const Prepared prepared(layer);
    const Array expected = make_output(layer);
    run_reference(layer, expected);

    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads) {
      thread = std::thread([&] {
        for (int round = 0; round < 5; ++round) {
          const Array y = make_output(layer);
          EXPECT_TRUE(succeeded(prepared.run(y)));
          EXPECT_TRUE(same_bytes(y, expected));
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
}

TEST(ThreadsOfAPool, RunEachTaskOnceAndNeverShareAWorker) {
  struct Tally {
    mutable std::vector<std::atomic<int>> runs;
    mutable std::vector<std::atomic<int>> busy;
  };
  const auto count_run = [](const void* state, std::size_t index, std::size_t worker) {
    const auto& tally = *static_cast<const Tally*>(state);
    EXPECT_EQ(tally.busy.at(worker)++, 0);
    ++tally.runs.at(index);
    --tally.busy.at(worker);
  };
  for (const std::size_t threads : {2, 5}) {
    ThreadPool pool(threads);
    const ParallelFor parallel = pool.parallel_for();
    ASSERT_EQ(parallel.concurrency, threads);
    for (std::size_t count = 0; count < 200; ++count) {
      const Tally tally{std::vector<std::atomic<int>>(count),
                        std::vector<std::atomic<int>>(threads)};
      parallel.run(parallel.host, count, {count_run, &tally});
      for (const std::atomic<int>& runs : tally.runs) ASSERT_EQ(runs, 1);
    }
  }
}

}  // namespace
}  // namespace qk::test
