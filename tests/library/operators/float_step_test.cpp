#include <cmath>

#include "support/each_isa.hpp"
#include "support/float_rows.hpp"
#include "support/random_layer.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(FloatSteps);

FloatStep random_step(Trial& trial) {
  return {float_functions[trial.size(0, 7)],
          trial.pick({FloatCombine::none, FloatCombine::add, FloatCombine::multiply}),
          trial.activation(0.05F)};
}

double in_double(FloatFunction function, double x) {
  const double inner = 0.7978845608028654 * (x + 0.044715 * x * x * x);
  const double values[] = {x,
                           x * std::erfc(-x / std::sqrt(2.0)) / 2,
                           x * (1 + std::tanh(inner)) / 2,
                           x / (1 + std::exp(-x)),
                           1 / (1 + std::exp(-x)),
                           std::tanh(x),
                           std::exp(x),
                           std::erf(x)};
  return values[static_cast<int>(function)];
}

TEST_P(FloatSteps, AreCloseToFloat64) {
  Array x(f32, {6000});
  x.fill([](std::size_t i) {
    return static_cast<float>((i % 2 == 0 ? 86.9 : -86.9) *
                              std::pow(0.998, static_cast<double>(i)));
  });
  const Values inputs = x.values();
  const Array y(f32, x.shape());
  for (const FloatFunction function : float_functions) {
    ASSERT_TRUE(check_float_step(x, nullptr, y, {function}));
    const bool is_gelu = function == FloatFunction::gelu || function == FloatFunction::gelu_tanh;
    const Values results = y.values();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const double exact = in_double(function, inputs[i]);
      ASSERT_NEAR(results[i], exact, 4e-7 * std::abs(is_gelu ? inputs[i] : exact))
          << "function " << static_cast<int>(function) << " of " << inputs[i];
    }
  }
}

TEST_P(FloatSteps, ReachTheirLimitsAndNoSubnormal) {
  const double inf = INFINITY;
  const Array x = array_of(f32, {5}, {-inf, -87, 0, 100, inf});
  const Array y(f32, {5});
  const auto results = [&](FloatFunction function) {
    EXPECT_TRUE(check_float_step(x, nullptr, y, {function}));
    return y.values();
  };
  EXPECT_EQ(results(FloatFunction::exp), (Values{0, 0, 1, inf, inf}));
  EXPECT_EQ(results(FloatFunction::sigmoid), (Values{0, 0, 0.5, 1, 1}));
  for (const FloatFunction odd : {FloatFunction::tanh, FloatFunction::erf})
    EXPECT_EQ(results(odd), (Values{-1, -1, 0, 1, 1}));
  for (const auto ramp : {FloatFunction::gelu, FloatFunction::gelu_tanh, FloatFunction::silu})
    EXPECT_EQ(results(ramp), (Values{0, 0, 0, 100, inf}));
}

TEST_P(FloatSteps, AnyStridesTailsAndValues) {
  run_trials(400, [](Trial& trial) {
    const Shape shape = trial.shape(trial.size(0, 4));
    const Strides strides = trial.pick({Strides::packed, Strides::gaps, Strides::any});
    const Array x = bell_array(trial, f32, shape, strides, trial.pick({1.0F, 30.0F}));
    const bool broadcasts = !shape.empty() && trial.one_in(3);
    const Array operand = bell_array(trial, f32, broadcasts ? Shape{shape.back()} : shape, strides);
    const Array other = trial.array(f32, shape, strides);
    sprinkle_specials(trial, x);
    sprinkle_specials(trial, operand);
    const FloatStep step = random_step(trial);
    ASSERT_TRUE(check_float_step(x, step.combine != FloatCombine::none ? &operand : nullptr,
                                 *trial.pick({&x, &other, broadcasts ? &other : &operand}), step));
  });
}

void check_in_stage(Trial& trial, Layer& layer) {
  add_stage(trial, layer, f32, with_float_bias | (trial.one_in(2) ? with_dynamic_input : 0U),
            Scales::ordinary);
  layer.dynamic_stage = layer.dynamic_input.has_value();
  layer.float_step = lib::stage_step(random_step(trial));
  if (!trial.one_in(3))
    layer.residual = bell_array(trial, f32, layer.geometry.y_shape(), Strides::gaps);
  Array y = make_output(layer);
  y.fill([&](std::size_t) { return static_cast<float>(trial.normal()); });
  const Prepared prepared(layer);
  ASSERT_TRUE(succeeded(prepared.status()));
  const Buffer workspace(prepared.workspace_size(), trial.edge());
  ASSERT_TRUE(agree(
      y,
      [&](const Array& out) {
        return prepared.run(out, {{}, workspace.memory()});
      },
      [&](const Array& out) { run_reference(layer, out); }))
      << describe(layer);
}

TEST_P(FloatSteps, InTheStageOfEveryAlgorithm) {
  std::size_t done = 0;
  run_trials(3 * path_count, [&](Trial& trial) {
    Layer layer = each_path(trial, done++ % path_count);
    check_in_stage(trial, layer);
  });
}

// Floats that wait take four times the room of codes.
TEST_P(FloatSteps, InTheStageOfLargeLayers) {
  Trial trial(1);
  for (const Geometry& geometry : {dense(130, 8, 400), conv({44, 46}, 40, 40, square(3), 40),
                                   conv({20, 21}, 2, 130, square(3))}) {
    Layer layer = summing_layer(trial, geometry);
    check_in_stage(trial, layer);
  }
}

TEST(FloatStepErrors, Alone) {
  const Array x = array_of(f32, {2, 3}, {1});
  const Array y = x.clone();
  const Tensor in = x.tensor();
  const Tensor out = y.tensor();
  const FloatStep add{FloatFunction::exp, FloatCombine::add};
  EXPECT_TRUE(invalid(lib::float_step(in, out, add), "step", "needs an operand"));
  EXPECT_TRUE(invalid(lib::float_step(in, in, out, {}), "step", "has an operand"));
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the error.
  EXPECT_TRUE(invalid(lib::float_step(in, out, {static_cast<FloatFunction>(8)}), "step", "8"));
  EXPECT_TRUE(invalid(lib::float_step(in, out, {{}, {}, {1.0F, 0.0F}}), "activation"));
  EXPECT_TRUE(invalid(lib::float_step(Array(u8, {2, 3}).tensor(), out, {}), "x", "float32"));
  EXPECT_TRUE(invalid(lib::float_step(in, {in.data, {2}}, out, add), "operand", "length 2"));
  EXPECT_TRUE(invalid(lib::float_step(in, {out.data, {3}}, out, add), "y", "overlaps"));
  EXPECT_TRUE(same_bytes(y, x));
}

TEST(FloatStepErrors, InAStage) {
  Layer layer = passing_on({1, 2}, s8);
  layer.float_step = lib::stage_step({FloatFunction::silu, FloatCombine::multiply});
  EXPECT_TRUE(invalid(Prepared(layer).status(), "float_step", "float32 output"));
  layer.y_type = f32;
  layer.residual = Array(u8, layer.geometry.y_shape());
  EXPECT_TRUE(invalid(Prepared(layer).run(make_output(layer)), "residual", "float32"));
  layer.float_step = {{FloatFunction::silu}};
  EXPECT_TRUE(invalid(Prepared(layer).status(), "float_step", "stage_step"));
}

TEST(DynamicStage, NeedsTheInputOfEachCall) {
  Layer layer = passing_on({1, 2}, f32);
  layer.dynamic_stage = true;
  EXPECT_TRUE(invalid(Prepared(layer).run(make_output(layer)), "input", "is missing"));
  layer.dynamic_input = Channels{{0.5F}, {0}};
  EXPECT_TRUE(gives(layer, {0.5, 1}));
  layer.y_type = s8;
  layer.rounding = Rounding::tflite;
  EXPECT_TRUE(unsupported(Prepared(layer).status(), "dynamic"));
  layer.bias = array_of(s32, {1}, {3});
  EXPECT_TRUE(invalid(Prepared(layer).status(), "bias", "dynamic"));
}

}  // namespace
}  // namespace qk::test
