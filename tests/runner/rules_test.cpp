// The five rules of the rewrites. Scales are powers of two, so results must be exactly the plain
// ones.
#include <gtest/gtest.h>

#include "model.hpp"

namespace runner::test {
namespace {

const Params coarse{{0.25}, 10, u8};

Name linear(Model& m, const Name& x) { return m.op("MatMul", {x, m.random_weights({8, 8})}); }
Name float_bias(Model& m) { return m.constant(random_integers({8}, -3, 3, DType::f32, 1)); }
Name integer_bias(Model& m, double scale) {
  return m.dq(m.constant(random_integers({8}, -500, 500, s32, 2)), {{scale}, 0, s32});
}

TEST(FuseOnlyWhatIsYours, ReluFusesWhenNothingElseReadsItsInput) {
  Model m;
  const Name y = m.q(m.op("Relu", {linear(m, m.random_activation({5, 8}))}), fine);
  EXPECT_EQ(run_exact(m, {y}).steps, "qdense");
}

TEST(FuseOnlyWhatIsYours, AGraphOutputIsAReader) {
  Model m;
  const Name before = linear(m, m.random_activation({5, 8}));
  EXPECT_EQ(run_exact(m, {before, m.q(m.op("Relu", {before}), fine)}).steps, "qdense quantize");
}

TEST(FuseOnlyWhatIsYours, ATableOrAResidualDoesNotHideCodesThatAreRead) {
  Model m;
  const Name x = m.random_activation({5, 8});
  const Name codes = m.q(linear(m, x), fine);
  const Name table = m.q(m.op("Tanh", {m.dq(codes, fine)}), fine);
  const Name sum = m.q(m.op("Add", {m.dq(codes, fine), x}), fine);
  EXPECT_EQ(run_exact(m, {table}).steps, "qdense");
  EXPECT_EQ(run_exact(m, {sum}).steps, "qdense");
  EXPECT_EQ(run_exact(m, {table, sum}).steps, "qdense qlookup qadd");
}

TEST(FuseOnlyWhatIsYours, SharedActivationsAndWeightsServeEachReader) {
  Model m;
  const Name x = m.random_activation({5, 8});
  const Name w = m.random_weights({8, 8});
  const Name first = m.qdq(m.op("MatMul", {x, w}), fine);
  const Name second = m.q(m.op("MatMul", {first, w}), coarse);
  EXPECT_EQ(run_exact(m, {second, m.q(m.op("MatMul", {x, w}), coarse), w}).steps,
            "qdense qdense qdense Copy");
}

TEST(FuseOnlyWhatIsYours, UnquantizedPartsAreFloatIslandsWithAReason) {
  Model m;
  const Name hidden = m.qdq(linear(m, m.random_activation({5, 8})), fine);
  const Name normed = m.op("LayerNormalization", {hidden, float_bias(m)});
  const Name bare = m.constant(random_integers({8, 8}, -2, 2, DType::f32, 3));
  const Outcome outcome = run_exact(m, {m.op("Relu", {m.op("MatMul", {normed, bare})})});
  EXPECT_EQ(outcome.steps, "qdense layer_norm MatMul Relu");
  EXPECT_NE(outcome.explanation.find("float because its weights are float"), std::string::npos);
}

TEST(AddIsABias, AnIntegerBiasAtTheSumsScaleIsAddedInInt32) {
  Model m;
  const Name bias = m.op("Mul", {m.number(1), integer_bias(m, 0.0625 * 0.0625)});
  const Outcome outcome =
      run_exact(m, {m.q(m.op("Add", {bias, linear(m, m.random_activation({2, 5, 8}))}), fine)});
  EXPECT_EQ(outcome.steps, "qdense");
  EXPECT_NE(outcome.explanation.find("int32 bias"), std::string::npos);
}

// The graph does not saturate, so those channels alone take a float shift.
TEST(AddIsABias, BiasesAtTheLimitOfInt32LeaveTheOthersInInt32) {
  Model m;
  const Tensor codes =
      from_vector<std::int32_t>({7, INT32_MAX - 127, -300, INT32_MIN, 0, 1 << 30, 44, -5}, {8});
  const Name bias = m.dq(m.constant(codes), {{0.0625 * 0.0625}, 0, s32});
  const Outcome outcome =
      run_exact(m, {m.op("Add", {linear(m, m.random_activation({5, 8})), bias})});
  EXPECT_EQ(outcome.steps, "qdense");
  EXPECT_NE(outcome.explanation.find("int32 bias"), std::string::npos);
}

TEST(AddIsABias, OtherBiasesAreAddedInFloatWithinTheStep) {
  Model m;
  const Name x = m.random_activation({5, 8});
  for (const Name& bias :
       {float_bias(m), integer_bias(m, 1.0 / 128), m.random_weights({1, 8}), m.number(1.5)}) {
    const Outcome outcome = run_exact(m, {m.q(m.op("Add", {linear(m, x), bias}), fine)});
    EXPECT_EQ(outcome.steps, "qdense");
    EXPECT_EQ(outcome.explanation.find("int32 bias"), std::string::npos);
  }
}

TEST(AddIsABias, GemmKeepsAlphaBetaAndTransposes) {
  for (const int flips : {0, 1, 2, 3}) {
    Model m;
    const Name x = m.random_activation(flips % 2 != 0 ? Shape{6, 5} : Shape{5, 6});
    const Params channels{
        {0.125, 0.25, 0.0625, 0.125, 0.25, 0.125, 0.25, 0.0625}, 0, s8, 1 - flips / 2};
    const Name w = m.random_weights(flips / 2 != 0 ? Shape{8, 6} : Shape{6, 8}, channels);
    const Name y =
        m.op("Gemm", {x, w, integer_bias(m, 1.0 / 256)},
             {{"alpha", -0.5F}, {"beta", 2.0F}, {"transA", flips % 2}, {"transB", flips / 2}});
    EXPECT_EQ(run_exact(m, {m.q(y, fine)}).steps, flips % 2 != 0 ? "Copy qdense" : "qdense");
  }
}

TEST(AddIsABias, AnAddendThatVariesByRowIsNoBias) {
  Model m;
  const Name rows = m.constant(random_integers({8, 1}, -3, 3, DType::f32, 1));
  EXPECT_EQ(run_exact(m, {m.op("Add", {linear(m, m.random_activation({8, 8})), rows})}).steps,
            "qdense Add");
}

TEST(ReluIsAClamp, AtTheZeroPointOfEitherType) {
  for (const Params& out : {Params{{1}, 0, s8}, Params{{1}, -20, s8}, Params{{1}, 100, u8}}) {
    Model m;
    const Name x = m.activation({123, 131}, {2, 1}, {{1}, 128, u8});
    const Name product = m.op("MatMul", {x, m.weights({1}, {1, 1})});
    for (const Name& before : {product, m.qdq(product, out)}) {
      const Outcome outcome = run(m, {m.q(m.op("Relu", {before}), out)});
      EXPECT_EQ(outcome.values(), (Numbers{out.zero_point + 0.0, out.zero_point + 3.0}));
      EXPECT_EQ(outcome.steps, "qdense");
    }
  }
}

TEST(ReluIsAClamp, ClipsInARowComposeEvenIfTheyDoNotOverlap) {
  Model m;
  const Name low =
      m.op("Clip", {linear(m, m.random_activation({5, 8})), m.number(-2), m.number(1)});
  EXPECT_EQ(run_exact(m, {m.q(m.op("Clip", {low, m.number(2), m.number(3)}), fine)}).values(),
            Numbers(40, 32));
}

TEST(FoldConstantsFirst, ScalesAndZeroPointsMayBeExpressions) {
  Model m;
  const Name scale = m.op("Div", {m.number(1), m.op("Pow", {m.number(2), m.number(3)})});
  const Name zero = m.op("Cast", {m.op("Add", {m.number(2), m.number(2)})}, {{"to", 3}});
  const Name y = m.op("QuantizeLinear", {linear(m, m.random_activation({5, 8})), scale, zero});
  EXPECT_EQ(run_exact(m, {y}).steps, "qdense");
}

TEST(FoldConstantsFirst, AClipOfCodesJoinsTheClamp) {
  Model m;
  const Name codes = m.q(m.input(tensor({-300, -5, 300}, {3})));
  const Outcome outcome = run(m, {m.op("Clip", {codes, m.number(-127, s8), m.number(126, s8)})});
  EXPECT_EQ(outcome.values(), (Numbers{-127, -5, 126}));
  EXPECT_EQ(outcome.steps, "quantize");
}

TEST(FoldConstantsFirst, ConcatRequantizesOnlyTheInputsThatDiffer) {
  Model m;
  const Names parts{m.random_activation({2, 3}, coarse), m.random_activation({2, 4}, fine)};
  EXPECT_EQ(run_exact(m, {m.q(m.op("Concat", parts, {{"axis", -1}}), coarse)}).steps,
            "qlookup Concat");
}

TEST(MulTakesTwoActivations, SqueezeAndExciteHasNoFloatStep) {
  for (const bool gate_first : {false, true}) {
    Model m;
    const Name x = m.random_activation({2, 8, 4, 4});
    const Name pooled = m.qdq(m.op("GlobalAveragePool", {x}), {{1.0 / 64}});
    const Name mixed = m.qdq(m.op("Conv", {pooled, m.random_weights({8, 8, 1, 1})}), fine);
    const Name gate = m.qdq(m.op("Sigmoid", {mixed}), {{1.0 / 256}, 0, u8});
    const Name y = m.q(m.op("Mul", gate_first ? Names{gate, x} : Names{x, gate}), fine);
    EXPECT_EQ(run_exact(m, {y}).steps, "global_average_pool qconv qmul");
  }
}

}  // namespace
}  // namespace runner::test
