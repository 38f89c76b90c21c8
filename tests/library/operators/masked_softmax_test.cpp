#include <cmath>

#include "support/each_isa.hpp"
#include "support/float_rows.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(MaskedSoftmax);

TEST_P(MaskedSoftmax, WorkedValues) {
  const Array x = array_of(f32, {2, 2, 2}, {7});
  const Array y(f32, x.shape());
  const auto results = [&](const MaskedSoftmaxParams& params) {
    EXPECT_TRUE(check_masked_softmax(x, y, params));
    return y.values();
  };
  EXPECT_EQ(results({1.0F, true}), (Values{1, 0, 0.5, 0.5, 1, 0, 0.5, 0.5}));
  const Array key_counts = array_of(s32, {2, 1}, {0, 1});
  EXPECT_EQ(results({1.0F, false, key_counts.tensor()}), (Values{0, 0, 0, 0, 1, 0, 1, 0}));
  const Array mask = array_of(f32, {2, 2}, {-HUGE_VAL, -HUGE_VAL, -65, 0});
  EXPECT_EQ(results({1.0F, false, {}, mask.tensor()}), (Values{0, 0, 0, 1, 0, 0, 0, 1}));
}

TEST_P(MaskedSoftmax, IsCloseToFloat64) {
  run_sizes({3, 128, 5000}, [](Trial& trial, std::size_t columns) {
    const Array x = bell_array(trial, f32, {columns});
    const Array y(f32, x.shape());
    ASSERT_TRUE(check_masked_softmax(x, y, {0.5F}));
    Values terms = x.values();
    double sum = 0.0;
    for (double& term : terms) sum += term = std::exp(term / 2);
    const Values results = y.values();
    for (std::size_t i = 0; i < columns; ++i) ASSERT_NEAR(results[i] * sum / terms[i], 1.0, 1.5e-6);
  });
}

TEST_P(MaskedSoftmax, EveryTailWithAnyMasks) {
  run_sizes(tail_sizes(100, 2048), [](Trial& trial, std::size_t columns) {
    const Shape shape{trial.size(1, 2), trial.size(1, 2), trial.size(1, 7), columns};
    const Array x = bell_array(trial, f32, shape, Strides::gaps, trial.pick({2.0F, 40.0F}));
    const Array y = trial.array(f32, shape, Strides::gaps);
    Shape narrowed = shape;
    for (std::size_t& length : narrowed) length = trial.one_in(3) ? 1 : length;
    const Array mask = bell_array(trial, f32, narrowed, Strides::gaps);
    narrowed.pop_back();
    Array key_counts = trial.array(s32, narrowed, Strides::any);
    key_counts.fill([&](std::size_t) { return static_cast<double>(trial.size(0, columns)); });
    if (trial.one_in(3)) sprinkle_specials(trial, trial.one_in(2) ? x : mask);
    MaskedSoftmaxParams params{trial.pick({1.0F, 0.125F, -0.3F}), trial.one_in(3)};
    if (trial.one_in(3)) params.key_counts = key_counts.tensor();
    if (trial.one_in(2)) params.mask = mask.tensor();
    ASSERT_TRUE(check_masked_softmax(x, trial.one_in(3) ? x : y, params));
  });
}

TEST(MaskedSoftmaxErrors, WriteNothing) {
  const Array x = array_of(f32, {2, 3}, {1});
  const Array y = x.clone();
  const auto run = [&](const MaskedSoftmaxParams& params) {
    return lib::masked_softmax(x.tensor(), y.tensor(), params);
  };
  EXPECT_TRUE(invalid(run({NAN}), "scale"));
  EXPECT_TRUE(invalid(run({1.0F, false, array_of(s32, {2}, {3, 4}).tensor()}), "key_counts",
                      "element 1 is 4, and must be from 0 to 3"));
  EXPECT_TRUE(
      invalid(run({1.0F, false, array_of(s32, {3}, {1}).tensor()}), "key_counts", "length 3"));
  EXPECT_TRUE(invalid(run({1.0F, false, x.tensor()}), "key_counts", "int32"));
  EXPECT_TRUE(invalid(run({1.0F, false, {}, {x.pointer(), {2}}}), "mask", "needs 1 or 3"));
  EXPECT_TRUE(invalid(run({1.0F, false, {}, y.tensor()}), "y", "overlaps"));
  EXPECT_TRUE(
      invalid(lib::masked_softmax({x.pointer(), {6}}, {y.pointer(), {6}}, {1.0F, true}), "causal"));
  EXPECT_TRUE(invalid(lib::masked_softmax({x.pointer(), {}}, {y.pointer(), {}}), "x", "scalar"));
  EXPECT_TRUE(
      unsupported(lib::masked_softmax({x.pointer(), {2, 3}, {1, 2}}, y.tensor()), "x", "stride 2"));
  EXPECT_TRUE(same_bytes(y, x));
}

}  // namespace
}  // namespace qk::test
