// As digest_test.cpp, for the float products and attention.
#include <cstdint>

#include "qk/thread_pool.hpp"
#include "support/attention.hpp"
#include "support/digest.hpp"
#include "support/each_isa.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(DigestOfAttention);

constexpr std::uint64_t digest_of_attention = 0x5504A6740BD49A1B;

// Each call is large enough to be split between threads.
class AttentionOutputs : OutputHash {
 public:
  explicit AttentionOutputs(const ParallelFor& parallel) : parallel_(parallel) {}

  std::uint64_t digest() {
    add_products();
    add_attention();
    return hash();
  }

 private:
  void add_products() {
    const Array a = random_reals(trial_, {2, 15, 400});
    const Array b = random_reals(trial_, {2, 400, 70}, Strides::any);
    const Array bias = random_reals(trial_, {70});
    const Array y(f32, {2, 15, 70});
    add("float_matmul",
        check_float_matmul(a, b, y, {0.3F, floats_in(bias), {-9.0F, 9.0F}}, parallel_), y);

    const Array x = random_reals(trial_, {1, 28, 27, 18});
    const Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}};
    for (const Shape& shape : {Shape{3, 3, 18, 2}, Shape{3, 3, 2, 18}, Shape{3, 3, 1, 18}}) {
      const Array weights = random_reals(trial_, shape);
      const Array image(f32, convolved_shape(x, weights, window));
      add("float_conv",
          check_float_conv(x, weights, image, {window, 18 / shape[2], floats_in(bias)}, parallel_),
          image);
    }
  }

  void add_attention() {
    const HeadSizes sizes{1, 2, 2, 15, 521, 9, 6};
    const Array mask = random_reals(trial_, {sizes.keys});
    const AttentionParams params{0.3F, true, nullptr, mask.tensor()};
    const Heads floats = random_heads(trial_, sizes, true);
    add("attention", check_attention(floats, params, parallel_), floats.y);
    add("cached_attention", check_cached_attention(floats, params, parallel_), floats.y);

    const Heads codes = random_heads(trial_, sizes, false);
    QAttentionParams quantized{{0.02F, 100}, {0.03F, 90}, {0.01F, 110}, {0.02F, 70}, params};
    add("qattention", check_qattention(codes, quantized, parallel_), codes.y);
    quantized.attention = {};
    quantized.scores = {u8, {0.4F, 128}};
    quantized.integer_softmax = true;
    add("qattention with qsoftmax", check_qattention(codes, quantized, parallel_), codes.y);
  }

  ParallelFor parallel_;
  Trial trial_{1};
};

TEST_P(DigestOfAttention, IsThatOfTheReference) {
  ThreadPool pool(3);
  EXPECT_EQ(AttentionOutputs(pool.parallel_for()).digest(), digest_of_attention);
}

}  // namespace
}  // namespace qk::test
