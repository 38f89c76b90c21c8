// As digest_test.cpp, for block-scaled weights.
#include "qk/thread_pool.hpp"
#include "support/blocks.hpp"
#include "support/digest.hpp"
#include "support/each_isa.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(DigestOfBlocks);

TEST_P(DigestOfBlocks, IsThatOfTheReference) {
  ThreadPool pool(3);
  Trial trial(1);
  OutputHash outputs;
  const auto add = [&](const BlockLayer& layer, std::size_t rows, bool floats) {
    const Array x = random_reals(trial, {rows, layer.weights.input_channels()});
    const Array y(f32, {rows, layer.weights.output_channels()});
    outputs.add("block_dense",
                check_block_dense(x, layer, y, {nullptr, {}, {}, floats}, pool.parallel_for()), y);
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
  EXPECT_EQ(outputs.hash(), 0xF80D472FF4714116U);
}

}  // namespace
}  // namespace qk::test
