// Data on which sums of 8-bit products saturate or wrap if any step is too narrow. Packing may
// choose a kernel by the weights' values, so these come at many spreads.
#include <algorithm>
#include <functional>
#include <utility>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"
#include "support/stateless.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(ExactSums);

// Runs the weights against inputs that are all highest, all lowest, and a mix of the two.
void check_weights(const std::function<void(Trial&, Array&)>& fill_weights) {
  Trial trial(1);
  for (const Geometry& geometry :
       {dense(1, 771, 40), dense(4, 259, 33), dense(70, 515, 35), conv({9, 9}, 130, 20, square(1)),
        conv({9, 9}, 35, 20, square(3, 2)), conv({9, 9}, 32, 32, square(3)),
        conv({15, 15}, 3, 20, square(7, 2)), conv({6, 9}, 40, 40, square(5), 40),
        conv({6, 9}, 40, 40, square(3), 40), transposed({5, 5}, 70, 9, square(3, 2))}) {
    for (const Type x_type : byte_types) {
      Layer layer = summing_layer(trial, geometry, x_type, trial.byte_type());
      if (x_type == u8) layer.weight_quantization.zero_points = {middle_code(layer.weights.type())};
      fill_weights(trial, layer.weights);
      for (const int share_of_four : {0, 2, 4}) {
        layer.x.fill([&](std::size_t) {
          return trial.integer(0, 3) < share_of_four ? highest_code(x_type) : lowest_code(x_type);
        });
        ASSERT_TRUE(matches_reference(layer));
      }
    }
  }
}

void check_repeating(const std::vector<int>& pattern) {
  SCOPED_TRACE(testing::PrintToString(pattern));
  check_weights([&](Trial&, Array& weights) {
    weights.fill(
        [&](std::size_t i) { return middle_code(weights.type()) + pattern[i % pattern.size()]; });
  });
}

TEST_P(ExactSums, NormalWeights) {
  for (const double sigma : {10.0, 15.0, 20.0, 25.0, 30.0, 35.0, 40.0, 50.0, 60.0}) {
    SCOPED_TRACE(testing::Message() << "sigma " << sigma);
    check_weights([&](Trial& trial, Array& weights) { fill_normal(trial, weights, sigma); });
  }
}

TEST_P(ExactSums, UniformWeights) {
  check_weights([](Trial& trial, Array& weights) {
    weights.fill([&](std::size_t) { return lowest_code(weights.type()) + trial.integer(0, 255); });
  });
}

TEST_P(ExactSums, ExtremeWeights) {
  check_repeating({-128});
  check_repeating({127});
  check_repeating({127, -128});
  check_repeating({127, 127, -128, -128});
}

// 255 * 128 fits in 16 bits, and 255 * 129 does not.
TEST_P(ExactSums, PairsAndFoursEitherSideOfSixteenBits) {
  for (const int sign : {1, -1}) {
    check_repeating({64 * sign});
    check_repeating({64 * sign, 65 * sign});
    check_repeating({32 * sign});
    check_repeating({32 * sign, 32 * sign, 32 * sign, 33 * sign});
  }
}

TEST_P(ExactSums, RareRunsOfExtremesAmongSmallWeights) {
  check_weights([](Trial& trial, Array& weights) {
    int run = 0;
    int extreme = 0;
    weights.fill([&](std::size_t) {
      if (run == 0 && trial.one_in(400)) {
        run = trial.integer(2, 16);
        extreme = trial.pick({-128, 127});
      }
      if (run == 0) return middle_code(weights.type()) + trial.integer(-8, 8);
      --run;
      return middle_code(weights.type()) + extreme;
    });
  });
}

// Few rows have kernels of their own, which stay in 16 bits for as many steps as they can.
TEST_P(ExactSums, FewRowsOfExtremesAtEveryDepth) {
  run_sizes(tail_sizes(40, 8192), [](Trial& trial, std::size_t depth) {
    for (const double weight : {-128.0, 127.0}) {
      for (const std::size_t rows : {1, 2, 4}) {
        const std::size_t channels = trial.pick<std::size_t>({1, 8, 17, 70});
        Layer layer{dense(rows, depth, channels), array_of(u8, {rows, depth}, {255}),
                    Array(s8, {channels * depth}, {}, trial.edge())};
        std::fill_n(layer.weights.buffer().data(), channels * depth, weight < 0 ? 0x80 : 0x7F);
        layer.pack_options.compact = trial.one_in(2);
        layer.pack_options.typical_rows = trial.size(0, 1);
        ASSERT_TRUE(
            gives(layer, Values(rows * channels, 255 * weight * static_cast<double>(depth))));
      }
    }
  });
}

// On AVX2, two to four rows use a multiply that saturates, and a list of the pairs where it can.
TEST_P(ExactSums, FewRowsWithSomePairsEitherSideOfSixteenBits) {
  run_trials(200, [](Trial& trial) {
    const std::size_t rows = trial.size(2, 4);
    const std::size_t depth = trial.size(128, 300);
    Layer layer = summing_layer(trial, dense(rows, depth, trial.size(1, 90)));
    layer.geometry.dense_layout = DenseLayout::nk;
    layer.pack_options = {};
    layer.pack_options.typical_rows = trial.one_in(2) ? rows : 0;
    // The list holds one pair in 64.
    const auto rarity = trial.pick<std::size_t>({40, 50, 150});
    int second = 0;
    layer.weights.fill([&](std::size_t i) {
      int weight = std::exchange(second, 0);
      if (weight == 0) weight = trial.integer(-20, 20);
      if (i % depth % 2 == 0 && trial.one_in(rarity)) {
        const int total = trial.pick({-256, -129, -128, 128, 129, 254, trial.integer(129, 254)});
        weight = total / 2;
        second = total - weight;
      }
      return middle_code(layer.weights.type()) + weight;
    });
    const Type x_type = layer.x.type();
    if (trial.one_in(2)) layer.x.fill([&](std::size_t) { return highest_code(x_type); });
    ASSERT_TRUE(matches_reference(layer));
    add_random_stage(trial, layer);
    ASSERT_TRUE(matches_reference(layer));
  });
}

TEST_P(ExactSums, LargestSumsAtTheDepthThatAlwaysWorks) {
  constexpr std::size_t depth = 33025;
  for (const std::size_t rows : {1, 33}) {
    for (const Type x_type : byte_types) {
      for (const int sign : {1, -1}) {
        const double sum = sign * 255.0 * 255.0 * depth;
        const double x_code = highest_code(x_type);
        Layer layer{dense(rows, depth, 1), array_of(x_type, {rows, depth}, {x_code}),
                    array_of(s8, {depth}, {sign > 0 ? 127.0 : -128.0})};
        layer.input.zero_points = {lowest_code(x_type)};
        layer.weight_quantization.zero_points = {sign > 0 ? -128 : 127};
        EXPECT_TRUE(gives(layer, Values(rows, sum)));

        const Array b = array_of(s8, {depth, 1}, layer.weights.values());
        const Array y(s32, {rows, 1});
        EXPECT_TRUE(
            check_matmul(layer.x, b, y, {layer.input.view(), layer.weight_quantization.view()}));
        EXPECT_EQ(y.values(), Values(rows, sum));
      }
    }
  }
}

TEST_P(ExactSums, DeeperLayersWorkWhileTheirSumsFit) {
  // 255 * 128 * 65793 is 128 below 2^31.
  constexpr std::size_t depth = 65793;
  for (const Geometry& geometry : {dense(1, depth, 1), conv({1, 1}, depth, 1, {})}) {
    const Layer layer{geometry, array_of(u8, geometry.x_shape(), {255}),
                      array_of(s8, {depth}, {-128})};
    EXPECT_TRUE(gives(layer, {-0x1p31 + 128}));
  }
  run_trials(2, [](Trial& trial) {
    Layer layer = summing_layer(trial, dense(5, 200003, 3));
    fill_normal(trial, layer.weights, 20.0);
    layer.weight_quantization.zero_points = {middle_code(layer.weights.type())};
    EXPECT_TRUE(matches_reference(layer));
  });
}

TEST_P(ExactSums, LayersThatCouldOverflowAreRefused) {
  constexpr std::size_t depth = 33026;
  for (const Geometry& geometry :
       {dense(1, depth, 2), conv({1, 1}, depth, 2, {}), transposed({1, 1}, depth, 2, {}),
        conv({1, depth}, 2, 2, {{1, depth}}, 2)}) {
    Layer layer{geometry, Array(u8, geometry.x_shape()), array_of(u8, {2 * depth}, {255})};
    layer.weight_quantization.zero_points = {128, 0};
    EXPECT_EQ(Prepared(layer).status().code(), StatusCode::unsupported) << describe(layer);
  }
}

}  // namespace
}  // namespace qk::test
