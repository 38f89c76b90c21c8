// Legal graphs at the edges of what ONNX allows, of the kinds that tests/fuzz reaches.
#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>

#include "model.hpp"

namespace runner::test {
namespace {

constexpr Index vast = Index{1} << 29;
const Numbers four{1, 2, 3, 4};

TEST(Extremes, WindowsBeyondTheLibrarysLimitsRunInFloat) {
  Model m;
  const Name x = m.activation(four, {1, 1, 2, 2});
  const Name w = m.weights({3}, {1, 1, 1, 1});
  for (const char* key : {"strides", "dilations"}) {
    for (const std::string op : {"Conv", "MaxPool", "AveragePool"}) {
      const Name y = m.op(op, op == "Conv" ? Names{x, w} : Names{x},
                          {{"kernel_shape", Shape{1, 1}}, {key, Shape{1, vast}}});
      EXPECT_EQ(run_exact(m, {m.q(y)}).values()[0], op == "Conv" ? 3 : 1) << op << " " << key;
    }
  }
  const Name pixel = m.activation({5}, {1, 1, 1, 1});
  const Outcome spread =
      run_exact(m, {m.op("ConvTranspose", {pixel, w}, {{"strides", Shape{300, 300}}})});
  EXPECT_EQ(spread.values(), Numbers{15});
  EXPECT_NE(spread.explanation.find("beyond qk's limits"), std::string::npos);
}

TEST(Extremes, APoolSpendsNoTimeOnItsPadding) {
  Model m;
  const Name x = m.input(tensor(four, {1, 1, 4}));
  Attributes window{{"kernel_shape", Shape{2 * vast}}, {"pads", Shape{vast, vast - 4}}};
  const Names plain{m.op("MaxPool", {x}, window), m.op("AveragePool", {x}, window)};
  window["count_include_pad"] = 1;
  const Outcome outcome = run(m, {plain[0], plain[1], m.op("AveragePool", {x}, window)});
  EXPECT_EQ(outcome.values(0), Numbers{4});
  EXPECT_EQ(outcome.values(1), Numbers{2.5});
  EXPECT_EQ(outcome.values(2), Numbers{10 * 0x1p-30});
}

TEST(Extremes, ABadScaleIsRefusedEvenWithNothingToScale) {
  Model m;
  const Name nothing = m.input(zeros(DType::f32, {0}));
  const Name computed_zero = m.op("Relu", {m.input(tensor({-1}, {}))});
  for (const Name& y : {m.q(nothing, {{0}}), m.activation({}, {0}, {{NAN}}),
                        m.op("QuantizeLinear", {nothing, computed_zero})}) {
    EXPECT_THROW(run(m, {y}, Meaning::plain), Error);
    EXPECT_THROW(run(m, {y}), Error);
  }
}

TEST(Extremes, AnEmptyBatchGivesAnEmptyResult) {
  Model m;
  const Name x = m.random_activation({0, 4, 2, 2});
  const Name w = m.random_weights({4, 4, 1, 1});
  const Attributes window{{"kernel_shape", Shape{2, 2}}};
  const std::pair<Name, Shape> cases[] = {
      {m.op("Resize", {x, "", "", m.ints({0, 4, 3, 3})}), {0, 4, 3, 3}},
      {m.op("Resize", {x, "", "", m.ints({0, 4, 3, 3})}, {{"mode", std::string("linear")}}),
       {0, 4, 3, 3}},
      {m.op("Reshape", {x, m.ints({0, -1})}), {0, 16}},
      {m.op("Pad", {x, m.ints({0, 0, 1, 1, 0, 0, 1, 1})}, {{"mode", std::string("edge")}}),
       {0, 4, 4, 4}},
      {m.op("Conv", {x, w}), {0, 4, 2, 2}},
      {m.op("ConvTranspose", {x, w}), {0, 4, 2, 2}},
      {m.op("MaxPool", {x}, window), {0, 4, 1, 1}},
      {m.op("AveragePool", {x}, window), {0, 4, 1, 1}},
      {m.op("GlobalAveragePool", {x}), {0, 4, 1, 1}},
      {m.op("DepthToSpace", {x}, {{"blocksize", 2}}), {0, 1, 4, 4}},
      {m.op("PRelu", {x, m.random_weights({4, 1, 1})}), {0, 4, 2, 2}},
      {m.op("Add", {x, x}), {0, 4, 2, 2}},
      {m.op("MatMul", {x, x}), {0, 4, 2, 2}},
      {m.op("Softmax", {x}), {0, 4, 2, 2}}};
  for (const auto& [y, shape] : cases) EXPECT_EQ(run_exact(m, {m.q(y)}).outputs[0].shape, shape);
}

TEST(Extremes, AScaleMayItselfBeQuantized) {
  Model m;
  const Name x =
      m.op("DequantizeLinear", {m.input(tensor(four, {4}, s8)), m.weights({2}, {}, {{0.25}})});
  const Outcome outcome = run_exact(m, {m.q(m.op("Add", {x, m.activation(four, {4})}), {{0.5}})});
  EXPECT_EQ(outcome.values(), (Numbers{3, 6, 9, 12}));
  EXPECT_EQ(outcome.steps, "qadd");
}

TEST(Extremes, AClipsBoundMayBeAnActivation) {
  Model m;
  const Name codes = m.input(scalar(5, s8));
  const Name x = m.dq(codes);
  const Outcome outcome = run_exact(
      m, {m.op("Clip", {codes, "", codes}), m.q(m.op("Clip", {x, m.activation({7}, {})}))});
  EXPECT_EQ(outcome.values(0), Numbers{5});
  EXPECT_EQ(outcome.values(1), Numbers{7});
}

TEST(Extremes, AClipMayLeaveOnlyTheLargestFloat) {
  for (const double bound : {double{FLT_MAX}, -double{FLT_MAX}, HUGE_VAL}) {
    Model m;
    const Name y = m.op("MatMul", {m.activation(four, {1, 4}), m.weights(four, {4, 1})});
    EXPECT_EQ(run_exact(m, {m.op("Clip", {y, m.number(bound), m.number(bound)})}).values(),
              Numbers{bound});
  }
}

TEST(Extremes, ScalesWhoseMultiplesOverflow) {
  Model m;
  const Params huge{{0x1p126}};
  const Name sum = m.op("ReduceSum", {m.activation({1, -1, 1, 0}, {4}, huge)});
  EXPECT_EQ(run_exact(m, {m.q(sum, huge)}).values(), Numbers{1});

  const Name x = m.activation({100}, {1, 1}, {{0x1p60}});
  const Name codes = m.q(m.op("MatMul", {x, m.weights({1}, {1, 1}, {{0x1p60}})}), huge);
  EXPECT_EQ(run_exact(m, {m.op("Clip", {codes, m.number(50, s8)})}).values(), Numbers{50});
}

TEST(Extremes, AnyCubicCoefficient) {
  for (const float coefficient : {-1e9F, 500.0F, NAN}) {
    Model m;
    const Name y = m.op("Resize", {m.activation({127, -128, 127, -128}, {4}), "", "", m.ints({7})},
                        {{"mode", std::string("cubic")}, {"cubic_coeff_a", coefficient}});
    run_exact(m, {m.q(y)});
  }
}

}  // namespace
}  // namespace runner::test
