// How much stack a call takes. Each runs on a thread whose stack is painted beforehand.
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <vector>

#include "support/attention.hpp"
#include "support/blocks.hpp"
#include "support/each_isa.hpp"
#include "support/float_rows.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

std::size_t stack_reached_by(std::function<Status()> call) {
  constexpr unsigned char paint = 0xA5;
  std::vector<unsigned char> stack(std::size_t{1} << 19U, paint);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  EXPECT_EQ(pthread_attr_setstack(&attributes, stack.data(), stack.size()), 0);
  pthread_t thread;
  const auto run = [](void* function) -> void* {
    return (*static_cast<std::function<Status()>*>(function))().ok() ? function : nullptr;
  };
  void* succeeded = nullptr;
  if (pthread_create(&thread, &attributes, run, &call) == 0) pthread_join(thread, &succeeded);
  pthread_attr_destroy(&attributes);
  EXPECT_NE(succeeded, nullptr);
  const unsigned char* lowest = stack.data();
  while (*lowest == paint) ++lowest;
  return static_cast<std::size_t>(stack.data() + stack.size() - lowest);
}

// The most that any call takes, on any instruction set.
std::size_t deepest_call() {
  const Isa before = active_isa();
  const std::size_t idle = stack_reached_by([] { return Status(); });
  std::size_t deepest = 0;
  const auto note = [&](const std::function<Status()>& call) {
    deepest = std::max(deepest, stack_reached_by(call) - idle);
  };
  Trial trial(1);
  const Array codes = trial.array(u8, {1, 9, 70, 70});
  const Array result = codes.clone();
  const Array reals = array_of(f32, codes.shape(), {1, -2});
  const Tensor x = codes.tensor();
  const Tensor y = result.tensor();
  const Tensor turned{y.data, y.shape, {0, 4900, 1, 70}};
  std::vector<float> scales(70, 0.5F);
  std::vector<std::int32_t> zeros(70);
  for (const Isa isa : available_isas()) {
    EXPECT_TRUE(succeeded(set_max_isa(isa)));
    for (const Rounding rounding : {Rounding::ort, Rounding::tvm_nearest}) {
      for (std::size_t path = 0; path < path_count; ++path) {
        Layer layer = each_path(trial, path);
        add_stage(trial, layer, u8, rounding == Rounding::ort ? with_residual : 0U,
                  Scales::ordinary);
        layer.rounding = rounding;
        const Prepared prepared(layer);
        const Array sums = make_output(layer);
        note([&] { return prepared.run(sums); });
      }
      const BinaryParams binary{{}, {}, {}, {}, rounding};
      const PoolParams pool{square(3), {}, {2.0F}, {}, false, false, rounding};
      note([&] { return lib::qmatmul(x, x, y, {{}, {scales}, {}, {}, 1.0F, rounding}); });
      note([&] { return lib::qadd(x, x, turned, binary); });
      note([&] { return lib::qmul(x, x, turned, binary); });
      note([&] { return lib::requantize(x, turned, {{scales}, {scales}, relu, 3, rounding}); });
      note([&] { return lib::quantize(reals.tensor(), turned, {{scales}, {}, 3, rounding}); });
      note([&] { return lib::max_pool(codes.image(), result.image(), pool); });
      note([&] { return lib::average_pool(codes.image(), result.image(), pool); });
      note([&] {
        return lib::global_average_pool(codes.image(), {y.data, 1, 1, 1, 70},
                                        {{}, {}, {}, rounding});
      });
    }
    note([&] { return lib::dequantize(turned, reals.tensor(), {{scales}}); });
    note([&] { return lib::quantize_dynamic(reals.tensor(), y).status(); });
    note([&] {
      return lib::quantize_dynamic_rows({reals.pointer(), 70, 9}, {y.data, 70, 9}, scales.data(),
                                        zeros.data());
    });
    note([&] { return lib::qlookup(x, {}, turned); });
    visit_float_row_calls(note);
    visit_attention_calls(trial, note);
    visit_block_calls(trial, note);
    for (const int axis : {1, 3}) note([&] { return lib::qsoftmax(x, turned, {{}, {}, axis}); });
  }
  EXPECT_TRUE(succeeded(set_max_isa(before)));
  return deepest;
}

// The builds without optimization give their own limit.
TEST(Stack, IsAsShallowAsPromised) {
  const char* given = std::getenv("QK_TEST_STACK_KIB");
  EXPECT_LE(deepest_call(), (given != nullptr ? std::strtoul(given, nullptr, 10) : 32) * 1024);
}

}  // namespace
}  // namespace qk::test
