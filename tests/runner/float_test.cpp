// The runner's own approximations, against the standard library in double.
#include <gtest/gtest.h>

#include <cmath>

#include "model.hpp"

namespace runner::test {
namespace {

TEST(FloatSteps, ErfIsWithinAFewUnitsInTheLastPlace) {
  Numbers values{1e-30F, HUGE_VAL, -HUGE_VAL};
  for (int i = -6000; i <= 6000; ++i) values.push_back(i / 1024.0);
  Model m;
  const Numbers results =
      run(m, {m.op("Erf", {m.input(tensor(values, {count(values)}))})}).values();
  for (Index i = 0; i < count(values); ++i) {
    ASSERT_NEAR(results[i], std::erf(values[i]), 5e-7 * std::abs(std::erf(values[i]))) << values[i];
  }
  EXPECT_TRUE(std::isnan(run(m, {m.op("Erf", {m.input(scalar(std::nan("")))})}).values()[0]));
}

TEST(FloatSteps, SoftmaxIsAccurateDownToMaskedScores) {
  Numbers values{-3e38, -HUGE_VAL};
  double total = 0;
  for (int i = 0; i < 5000; ++i) total += std::exp(values.emplace_back(-i / 64.0));
  Model m;
  const Numbers results =
      run(m, {m.op("Softmax", {m.input(tensor(values, {count(values)}))})}).values();
  for (Index i = 0; i < count(values); ++i) {
    // The library's formula gives exactly 0 below e^-64, so that no result is subnormal.
    const double expected = values[i] < -64 ? 0 : std::exp(values[i]) / total;
    ASSERT_NEAR(results[i], expected, 1e-6 * expected) << values[i];
  }
}

TEST(FloatSteps, NearestResizeTakesAScaleAsItWasWritten) {
  Model m;
  const Name x = m.input(tensor({0, 1, 2, 3, 4, 5}, {6}));
  // The last pixel lies at 3.5 / 0.7 - 0.5, which is a tie although 0.7f is below 0.7.
  EXPECT_EQ(run(m, {m.op("Resize", {x, "", m.constant(tensor({0.7}, {1}))})}).values(),
            (Numbers{0, 2, 3, 4}));
}

TEST(FloatSteps, AbsClearsTheSignOfZero) {
  Model m;
  EXPECT_FALSE(std::signbit(run(m, {m.op("Abs", {m.input(scalar(-0.0))})}).values()[0]));
}

TEST(FloatSteps, GemmWithBetaZeroDoesNotReadC) {
  Model m;
  const Names operands{m.activation({2}, {1, 1}), m.weights({3}, {1, 1}), m.number(NAN)};
  EXPECT_EQ(run_exact(m, {m.op("Gemm", operands, {{"beta", 0.0F}})}).values(), Numbers{6});
}

TEST(FloatSteps, GemmTakesAnyRankFromOpset29) {
  for (const Shape& shape : {Shape{4}, Shape{2, 4, 3}}) {
    Model m;
    const Name y = m.op("Gemm", {m.random_activation(shape), m.random_weights({4, 5}), m.number(1)},
                        {{"transA", 1}});
    EXPECT_TRUE(refuses(m, y, "not rank 2"));
    m.opset = 29;
    EXPECT_EQ(run_exact(m, {y}).float_steps, 0);
  }
}

TEST(FloatSteps, ANaNIsTheLargestAndTheSmallestValue) {
  Model m;
  const Name x = m.input(tensor({1, NAN, 2}, {3}));
  for (const char* op : {"ReduceMax", "ReduceMin"})
    EXPECT_TRUE(std::isnan(run(m, {m.op(op, {x})}).values()[0]));
}

TEST(FloatSteps, MatMulCoversWholeTilesAndTails) {
  const Tensor a = random_integers({5, 7}, -9, 9, DType::f32, 1);
  const Tensor b = random_integers({7, 67}, -9, 9, DType::f32, 2);
  Numbers expected(335);
  for (Index i = 0; i < count(expected); ++i) {
    for (Index k = 0; k < 7; ++k)
      expected[i] += a.data<float>()[i / 67 * 7 + k] * b.data<float>()[k * 67 + i % 67];
  }
  Model m;
  EXPECT_EQ(run(m, {m.op("MatMul", {m.input(a), m.input(b)})}).values(), expected);
}

}  // namespace
}  // namespace runner::test
