#include <algorithm>
#include <cmath>

#include "qk/core/exp.hpp"
#include "support/each_isa.hpp"
#include "support/stateless.hpp"
#include "support/trial.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Softmax);

void check_shape(Trial& trial, const Shape& shape, int axis, Strides strides) {
  const Array x = trial.array(trial.byte_type(), shape, strides);
  const Array other = trial.array(trial.byte_type(), shape, strides);
  const Array& y = trial.one_in(4) ? x : other;
  SoftmaxParams params{trial.quantization(x.type(), trial.scale_kind()),
                       {trial.pick({0x1p-8F, 1.0F / 255, 1e-3F, 1e-4F}), lowest_code(y.type())},
                       axis};
  if (trial.one_in(8)) params.y = trial.quantization(y.type(), Scales::extreme);
  ASSERT_TRUE(check_softmax(x, y, params))
      << "axis " << axis << ", scales " << params.x.scale << ' ' << params.y.scale;
}

// The reference shares this one function with the kernels.
TEST(Exponential, IsAccurate) {
  for (int step = 0; step <= 350; ++step) {
    const double x = 1e-9 * std::pow(1.07, step);
    ASSERT_NEAR(detail::exp_negative(x) / std::exp(-x), 1.0, 1e-12) << x;
  }
  EXPECT_LT(detail::exp_negative(3e38), 0x1p-26);
  EXPECT_GE(detail::exp_negative(3e38), 0.0);
}

TEST_P(Softmax, WorkedValues) {
  // Each code is worth twice the one below it.
  const Array x = array_of(u8, {2, 4}, {7, 7, 8, 9, 7, 7, 255, 9});
  const Array y(s8, {2, 4});
  SoftmaxParams params{{std::log(2.0F), 3}, {0x1p-8F, -128}};
  ASSERT_TRUE(check_softmax(x, y, params));
  EXPECT_EQ(y.values(), (Values{-96, -96, -64, 0, -128, -128, 127, -128}));
  params.axis = 0;
  ASSERT_TRUE(check_softmax(x, y, params));
  EXPECT_EQ(y.values(), (Values{0, 0, -128, 0, 0, 0, 127, 0}));
}

TEST_P(Softmax, IsTheRealSoftmaxRounded) {
  run_trials(100, [](Trial& trial) {
    const Array x = trial.array(u8, {trial.size(1, 200)});
    const Array y(u8, x.shape());
    const float scale = trial.real(0.001F, 0.5F);
    ASSERT_TRUE(check_softmax(x, y, {{scale, 0}, {1.0F / 255, 0}}));
    Values terms = x.values();
    double sum = 0.0;
    for (double& term : terms) sum += term = std::exp(term * scale);
    const Values codes = y.values();
    // Half a step for the last rounding, and 255 * 200 * 2^-24 for those of the terms.
    for (std::size_t i = 0; i < codes.size(); ++i) {
      ASSERT_NEAR(codes[i], 255.0 * terms[i] / sum, 0.504);
    }
  });
}

TEST_P(Softmax, EveryTail) {
  run_sizes(tail_sizes(70, 4096), [](Trial& trial, std::size_t size) {
    check_shape(trial, {3, size}, -1, Strides::packed);
    check_shape(trial, {3, size}, 0, Strides::packed);
  });
}

TEST_P(Softmax, RandomAxesAndStrides) {
  run_trials(400, [](Trial& trial) {
    const int rank = trial.integer(1, 5);
    const Shape shape = trial.shape(static_cast<std::size_t>(rank));
    const int axis = trial.integer(-rank, rank - 1);
    check_shape(trial, shape, axis, trial.pick({Strides::packed, Strides::gaps, Strides::any}));
  });
}

TEST_P(Softmax, ManyOfEachLength) {
  run_sizes({1, 2, 3, 10, 15, 16, 21, 32, 33, 63, 64, 65, 130, 241, 300}, [](Trial& trial,
                                                                             std::size_t length) {
    const std::size_t count = trial.size(64, 5000 / length + 70);
    check_shape(trial, {count, length}, 1, trial.pick({Strides::packed, Strides::gaps}));
    check_shape(trial, {2, length, count}, 1, trial.pick({Strides::packed, Strides::any}));
  });
}

TEST_P(Softmax, SumsOfLongFlatColumnsDoNotWrap) {
  for (const std::size_t length : {256, 4096}) {
    const Array y(u8, {length, 9});
    ASSERT_TRUE(check_softmax(array_of(s8, y.shape(), {100}), y, {{}, {0x1p-14F, 0}, 0}));
    EXPECT_EQ(y.values(), Values(length * 9, 0x1p14 / static_cast<double>(length)));
  }
}

TEST_P(Softmax, SumOfALongFlatRowDoesNotWrap) {
  const Array x = array_of(s8, {65536}, {100});
  const Array y(u8, {65536});
  ASSERT_TRUE(check_softmax(x, y, {{}, {0x1p-20F, 0}}));
  EXPECT_EQ(y.values(), Values(65536, 16));
}

}  // namespace
}  // namespace qk::test
