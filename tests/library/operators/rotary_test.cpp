#include <cmath>

#include "support/each_isa.hpp"
#include "support/float_rows.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Rotary);

TEST_P(Rotary, WorkedValues) {
  // Position 1 turns the first pair by a quarter, and the second by a half.
  const Array cosines = array_of(f32, {2, 2}, {1, 1, 0, -1});
  const Array sines = array_of(f32, {2, 2}, {0, 0, 1, 0});
  const Array x = array_of(f32, {2, 5}, {1, 2, 3, 4, 5});
  const Array y(f32, x.shape());
  RotaryParams params{cosines.matrix(), sines.matrix()};
  ASSERT_TRUE(check_rotary(x, y, params));
  EXPECT_EQ(y.values(), (Values{1, 2, 3, 4, 5, -3, -2, 1, -4, 5}));
  params.pairing = RotaryPairing::neighbours;
  ASSERT_TRUE(check_rotary(x, y, params));
  EXPECT_EQ(y.values(), (Values{1, 2, 3, 4, 5, -2, 1, -3, -4, 5}));
}

TEST_P(Rotary, EveryTailWithAnyPositions) {
  run_sizes(tail_sizes(70, 128), [](Trial& trial, std::size_t pairs) {
    const Shape shape{2, trial.size(1, 4), trial.size(1, 4),
                      2 * pairs + trial.pick<std::size_t>({0, 0, 5})};
    const Array x = bell_array(trial, f32, shape, Strides::gaps);
    const Array y = trial.array(f32, shape, Strides::gaps);
    const Array cosines = bell_array(trial, f32, {7, pairs}, Strides::gaps);
    const Array sines = bell_array(trial, f32, {7, pairs}, Strides::gaps);
    Array positions(s32, {2, 1, shape[2]});
    positions.fill([&](std::size_t) { return trial.integer(0, 6); });
    if (trial.one_in(4)) sprinkle_specials(trial, x);
    for (const RotaryPairing pairing : {RotaryPairing::halves, RotaryPairing::neighbours}) {
      RotaryParams params{cosines.matrix(), sines.matrix(), pairing, trial.pick({1, -2}),
                          trial.size(0, 3)};
      if (trial.one_in(3)) params.positions = positions.tensor();
      ASSERT_TRUE(check_rotary(x, trial.one_in(3) ? x : y, params));
    }
  });
}

TEST_P(Rotary, IsCloseToFloat64) {
  Trial trial(1);
  const Array x = bell_array(trial, f32, {50, 16});
  const Array y(f32, x.shape());
  const Array cosines(f32, {50, 8});
  const Array sines(f32, {50, 8});
  ASSERT_TRUE(succeeded(lib::rotary_tables(cosines.matrix(), sines.matrix())));
  for (const RotaryPairing pairing : {RotaryPairing::halves, RotaryPairing::neighbours}) {
    ASSERT_TRUE(succeeded(lib::rotary_embedding(x.tensor(), y.tensor(),
                                                {cosines.matrix(), sines.matrix(), pairing})));
    const Values in = x.values();
    const Values out = y.values();
    for (std::size_t position = 0; position < 50; ++position) {
      for (std::size_t pair = 0; pair < 8; ++pair) {
        const std::size_t a = 16 * position + (pairing == RotaryPairing::halves ? pair : 2 * pair);
        const std::size_t b = a + (pairing == RotaryPairing::halves ? 8 : 1);
        const double angle =
            static_cast<double>(position) * std::pow(1e4, static_cast<double>(pair) / -8);
        const double bound = 2e-7 * (std::abs(in[a]) + std::abs(in[b]));
        ASSERT_NEAR(out[a], in[a] * std::cos(angle) - in[b] * std::sin(angle), bound);
        ASSERT_NEAR(out[b], in[b] * std::cos(angle) + in[a] * std::sin(angle), bound);
      }
    }
  }
}

TEST(RotaryTables, AreFloat64Rounded) {
  const float given[] = {0.0F, 0.3F, 1024.0F};
  const auto check = [](const Shape& shape, const RotaryFrequencies& frequencies) {
    const Array cosines(f32, shape, {shape[1] + 3, 1});
    const Array sines(f32, shape);
    ASSERT_TRUE(succeeded(lib::rotary_tables(cosines.matrix(), sines.matrix(), frequencies)));
    const Values found[] = {cosines.values(), sines.values()};
    for (std::size_t i = 0; i < found[0].size(); ++i) {
      const std::size_t position = i / shape[1];
      const double share = static_cast<double>(i % shape[1]) / static_cast<double>(shape[1]);
      const double angle =
          static_cast<double>(position) * (frequencies.each != nullptr
                                               ? frequencies.each[i % shape[1]]
                                               : std::pow(double{frequencies.base}, -share));
      ASSERT_NEAR(found[0][i], std::cos(angle), 3.1e-8) << i;
      ASSERT_NEAR(found[1][i], std::sin(angle), 3.1e-8) << i;
    }
  };
  check({40, 70}, {});
  check({8000, 3}, {5e5F});
  check({100, 3}, {0.0F, given});
}

TEST(RotaryTables, FrequenciesArePowersOfTheBase) {
  float found[4] = {};
  EXPECT_TRUE(invalid(rotary_frequencies(0.5F, found, 4), "base"));
  ASSERT_TRUE(succeeded(rotary_frequencies(10000.0F, found, 4)));
  EXPECT_EQ(std::vector<float>(found, found + 4), (std::vector<float>{1.0F, 0.1F, 0.01F, 0.001F}));
}

TEST(RotaryErrors, WriteNothing) {
  const Array x = array_of(f32, {3, 4}, {1});
  const Array y = x.clone();
  const Array table = array_of(f32, {3, 2}, {0.5});
  const Matrix good = table.matrix();
  const auto run = [&](const RotaryParams& params) {
    return lib::rotary_embedding(x.tensor(), y.tensor(), params);
  };
  EXPECT_TRUE(invalid(run({good, x.matrix()}), "sines", "3 by 4"));
  EXPECT_TRUE(invalid(run({x.matrix(), x.matrix()}), "cosines", "from 1 to 2"));
  EXPECT_TRUE(invalid(run({good, good, {}, -1}), "axis", "head"));
  EXPECT_TRUE(
      invalid(run({good, good, {}, 0, 1}), "cosines", "too few for 3 tokens from position 1"));
  EXPECT_TRUE(invalid(run({good, good, {}, 0, 0, array_of(s32, {3}, {0, 3}).tensor()}), "positions",
                      "element 1 is 3"));
  EXPECT_TRUE(invalid(run({good, {y.pointer(), 3, 2}}), "y", "overlaps"));
  const float negative[] = {1.0F, -1.0F};
  const Matrix sines{y.pointer(), 3, 2};
  EXPECT_TRUE(invalid(lib::rotary_tables(sines, sines), "sines", "overlaps"));
  EXPECT_TRUE(invalid(lib::rotary_tables(good, sines, {0.5F}), "base"));
  EXPECT_TRUE(
      invalid(lib::rotary_tables(good, sines, {0.0F, negative}), "frequencies", "element 1"));
  EXPECT_TRUE(same_bytes(y, x));
}

}  // namespace
}  // namespace qk::test
