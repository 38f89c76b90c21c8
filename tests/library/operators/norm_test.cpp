#include <cmath>
#include <vector>

#include "support/each_isa.hpp"
#include "support/float_rows.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Norms);

// The gains and shifts that a NormParams views.
class NormFactors {
 public:
  NormFactors(Trial& trial, std::size_t channels)
      : gains_(bell_floats(trial, trial.one_in(4) ? 1 : channels)),
        shifts_(bell_floats(trial, trial.one_in(3) ? 1 : channels)) {}

  NormParams params(Trial& trial, const Array& x, const Array& y) const {
    return {gains_, shifts_, trial.pick({1e-5F, 1e-12F, 0.5F}),
            trial.quantization(x.type(), Scales::ordinary),
            trial.quantization(y.type(), Scales::ordinary)};
  }

 private:
  std::vector<float> gains_;
  std::vector<float> shifts_;
};

void check_random_norm(Trial& trial, std::size_t columns) {
  const Shape shape{trial.size(1, columns < 200 ? 11 : 3), columns};
  const auto draw = [&](std::initializer_list<Type> types) {
    const Type type = trial.pick(types);
    return bell_array(trial, type, shape, trial.pick({Strides::packed, Strides::gaps}));
  };
  const Array x = draw({f32, f32, u8, s8});
  const Array residual = draw({f32, f32, u8, s8});
  const Array y = draw({f32, u8, s8});
  const Array sum = draw({f32});
  const Array floats = draw({f32});
  if (trial.one_in(6)) sprinkle_specials(trial, x);
  const bool in_place = x.type() == y.type() && trial.one_in(2);
  const NormFactors factors(trial, columns);
  NormCall call{trial.one_in(2), &x, in_place ? &x : &y, factors.params(trial, x, y)};
  call.params.residual = trial.quantization(residual.type(), Scales::ordinary);
  if (trial.one_in(2)) call.residual = &residual;
  if (trial.one_in(3)) call.sum = residual.type() == f32 && trial.one_in(2) ? &residual : &sum;
  if (y.type() != f32 && trial.one_in(3))
    call.floats = x.type() == f32 && trial.one_in(2) ? &x : &floats;
  const auto block = trial.pick<std::size_t>({16, 32, 64, 128});
  const RowOutputs rows(shape[0], trial.one_in(2), columns % block == 0 ? block : 0);
  if (y.type() != f32 && !trial.one_in(3)) call.rows = &rows.request();
  ASSERT_TRUE(check_norm(call)) << columns << " columns";
}

TEST_P(Norms, WorkedValues) {
  const Array x = array_of(f32, {2, 4}, {1, 1, 5, 5, -3, 3, 3, -3});
  const Array y(f32, {2, 4});
  const float gains[] = {1.0F, 2.0F, 3.0F, 4.0F};
  ASSERT_TRUE(check_norm({true, &x, &y, {gains, 10.0F, 0.0F}}));
  EXPECT_EQ(y.values(), (Values{9, 8, 13, 14, 9, 12, 13, 6}));
  const Array threes = array_of(s8, {1, 2}, {4, -2});
  const Array codes(u8, {1, 2});
  ASSERT_TRUE(check_norm({false, &threes, &codes, {1.0F, 0.0F, 7.0F, {1.0F, 1}, {0.25F, 100}}}));
  EXPECT_EQ(codes.values(), (Values{103, 97}));
}

// The mean is far from zero, which would ruin a variance taken from the sum of squares.
TEST_P(Norms, AreCloseToFloat64) {
  Trial trial(1);
  for (const std::size_t columns : {5, 384, 20000}) {
    Array x(f32, {1, columns});
    x.fill([&](std::size_t) { return static_cast<float>(100 + trial.normal()); });
    const Values inputs = x.values();
    const Array y(f32, x.shape());
    for (const bool centres : {false, true}) {
      ASSERT_TRUE(check_norm({centres, &x, &y}));
      const auto count = static_cast<double>(columns);
      double mean = 0.0;
      double variance = 1e-5;
      for (const double value : inputs) mean += centres ? value / count : 0.0;
      for (const double value : inputs) variance += (value - mean) * (value - mean) / count;
      const Values results = y.values();
      for (std::size_t i = 0; i < columns; ++i) {
        const double error = 4e-7 * (std::abs(inputs[i] - mean) + mean);
        ASSERT_NEAR(results[i] * std::sqrt(variance), inputs[i] - mean, error);
      }
    }
  }
}

TEST_P(Norms, EveryTail) { run_sizes(tail_sizes(70, 4096), check_random_norm); }

TEST_P(Norms, WholeBlocksAndSeveralPieces) {
  run_trials(120, [](Trial& trial) {
    check_random_norm(trial, trial.pick<std::size_t>({64, 128, 384, 1152, 2176}));
  });
}

TEST_P(Norms, GroupsInAnyLayout) {
  run_trials(150, [](Trial& trial) {
    const std::size_t groups = trial.size(1, 5);
    const std::size_t channels = groups * trial.pick<std::size_t>({1, 2, 7, 16, 70});
    Shape shape{trial.size(1, 2)};
    for (std::size_t axes = trial.size(0, 2); axes != 0; --axes)
      shape.push_back(trial.size(1, channels < 16 ? 45 : 6));
    const bool last = trial.one_in(2);
    shape.insert(last ? shape.end() : shape.begin() + 1, channels);
    const Strides strides =
        trial.pick({Strides::packed, Strides::packed, Strides::gaps, Strides::any});
    const Array x = bell_array(trial, trial.pick({f32, f32, u8, s8}), shape, strides);
    const Array other = trial.array(trial.pick({f32, f32, u8, s8}), shape, strides);
    const Array& y = trial.one_in(4) ? x : other;
    if (trial.one_in(8)) sprinkle_specials(trial, x);
    const NormFactors factors(trial, channels);
    const ChannelGroups split{trial.one_in(4) ? 0 : groups, last ? -1 : 1};
    ASSERT_TRUE(check_group_norm(x, y, split, factors.params(trial, x, y)))
        << testing::PrintToString(shape);
  });
}

TEST_P(Norms, GroupsOfLargeImagesAreLayerNormsOfTheirElements) {
  Trial trial(2);
  const Array nchw = bell_array(trial, f32, {1, 6, 2100});
  const Values inputs = nchw.values();
  Array nhwc(f32, nchw.shape(), {0, 1, 6});
  nhwc.fill([&](std::size_t i) { return inputs[i]; });
  const Array rows = array_of(f32, {2, 6300}, inputs);
  ASSERT_TRUE(check_group_norm(nchw, nchw, {2}, {}));
  ASSERT_TRUE(check_group_norm(nhwc, nhwc, {2}, {}));
  ASSERT_TRUE(check_norm({true, &rows, &rows}));
  const Values results = nchw.values();
  const Values expected = rows.values();
  EXPECT_EQ(nhwc.values(), results);
  for (std::size_t i = 0; i < results.size(); ++i) ASSERT_NEAR(results[i], expected[i], 1e-6);
}

TEST_P(Norms, EmptyTensors) {
  float* const none = nullptr;
  EXPECT_TRUE(succeeded(lib::layer_norm({none, 0, 4}, {none, 0, 4}, {})));
  EXPECT_TRUE(succeeded(lib::group_norm({none, {2, 0, 3}}, {none, {2, 0, 3}}, {}, {})));
  const RowOutputs rows(2);
  EXPECT_TRUE(succeeded(
      lib::rms_norm({none, 2, 0}, {{none, u8}, 2, 0}, {}, {}, {{}, {}, {}, &rows.request()})));
  EXPECT_EQ(rows.scales().values(), (Values{1, 1}));
}

struct LayerNormCall {
  Array input = array_of(f32, {2, 16}, {1, 2, 4});
  Array spare = input.clone();
  Array output{s8, {2, 16}};
  RowOutputs outputs{2};
  ConstMatrix x = input.matrix();
  Matrix y = output.matrix();
  NormParams params{};
  RowQuantization rows = outputs.request();
  NormExtras extras{{}, {}, {}, &rows};

  [[nodiscard]] Status run() const { return lib::layer_norm(x, y, params, {}, extras); }
};

TEST(NormErrors, OfRows) {
  QK_EXPECT_INVALID(LayerNormCall, "x", c.x.data.type = s32);
  QK_EXPECT_INVALID(LayerNormCall, "y", c.y.rows = 1);
  QK_EXPECT_INVALID(LayerNormCall, "y", c.y = c.spare.matrix());
  QK_EXPECT_INVALID(LayerNormCall, "y", c.y.data.address = c.input.pointer().address);
  QK_EXPECT_INVALID(LayerNormCall, "y", c.extras.rows = nullptr; c.params.y.scale = 0.0F);
  QK_EXPECT_INVALID(LayerNormCall, "y", c.extras.sum = c.spare.matrix();
                    c.y.data.address = c.spare.pointer().address);
  QK_EXPECT_INVALID(LayerNormCall, "gain", c.params.gain = two_scales);
  QK_EXPECT_INVALID(LayerNormCall, "shift", c.params.shift = {nullptr, 16});
  QK_EXPECT_INVALID(LayerNormCall, "epsilon", c.params.epsilon = -1.0F);
  QK_EXPECT_INVALID(LayerNormCall, "epsilon", c.params.epsilon = NAN);
  QK_EXPECT_INVALID(LayerNormCall, "residual", c.extras.residual = {c.x.data, 1, 16});
  QK_EXPECT_INVALID(LayerNormCall, "sum", c.extras.sum = c.y);
  QK_EXPECT_INVALID(LayerNormCall, "floats", c.extras.sum = c.extras.floats = c.spare.matrix());
  QK_EXPECT_INVALID(LayerNormCall, "rotation", c.rows.rotation = 8);
  QK_EXPECT_INVALID(LayerNormCall, "rotation", c.rows.rotation = 32);
  QK_EXPECT_INVALID(LayerNormCall, "scales", c.rows.scales = nullptr);
  QK_EXPECT_INVALID(LayerNormCall, "scales", c.rows.scales = static_cast<float*>(c.y.data.address));
  QK_EXPECT_INVALID(LayerNormCall, "zero_points", c.rows.zero_points = nullptr);
}

TEST(NormErrors, OfGroups) {
  const Array x = array_of(f32, {1, 6, 2}, {1, 2, 4});
  const Array y = x.clone();
  const auto run = [&](ChannelGroups groups, const NormParams& params) {
    return lib::group_norm(x.tensor(), y.tensor(), groups, params);
  };
  EXPECT_TRUE(invalid(run({4}, {}), "groups", "4 do not divide the 6"));
  EXPECT_TRUE(invalid(run({1, 0}, {}), "axis", "batch"));
  EXPECT_TRUE(invalid(run({1, 3}, {}), "axis", "rank 3"));
  EXPECT_TRUE(invalid(run({2}, {two_scales}), "gain", "has 2 values, and needs 1 or 6"));
  EXPECT_TRUE(invalid(run({2}, {{static_cast<float*>(y.pointer().address), 6}}), "y", "overlaps"));
  EXPECT_TRUE(same_bytes(y, x));
}

}  // namespace
}  // namespace qk::test
