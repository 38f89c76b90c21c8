// Quantization that finds its own scale and zero point.
#include "support/each_isa.hpp"
#include "support/stateless.hpp"
#include "support/trial.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(QuantizeDynamic);

// Of one sign or both. The gaps keep random bytes, which would spoil the range if they were read.
Array reals_of_any_range(Trial& trial, const Shape& shape, Strides strides) {
  Array x = trial.array(f32, shape, strides);
  const float size = trial.pick({1e-20F, 0.01F, 1.0F, 255.0F, 1e30F});
  const float least = trial.pick({-1.0F, -0.1F, 0.2F});
  const float sign = trial.pick({-1.0F, 1.0F});
  x.fill([&](std::size_t) { return trial.real(least, 1.0F) * size * sign; });
  return x;
}

void expect_worked(const Values& reals, Type type, Quantization expected, const Values& codes) {
  const Array x = array_of(f32, {reals.size()}, reals);
  const Array y(type, {reals.size()});
  ASSERT_TRUE(check_dynamic(x, y));
  const Result<Quantization> found = lib::quantize_dynamic(x.tensor(), y.tensor());
  EXPECT_EQ(found->scale, expected.scale);
  EXPECT_EQ(found->zero_point, expected.zero_point);
  EXPECT_EQ(y.values(), codes);
}

TEST_P(QuantizeDynamic, WorkedValues) {
  expect_worked({-10, 0, 3, 500}, u8, {2.0F, 5}, {0, 5, 7, 255});
  expect_worked({-10, 0, 3, 500}, s8, {2.0F, -123}, {-128, -123, -121, 127});
}

TEST_P(QuantizeDynamic, RangeAlwaysHoldsZero) {
  expect_worked({100, 255}, u8, {1.0F, 0}, {100, 255});
  expect_worked({-255, -100}, u8, {1.0F, 255}, {0, 155});
}

TEST_P(QuantizeDynamic, NoRangeGivesScaleOne) {
  expect_worked({0, -0.0}, u8, {1.0F, 0}, {0, 0});
  expect_worked({1e-37, 0}, s8, {1.0F, -128}, {-128, -128});
}

TEST_P(QuantizeDynamic, FindsAnExtremeInAnyPosition) {
  constexpr std::size_t size = 77;
  for (std::size_t at = 0; at < size; ++at) {
    Array x(f32, {size});
    x.fill([&](std::size_t i) { return i == at ? 9.0 : i == (at + 1) % size ? -4.0 : 1.0; });
    ASSERT_TRUE(check_dynamic(x, Array(u8, {size}))) << at;
  }
}

TEST_P(QuantizeDynamic, EveryTail) {
  run_sizes(tail_sizes(70, 4096), [](Trial& trial, std::size_t size) {
    const Array x = reals_of_any_range(trial, {size}, Strides::packed);
    ASSERT_TRUE(check_dynamic(x, trial.array(trial.byte_type(), {size})));
    const Shape shape{trial.size(1, 5), size};
    const Array rows =
        reals_of_any_range(trial, shape, trial.pick({Strides::packed, Strides::gaps}));
    ASSERT_TRUE(check_dynamic_rows(rows, trial.array(trial.byte_type(), shape, Strides::gaps)));
  });
}

TEST_P(QuantizeDynamic, ManyRowsEachWithItsOwnRange) {
  run_sizes({1, 3, 8, 15, 16, 17, 32, 100, 256, 300}, [](Trial& trial, std::size_t width) {
    const Shape shape{trial.size(33, 70), width};
    const Strides strides = trial.pick({Strides::packed, Strides::gaps});
    Array x = trial.array(f32, shape, strides);
    float size = 0.0F;
    const bool tiny = trial.one_in(4);
    // Whole numbers over a range of 510 are ties half the time.
    x.fill([&](std::size_t i) {
      if (i % width == 0)
        size = trial.pick({0.0F, 1.0F, -1.0F, 0.37F, 1e20F, tiny ? 1e-35F : 2.0F});
      return size * static_cast<float>(i % width == 0   ? 400
                                       : i % width == 1 ? -110
                                                        : trial.integer(-110, 400));
    });
    ASSERT_TRUE(check_dynamic_rows(x, trial.array(trial.byte_type(), shape, strides)));
  });
}

TEST_P(QuantizeDynamic, RandomStrides) {
  run_trials(200, [](Trial& trial) {
    const Shape shape = trial.shape(trial.size(0, 5));
    const Array x = reals_of_any_range(trial, shape, trial.pick({Strides::gaps, Strides::any}));
    ASSERT_TRUE(check_dynamic(x, trial.array(trial.byte_type(), shape, Strides::any)));
  });
}

}  // namespace
}  // namespace qk::test
