// Graphs of 50,000 nodes: no recursion as deep as the graph, and memory for live tensors only.
#include <gtest/gtest.h>

#include "model.hpp"
#include "plan/plan.hpp"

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

TEST(Scale, ManyQsOfOneValueMeetInOneOperator) {
  Model m;
  const Name x = m.input(tensor({6}, {1}));
  const Name scales[] = {m.number(1), m.number(2), m.number(3)};
  Names parts(50000);
  for (Index i = 0; i < count(parts); ++i) parts[i] = m.op("QuantizeLinear", {x, scales[i % 3]});
  const Outcome outcome = run(m, {m.op("Min", parts)});
  EXPECT_EQ(outcome.values(), Numbers{2});
  EXPECT_EQ(outcome.steps, "quantize quantize quantize Min");
}

// Each of these would take many GiB to get as far as its refusal.
TEST(Limits, AreCheckedBeforeConstantsOrTablesAreMade) {
  constexpr Index vast = Index{1} << 30;
  Model m;
  const Name x = m.input(tensor({1, 2}, {2}));
  const auto filled = [&](const Name& value) { return m.op("Expand", {value, m.ints({vast})}); };
  const Name first = m.op("Gather", {x, m.ints({0})});
  Names folded{first}, dequantized{first};
  for (int i = 0; i < 5; ++i) {
    folded.push_back(m.op("Neg", {filled(m.number(i))}));
    dequantized.push_back(m.dq(filled(m.number(i, s8))));
  }
  EXPECT_TRUE(refuses(m, m.op("Sum", folded), "folded constants"));
  EXPECT_TRUE(refuses(m, m.op("Sum", dequantized), "folded constants"));
  for (const Name& large :
       {folded[1], m.op("Range", {m.number(0), m.number(vast), m.number(1)}),
        m.op("Pad", {x, m.ints({0, vast - 2})}), m.op("Resize", {x, "", "", m.ints({vast})}),
        m.op("Resize", {x, "", "", m.ints({vast})}, {{"mode", std::string("cubic")}}),
        m.op("Slice", {filled(first), m.ints({-1}), m.ints({0}), m.ints({0}), m.ints({-1})})}) {
    EXPECT_TRUE(refuses(m, m.op("Add", {large, x}), "do not broadcast"));
  }
  EXPECT_TRUE(refuses(m, m.op("Reshape", {x, filled(m.ints({1}))}), "too many values"));
}

TEST(Limits, FoldedConstantsCountBesideTheArena) {
  const auto plan_beside = [](Index folded_bytes) {
    Graph graph;
    graph.outputs = {{"y", graph.add_constant("y", zeros(u8, {1024}))}};
    graph.folded_bytes = folded_bytes;
    return make_plan(std::move(graph));
  };
  EXPECT_EQ(plan_beside(Graph::memory_limit - 1024).arena_size, 1024);
  EXPECT_THROW(plan_beside(Graph::memory_limit - 1023), Error);
}

}  // namespace
}  // namespace runner::test
