// When qk allocates, and what it does if it cannot. The linker sends this program's own calls of
// malloc and operator new, and so those of the header-only library, through the functions below.
#include <atomic>
#include <cstddef>
#include <functional>

#include "qk/thread_pool.hpp"
#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace {
std::atomic<std::size_t> allocations{0};
std::atomic<bool> memory_is_out{false};
}  // namespace

void* real_malloc(std::size_t size) __asm__("__real_malloc");
void* real_new(std::size_t size) __asm__("__real__Znwm");
void* counted_malloc(std::size_t size) __asm__("__wrap_malloc");
void* counted_new(std::size_t size) __asm__("__wrap__Znwm");

void* counted_malloc(std::size_t size) {
  ++allocations;
  return memory_is_out ? nullptr : real_malloc(size);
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

template <class Call>
StatusCode code_without_memory(Call call) {
  memory_is_out = true;
  const Status status = call();
  memory_is_out = false;
  return status.code();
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
      [&] { return lib::qmul(x, x, y, {}); },
      [&] { return lib::requantize(x, y, {{scales}}); },
      [&] {
        return lib::quantize(reals.tensor(), y, {{scales}, {}, 1});
      },
      [&] { return lib::quantize_dynamic(reals.tensor(), y).status(); },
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

TEST_P(Allocation, IsCountedAndMayFail) {
  const Layer layer{dense(100, 3000, 200), Array(u8, {100, 3000}), Array(s8, {600000})};
  const Prepared prepared(layer);
  const Array y = make_output(layer);
  const Array before = y.clone();
  const auto run = [&] { return prepared.run(y); };
  const auto pack = [&] {
    return Status(lib::pack_dense(layer.weights.pointer(), {200, 3000}).status());
  };
  const auto stage = [&] {
    return Status(lib::output_stage(u8, prepared.weights(), {}, {}).status());
  };

  EXPECT_EQ(code_without_memory(pack), StatusCode::out_of_memory);
  EXPECT_EQ(code_without_memory(stage), StatusCode::out_of_memory);
  EXPECT_EQ(code_without_memory(run), StatusCode::out_of_memory);
  EXPECT_TRUE(same_bytes(y, before));
  EXPECT_GT(allocations_in(run), 0U);
}

}  // namespace
}  // namespace qk::test
