// Operators on integers: exact beyond what a float holds, and called integer only if they are.
#include <gtest/gtest.h>

#include <climits>
#include <cmath>

#include "model.hpp"

namespace runner::test {
namespace {

constexpr Index big = (Index{1} << 60) + 1;

Name longs(Model& m, const Shape& values, const Shape& shape) {
  return m.input(from_vector(values, shape));
}

Shape exactly(Model& m, const Name& y) {
  const Outcome outcome = run(m, {y});
  EXPECT_EQ(outcome.float_steps, 0) << outcome.explanation;
  return to_vector<Index>(outcome.outputs[0]);
}

TEST(Integers, Reductions) {
  Model m;
  const Name x = longs(m, {big, big + 1, -3, -7, 2, 1}, {2, 3});
  const auto of_rows = [&](const char* op) { return exactly(m, m.op(op, {x, m.ints({1})})); };
  EXPECT_EQ(of_rows("ReduceSum"), (Shape{2 * big - 2, -4}));
  EXPECT_EQ(of_rows("ReduceMean"), (Shape{(2 * big - 2) / 3, -1}));
  EXPECT_EQ(of_rows("ReduceL1"), (Shape{2 * big + 4, 10}));
  EXPECT_EQ(of_rows("ReduceSumSquare")[1], 54);
  EXPECT_EQ(of_rows("ReduceMax"), (Shape{big + 1, 2}));
  EXPECT_EQ(of_rows("ReduceMin"), (Shape{-3, -7}));
  EXPECT_EQ(exactly(m, m.op("ReduceProd", {x, m.ints({0})})), (Shape{-7 * big, 2 * big + 2, -3}));
  EXPECT_EQ(exactly(m, m.op("ArgMax", {x}, {{"axis", 1}})), (Shape{1, 1}));
  EXPECT_EQ(exactly(m, m.op("ArgMin", {x}, {{"axis", 1}})), (Shape{2, 0}));
  const Name ints = m.input(tensor({INT_MAX, INT_MAX - 2}, {2}, s32));
  EXPECT_EQ(exactly(m, m.op("ReduceMean", {ints})), Shape{INT_MAX - 1});
  EXPECT_EQ(exactly(m, m.op("ArgMax", {m.input(tensor({3, 200}, {2}, u8))})), Shape{1});
}

TEST(Integers, MatMulPowAndRange) {
  Model m;
  EXPECT_EQ(exactly(m, m.op("MatMul", {longs(m, {big, -1}, {2}), longs(m, {3, 5}, {2, 1})})),
            Shape{3 * big - 5});
  const Name row = m.input(tensor({-46337, 1}, {1, 2}, s32));
  EXPECT_EQ(exactly(m, m.op("MatMul", {row, m.op("Transpose", {row})})), Shape{2147117570});
  EXPECT_EQ(exactly(m, m.op("Pow", {longs(m, {3, -1, 2}, {3}), longs(m, {39, -3, -1}, {3})})),
            (Shape{4052555153018976267, -1, 0}));
  const auto number = [&](Index value) { return m.constant(from_vector<Index>({value}, {})); };
  EXPECT_EQ(exactly(m, m.op("Range", {number(big), number(big - 5), number(-2)})),
            (Shape{big, big - 2, big - 4}));
}

TEST(Integers, AStepThatGoesThroughFloatsSaysSo) {
  Model m;
  const Name x = m.input(tensor({3, 4}, {2}, s32));
  const Name root = m.op("Pow", {x, m.number(0.5)});
  const Name blend = m.op("Resize", {x, "", "", m.ints({4})}, {{"mode", std::string("linear")}});
  const Outcome outcome = run(m, {root, m.op("ReduceL2", {x}), blend});
  EXPECT_EQ(outcome.float_steps, 3);
  EXPECT_EQ(outcome.values(0), (Numbers{1, 2}));
  EXPECT_EQ(outcome.values(1), Numbers{5});
  EXPECT_EQ(outcome.values(2), (Numbers{3, 3, 4, 4}));
}

TEST(Integers, FloatsBeyondTheTypeSaturate) {
  Model m;
  const Name reals = m.input(tensor({3e9, -HUGE_VAL, NAN, -1.9}, {4}));
  EXPECT_EQ(run(m, {m.op("Cast", {reals}, {{"to", 6}})}).values(),
            (Numbers{INT_MAX, INT_MIN, 0, -1}));
  const Name x = m.input(tensor({-100, 100}, {1, 1, 2}, s8));
  EXPECT_EQ(run(m, {m.op("Pow", {x, m.number(3)})}).values(), (Numbers{-128, 127}));
  EXPECT_EQ(exactly(m, m.op("Clip", {x}, {{"min", -1e30F}, {"max", 300.0F}})), (Shape{-100, 100}));
  EXPECT_EQ(exactly(m, m.op("Pad", {x, m.ints({0, 0, 1, 0, 0, 0})}, {{"value", 200.0F}})),
            (Shape{127, -100, 100}));
  const Name cube = m.input(tensor({5}, {1, 1, 1, 1, 1}, s8));
  const Attributes window{{"kernel_shape", Shape(3, 1)}, {"pads", Shape{1, 0, 0, 0, 0, 0}}};
  EXPECT_EQ(exactly(m, m.op("MaxPool", {cube}, window)), (Shape{-128, 5}));
}

// 405 products of 255 * 253, whose sum is odd and above 2^24.
TEST(ExactSums, OfIntegerProductsThatNoKernelTakes) {
  constexpr Index sum = Index{405} * 255 * 253;
  Model m;
  const auto full = [&](const Shape& shape, int code) {
    return m.input(random_integers(shape, code, code, u8, 0));
  };
  for (const Shape& shape : {Shape{1, 15, 3, 3, 3}, Shape{1, 45, 3, 3}})
    EXPECT_EQ(exactly(m, m.op("ConvInteger", {full(shape, 255), full(shape, 253)})), Shape{sum});
  const Name by_batch = m.constant(tensor({0, 2}, {2, 1, 1}, u8));
  const Name b = full({405, 1}, 253);
  EXPECT_EQ(exactly(m, m.op("MatMulInteger", {full({2, 1, 405}, 255), b, by_batch})),
            (Shape{sum, Index{405} * 253 * 253}));
  EXPECT_EQ(exactly(m, m.op("MatMulInteger", {full({0, 405}, 255), b})), Shape{});
}

TEST(ExactSums, AQLinearConvIn3DGivesTheBytesOfTheKernelIn2D) {
  const auto convolve = [](const Shape& image, const Shape& kernel, double sign) {
    Model m;
    Names inputs = m.with(m.input(random_integers(image, 0, 255, u8, 1)), {{0.1}, 120, u8});
    const Name w = m.constant(random_integers(kernel, -3, 3, s8, 2));
    for (const Name& each : m.with(w, {{0.5, 0.3 * sign}, 1})) inputs.push_back(each);
    inputs.insert(inputs.end(), {m.number(0.7), m.number(3, s8)});
    inputs.push_back(m.constant(tensor({-70, 90}, {2}, s32)));
    return exactly(m, m.op("QLinearConv", inputs));
  };
  for (const double sign : {1, -1}) {
    EXPECT_EQ(convolve({1, 3, 1, 30, 30}, {2, 3, 1, 2, 2}, sign),
              convolve({1, 3, 30, 30}, {2, 3, 2, 2}, sign));
  }
}

TEST(ExactSums, AQLinearMatMulWithParametersByBatch) {
  Model m;
  const auto by_batch = [&](const Numbers& values, DType type) {
    return m.constant(tensor(values, {2, 1, 1}, type));
  };
  const Name y =
      m.op("QLinearMatMul",
           {m.input(tensor({3, 4, 5, 6}, {2, 1, 2}, u8)), by_batch({1, 2}, DType::f32),
            by_batch({1, 2}, u8), m.constant(tensor({1, 2, 3, 4}, {2, 2, 1}, s8)),
            by_batch({1, -0.5}, DType::f32), by_batch({0, 1}, s8), m.number(1), m.number(0, s8)});
  EXPECT_EQ(exactly(m, y), (Shape{8, -18}));
}

TEST(Integers, QLinearWhereRequantizesEachSide) {
  Model m;
  Names inputs{m.input(tensor({1, 0}, {2, 1}, DType::boolean))};
  for (const double scale : {0.5, 2.0}) {
    for (const Name& each : m.with(m.input(tensor({10, 200}, {2}, u8)), {{scale}, 2, u8}))
      inputs.push_back(each);
  }
  inputs.insert(inputs.end(), {m.number(1), m.number(5, u8)});
  EXPECT_EQ(exactly(m, m.op("com.microsoft.QLinearWhere", inputs)), (Shape{9, 104, 21, 255}));
}

}  // namespace
}  // namespace runner::test
