// The smallest graphs on which other converters went wrong, with answers worked out by hand.
#include <gtest/gtest.h>

#include "model.hpp"

namespace runner::test {
namespace {

void expect_integer(Model& m, const Name& y, const Numbers& expected) {
  const Outcome outcome = run(m, {y});
  EXPECT_EQ(outcome.values(), expected);
  EXPECT_EQ(outcome.float_steps, 0) << outcome.explanation;
}

Name times(Model& m, const Name& x, double weight) {
  return m.op("MatMul", {x, m.weights({weight}, {1, 1})});
}

TEST(Pitfall, SymmetricReluIsNotDropped) {
  Model m;
  expect_integer(m, m.q(m.op("Relu", {m.activation({-5}, {1})})), {0});
}

TEST(Pitfall, ASecondConsumerSeesTheValueBeforeRelu) {
  Model m;
  const Name c =
      m.qdq(m.op("Conv", {m.activation({3}, {1, 1, 1, 1}), m.weights({-1}, {1, 1, 1, 1})}));
  expect_integer(m, m.q(m.op("Add", {m.qdq(m.op("Relu", {c})), c})), {-3});
}

TEST(Pitfall, EachLayerKeepsASharedActivationFunction) {
  Model m;
  const Name x = m.activation({-4, 9}, {2, 1});
  const Name low = m.number(0);
  const Name high = m.number(6);
  Names outputs;
  for (const double weight : {1, -1, 2})
    outputs.push_back(m.q(m.op("Clip", {times(m, x, weight), low, high})));
  const Outcome outcome = run(m, outputs);
  EXPECT_EQ(outcome.values(0), (Numbers{0, 6}));
  EXPECT_EQ(outcome.values(1), (Numbers{4, 0}));
  EXPECT_EQ(outcome.values(2), (Numbers{0, 6}));
}

TEST(Pitfall, ADequantizedOutputSurvivesItsReadersFusion) {
  Model m;
  const Name d = m.activation({4}, {1}, {{0.5}});
  const Outcome outcome = run(m, {d, m.q(m.op("Mul", {d, m.number(3)}))});
  EXPECT_EQ(outcome.values(0), Numbers{2});
  EXPECT_EQ(outcome.values(1), Numbers{6});
}

TEST(Pitfall, PairsWithDifferentScalesAreNotMerged) {
  Model m;
  expect_integer(m, m.qdq(m.qdq(m.input(tensor({0.4}, {1}))), {{0.1}}), {0});
}

TEST(Pitfall, ABiasKeepsItsOwnScale) {
  Model m;
  const Names operands{m.activation({2}, {1, 1}, {{0.5}}), m.weights({4}, {1, 1}, {{0.25}}),
                       m.weights({3}, {1}, {{1}, 0, s32})};
  expect_integer(m, m.q(m.op("Gemm", operands), {{0.5}}), {8});
}

TEST(Pitfall, AlphaAndBetaScaleTheirOwnTerms) {
  Model m;
  const Names operands{m.activation({3}, {1, 1}), m.weights({4}, {1, 1}),
                       m.weights({10}, {1}, {{1}, 0, s32})};
  expect_integer(m, m.q(m.op("Gemm", operands, {{"alpha", 2.0F}})), {34});
  expect_integer(m, m.q(m.op("Gemm", operands, {{"beta", 0.5F}})), {17});
}

TEST(Pitfall, AFloatBiasIsNotRoundedToTheSumsScale) {
  Model m;
  expect_integer(
      m, m.q(m.op("Add", {times(m, m.activation({1}, {1, 1}), 1), m.number(0.4)}), {{0.1}}), {14});
}

TEST(Pitfall, FloatWeightsBehindQdqAndTransposeAreOneIntegerStep) {
  Model m;
  const Name w =
      m.op("Transpose", {m.qdq(m.constant(tensor({1.2, 2, 30, 41}, {2, 2})), {{1, 10}, 0, s8, 0})});
  const Name product = m.op("MatMul", {m.activation({1, 2}, {1, 2}), w});
  const Outcome outcome = run(m, {m.q(m.op("Add", {product, m.constant(tensor({1, 2}, {2}))}))});
  EXPECT_EQ(outcome.values(), (Numbers{6, 112}));
  EXPECT_EQ(outcome.steps, "qdense");
}

TEST(Pitfall, TheScalesAxisIsNotAssumed) {
  Model m;
  const Name x = m.activation({1, 1}, {1, 2});
  const auto product = [&](int axis) {
    return m.q(m.op("MatMul", {x, m.weights({1, 2, 3, 4}, {2, 2}, {{1, 10}, 0, s8, axis})}));
  };
  expect_integer(m, product(1), {4, 60});
  EXPECT_EQ(run(m, {product(0)}).values(), (Numbers{31, 42}));
}

TEST(Pitfall, AScaleOfShapeOneOrAnExpressionIsAScalar) {
  Model m;
  const Name x = m.input(tensor({3, 5}, {2, 1}, s8));
  const Name computed = m.op("Div", {m.number(1), m.op("Pow", {m.number(2), m.number(1)})});
  for (const Name& scale : {m.constant(tensor({0.5}, {1})), computed}) {
    expect_integer(m, m.q(times(m, m.op("DequantizeLinear", {x, scale}), 2)), {3, 5});
  }
}

TEST(Pitfall, AMissingZeroPointDoesNotMeanUint8) {
  Model m;
  const Name real = m.op("DequantizeLinear", {m.input(tensor({-45}, {1}, s8)), m.number(0.02)});
  expect_integer(m, m.op("Reshape", {real, m.ints({1, 1})}), {-45 * 0.02F});
}

TEST(Pitfall, Uint8AndInt8AddInIntegers) {
  Model m;
  expect_integer(
      m, m.q(m.op("Add", {m.activation({200}, {1}, {{1}, 128, u8}), m.activation({-10}, {1})})),
      {62});
}

TEST(Pitfall, ConcatTakesDifferentScales) {
  Model m;
  const Names parts{m.activation({10}, {1}, {{0.1}}), m.activation({10}, {1}, {{0.2}})};
  expect_integer(m, m.q(m.op("Concat", parts, {{"axis", 0}}), {{0.2}}), {5, 10});
}

TEST(Pitfall, NoRoundingIsInventedAfterAnAveragePool) {
  Model m;
  const Name mean =
      m.op("AveragePool", {m.activation({0, 1}, {1, 1, 2})}, {{"kernel_shape", Shape{2}}});
  EXPECT_EQ(run(m, {m.q(m.op("Conv", {mean, m.weights({10}, {1, 1, 1})}))}).values(), Numbers{5});
}

TEST(Pitfall, TheSecondOperandOfMulMayBeAnActivation) {
  Model m;
  expect_integer(
      m, m.q(m.op("Mul", {m.activation({1, 2, 3, 4}, {2, 2}), m.activation({2, 3}, {2, 1})})),
      {2, 4, 9, 12});
}

// In the order of qk::Rounding. The last explanation has `note`.
void expect_roundings(Model& m, const Name& y, const Numbers& expected,
                      const std::string& note = "") {
  Outcome outcome;
  for (Index i = 0; i < count(expected); ++i) {
    m.rounding = static_cast<qk::Rounding>(i);
    outcome = run(m, {y});
    EXPECT_EQ(outcome.values(), Numbers{expected[i]}) << "rounding " << i << "\n"
                                                      << outcome.explanation;
  }
  EXPECT_NE(outcome.explanation.find(note), std::string::npos) << outcome.explanation;
}

TEST(Rounding, ReachesEachKernel) {
  Model m;
  const Name x = m.activation({-10}, {1, 1, 1, 1}, {{0.25}});
  const Name one = m.activation({1}, {1, 1, 1, 1});
  const Numbers tie{-2, -3, -2, -2, -3};
  expect_roundings(m, m.q(x), tie);
  expect_roundings(m, m.q(m.op("Conv", {x, m.weights({1}, {1, 1, 1, 1})})), tie);
  expect_roundings(m, m.q(m.op("MatMul", {x, one})), tie);
  expect_roundings(m, m.q(m.op("Mul", {x, one})), tie);
  expect_roundings(m, m.q(m.op("GlobalAveragePool", {x})), tie);
  expect_roundings(m, m.q(times(m, x, 1)), {-2, -3, -3, -2, -3});
  expect_roundings(m, m.q(m.op("Add", {x, one})), {-2, -2, -1, -1, -2});
  expect_roundings(m, m.q(m.input(tensor({-2.5}, {1}))), {-2, -3, -3, -3, -3});
  const Name pair = m.activation({2, 3, 0}, {1, 1, 3});
  const Attributes window{{"kernel_shape", Shape{2}}, {"strides", Shape{2}}};
  expect_roundings(m, m.q(m.op("AveragePool", {pair}, window)), {2, 3, 3, 2, 2});
}

TEST(Rounding, QuantizesAFloatBiasAndKeepsOrtWhereItMust) {
  Model m;
  const Name x = m.activation({5}, {1, 1, 1}, {{0.5}});
  const Name product = times(m, x, 1);
  expect_roundings(m, m.q(m.op("Add", {product, m.number(-0.1)})), {2, 3, 3, 3, 3},
                   "bias quantized");
  expect_roundings(m, m.q(m.op("Add", {product, m.number(1e20)})), Numbers(5, 127),
                   "ort rounding because its float bias");
  expect_roundings(m, m.q(m.op("Mul", {product, m.number(5)})), Numbers(5, 12),
                   "ort rounding because it has a gain");
  const Attributes padded{
      {"kernel_shape", Shape{2}}, {"pads", Shape{1, 0}}, {"count_include_pad", 1}};
  expect_roundings(m, m.q(m.op("AveragePool", {x}, padded), {{0.25}, 10}), Numbers(5, 15),
                   "ort rounding because TVM would pad");
}

}  // namespace
}  // namespace runner::test
