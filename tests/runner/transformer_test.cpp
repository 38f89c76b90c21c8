// The spelled-out forms of transformers: what is recognized, and what must not be.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "model.hpp"

namespace runner::test {
namespace {

Tensor eighths(const Shape& shape, unsigned seed) {
  Numbers values = to_vector<double>(random_integers(shape, -24, 24, s32, seed));
  for (double& value : values) value /= 8;
  return tensor(values, shape);
}

// A value of a model, with which a test can write a formula.
struct Term {
  Model* model;
  Name name;

  [[nodiscard]] Term then(const std::string& op, const Attributes& attributes = {}) const {
    return {model, model->op(op, {name}, attributes)};
  }
  [[nodiscard]] Term with(const std::string& op, const Name& other) const {
    return {model, model->op(op, {name, other})};
  }
  [[nodiscard]] Term number(double value) const { return {model, model->number(value)}; }
  [[nodiscard]] Term pow(double value) const { return with("Pow", model->number(value)); }
  [[nodiscard]] Term mean(Index axis = -1) const {
    return then("ReduceMean", {{"axes", Shape{axis}}});
  }
  [[nodiscard]] Term qdq(const Params& params) const { return {model, model->qdq(name, params)}; }
  Term operator+(const Term& other) const { return with("Add", other.name); }
  Term operator-(const Term& other) const { return with("Sub", other.name); }
  Term operator*(const Term& other) const { return with("Mul", other.name); }
  Term operator/(const Term& other) const { return with("Div", other.name); }
  Term operator+(double value) const { return *this + number(value); }
  Term operator*(double value) const { return *this * number(value); }
  Term operator/(double value) const { return *this / number(value); }
};

Term float_input(Model& m, const Shape& shape) {
  return {&m, m.input(eighths(shape, m.inputs.size()))};
}
Term float_constant(Model& m, const Shape& shape) {
  return {&m, m.constant(eighths(shape, m.constants.size()))};
}
Term float_layer(Model& m) {
  return {&m, m.op("MatMul", {m.random_activation({3, 8}), m.random_weights({8, 20})})};
}

// The steps, once the results are found to be those of the plain operators.
std::string steps_for(const std::vector<Term>& outputs, double tolerance = 2e-5) {
  Names names;
  for (const Term& output : outputs) names.push_back(output.name);
  const Outcome plain = run(*outputs[0].model, names, Meaning::plain);
  const Outcome rewritten = run(*outputs[0].model, names);
  for (Index i = 0; i < count(names); ++i) {
    EXPECT_EQ(rewritten.outputs[i].shape, plain.outputs[i].shape);
    const Numbers actual = rewritten.values(i), expected = plain.values(i);
    double worst = 0;
    for (Index at = 0; at < count(expected); ++at) {
      const double error = std::abs(actual.at(at) - expected[at]);
      if (!(error <= worst)) worst = std::isnan(error) ? INFINITY : error;
    }
    EXPECT_LE(worst, tolerance) << rewritten.explanation;
  }
  return rewritten.steps;
}

bool has_step(const std::string& steps, const std::string& step) {
  return steps.find(step) != std::string::npos;
}

Term erf_gate(const Term& x) { return (x / std::sqrt(2)).then("Erf") + 1; }
Term standardized(const Term& x, Index axis = -1) {
  const Term centred = x - x.mean(axis);
  return centred / (centred.pow(2).mean(axis) + 1e-3).then("Sqrt");
}

TEST(Recognize, FunctionsAloneAndInALayer) {
  const std::function<Term(const Term&)> forms[] = {
      [](const Term& x) { return x * x.then("Sigmoid"); },
      [](const Term& x) { return x * erf_gate(x) * 0.5; },
      [](const Term& x) { return erf_gate(x) * (x.number(0.5) * x); },
      [](const Term& x) { return x * (((x * 0.70710678).then("Erf") + 1) * 0.5); },
      [](const Term& x) {
        return x * 0.5 * (((x + x.pow(3) * 0.044715) * 0.79788456).then("Tanh") + 1);
      },
      [](const Term& x) {
        return x * 0.5 * ((x * 0.79788456 * (x * 0.044715 * x + 1)).then("Tanh") + 1);
      }};
  for (const auto& form : forms) {
    Model m;
    EXPECT_EQ(steps_for({form(float_input(m, {3, 20}))}), "float_step");
    EXPECT_EQ(steps_for({form(float_layer(m))}), "qdense");
  }
}

TEST(Recognize, NoFunctionThatOnlyLooksAlike) {
  Model m;
  const Term x = float_input(m, {3, 20}), other = float_input(m, {3, 20}), gate = x.then("Sigmoid");
  EXPECT_EQ(steps_for({other * gate}), "Sigmoid Mul");
  EXPECT_EQ(steps_for({x * gate, gate}), "Sigmoid Mul");
  EXPECT_FALSE(has_step(steps_for({x * gate.qdq(fine)}), "float_step"));
  EXPECT_FALSE(has_step(steps_for({x * ((x / 1.414).then("Erf") + 1) * 0.5}), "float_step"));
}

TEST(FloatStep, TakesAFunctionAndThenOneTensor) {
  Model m;
  const Term other = float_input(m, {3, 20});
  const Attributes tanh{{"approximate", std::string("tanh")}};
  EXPECT_EQ(steps_for({other + float_layer(m)}), "qdense");
  EXPECT_EQ(steps_for({float_layer(m).then("Gelu", tanh) * other}), "qdense");
  EXPECT_EQ(steps_for({float_layer(m).then("Tanh") + float_layer(m)}), "qdense qdense");
  EXPECT_EQ(steps_for({(float_layer(m) + other).then("Sigmoid") + other}), "qdense Sigmoid Add");
  EXPECT_EQ(steps_for({float_layer(m).then("Gelu").then("Tanh")}), "qdense Tanh");
  EXPECT_EQ(steps_for({float_layer(m) + float_input(m, {3, 1})}), "qdense Add");
}

TEST(Recognize, NormsWithWhatSurroundsThem) {
  Model m;
  const Term x = float_input(m, {2, 3, 20}), residual{&m, m.random_activation({2, 3, 20})};
  const Term gain = float_constant(m, {20}), shift = float_constant(m, {20});
  const Term named{&m, m.op("LayerNormalization", {(x + residual).name, gain.name, shift.name})};
  const Term root = ((x * x).mean() + 1e-3).then("Sqrt");
  EXPECT_EQ(steps_for({standardized(x) * gain + shift}), "layer_norm");
  EXPECT_EQ(steps_for({standardized(residual + x)}), "layer_norm");
  EXPECT_EQ(steps_for({{&m, m.q(named.name, fine)}}, 1), "layer_norm");
  EXPECT_EQ(steps_for({named.then("Relu").qdq(fine)}, 0.0625), "layer_norm quantize dequantize");
  EXPECT_EQ(steps_for({gain * (x * root.then("Reciprocal"))}), "rms_norm");
  EXPECT_EQ(steps_for({x * (x.number(1) / root)}), "rms_norm");
  EXPECT_EQ(steps_for({x / root}), "rms_norm");
}

TEST(Recognize, NoNormOverAnotherAxis) {
  Model m;
  const Term x = float_input(m, {4, 4});
  const Term by_column = (x * x).then("ReduceMean", {{"axes", Shape{1}}, {"keepdims", 0}});
  EXPECT_FALSE(has_step(steps_for({standardized(x, 0)}), "_norm"));
  EXPECT_FALSE(has_step(steps_for({x / (by_column + 1).then("Sqrt")}), "_norm"));
}

Term heads(const Term& x, const Shape& order = {0, 2, 1, 3}) {
  return x.then("Transpose", {{"perm", order}});
}

TEST(Recognize, FloatAttention) {
  Model m;
  const Term q = heads(float_input(m, {2, 5, 3, 8})), v = heads(float_input(m, {2, 7, 1, 4}));
  const Term k = heads(float_input(m, {2, 7, 3, 8}), {0, 2, 3, 1});
  const Term mask = float_input(m, {2, 1, 1, 7}), scores = q.with("MatMul", k.name) / 3;
  const auto attend = [&](const Term& weights) { return heads(weights.with("MatMul", v.name)); };
  const Term weights = (mask + scores).then("Softmax");
  const Term flat = scores.then("Flatten", {{"axis", 3}}).then("Softmax");
  EXPECT_EQ(steps_for({attend(weights)}), "attention");
  const Term biased = scores + float_constant(m, {3, 5, 7}) + mask;
  EXPECT_EQ(steps_for({attend(biased.then("Softmax"))}), "Add attention");
  EXPECT_EQ(steps_for({attend(flat.with("Reshape", m.ints({2, 3, 5, 7})))}), "attention");
  EXPECT_EQ(steps_for({attend((q * 0.5).with("MatMul", (k * 0.25).name).then("Softmax"))}),
            "attention");
  EXPECT_FALSE(has_step(steps_for({attend(weights), weights}), "attention"));
  EXPECT_FALSE(has_step(steps_for({attend(scores.then("Softmax", {{"axis", 2}}))}), "attention"));
  EXPECT_FALSE(has_step(steps_for({attend(weights.qdq(fine))}, 0.2), "attention"));
}

// A second reader of the probabilities keeps the operators apart.
TEST(Recognize, StaticAttentionHasTheBytesOfItsParts) {
  using Between = std::function<Term(const Term& scores, const Term& mask)>;
  const Params wide{{0.25}, 3}, narrow{{0.046875}, 120, u8};
  const Between forms[] = {
      [](const Term& x, const Term& mask) { return x / 4 + mask; },
      [&](const Term& x, const Term& mask) { return x.qdq(wide) + mask; },
      [&](const Term& x, const Term& /*mask*/) { return x.qdq(wide) / 3; },
      [&](const Term& x, const Term& /*mask*/) { return (x.qdq(wide) / 3).qdq(narrow); },
      [&](const Term& x, const Term& mask) { return (x.qdq(wide) + mask.qdq(fine)).qdq(narrow); }};
  for (const Between& form : forms) {
    Model m;
    const Term q{&m, m.random_activation({3, 5, 8}, {{0.015625}})};
    const Term scores = q.with("MatMul", m.random_activation({3, 8, 7}, {{0.03125}, 100, u8}));
    const Params unit{{1.0 / 256}, 0, u8};
    const Name codes = m.q(form(scores, float_input(m, {5, 7})).then("Softmax").name, unit);
    const Name y = m.q(m.op("MatMul", {m.dq(codes, unit), m.random_activation({3, 7, 4})}), fine);
    const Outcome fused = run(m, {y}), apart = run(m, {y, codes});
    EXPECT_TRUE(has_step(fused.steps, "qattention")) << fused.explanation;
    EXPECT_FALSE(has_step(apart.steps, "qattention"));
    EXPECT_EQ(fused.values(), apart.values());
  }
}

TEST(Smoothing, JoinsTheQuantizeIfItIsPositive) {
  Model m;
  const Term x = float_input(m, {5, 3});
  const auto smoothed = [&](const Numbers& factors) {
    return m.q(x.with("Mul", m.constant(tensor(factors, {3}))).name, fine);
  };
  EXPECT_EQ(run_exact(m, {smoothed({0.5, 2, 0.25})}).steps, "quantize");
  EXPECT_EQ(run_exact(m, {smoothed({0.5, -2, 0})}).steps, "Mul quantize");
}

// As quantize_dynamic writes it.
Term dynamic_layer(const Term& x, Index size) {
  Model& m = *x.model;
  const Name codes = x.then("DynamicQuantizeLinear").name;
  m.nodes.back().outputs = {codes, codes + "/scale", codes + "/zero"};
  const Name weights = m.constant(random_integers({size, size}, -99, 99, s8, m.nodes.size()));
  const Term sums{&m, m.op("MatMulInteger", {codes, weights, codes + "/zero"})};
  return sums.then("Cast", {{"to", 1}}) * (Term{&m, codes + "/scale"} * 0.003);
}

Outcome encode(const Tensor& texts, bool dynamic_rows) {
  Model m;
  m.dynamic_rows = dynamic_rows;
  const Term x{&m, m.input(texts)};
  const Term k = dynamic_layer(x, 24).then("Transpose", {{"perm", Shape{0, 2, 1}}});
  const Term weights = dynamic_layer(x, 24).with("MatMul", k.name).then("Softmax");
  const Term y = dynamic_layer(standardized(weights.with("MatMul", x.name) + x), 24);
  return run(m, {(y * erf_gate(y) * 0.5).name});
}

TEST(DynamicRows, AnErrorOfTheRunNamesTheFilesOperator) {
  Model m;
  m.dynamic_rows = true;
  const Term x{&m, m.input(tensor({1, NAN}, {1, 2}))};
  EXPECT_TRUE(refuses(m, dynamic_layer(x, 2).name, "(DynamicQuantizeLinear): "));
}

TEST(DynamicRows, ATextHasTheSameBytesAloneAndInABatch) {
  for (const Index tokens : {1, 9}) {
    const Tensor batch = eighths({3, tokens, 24}, 5);
    *batch.data<float>() = 7;  // The first text widens the range of all.
    const auto second = [](const Tensor& all) { return sliced(all, 0, 1, 1); };
    for (const bool rows : {false, true}) {
      const Outcome together = encode(batch, rows), alone = encode(second(batch), rows);
      EXPECT_EQ(to_bytes(second(together.outputs[0])) == to_bytes(alone.outputs[0]), rows);
      // The first two layers share their codes.
      const char* quantize = rows ? "quantize_rows" : "DynamicQuantizeLinear";
      EXPECT_EQ(together.steps.substr(0, together.steps.find(" attention")),
                join(quantize, " qdense qdense"));
    }
  }
}

TEST(DynamicRows, StaysCloseToOneScale) {
  const Tensor batch = eighths({2, 5, 24}, 5);
  const Numbers whole = encode(batch, false).values(), rows = encode(batch, true).values();
  for (Index i = 0; i < count(whole); ++i) EXPECT_NEAR(rows[i], whole[i], 0.15);
}

}  // namespace
}  // namespace runner::test
