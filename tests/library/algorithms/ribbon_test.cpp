// The algorithms for depthwise convolutions and narrow groups.
#include <algorithm>
#include <utility>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Ribbons);

Algorithm ribbons_for(Trial& trial, const Geometry& geometry) {
  const bool quads = has_algorithm(Algorithm::depthwise_quads) && !trial.one_in(4);
  if (geometry.groups == geometry.input_channels)
    return quads ? Algorithm::depthwise_quads : Algorithm::depthwise_pairs;
  const std::size_t outputs = geometry.output_channels / geometry.groups;
  if (outputs % 3 == 0 && outputs % 4 != 0 && !trial.one_in(3))
    return quads ? Algorithm::quads_in_threes : Algorithm::pairs_in_threes;
  return quads ? Algorithm::grouped_quads : Algorithm::grouped_pairs;
}

Geometry random_ribbon_geometry(Trial& trial) {
  const Size2 input{trial.size(1, 7), trial.size(1, 12)};
  Window window = trial.one_in(3) ? trial.window(input, 4) : square(3, trial.size(1, 2));
  if (trial.one_in(4)) {
    const Size2 dilation{trial.size(1, 3), trial.size(1, 3)};
    window = {{3, 3},
              {trial.size(1, 4), trial.size(1, 4)},
              dilation,
              {trial.size(dilation.height, 5), trial.size(dilation.width, 5),
               trial.size(dilation.height, 5), trial.size(dilation.width, 5)}};
  }
  const std::size_t inputs = trial.one_in(2) ? 1 : trial.size(2, trial.one_in(8) ? 20 : 8);
  const std::size_t outputs = trial.one_in(3) ? trial.size(1, 9) : inputs;
  const std::size_t groups = trial.size(1, (trial.one_in(5) ? 300 : 80) / outputs);
  Geometry geometry = conv(input, groups * inputs, groups * outputs, window, groups);
  geometry.batch = trial.size(1, 2);
  return geometry;
}

TEST_P(Ribbons, RandomGeometries) {
  run_trials(250, [](Trial& trial) {
    const Geometry geometry = random_ribbon_geometry(trial);
    check_geometry(trial, geometry, ribbons_for(trial, geometry));
  });
}

TEST_P(Ribbons, WithTheStageInRegisters) {
  run_trials(200, [](Trial& trial) {
    const Geometry geometry = random_ribbon_geometry(trial);
    Layer layer = forced_layer(trial, geometry, ribbons_for(trial, geometry));
    const Type y_type = trial.byte_type();
    add_stage(trial, layer, y_type, with_int32_bias | with_activation | with_channel_input,
              trial.pick({Scales::ordinary, Scales::ties}));
    ASSERT_TRUE(matches_reference(layer));
  });
}

// The registers take multipliers below a half, and those of 0.
TEST_P(Ribbons, WithAFixedPointStageInRegisters) {
  run_fixed_point_trials(16, [](Trial& trial, Rounding rounding) {
    const Geometry geometry = random_ribbon_geometry(trial);
    Layer layer = forced_layer(trial, geometry, ribbons_for(trial, geometry));
    add_stage(trial, layer, trial.byte_type(), with_int32_bias | with_activation, Scales::ordinary);
    Multipliers given;
    for (std::size_t channel = 0; channel < geometry.output_channels; ++channel) {
      given.multipliers.push_back(trial.one_in(5) ? 0 : trial.integer(1 << 30, INT32_MAX));
      given.shifts.push_back(trial.one_in(8) ? trial.integer(-4, -1) : trial.integer(-11, -7));
    }
    const ChannelFixedPoint view = given.view();
    layer.multipliers = &view;
    layer.rounding = rounding;
    ASSERT_TRUE(matches_reference(layer));
  });
}

// Blocks read x in place, unless two rows are padding, or a last ribbon would leave the tensor.
TEST_P(Ribbons, DepthwiseWindowsOf3x3InBlocks) {
  run_trials(120, [](Trial& trial) {
    const Size2 dilation =
        trial.one_in(3) ? Size2{trial.size(1, 3), trial.size(1, 3)} : Size2{1, 1};
    const Window window{{3, 3},
                        {trial.size(1, 2), trial.size(1, 3)},
                        dilation,
                        {trial.size(0, dilation.height + 1), trial.size(0, 3),
                         trial.size(0, dilation.height + 1), trial.size(0, 3)}};
    const auto fitting = [&](std::size_t dilated, std::size_t padding, std::size_t more) {
      return 2 * dilated + 1 - std::min(padding, 2 * dilated) + trial.size(0, more);
    };
    const Size2 input{fitting(dilation.height, window.padding.top + window.padding.bottom,
                              trial.one_in(10) ? 60 : 4),
                      fitting(dilation.width, window.padding.left + window.padding.right, 4)};
    const auto channels = trial.pick<std::size_t>({48, 63, 64, 112, 127, 144, 257});
    Geometry geometry = conv(input, channels, channels, window, channels);
    geometry.batch = trial.size(1, 2);
    Layer layer = forced_layer(trial, geometry, ribbons_for(trial, geometry));
    if (!trial.one_in(4)) {
      const Type y_type = trial.byte_type();
      add_stage(trial, layer, y_type, with_int32_bias | with_activation | with_channel_input,
                Scales::ordinary);
    }
    ASSERT_TRUE(matches_reference(layer));
  });
}

// Groups of 8 and 16 shuffle their cells in the kernel, and smaller ones need not.
TEST_P(Ribbons, GroupsThatDivide16) {
  run_trials(40, [](Trial& trial) {
    const auto width = trial.pick<std::size_t>({2, 4, 8, 8, 16, 16});
    const std::size_t groups = trial.size(1, 160 / width);
    const Geometry geometry =
        conv({trial.size(1, 5), trial.size(1, 8)}, groups * width, groups * width,
             square(trial.pick<std::size_t>({1, 3}), trial.size(1, 2)), groups);
    Layer layer = forced_layer(trial, geometry, ribbons_for(trial, geometry));
    if (trial.one_in(2)) add_random_stage(trial, layer);
    ASSERT_TRUE(matches_reference(layer));
  });
}

// Quads slide these down the image, at any horizontal stride.
TEST_P(Ribbons, DepthwiseWindowsOf5x5And7x7) {
  run_trials(50, [](Trial& trial) {
    const Size2 input{trial.size(1, trial.one_in(4) ? 34 : 8), trial.size(1, 9)};
    const Size2 dilation{trial.size(1, 2), trial.size(1, 2)};
    const std::size_t half = trial.size(2, 3);
    const Window window{{2 * half + 1, 2 * half + 1},
                        {1, trial.size(1, 3)},
                        dilation,
                        {half * dilation.height, half * dilation.width,
                         half * dilation.height + trial.size(0, 1), half * dilation.width}};
    const std::size_t groups = trial.size(1, trial.one_in(4) ? 130 : 70);
    const Geometry geometry = conv(input, groups, groups * trial.size(1, 2), window, groups);
    const Algorithm algorithm = ribbons_for(trial, geometry);
    if (trial.one_in(2)) return check_geometry(trial, geometry, algorithm);
    Layer layer = forced_layer(trial, geometry, algorithm);
    const Type y_type = trial.byte_type();
    add_stage(trial, layer, y_type, with_int32_bias | with_activation, Scales::ordinary);
    ASSERT_TRUE(matches_reference(layer));
  });
}

// Wide groups take several shuffles for a register, and a block may begin inside a group.
TEST_P(Ribbons, GroupsInThrees) {
  run_trials(60, [](Trial& trial) {
    const Size2 input{trial.size(1, 5), trial.size(1, 9)};
    const auto outputs = trial.pick<std::size_t>({3, 3, 6, 9, 15, 18, 63});
    const std::size_t inputs = trial.one_in(2) ? outputs : trial.size(2, 21);
    const std::size_t groups = trial.size(1, 150 / outputs);
    const Geometry geometry = conv(input, groups * inputs, groups * outputs,
                                   square(outputs > 9 ? 1 : 3, trial.size(1, 2)), groups);
    const bool quads = has_algorithm(Algorithm::quads_in_threes) && !trial.one_in(4);
    const Algorithm algorithm = quads ? Algorithm::quads_in_threes : Algorithm::pairs_in_threes;
    if (trial.one_in(2)) return check_geometry(trial, geometry, algorithm);
    Layer layer = forced_layer(trial, geometry, algorithm);
    const Type y_type = trial.byte_type();
    add_stage(trial, layer, y_type, with_int32_bias | with_activation, Scales::ordinary);
    ASSERT_TRUE(matches_reference(layer));
  });
}

TEST_P(Ribbons, ShapesThatSpanManyAreas) {
  for (const Geometry& geometry :
       {conv({5, 270}, 80, 80, square(3), 80), conv({70, 31}, 48, 48, square(3, 2), 48),
        conv({30, 41}, 32, 32, square(3), 4), conv({4, 530}, 18, 18, square(3, 2), 6),
        conv({40, 900}, 1, 1, square(3), 1), conv({12, 13}, 201, 201, square(9), 201),
        conv({3, 3}, 128, 128, square(3), 2)}) {
    run_trials(
        2, [&](Trial& trial) { check_geometry(trial, geometry, ribbons_for(trial, geometry)); });
  }
}

// Weights of one sign, on the largest inputs, take each digit's sum to the end of 16 bits.
TEST_P(Ribbons, LargeWindowsOfEqualWeights) {
  Trial trial(1);
  for (const auto& [code, zero_point] :
       {std::pair{127, -128}, {-128, 127}, {-128, 0}, {119, 0}, {-8, 0}}) {
    for (const Size2 kernel : {Size2{4, 4}, Size2{1, 17}, Size2{9, 9}}) {
      Layer layer = summing_layer(trial, conv({9, 18}, 3, 3, {kernel}, 3));
      layer.algorithm = Algorithm::depthwise_pairs;
      layer.weights = array_of(s8, {3 * kernel.height * kernel.width}, {static_cast<double>(code)});
      layer.weight_quantization.zero_points = {zero_point};
      layer.x.fill([&](std::size_t) { return highest_code(layer.x.type()); });
      ASSERT_TRUE(matches_reference(layer));
    }
  }
}

// Its one column of outputs is a phase of a dilation, whose step must not be taken between rows.
TEST_P(Ribbons, AFusedImageOfOneDilatedColumn) {
  Trial trial(1);
  Layer layer = forced_layer(trial, conv({6, 5}, 16, 16, {{3, 3}, {1, 1}, {1, 2}}, 16),
                             Algorithm::depthwise_pairs);
  add_stage(trial, layer, u8, with_residual_in_place, Scales::ordinary);
  layer.y_strides = Strides::packed;
  EXPECT_TRUE(matches_reference(layer));
}

TEST_P(Ribbons, QuadsLeaveWeightsWithZeroPointsToPairs) {
  Trial trial(1);
  for (const Algorithm algorithm :
       {Algorithm::depthwise_quads, Algorithm::grouped_quads, Algorithm::quads_in_threes}) {
    Layer layer = forced_layer(trial, geometry_for(algorithm, {9, 9}, 64), algorithm);
    layer.weight_quantization.zero_points = {highest_code(layer.weights.type())};
    EXPECT_EQ(Prepared(layer).status().code(), StatusCode::unsupported);
    layer.algorithm = Algorithm::automatic;
    EXPECT_TRUE(matches_reference(layer));
  }
}

}  // namespace
}  // namespace qk::test
