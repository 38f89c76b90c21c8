// Each algorithm gives the reference's bytes for all inputs, right up to the bound that packing
// checks.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Algorithms);

constexpr Algorithm winograds[] = {Algorithm::winograd2, Algorithm::winograd4};

Geometry random_3x3(Trial& trial) {
  Window window = square(3);
  if (trial.one_in(2)) {
    window.padding = {trial.size(0, 5), trial.size(0, 5), trial.size(0, 5), trial.size(0, 5)};
  }
  const std::size_t least = window.padding.top + window.padding.bottom >= 2 &&
                                    window.padding.left + window.padding.right >= 2
                                ? 1
                                : 3;
  const Size2 input{trial.size(least, 15), trial.size(least, 23)};
  const std::size_t inputs = trial.size(16, 50);
  Geometry geometry = conv(input, inputs, trial.size(1, 40), window);
  geometry.batch = trial.size(1, 3);
  return geometry;
}

// A 3x3 layer whose last channel has sum |w - zero point| = total, all on one side of the zero
// point. Its images are all lowest, all highest, and a random mix of the two.
Layer with_weight_total(Trial& trial, std::size_t total, int weight, int zero_point, Type x_type) {
  const auto step = static_cast<std::size_t>(std::abs(weight - zero_point));
  const int sign = weight > zero_point ? 1 : -1;
  Geometry geometry = conv({5, 6}, total / step / 9 + 1, 2, square(3));
  geometry.batch = 3;
  geometry.conv_layout = ConvLayout::ohwi;
  Layer layer{geometry, Array(x_type, geometry.x_shape()), Array(s8, {2 * geometry.depth()})};
  layer.weights.fill([&](std::size_t i) {
    const std::size_t taken = i < geometry.depth() ? i % 2 : std::min(step, total);
    if (i >= geometry.depth()) total -= taken;
    return zero_point + sign * static_cast<int>(taken);
  });
  const std::size_t image = 30 * geometry.input_channels;
  layer.x.fill([&](std::size_t i) {
    const bool high = i < 2 * image ? i >= image : trial.one_in(2);
    return high ? highest_code(x_type) : lowest_code(x_type);
  });
  layer.weight_quantization.zero_points = {zero_point};
  layer.input.zero_points = {trial.zero_point(x_type)};
  return layer;
}

// The algorithm is exact while 128 * sum |w - zero point| < bound.
void check_bound(Algorithm algorithm, std::size_t bound) {
  Trial trial(1);
  for (const auto& [weight, zero_point] :
       {std::pair{-128, 0}, std::pair{127, 0}, std::pair{127, -128}, std::pair{-128, 127}}) {
    SCOPED_TRACE(testing::Message() << "weight " << weight << ", zero point " << zero_point);
    Layer inside = with_weight_total(trial, bound / 128 - 1, weight, zero_point, trial.byte_type());
    inside.algorithm = algorithm;
    EXPECT_TRUE(matches_reference(inside));

    Layer beyond = with_weight_total(trial, bound / 128, weight, zero_point, trial.byte_type());
    beyond.pack_options.typical_input = {224, 224};
    EXPECT_TRUE(matches_reference(beyond));
    beyond.algorithm = algorithm;
    EXPECT_EQ(Prepared(beyond).status().code(), StatusCode::unsupported);
  }
}

TEST_P(Algorithms, EachCanBeForcedAndHasItsOwnName) {
  Trial trial(1);
  std::vector<std::string> names;
  for (const Algorithm algorithm : all_algorithms) {
    if (!has_algorithm(algorithm)) continue;
    const Layer layer = forced_layer(trial, geometry_for(algorithm, {8, 8}, 16), algorithm);
    ASSERT_TRUE(matches_reference(layer));
    const std::string name = Prepared(layer).weights().algorithm();
    EXPECT_EQ(std::count(names.begin(), names.end(), name), 0) << name;
    names.push_back(name);
  }
}

TEST_P(Algorithms, RefusedWhereTheyDoNotApply) {
  Trial trial(1);
  const auto code = [&](const Geometry& geometry, Algorithm algorithm) {
    return Prepared(forced_layer(trial, geometry, algorithm)).status().code();
  };
  EXPECT_EQ(code(conv({8, 8}, 4, 4, square(3), 2), Algorithm::depthwise_pairs),
            StatusCode::unsupported);
  EXPECT_EQ(code(dense(32, 64, 8), Algorithm::chains) == StatusCode::ok,
            has_algorithm(Algorithm::chains));
  for (const Algorithm algorithm : winograds) {
    for (const Window& window :
         {square(1), square(5), square(3, 2), Window{{3, 1}}, Window{{3, 3}, {1, 2}}}) {
      EXPECT_EQ(code(conv({8, 8}, 16, 16, window), algorithm), StatusCode::unsupported);
    }
  }
}

TEST_P(Algorithms, AllAgreeOn3x3) {
  for (const Algorithm algorithm : all_algorithms) {
    if (geometry_for(algorithm, {8, 8}, 16).groups != 1 || !has_algorithm(algorithm)) continue;
    if (algorithm == Algorithm::taps) continue;  // It takes only whole steps of inputs.
    run_trials(150, [&](Trial& trial) { check_geometry(trial, random_3x3(trial), algorithm); });
  }
}

TEST_P(Algorithms, TapsOnSmallImagesAndOthers) {
  if (!has_algorithm(Algorithm::taps)) GTEST_SKIP() << "this instruction set lacks it";
  run_trials(120, [](Trial& trial) {
    Window window{
        {trial.size(1, 5), trial.size(2, 5)}, {1, 1}, {trial.size(1, 3), trial.size(1, 3)}};
    const Size2 reach{(window.kernel.height - 1) * window.dilation.height,
                      (window.kernel.width - 1) * window.dilation.width};
    const Size2 before{trial.size(0, reach.height), trial.size(0, reach.width)};
    const std::size_t grown = trial.one_in(8) ? 1 : 0;
    window.padding = {before.height, before.width, reach.height - before.height + grown,
                      reach.width - before.width};
    Geometry geometry = conv({trial.size(1, 12), trial.size(1, 12)}, 16 * trial.size(1, 2),
                             trial.size(1, trial.pick<std::size_t>({20, 140})), window);
    geometry.batch = trial.size(1, 2);
    check_geometry(trial, geometry, Algorithm::taps);
  });
}

TEST_P(Algorithms, PackedBytesDoNotDependOnTheirAddress) {
  Trial trial(1);
  for (const Algorithm algorithm : all_algorithms) {
    if (!has_algorithm(algorithm)) continue;
    const Geometry geometry = geometry_for(algorithm, {8, 8}, 32);
    Array weights(s8, {geometry.output_channels * geometry.depth()});
    fill_normal(trial, weights, 10.0);
    const ConvDesc desc{geometry.output_channels, 32, geometry.window, {}, geometry.groups};
    struct alignas(64) Line {
      std::uint8_t bytes[64];
    };
    std::vector<Line> copies[2] = {std::vector<Line>(2048), std::vector<Line>(2048)};
    for (std::vector<Line>& lines : copies) {
      const PackOptions options{{lines.data(), lines.size() * sizeof(Line)}};
      ASSERT_TRUE(succeeded(
          lib::pack_conv_as(name_of(algorithm), weights.pointer(), desc, options).status()));
    }
    EXPECT_EQ(std::memcmp(copies[0].data(), copies[1].data(), 2048 * sizeof(Line)), 0)
        << name_of(algorithm);
  }
}

TEST_P(Algorithms, WinogradWithGroupsAndDilation) {
  for (const Algorithm algorithm : winograds) {
    run_trials(150, [&](Trial& trial) {
      const std::size_t groups = trial.pick<std::size_t>({1, 2, 3, 4, 8, 9});
      const std::size_t inputs = (15 / groups + trial.size(1, 18)) * groups;
      const std::size_t outputs = trial.one_in(2) ? inputs : groups * trial.size(1, 20);
      const Size2 dilation{trial.size(1, 4), trial.size(1, 4)};
      const Window window{{3, 3},
                          {1, 1},
                          dilation,
                          {dilation.height, trial.size(dilation.width, 6),
                           trial.size(dilation.height, 6), dilation.width}};
      Geometry geometry =
          conv({trial.size(1, 14), trial.size(1, 19)}, inputs, outputs, window, groups);
      geometry.batch = trial.size(1, 2);
      check_geometry(trial, geometry, algorithm);
    });
  }
}

TEST_P(Algorithms, AllAgreeOnDepthwise) {
  for (const Algorithm algorithm :
       {Algorithm::panels, Algorithm::depthwise_pairs, Algorithm::depthwise_quads}) {
    if (!has_algorithm(algorithm)) continue;
    run_trials(80, [&](Trial& trial) {
      const Size2 input{trial.size(1, 9), trial.size(1, 12)};
      const std::size_t channels = trial.size(1, 40);
      const std::size_t outputs = channels * trial.size(1, 2);
      Layer layer = forced_layer(
          trial, conv(input, channels, outputs, trial.window(input, 4), channels), algorithm);
      ASSERT_TRUE(matches_reference(layer));
    });
  }
}

TEST_P(Algorithms, WinogradOnShapesThatSpanManyBlocks) {
  for (const Algorithm algorithm : winograds) {
    for (const Geometry& geometry :
         {conv({13, 14}, 110, 300, square(3)), conv({61, 59}, 20, 36, square(3)),
          conv({3, 900}, 17, 17, square(3))}) {
      run_trials(2, [&](Trial& trial) { check_geometry(trial, geometry, algorithm); });
    }
    run_trials(2, [&](Trial& trial) {
      Layer deep = forced_layer(trial, conv({9, 9}, 1100, 37, square(3)), algorithm);
      fill_normal(trial, deep.weights, 20.0);
      deep.weight_quantization.zero_points = {middle_code(deep.weights.type())};
      ASSERT_TRUE(matches_reference(deep));
    });
  }
}

// The transforms add and subtract along rows and columns, so their largest values come from signs
// that are a row pattern times a column pattern. There is an image, and a filter, for each such
// pattern of signs.
TEST_P(Algorithms, WinogradTransformsHoldTheirLargestValues) {
  const auto high = [](std::size_t patterns, std::size_t side, std::size_t at) {
    return ((patterns >> at / side ^ patterns >> (side + at % side)) & 1) != 0;
  };
  Geometry geometry = conv({6, 6}, 16, 32, {{3, 3}});
  geometry.batch = 2048;
  Layer layer{geometry, Array(u8, geometry.x_shape()), Array(s8, {32 * geometry.depth()})};
  layer.x.fill([&](std::size_t i) { return high(i / 576, 6, i / 16 % 36) ? 255 : 0; });
  layer.weights.fill([&](std::size_t i) { return high(i / 144, 3, i % 9) ? 127 : -128; });
  for (const Algorithm algorithm : winograds) {
    for (const int zero_point : {0, -128, 127}) {
      layer.input.zero_points = {zero_point + 128};
      layer.weight_quantization.zero_points = {zero_point};
      layer.algorithm = algorithm;
      ASSERT_TRUE(matches_reference(layer));
    }
  }
}

TEST_P(Algorithms, Winograd4AtItsBound) { check_bound(Algorithm::winograd4, 1U << 25); }

TEST_P(Algorithms, Winograd2AtItsBound) { check_bound(Algorithm::winograd2, 1U << 29); }

TEST_P(Algorithms, CompactWeightsAreNoLargerThanTheDirectForm) {
  Trial trial(1);
  Layer layer = forced_layer(trial, conv({56, 56}, 64, 64, square(3)), Algorithm::panels);
  const std::size_t direct = Prepared(layer).weights().size_bytes();
  layer.algorithm = Algorithm::automatic;
  layer.pack_options = {{}, true, {56, 56}};
  const std::size_t compact = Prepared(layer).weights().size_bytes();
  EXPECT_GE(compact, layer.weights.buffer().size());
  EXPECT_LE(compact, direct);
}

}  // namespace
}  // namespace qk::test
