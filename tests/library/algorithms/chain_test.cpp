// The algorithm that sums in 16 bits wherever packing has proved that no input can overflow them.
#include <algorithm>
#include <cmath>
#include <functional>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

std::vector<Isa> isas_with_chains() {
  std::vector<Isa> isas;
  for (const Isa isa : available_isas()) {
    if (has_algorithm(Algorithm::chains, isa)) isas.push_back(isa);
  }
  return isas;
}

class Chains : public OnEachIsa {};
INSTANTIATE_TEST_SUITE_P(, Chains, testing::ValuesIn(isas_with_chains()),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Chains);

void check_chains(Trial& trial, const Geometry& geometry) {
  check_geometry(trial, geometry, Algorithm::chains);
}

// Row 2n is highest under channel n's positive weights and lowest elsewhere, and row 2n + 1 is the
// opposite. So every partial sum of every channel reaches both of its extremes.
Layer with_worst_inputs(Trial& trial, std::size_t depth, std::size_t channels,
                        const std::function<double(std::size_t)>& weight) {
  const Type x_type = trial.byte_type();
  Layer layer{dense(2 * channels, depth, channels), Array(x_type, {2 * channels, depth}),
              Array(s8, {channels * depth})};
  layer.weights.fill(weight);
  const Values weights = layer.weights.values();
  layer.x.fill([&](std::size_t i) {
    const std::size_t row = i / depth;
    const bool positive = weights[row / 2 * depth + i % depth] > 0;
    return positive == (row % 2 == 0) ? highest_code(x_type) : lowest_code(x_type);
  });
  layer.input.zero_points = {trial.zero_point(x_type)};
  layer.algorithm = Algorithm::chains;
  return layer;
}

TEST_P(Chains, EveryTail) {
  run_sizes(tail_sizes(70, 1024), [](Trial& trial, std::size_t size) {
    check_chains(trial, dense(size, 37, 19));
    check_chains(trial, dense(13, size, 19));
    check_chains(trial, dense(13, 37, size));
  });
}

TEST_P(Chains, RandomConvolutions) {
  run_trials(300, [](Trial& trial) {
    const Size2 input{trial.size(1, 12), trial.size(1, 20)};
    const auto groups = trial.pick<std::size_t>({1, 1, 2, 5});
    const std::size_t inputs = groups * trial.size(1, 37);
    const std::size_t outputs = groups * trial.size(1, 20);
    const Window window = trial.one_in(3) ? square(1, trial.size(1, 2)) : trial.window(input, 4);
    Geometry geometry = conv(input, inputs, outputs, window, groups);
    geometry.batch = trial.size(1, 3);
    check_chains(trial, geometry);
  });
}

TEST_P(Chains, ShapesThatSpanManyBlocks) {
  for (const Geometry& geometry :
       {dense(70, 767, 40), dense(70, 769, 40), dense(301, 2500, 70), dense(1100, 67, 531),
        dense(9, 20011, 19), conv({15, 15}, 260, 70, square(3, 2)),
        conv({100, 131}, 3, 33, square(7, 2)), conv({28, 27}, 1030, 40, square(1, 2))}) {
    run_trials(2, [&](Trial& trial) { check_chains(trial, geometry); });
  }
}

// Sums of two and of four of these fall on 127, 128 and 129, where 255 times the sum leaves int16.
TEST_P(Chains, WeightsAtTheBoundWithWorstCaseInputs) {
  run_trials(300, [](Trial& trial) {
    const auto base = trial.pick<int>({32, 43, 64, 127});
    const std::size_t rarity = base == 32 ? 1 : static_cast<std::size_t>(base) / 4;
    const int sign = trial.pick({1, -1});
    const Layer layer = with_worst_inputs(trial, trial.size(200, 900), 5, [&](std::size_t) {
      if (!trial.one_in(rarity)) return trial.integer(-1, 1);
      const int near_base = base - trial.integer(0, 2) + (base < 127 || sign < 0 ? 1 : 0);
      return near_base * (trial.one_in(8) && base < 127 ? -sign : sign);
    });
    ASSERT_TRUE(matches_reference(layer));
  });
}

// Wide and shallow, so each slice comes in three forms. One that is too heavy in all is halved.
TEST_P(Chains, SlicesInEveryFormWithWorstCaseInputs) {
  for (const std::size_t depth : {61, 64, 145, 256, 257}) {
    run_trials(2, [&](Trial& trial) {
      const Layer layer = with_worst_inputs(trial, depth, 49, [&](std::size_t) {
        return std::clamp(std::round(trial.normal() * 45.0), -128.0, 127.0);
      });
      ASSERT_TRUE(matches_reference(layer));
    });
  }
}

// Two weights of 64 are at the bound, so their slice can share a chain with no other.
TEST_P(Chains, EachCountOfLoneSlicesAfterEachCountOfChains) {
  Trial trial(1);
  for (std::size_t lone = 1; lone <= 4; ++lone) {
    for (std::size_t paired = 2 * (lone - 1); paired <= 8; paired += 2) {
      const std::size_t depth = 4 * (lone + paired);
      const auto weight = [&](std::size_t i) { return i % depth / 4 < lone ? 64 : 1; };
      // From one register of rows to more than a tile.
      for (const std::size_t channels : {3, 8, 11, 16, 19})
        ASSERT_TRUE(matches_reference(with_worst_inputs(trial, depth, channels, weight)));
    }
  }
}

// In their own order, half of these slices would be halved, and no two halves could share a chain.
TEST_P(Chains, AnotherFormPairsOppositeSigns) {
  Trial trial(1);
  const auto weight = [](std::size_t i) {
    return (i / 4 % 2 == 0 ? 120 : 1) * (i % 4 < 2 ? 1 : -1);
  };
  EXPECT_TRUE(matches_reference(with_worst_inputs(trial, 64, 48, weight)));
  const Layer narrow = with_worst_inputs(trial, 64, 8, weight);
  EXPECT_EQ(Prepared(narrow).status().code(), StatusCode::unsupported);
}

TEST_P(Chains, EverySpreadIsExactOrRefused) {
  std::size_t accepted = 0;
  std::size_t refusals = 0;
  for (int sigma = 5; sigma <= 100; sigma += 5) {
    run_trials(4, [&](Trial& trial) {
      Layer layer = with_worst_inputs(trial, 1000, 17, [&](std::size_t) {
        return std::clamp(std::round(trial.normal() * sigma), -128.0, 127.0);
      });
      const bool takes_them = Prepared(layer).status().code() != StatusCode::unsupported;
      ++(takes_them ? accepted : refusals);
      if (!takes_them) layer.algorithm = Algorithm::automatic;
      ASSERT_TRUE(matches_reference(layer)) << "sigma " << sigma;
    });
  }
  EXPECT_GE(accepted, 20U);
  EXPECT_GE(refusals, 1U);
}

}  // namespace
}  // namespace qk::test
