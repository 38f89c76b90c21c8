// Symmetric quantizers give weights a negative scale, so that the largest can take the code -128.
#include <gtest/gtest.h>

#include "model.hpp"

namespace runner::test {
namespace {

Name bias_for(Model& m, Params weights) {
  for (double& scale : weights.scale) scale *= fine.scale[0];
  return m.weights({300, -200}, {2}, {weights.scale, 0, s32, 0});
}

TEST(NegativeScales, LayersRunInIntegersWithTheirBias) {
  for (const Numbers& scales : {Numbers{-0.125}, Numbers{0.25, -0.125}}) {
    const Params first{scales, 0, s8, 0}, second{scales, 0, s8, 1};
    Model m;
    const Name image = m.random_activation({1, 2, 3, 3});
    const Name rows = m.random_activation({5, 3});
    const Name bias = bias_for(m, first);
    for (const Name& y :
         {m.op("Conv", {image, m.random_weights({2, 2, 2, 2}, first), bias}),
          m.op("ConvTranspose", {image, m.random_weights({2, 2, 2, 2}, second), bias}),
          m.op("Gemm", {rows, m.random_weights({2, 3}, first), bias}, {{"transB", 1}})}) {
      const Outcome outcome = run_exact(m, {m.q(m.op("Relu", {y}), fine)});
      EXPECT_EQ(outcome.float_steps, 0);
      EXPECT_NE(outcome.explanation.find("int32 bias"), std::string::npos);
    }
    const Name reals = m.constant(random_integers({2, 3}, -9, 9, DType::f32, 1));
    for (const Name& y : {m.op("MatMul", {m.random_weights({2, 5}, first), rows}),
                          m.op("MatMul", {rows, m.random_activation({3, 2}, second)}),
                          m.op("MatMul", {rows, m.op("Transpose", {m.qdq(reals, first)})})}) {
      EXPECT_EQ(run_exact(m, {m.q(y, fine)}).float_steps, 0);
    }
  }
}

TEST(NegativeScales, OtherConstantsRunInIntegersToo) {
  Model m;
  const Name x = m.random_activation({4, 3});
  const Name table = m.random_weights({5, 3}, {{-0.25}, 100, u8});
  for (const Name& other : {m.random_weights({3}, {{-0.25}, 2}), m.weights({-128}, {}, {{-0x1p-6}}),
                            m.op("Gather", {table, m.input(scalar(2, s32))})}) {
    for (const char* op : {"Add", "Mul", "PRelu"})
      EXPECT_EQ(run_exact(m, {m.q(m.op(op, {x, other}), fine)}).float_steps, 0) << op;
  }
}

TEST(NegativeScales, ReverseTheOrderOfCodes) {
  Model m;
  const Name x = m.activation({-3, 5}, {1, 1, 2}, {{-1}});
  EXPECT_EQ(run_exact(m, {m.op("GlobalMaxPool", {x})}).values(), Numbers{3});
  EXPECT_EQ(run_exact(m, {m.op("Relu", {x})}).values(), (Numbers{3, 0}));
  EXPECT_EQ(run_exact(m, {m.q(m.op("Add", {x, x}))}).values(), (Numbers{6, -10}));
  EXPECT_TRUE(refuses(m, m.q(x, {{-1}}), "must be positive"));
}

}  // namespace
}  // namespace runner::test
