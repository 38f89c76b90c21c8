// As digest_test.cpp, for block-scaled weights.
#include <cstdint>

#include "qk/thread_pool.hpp"
#include "support/blocks.hpp"
#include "support/each_isa.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(DigestOfBlocks);

TEST_P(DigestOfBlocks, IsThatOfTheReference) {
  ThreadPool pool(3);
  Trial trial(1);
  std::uint64_t hash = 0xCBF29CE484222325;
  const auto add = [&](const BlockLayer& layer, std::size_t rows, bool floats) {
    const Array x = random_reals(trial, {rows, layer.weights.input_channels()});
    const Array y(f32, {rows, layer.weights.output_channels()});
    EXPECT_TRUE(check_block_dense(x, layer, y, {nullptr, {}, {}, floats}, pool.parallel_for()));
    for (std::size_t i = 0; i < y.buffer().size(); ++i)
      hash = (hash ^ y.buffer().data()[i]) * 0x100000001B3;
  };
  for (const GgufType type : gguf_types) {
    const BlockLayer layer = random_gguf(trial, type, 18, 256);
    for (const std::size_t rows : {1, 5}) add(layer, rows, false);
  }
  for (const std::size_t block : {16, 40, 128, 256}) {
    const BlockLayer layer = random_arrays(trial, 18, 270, block);
    for (const std::size_t rows : {1, 5}) add(layer, rows, block == 40);
  }
  // Large enough to be split between threads.
  add(random_gguf(trial, GgufType::q4_0, 260, 32), 131, false);
  EXPECT_EQ(hash, 0xF80D472FF4714116U);
}

}  // namespace
}  // namespace qk::test
