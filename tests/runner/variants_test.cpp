// Other ways to write the same layers. Scales are powers of two, so results must be exactly the
// plain ones.
#include <gtest/gtest.h>

#include "model.hpp"

namespace runner::test {
namespace {

const Numbers four_scales{0.0625, 0.125, 0.25, 0.03125};

Params by_channel(int axis) { return {four_scales, 0, s8, axis}; }
Name bias(Model& m, const Shape& shape) { return m.constant(tensor({1, -2, 0.5, 3}, shape)); }
Name codes(Model& m, const Shape& shape) { return m.input(random_integers(shape, -9, 9, s8, 1)); }
Name kernel(Model& m, const Shape& shape) {
  return m.constant(random_integers(shape, -9, 9, s8, 2));
}
Name linear_on(Model& m, const Shape& input) {
  return m.op("MatMul", {m.random_activation(input), m.random_weights({8, 4}, by_channel(1))});
}
Outcome run_quantized(Model& m, const Name& y) { return run_exact(m, {m.q(y, fine)}); }

TEST(BiasVariant, BehindAReshape) {
  Model m;
  const Name rows = m.op("Reshape", {linear_on(m, {6, 8}), m.ints({2, 3, 4})});
  EXPECT_EQ(run_quantized(m, m.op("Relu", {m.op("Add", {rows, bias(m, {4})})})).steps, "qdense");
}

TEST(BiasVariant, BehindATransposeOnlyAlongTheChannels) {
  Model m;
  const Name turned = m.op("Transpose", {linear_on(m, {4, 8})});
  const Name offsets = m.dq(m.constant(tensor({9, -70, 300, 5}, {4, 1}, s32)),
                            {{0x1p-8, 0x1p-7, 0x1p-6, 0x1p-9}, 0, s32, 0});
  const Outcome fused = run_quantized(m, m.op("Add", {turned, offsets}));
  EXPECT_EQ(fused.float_steps, 0);
  EXPECT_NE(fused.explanation.find("int32 bias"), std::string::npos);
  EXPECT_EQ(run_quantized(m, m.op("Add", {turned, bias(m, {4})})).float_steps, 1);
}

TEST(BiasVariant, StaysOutOfAViewThatIsAlsoRead) {
  Model m;
  const Name rows = m.op("Reshape", {linear_on(m, {6, 8}), m.ints({2, 3, 4})});
  EXPECT_EQ(run_exact(m, {m.q(m.op("Add", {rows, bias(m, {4})}), fine), rows}).float_steps, 1);
}

TEST(BiasVariant, OfHigherRankOrWrittenAsSum) {
  Model m;
  const Name same = m.op("Mul", {linear_on(m, {5, 8}), m.constant(tensor({1}, {1, 1, 1}))});
  EXPECT_EQ(run_quantized(m, m.op("Sum", {bias(m, {1, 1, 1, 4}), same})).steps, "qdense");
}

TEST(WeightsVariant, OnTheLeftOfMatMulWithAResidual) {
  Model m;
  const Name product =
      m.op("MatMul", {m.random_weights({4, 8}, by_channel(0)), m.random_activation({2, 8, 5})});
  const Name layer = m.qdq(m.op("Add", {product, bias(m, {4, 1})}), fine);
  const Outcome outcome = run_quantized(m, m.op("Add", {layer, m.random_activation({2, 4, 5})}));
  EXPECT_EQ(outcome.float_steps, 0);
  EXPECT_EQ(outcome.steps.find("qadd"), std::string::npos);
}

TEST(WeightsVariant, OnTheLeftOfGemm) {
  for (const int a : {0, 1}) {
    for (const int b : {0, 1}) {
      Model m;
      const Name w = m.random_weights(a != 0 ? Shape{8, 4} : Shape{4, 8}, by_channel(a));
      const Name x = m.random_activation(b != 0 ? Shape{5, 8} : Shape{8, 5});
      const Name y = m.op("Gemm", {w, x, bias(m, {4, 1})}, {{"transA", a}, {"transB", b}});
      EXPECT_EQ(run_quantized(m, y).float_steps, 0);
    }
  }
}

TEST(WeightsVariant, WithALeadingAxisOfOne) {
  Model m;
  const Name y =
      m.op("MatMul", {m.random_activation({2, 5, 8}), m.random_weights({1, 8, 4}, by_channel(2))});
  EXPECT_EQ(run_quantized(m, m.op("Add", {y, bias(m, {4})})).steps, "qdense");
}

TEST(WeightsVariant, ScaledOrCutBehindTheirDq) {
  Model m;
  const Name w = m.random_weights({8, 4}, by_channel(1));
  const auto product = [&](const Name& weights, Index depth) {
    return run_quantized(m, m.op("MatMul", {m.random_activation({5, depth}), weights}));
  };
  EXPECT_EQ(product(m.op("Mul", {w, m.number(0.5)}), 8).steps, "qdense");
  EXPECT_EQ(product(m.op("Slice", {w, m.ints({2}), m.ints({8}), m.ints({0})}), 6).steps, "qdense");
  // Reversed channels keep their length but not their scales.
  const Name reversed = m.op("Slice", {w, m.ints({-1}), m.ints({-9}), m.ints({1}), m.ints({-1})});
  EXPECT_EQ(product(reversed, 8).float_steps, 1);
}

TEST(ActivationVariant, ZeroPointsPerChannelReachADepthwiseConvolution) {
  Model m;
  const Name x =
      m.op("DequantizeLinear", {codes(m, {1, 4, 5, 5}), m.constant(tensor(four_scales, {4})),
                                m.constant(tensor({3, -5, 0, 7}, {4}, s8))});
  for (const Name& moved : {m.op("Relu", {x}), m.op("Pad", {x, m.ints({0, 0, 1, 1, 0, 0, 1, 1})}),
                            m.op("Slice", {x, m.ints({1}), m.ints({5}), m.ints({2})})}) {
    const Name y = m.op("Conv", {moved, m.random_weights({4, 1, 3, 3})}, {{"group", 4}});
    EXPECT_EQ(run_quantized(m, y).float_steps, 0);
  }
}

TEST(QOperatorVariant, GemmBiasBroadcastsOverScaledColumns) {
  Model m;
  const Name y = m.op("com.microsoft.QGemm",
                      {m.input(tensor({2}, {1, 1}, s8)), m.number(1), m.number(0, s8),
                       m.constant(tensor({1, 3}, {1, 2}, s8)), m.constant(tensor({1, 0.5}, {2})),
                       m.number(0, s8), m.constant(tensor({10}, {1}, s32))});
  const Outcome outcome = run_exact(m, {y});
  EXPECT_EQ(outcome.values(), (Numbers{12, 8}));
  EXPECT_EQ(outcome.steps, "qdense");
}

TEST(QOperatorVariant, ParametersAsARowOrAColumn) {
  Model m;
  const auto zeros = [&](const Shape& shape) {
    return m.constant(tensor({1, -2, 3, 0}, shape, s8));
  };
  const Name y =
      m.op("MatMulInteger", {codes(m, {4, 4}), kernel(m, {4, 4}), zeros({4, 1}), zeros({1, 4})});
  EXPECT_EQ(run_exact(m, {y}).steps, "qmatmul");
}

TEST(QOperatorVariant, GlobalAveragePoolWithChannelsLastAtAnyRank) {
  for (const Shape& shape : {Shape{1, 2, 2}, Shape{1, 2, 1, 2}, Shape{1, 1, 2, 1, 2}}) {
    Model m;
    const Name one = m.number(1);
    const Name zero = m.number(0, s8);
    const Name y = m.op("com.microsoft.QLinearGlobalAveragePool",
                        {m.input(tensor({1, 10, 3, 30}, shape, s8)), one, zero, one, zero},
                        {{"channels_last", 1}});
    const Outcome outcome = run_exact(m, {y});
    EXPECT_EQ(outcome.values(), (Numbers{2, 20}));
    EXPECT_EQ(outcome.outputs[0].shape.back(), 2);
  }
}

TEST(QOperatorVariant, ArgMaxReadsCodes) {
  Model m;
  const Name y = m.op("ArgMax", {m.input(tensor({7, 200, 100}, {3}, u8))});
  EXPECT_EQ(run(m, {y}).values(), Numbers{1});
}

TEST(QOperatorVariant, TheDynamicScaleMayComeAlone) {
  Model m;
  const Name x = m.op("DynamicQuantizeLinear", {m.input(tensor({-110, 400, 6, 20}, {1, 4}))});
  m.nodes.back().outputs = {x, "scale", "zero"};
  const Name sums = m.op("MatMulInteger", {x, kernel(m, {4, 4}), "zero"});
  const Name y = m.op("Mul", {m.op("Cast", {sums}, {{"to", 1}}), "scale"});
  EXPECT_EQ(run_exact(m, {m.op("Mul", {y, bias(m, {4})})}).steps, "DynamicQuantizeLinear qdense");
  EXPECT_EQ(run_exact(m, {m.op("Mul", {y, "scale"})}).float_steps, 1);
}

}  // namespace
}  // namespace runner::test
