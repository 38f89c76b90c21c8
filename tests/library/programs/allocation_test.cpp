// When qk allocates, and what it does if it cannot. The linker sends this program's own calls of
// malloc and operator new, and so those of the header-only library, through the functions below.
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>

#include "qk/thread_pool.hpp"
#include "support/attention.hpp"
#include "support/blocks.hpp"
#include "support/each_isa.hpp"
#include "support/float_rows.hpp"
#include "support/random_layer.hpp"

namespace {
std::atomic<std::size_t> allocations{0};
std::atomic<std::size_t> failing_allocation{0};  // Its number, counted from 1.
}  // namespace

void* real_malloc(std::size_t size) __asm__("__real_malloc");
void* real_new(std::size_t size) __asm__("__real__Znwm");
void* counted_malloc(std::size_t size) __asm__("__wrap_malloc");
void* counted_new(std::size_t size) __asm__("__wrap__Znwm");

void* counted_malloc(std::size_t size) {
  return ++allocations == failing_allocation ? nullptr : real_malloc(size);
}

void* counted_new(std::size_t size) {
  ++allocations;
  return real_new(size);
}

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Allocation);

template <class Call>
std::size_t allocations_in(Call call) {
  const std::size_t before = allocations;
  const Status status = call();
  const std::size_t after = allocations;
  EXPECT_TRUE(succeeded(status));
  return after - before;
}

// Fails each of the call's allocations in turn. It must not allocate for anything but qk.
void expect_out_of_memory(const Array& y, const std::function<Status()>& call) {
  const Array before = y.clone();
  const std::size_t count = allocations_in(call);
  EXPECT_GT(count, 0U);
  std::copy_n(before.buffer().data(), before.buffer().size(), y.buffer().data());
  for (std::size_t failing = 1; failing <= count; ++failing) {
    failing_allocation = allocations + failing;
    const Status status = call();
    failing_allocation = 0;
    EXPECT_EQ(status.code(), StatusCode::out_of_memory) << "allocation " << failing;
    EXPECT_TRUE(same_bytes(y, before));
  }
}

TEST_P(Allocation, NoneInALayerThatHasItsWorkspace) {
  ThreadPool pool(2);
  run_trials(12, [&](Trial& trial) {
    for (const Geometry& geometry :
         {dense(1, 300, 70), dense(100, 300, 200), conv({20, 20}, 32, 32, square(3)),
          conv({20, 20}, 3, 32, square(3, 2)), conv({20, 20}, 32, 64, square(3), 32),
          transposed({9, 9}, 20, 20, square(3, 2))}) {
      const Layer layer = random_layer(trial, geometry);
      const Prepared prepared(layer);
      const Array y = make_output(layer);
      const ParallelFor parallel = trial.one_in(2) ? pool.parallel_for() : ParallelFor{};
      const Buffer workspace(prepared.workspace_size(parallel.concurrency), Edge::end);
      EXPECT_EQ(allocations_in([&] {
                  return prepared.run(y, {parallel, workspace.memory()});
                }),
                0U)
          << describe(layer);
    }
  });
}

TEST_P(Allocation, NoneInAnyAlgorithm) {
  Trial trial(1);
  for (const Algorithm algorithm : all_algorithms) {
    if (!has_algorithm(algorithm)) continue;
    const Layer layer = forced_layer(trial, geometry_for(algorithm, {12, 12}, 32), algorithm);
    const Prepared prepared(layer);
    const Array y = make_output(layer);
    const Buffer workspace(prepared.workspace_size(), Edge::end);
    EXPECT_EQ(allocations_in([&] {
                return prepared.run(y, {{}, workspace.memory()});
              }),
              0U)
        << prepared.weights().algorithm();
  }
}

TEST_P(Allocation, NoneToStoreOrToOpenInPlace) {
  Trial trial(1);
  const Layer layer = summing_layer(trial, transposed({3, 3}, 8, 8, square(3, 2)));
  const Prepared prepared(layer);
  const Buffer file(*stored_size(prepared.weights()), Edge::end);
  const auto open = [&] { return open_weights(file.data(), file.size(), {true}).status(); };
  EXPECT_EQ(allocations_in([&] { return store_weights(prepared.weights(), file.memory()); }), 0U);
  EXPECT_EQ(allocations_in(open), 0U);

  // At an odd address they are converted.
  const Buffer odd(file.size(), Edge::end, 1);
  std::copy_n(file.data(), file.size(), odd.data());
  const Array memory(u8, {*opened_size(odd.data(), odd.size())});
  expect_out_of_memory(memory, [&] {
    return open_weights(odd.data(), odd.size(), {true, false, memory.buffer().memory()}).status();
  });
}

TEST_P(Allocation, NoneInTheOtherOperators) {
  const Array codes(u8, {2, 40, 40, 40});
  const Array result = codes.clone();
  const Array reals = array_of(f32, codes.shape(), {1, -2});
  const Tensor x = codes.tensor();
  const Tensor y = result.tensor();
  const std::vector<float> scales(40, 0.5F);
  const Buffer workspace(*lib::matmul_workspace_size(x.shape, x.shape), Edge::end);
  const std::function<Status()> calls[] = {
      [&] {
        return lib::qmatmul(x, x, y, {{scales}, {scales}}, {{}, workspace.memory()});
      },
      [&] {
        return lib::qadd(x, {x.data, {40, 1}}, y, {});
      },
      [&] { return lib::qsub(x, x, y, {}); },
      [&] { return lib::qmul(x, x, y, {}); },
      [&] { return lib::requantize(x, y, {{scales}}); },
      [&] {
        return lib::quantize(reals.tensor(), y, {{scales}, {}, 1});
      },
      [&] { return lib::quantize_dynamic(reals.tensor(), y).status(); },
      [&] {
        float row_scales[40];
        std::int32_t zero_points[40];
        return lib::quantize_dynamic_rows({reals.pointer(), 40, 40}, {y.data, 40, 40}, row_scales,
                                          zero_points);
      },
      [&] { return lib::dequantize(x, reals.tensor(), {{scales}}); },
      [&] { return lib::max_pool(codes.image(), result.image(), {square(9)}); },
      [&] { return lib::average_pool(codes.image(), result.image(), {square(9)}); },
      [&] {
        return lib::global_average_pool(codes.image(), {y.data, 2, 1, 1, 40}, {});
      },
      [&] { return lib::qlookup(x, {}, y); },
      [&] {
        return lib::qsoftmax(x, y, {{}, {}, 1});
      },
  };
  for (const auto& call : calls) EXPECT_EQ(allocations_in(call), 0U) << "call " << &call - calls;
}

TEST_P(Allocation, NoneInABlockScaledLayerThatHasItsWorkspace) {
  Trial trial(1);
  visit_block_calls(trial, [](const auto& call) { EXPECT_EQ(allocations_in(call), 0U); });
}

TEST_P(Allocation, NoneInRowsOfFloats) {
  visit_float_row_calls([](const auto& call) { EXPECT_EQ(allocations_in(call), 0U); });
}

TEST_P(Allocation, NoneInAttentionThatHasItsWorkspace) {
  Trial trial(1);
  visit_attention_calls(trial, [](const auto& call) { EXPECT_EQ(allocations_in(call), 0U); });
}

TEST_P(Allocation, EachOneMayFail) {
  Trial trial(1);
  const Array x = trial.array(u8, {1, 8, 8, 32});
  const Array w = trial.array(s8, {32, 32, 3, 3});
  const Array y(u8, x.shape());
  const auto run = [](const Result<PackedWeights>& weights, const auto& layer) {
    if (!weights.ok()) return weights.status();
    const Result<OutputStage> stage = lib::output_stage(u8, *weights, {}, {});
    return stage.ok() ? layer(*weights, *stage) : stage.status();
  };
  expect_out_of_memory(y, [&] {
    return run(lib::pack_dense(w.pointer(), {32, 32}), [&](const auto& weights, const auto& stage) {
      return lib::qdense({x.pointer(), 64, 32}, weights, stage, {y.pointer(), 64, 32});
    });
  });
  for (const std::size_t groups : {1, 32}) {
    const ConvDesc desc{32, 32, square(3), {}, groups};
    expect_out_of_memory(y, [&] {
      return run(lib::pack_conv(w.pointer(), desc), [&](const auto& weights, const auto& stage) {
        return lib::qconv(x.image(), weights, stage, y.image());
      });
    });
    expect_out_of_memory(y, [&] {
      return run(lib::pack_conv_transpose(w.pointer(), {desc}),
                 [&](const auto& weights, const auto& stage) {
                   return lib::qconv_transpose(x.image(), weights, stage, y.image());
                 });
    });
  }
  expect_out_of_memory(y, [&] {
    return lib::qmatmul(x.tensor(), {w.pointer(), {32, 32}}, y.tensor(), {});
  });
}

}  // namespace
}  // namespace qk::test
