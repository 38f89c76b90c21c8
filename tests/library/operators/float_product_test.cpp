#include <cmath>

#include "support/attention.hpp"
#include "support/each_isa.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(FloatProduct);

void check_float_shapes(Trial& trial, const Shape& a_shape, const Shape& b_shape,
                        const Shape& y_shape) {
  const auto layout = [&] { return trial.pick({Strides::packed, Strides::gaps, Strides::any}); };
  const Array a = random_reals(trial, a_shape, layout());
  const Array b = random_reals(trial, b_shape, layout());
  const Array bias = random_reals(trial, {y_shape.back()});
  const Array y = random_reals(trial, y_shape, trial.pick({Strides::packed, Strides::gaps}));
  const FloatMatmulParams params{trial.pick({1.0F, -0.3F}),
                                 trial.one_in(2) ? floats_in(bias) : nullptr,
                                 trial.activation(0.1F)};
  ASSERT_TRUE(check_float_matmul(a, b, y, params))
      << testing::PrintToString(a_shape) << " by " << testing::PrintToString(b_shape);
}

TEST_P(FloatProduct, WorkedScaleBiasAndClamp) {
  const Array a = array_of(f32, {2, 1, 2}, {1, 2, 3, 4});
  const Array b = array_of(f32, {2, 2}, {1, 2, 3, 4});
  const float bias[] = {-4, 1};
  const Array y(f32, {2, 1, 2});
  ASSERT_TRUE(check_float_matmul(a, b, y, {0.5F, bias, relu}));
  EXPECT_EQ(y.values(), (Values{0, 6, 3.5, 12}));
}

// Each product falls just short of a tie, which a sum in double would reach, and then round to
// even.
TEST_P(FloatProduct, EachStepRoundsOnce) {
  for (const double unit : {1.0, 0x1p-149}) {
    const double odd = (unit == 1.0 ? 0x1p23 + 1 : 0x1p22 + 1) * unit;
    const Array a =
        array_of(f32, {1, 2}, {odd, (1 + 0x1p-23) * std::sqrt(unit * (unit == 1.0 ? 1 : 2)) / 2});
    const Array b =
        array_of(f32, {2, 1}, {1, (1 - 0x1p-23) * std::sqrt(unit / (unit == 1.0 ? 1 : 2))});
    const Array y(f32, {1, 1});
    ASSERT_TRUE(check_float_matmul(a, b, y));
    EXPECT_EQ(y.values()[0], a.values()[0]);
  }
}

TEST_P(FloatProduct, AProductThatUnderflowsKeepsItsSign) {
  const Array y(f32, {1, 1});
  ASSERT_TRUE(
      check_float_matmul(array_of(f32, {1, 1}, {-1e-30}), array_of(f32, {1, 1}, {1e-30}), y));
  EXPECT_TRUE(y.values()[0] == 0 && std::signbit(y.values()[0]));
}

TEST_P(FloatProduct, AnyBitsMatchTheReference) {
  run_trials(20, [](Trial& trial) {
    const Array a = trial.array(f32, {9, 2});
    const Array b =
        array_of(f32, {2, 21}, {INFINITY, 0, 1e-30, -HUGE_VAL, NAN, 3e38, -0.0, 1e-44, 1, 0.3});
    ASSERT_TRUE(check_float_matmul(a, b, Array(f32, {9, 21})));
  });
}

TEST_P(FloatProduct, EveryEdgeOfTilesPartsAndSpans) {
  const auto check = [](Trial& trial, std::size_t rows, std::size_t depth, std::size_t columns) {
    check_float_shapes(trial, {rows, depth}, {depth, columns}, {rows, columns});
  };
  run_sizes(tail_sizes(21, 64),
            [&](Trial& trial, std::size_t rows) { check(trial, rows, 3, 117); });
  run_sizes(tail_sizes(33, 128), [&](Trial& trial, std::size_t columns) {
    check(trial, trial.pick({1, 14}), 19, columns);
  });
  run_sizes({0, 1, 15, 16, 17, 384, 385, 800}, [&](Trial& trial, std::size_t depth) {
    check(trial, trial.pick({2, 13}), depth, 21);
  });
  run_trials(2, [&](Trial& trial) { check(trial, 13, 2, 1100); });
  run_trials(4, [&](Trial& trial) { check(trial, 2, 40, 150); });
}

TEST_P(FloatProduct, BatchesBroadcast) {
  run_trials(60, [](Trial& trial) {
    Shape a{trial.size(1, 4), trial.size(0, 5)};
    Shape b{a[1], trial.size(1, 18)};
    Shape y{a[0], b[1]};
    for (std::size_t axes = trial.size(1, 3); axes > 0; --axes) {
      const std::size_t length = trial.size(1, 3);
      const std::size_t repeated = trial.size(0, 3);
      y.insert(y.begin(), length);
      a.insert(a.begin(), repeated == 0 ? 1 : length);
      if (axes > 1 || repeated != 1)
        b.insert(b.begin(), repeated == 1 || repeated == 2 ? 1 : length);
    }
    check_float_shapes(trial, a, b, y);
  });
}

TEST_P(FloatProduct, IsCloseToFloat64) {
  constexpr std::size_t depth = 1000;
  Trial trial(1);
  const Array a = random_reals(trial, {1, depth});
  const Array b = random_reals(trial, {depth, 30});
  const Array y(f32, {1, 30});
  ASSERT_TRUE(succeeded(lib::float_matmul(a.tensor(), b.tensor(), y.tensor(), {})));
  const Values left = a.values();
  const Values right = b.values();
  const Values got = y.values();
  for (std::size_t column = 0; column < got.size(); ++column) {
    double sum = 0;
    double bound = 0;  // Half a unit in the last place of each partial sum.
    for (std::size_t k = 0; k < depth; ++k) {
      sum += left[k] * right[k * got.size() + column];
      bound += std::abs(sum) * 0x1p-24;
    }
    EXPECT_NEAR(got[column], sum, bound);
  }
}

void check_float_window(Trial& trial, const Shape& x_shape, const Window& window,
                        std::size_t groups, std::size_t outputs) {
  const Array x = random_reals(trial, x_shape, trial.pick({Strides::packed, Strides::gaps}));
  const Array weights = random_reals(
      trial, {window.kernel.height, window.kernel.width, x_shape[3] / groups, outputs});
  const Array bias = random_reals(trial, {outputs});
  const Array y = random_reals(trial, convolved_shape(x, weights, window),
                               trial.pick({Strides::packed, Strides::gaps}));
  ASSERT_TRUE(check_float_conv(
      x, weights, y,
      {window, groups, trial.one_in(2) ? floats_in(bias) : nullptr, trial.activation(0.1F)}));
}

TEST_P(FloatProduct, WorkedConvolution) {
  const Array x = array_of(f32, {1, 1, 3, 2}, {1, 2, 3, 4, 5, 6});
  FloatConvParams params;
  params.window.kernel = {1, 2};
  params.window.padding.left = 1;
  const Array sums(f32, {1, 1, 3, 1});
  ASSERT_TRUE(check_float_conv(x, array_of(f32, {1, 2, 2, 1}, {1, 10, 100, 1000}), sums, params));
  EXPECT_EQ(sums.values(), (Values{2100, 4321, 6543}));
  params.groups = 2;
  const Array each(f32, {1, 1, 3, 2});
  ASSERT_TRUE(check_float_conv(x, array_of(f32, {1, 2, 1, 2}, {1, 10, 100, 1000}), each, params));
  EXPECT_EQ(each.values(), (Values{100, 2000, 301, 4020, 503, 6040}));
}

TEST_P(FloatProduct, Convolutions) {
  run_trials(80, [](Trial& trial) {
    const std::size_t groups = trial.pick({1, 1, 2, 3});
    const Shape x{trial.size(1, 2), trial.size(1, 5), trial.size(1, 9), groups * trial.size(0, 5)};
    const Window window = trial.one_in(4) ? Window{} : trial.window({x[1], x[2]}, 3);
    check_float_window(trial, x, window, groups, groups * trial.pick({1, 2, 18}));
  });
  // Parts of the depth end inside a tap.
  run_trials(6, [](Trial& trial) {
    check_float_window(trial, {1, 3, 4, 97}, {{3, 3}, {1, 1}, {1, 1}, {1, 1, 0, 1}}, 1, 5);
  });
}

TEST_P(FloatProduct, NarrowGroups) {
  run_trials(12, [](Trial& trial) {
    const std::size_t groups = trial.pick({2, 9, 19});
    const Shape x{trial.size(1, 2), trial.pick({2U, 18U}), trial.pick({3U, 33U}),
                  groups * trial.size(1, 2)};
    check_float_window(trial, x, trial.window({x[1], x[2]}, 2), groups, groups * 2);
  });
}

TEST_P(FloatProduct, DepthwiseConvolutions) {
  run_sizes(tail_sizes(18, 32), [](Trial& trial, std::size_t channels) {
    const Shape x{trial.size(1, 2), trial.size(1, 4), trial.size(1, 20), channels};
    check_float_window(trial, x, trial.window({x[1], x[2]}, 4), channels, channels);
  });
}

}  // namespace
}  // namespace qk::test
