// What ONNX's node tests leave out: other domains, bad operands and strided views.
#include <gtest/gtest.h>

#include <cmath>

#include "model.hpp"

namespace runner::test {
namespace {

Name small_floats(Model& m, const Shape& shape) {
  return m.input(random_integers(shape, -4, 4, DType::f32, static_cast<unsigned>(m.inputs.size())));
}

void expect_same(Model& m, const Name& fused, const Name& spelled) {
  const Outcome outcome = run(m, {fused, spelled}, Meaning::plain);
  EXPECT_EQ(outcome.outputs[0].shape, outcome.outputs[1].shape);
  EXPECT_EQ(outcome.values(0), outcome.values(1));
}

TEST(Operators, FusedGelusAddTheirBiasFirst) {
  Model m;
  const Name x = small_floats(m, {3, 5}), bias = small_floats(m, {5}), sum = m.op("Add", {x, bias});
  const Attributes by_tanh{{"approximate", "tanh"}};
  expect_same(m, m.op("com.microsoft.BiasGelu", {x, bias}), m.op("Gelu", {sum}));
  expect_same(m, m.op("com.microsoft.FastGelu", {x, bias}), m.op("Gelu", {sum}, by_tanh));
  expect_same(m, m.op("com.microsoft.FastGelu", {x}), m.op("Gelu", {x}, by_tanh));
}

TEST(Operators, TriluOfAViewWithAnyDiagonal) {
  Model m;
  const Name x = m.op("Transpose", {m.input(tensor({1, 4, 2, 5, 3, 6}, {3, 2}))});
  const Name far = m.constant(from_vector(Shape{INT64_MAX}, {}));
  const Outcome outcome = run(m, {m.op("Trilu", {x, m.number(1, DType::s64)}),
                                  m.op("Trilu", {x}, {{"upper", 0}}), m.op("Trilu", {x, far})});
  EXPECT_EQ(outcome.values(0), (Numbers{0, 2, 3, 0, 0, 6}));
  EXPECT_EQ(outcome.values(1), (Numbers{1, 0, 0, 4, 5, 0}));
  EXPECT_EQ(outcome.values(2), Numbers(6));
}

TEST(Operators, SkipLayerNormalizationAlsoGivesItsSum) {
  Model m;
  const Name x = small_floats(m, {2, 3, 5}), skip = small_floats(m, {3, 5});
  const Name gain = small_floats(m, {5}), shift = small_floats(m, {5}), bias = small_floats(m, {5});
  const Name sum = m.op("Add", {m.op("Add", {x, skip}), bias});
  const Name y = m.op("com.microsoft.SkipLayerNormalization", {x, skip, gain, shift, bias});
  m.nodes.back().outputs = {y, "", "", "sum"};
  expect_same(m, y, m.op("LayerNormalization", {sum, gain, shift}, {{"epsilon", 1e-12F}}));
  expect_same(m, "sum", sum);
}

TEST(Operators, FusedMatMulTransposesAndScales) {
  Model m;
  const Name a = small_floats(m, {4, 2, 3}), b = small_floats(m, {3, 2, 5});
  const Name left = m.op("Transpose", {a}, {{"perm", Shape{1, 0, 2}}});
  const Name right = m.op("Transpose", {b}, {{"perm", Shape{1, 0, 2}}});
  const Name turned = m.op("Transpose", {b}, {{"perm", Shape{1, 2, 0}}});
  expect_same(m,
              m.op("com.microsoft.FusedMatMul", {a, turned},
                   {{"alpha", 0.5F}, {"transBatchA", 1}, {"transB", 1}}),
              m.op("Mul", {m.op("MatMul", {left, right}), m.number(0.5)}));
}

TEST(Operators, IndicesAddressAStridedView) {
  Model m;
  const Name x = m.op("Transpose", {m.input(tensor({0, 1, 2, 3, 4, 5}, {3, 2}))});
  const auto indices = [&](const Numbers& values, const Shape& shape) {
    return m.input(tensor(values, shape, s32));
  };
  const Name pairs = indices({1, -1, 0, 1}, {2, 2});
  EXPECT_EQ(run(m, {m.op("GatherND", {x, pairs})}).values(), (Numbers{5, 2}));
  EXPECT_EQ(run(m, {m.op("GatherElements", {x, pairs}, {{"axis", 1}})}).values(),
            (Numbers{2, 4, 1, 3}));
  EXPECT_EQ(run(m, {m.op("ScatterND", {x, pairs, m.input(tensor({8, 9}, {2}))})}).values(),
            (Numbers{0, 9, 4, 1, 3, 8}));
  EXPECT_TRUE(refuses(m, m.op("GatherND", {x, indices({0, 3}, {2})}), "index 3 is outside"));
  EXPECT_TRUE(refuses(m, m.op("GatherND", {x, indices({0, 0, 0}, {3})}), "do not fit"));
  EXPECT_TRUE(refuses(m, m.op("GatherElements", {x, indices({0, 0, 0, 0}, {1, 4})}), "do not fit"));
  EXPECT_TRUE(refuses(m, m.op("ScatterND", {x, pairs, x}), "the updates have the shape"));
}

TEST(Operators, WideElementsArePaddedAndTiledWhole) {
  Model m;
  const double large = 0x1p40 + 3;
  const Name x = m.input(tensor({large, -1}, {2}, DType::s64));
  const Name fill = m.constant(tensor({-large}, {}, DType::s64));
  EXPECT_EQ(run(m, {m.op("Pad", {x, m.ints({1, 0}), fill})}).values(),
            (Numbers{-large, large, -1}));
  EXPECT_EQ(run(m, {m.op("Tile", {x, m.ints({2})})}).values(), (Numbers{large, -1, large, -1}));
}

TEST(Operators, SoftmaxOfNothingButMinusInfinityIsNaN) {
  Model m;
  const Name x = m.input(tensor({-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, 0}, {2, 2}));
  EXPECT_EQ(run(m, {m.op("IsNaN", {m.op("Softmax", {x})})}).values(), (Numbers{1, 1, 0, 0}));
}

TEST(Operators, AConvolutionInThreeDimensionsAgreesWithOneInTwo) {
  Model m;
  const Name x = small_floats(m, {2, 4, 19, 17}), w = small_floats(m, {6, 2, 3, 2});
  const Name bias = small_floats(m, {6});
  const auto deep = [&](const Name& flat) { return m.op("Unsqueeze", {flat, m.ints({2})}); };
  expect_same(
      m, m.op("Conv", {deep(x), deep(w), bias}, {{"group", 2}, {"pads", Shape{0, 1, 0, 0, 2, 1}}}),
      deep(m.op("Conv", {x, w, bias}, {{"group", 2}, {"pads", Shape{1, 0, 2, 1}}})));
}

}  // namespace
}  // namespace runner::test
