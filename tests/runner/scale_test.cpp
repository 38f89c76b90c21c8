// Graphs of 50,000 nodes: no recursion as deep as the graph, and memory for live tensors only.
#include <gtest/gtest.h>

#include "model.hpp"

namespace runner::test {
namespace {

TEST(Scale, AChainOfLayersThatShareTheirConstants) {
  Model m;
  const Name swap = m.weights({0, 1, 1, 0}, {2, 2});
  const Name one = m.number(1);
  const Name zero = m.number(0, s8);
  Name x = m.activation({3, -4}, {1, 2});
  for (int i = 0; i < 12501; ++i) {
    x = m.op("QuantizeLinear", {m.op("Relu", {m.op("MatMul", {x, swap})}), one, zero});
    x = m.op("DequantizeLinear", {x, one, zero});
  }
  const Outcome outcome = run(m, {x});
  EXPECT_EQ(outcome.values(), (Numbers{0, 3}));
  EXPECT_EQ(outcome.float_steps, 0);
  EXPECT_LE(outcome.arena_size, 128);
}

TEST(Scale, OneQMovesPastAllOfThem) {
  Model m;
  Name x = m.input(tensor({1, -2, 3, 4}, {2, 2}));
  for (int i = 0; i < 25000; ++i) x = m.op("Transpose", {m.op("Relu", {x})});
  const Outcome outcome = run(m, {m.q(x)});
  EXPECT_EQ(outcome.values(), (Numbers{1, 0, 3, 4}));
  EXPECT_EQ(outcome.steps, "quantize");
}

TEST(Scale, OneTensorHasThemAllAsReaders) {
  Model m;
  const Name x = m.activation({-7}, {1});
  Names parts(50000);
  for (Name& part : parts) part = m.op("Abs", {x});
  EXPECT_EQ(run(m, {m.q(m.op("Concat", parts, {{"axis", 0}}))}).values(), Numbers(50000, 7));
}

}  // namespace
}  // namespace runner::test
