// The smallest inputs on which other int8 runtimes have gone wrong, with the right answers.
// Unless set, scales are 1 and zero points 0.
#include <cmath>
#include <cstdint>

#include "support/each_isa.hpp"
#include "support/layer.hpp"
#include "support/refusal.hpp"
#include "support/stateless.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Pitfalls);

// Odd, and more than any vector holds, so that both a kernel's body and its tail see the value.
constexpr std::size_t repeats = 67;

// Every row and channel computes x times 1.
Layer with_sum(double x) {
  return {dense(repeats, 1, repeats), array_of(s8, {repeats, 1}, {x}), array_of(s8, {repeats}, {1}),
          s8};
}

testing::AssertionResult gives_everywhere(const Layer& layer, double expected) {
  return gives(layer, Values(repeats * repeats, expected));
}

void expect_quantized(double real, Quantization quantization, Type type, double code) {
  for (const std::size_t size : {std::size_t{1}, std::size_t{10}, repeats}) {
    const Array y(type, {size});
    EXPECT_TRUE(check_quantize(array_of(f32, {size}, {real}), y, {quantization}));
    EXPECT_EQ(y.values(), Values(size, code)) << real;
  }
}

TEST_P(Pitfalls, PairOfProductsDoesNotSaturate) {
  EXPECT_TRUE(
      gives({dense(1, 2, 1), array_of(u8, {1, 2}, {255}), array_of(s8, {2}, {127})}, {64770}));
}

TEST_P(Pitfalls, ProductsOfTheLowestCodeDoNotWrap) {
  EXPECT_TRUE(gives({dense(1, 16, 1), array_of(s8, {1, 16}, {-128}), array_of(s8, {16}, {-128})},
                    {262144}));
}

TEST_P(Pitfalls, TiesGoToEven) {
  Layer layer{dense(5, 1, 1), array_of(s8, {5, 1}, {1, 3, 5, -1, -3}), array_of(s8, {1}, {1}), s8};
  layer.input.scales = {0.5F};
  EXPECT_TRUE(gives(layer, {0, 2, 2, 0, -2}));
}

TEST_P(Pitfalls, QuantizeAddsTheZeroPointAfterRounding) { expect_quantized(0.5, {1.0F, 1}, s8, 1); }

TEST_P(Pitfalls, QuantizeDividesAndTakesNoReciprocal) {
  expect_quantized(45.5, {7.0F, 0}, s8, 6);
  expect_quantized(287, {82.0F, 0}, s8, 4);
}

TEST_P(Pitfalls, FloatBiasIsNotFused) {
  Layer layer = with_sum(-67);
  layer.input.scales = {0.1F};
  layer.bias = array_of(f32, {repeats}, {0.2});
  EXPECT_TRUE(gives_everywhere(layer, -7));
}

TEST_P(Pitfalls, IntegerBiasDoesNotWrap) {
  Layer layer = with_sum(1);
  layer.input.scales = {0x1p-25F};
  layer.bias = array_of(s32, {repeats}, {INT32_MAX});
  EXPECT_TRUE(gives_everywhere(layer, 64));
}

TEST_P(Pitfalls, FloatBiasIsNotClippedToInt32) {
  Layer layer = with_sum(0);
  layer.input.scales = {0.5F};
  layer.weight_quantization.scales = {1e-9F};
  layer.bias = array_of(f32, {repeats}, {5});
  layer.output.scale = 0.1F;
  EXPECT_TRUE(gives_everywhere(layer, 50));
}

TEST_P(Pitfalls, AnyMultiplierWorks) {
  const auto expect = [](double sum, float multiplier, double code) {
    Layer layer = with_sum(0);
    layer.input.scales = {multiplier};
    layer.bias = array_of(s32, {repeats}, {sum});
    EXPECT_TRUE(gives_everywhere(layer, code));
    const Array y(s8, {repeats});
    EXPECT_TRUE(check_requantize(*layer.bias, y, {{multiplier}}));
    EXPECT_EQ(y.values(), Values(repeats, code));
  };
  expect(0x1p24, 256.0F, 127);
  expect(INT32_MAX, 0x1p-40F, 0);
}

TEST_P(Pitfalls, WeightScaleMayBeZeroOrSubnormal) {
  for (const float scale : {0.0F, 1e-40F}) {
    Layer layer{dense(1, 1, 2), array_of(s8, {1, 1}, {2}), array_of(s8, {2}, {3, 0}), s8};
    layer.weight_quantization.scales = {1.0F, scale};
    layer.bias = array_of(f32, {2}, {0, 4});
    EXPECT_TRUE(gives(layer, {6, 4}));
    // It counts as zero even where the input's scale would make it matter.
    layer.weights = array_of(s8, {2}, {0, 100});
    layer.input.scales = {1e38F};
    EXPECT_TRUE(gives(layer, {0, 4}));
  }
}

TEST_P(Pitfalls, BadScaleIsAnErrorThatNamesIt) {
  for (const float scale : {0.0F, NAN, INFINITY, -1.0F}) {
    Layer layer = with_sum(1);
    layer.output.scale = scale;
    EXPECT_TRUE(invalid(Prepared(layer).status(), "output", "scale")) << scale;
  }
}

TEST_P(Pitfalls, QuantizeSaturatesInItsTailToo) { expect_quantized(0x1p32, {0.5F, 1}, u8, 255); }

TEST_P(Pitfalls, QuantizeOfInfinityAndNanIsFixed) {
  expect_quantized(HUGE_VAL, {}, s8, 127);
  expect_quantized(-HUGE_VAL, {}, s8, -128);
  expect_quantized(NAN, {}, s8, -128);
}

TEST_P(Pitfalls, DepthThatCouldWrapIsRefusedWhenPacking) {
  const Array weights = array_of(s8, {65794}, {-128});
  EXPECT_TRUE(unsupported(lib::pack_dense(weights.pointer(), {1, 65794}).status(), "weights"));
}

TEST_P(Pitfalls, PaddingHoldsTheZeroPoint) {
  Layer layer{conv({1, 1}, 1, 1, square(3)), array_of(u8, {1, 1, 1, 1}, {130}),
              array_of(s8, {9}, {1})};
  layer.input.zero_points = {128};
  EXPECT_TRUE(gives(layer, {2}));
}

TEST_P(Pitfalls, SameUpperAndSameLowerAreNotSwapped) {
  Layer layer{conv({1, 3}, 1, 1, {{1, 2}}), array_of(s8, {1, 1, 3, 1}, {1, 2, 3}),
              array_of(s8, {2}, {1, 10}), s8};
  layer.geometry.window.pad_mode = PadMode::same_upper;
  EXPECT_TRUE(gives(layer, {21, 32, 3}));
  layer.geometry.window.pad_mode = PadMode::same_lower;
  EXPECT_TRUE(gives(layer, {10, 21, 32}));
}

TEST_P(Pitfalls, AverageCountsPaddingOnlyIfAsked) {
  const Array x = array_of(u8, {1, 1, 1, 1}, {137});
  const Array y(u8, {1, 1, 1, 1});
  PoolParams params{square(3), {1.0F, 128}, {1.0F, 128}};
  ASSERT_TRUE(check_pool(Pool::average, x, y, params));
  EXPECT_EQ(y.values(), Values{137});
  params.count_padding = true;
  ASSERT_TRUE(check_pool(Pool::average, x, y, params));
  EXPECT_EQ(y.values(), Values{129});
}

TEST_P(Pitfalls, AverageNeverCountsTheOverhangOfCeilMode) {
  const Array y(s8, {1, 1, 2, 1});
  PoolParams params{{{1, 2}, {1, 2}}};
  params.ceil_mode = true;
  params.count_padding = true;
  ASSERT_TRUE(check_pool(Pool::average, array_of(s8, {1, 1, 3, 1}, {2, 4, 6}), y, params));
  EXPECT_EQ(y.values(), (Values{3, 6}));
}

TEST_P(Pitfalls, WeightZeroPointsMayDifferByChannel) {
  Layer layer{conv({2, 2}, 1, 2, {{2, 2}}), array_of(u8, {1, 2, 2, 1}, {130}),
              array_of(u8, {8}, {100}), u8};
  layer.input = {{0.05F}, {128}};
  layer.weight_quantization = {{0.02F}, {5, 90}};
  layer.output = {0.1F, 128};
  EXPECT_TRUE(gives(layer, {136, 129}));
}

TEST_P(Pitfalls, AddReadsNothingPastItsInputs) {
  for (const std::size_t size : {1, 9}) {
    const Array y(s8, {size});
    ASSERT_TRUE(
        check_binary(Binary::add, array_of(s8, {size}, {3}), array_of(s8, {size}, {4}), y, {}));
    EXPECT_EQ(y.values(), Values(size, 7));
  }
}

}  // namespace
}  // namespace qk::test
