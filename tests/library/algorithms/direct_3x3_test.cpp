// The algorithm for depthwise and narrow 3x3 convolutions, on the instruction sets that have it.
#include <vector>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

class Direct3x3 : public OnEachIsa {};

std::vector<Isa> isas_that_have_it() {
  std::vector<Isa> isas;
  for (const Isa isa : available_isas()) {
    if (has_algorithm(Algorithm::direct3x3, isa)) isas.push_back(isa);
  }
  return isas;
}
INSTANTIATE_TEST_SUITE_P(, Direct3x3, testing::ValuesIn(isas_that_have_it()),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Direct3x3);

Geometry random_geometry(Trial& trial) {
  const Size2 input{trial.size(1, 9), trial.size(1, 12)};
  Window window = square(3, trial.size(1, 2));
  if (trial.one_in(2)) {
    window.stride = {trial.size(1, 4), trial.size(1, 2)};
    window.dilation = {trial.size(1, 3), trial.size(1, 3)};
    const Size2 least = window.dilation;
    window.padding = {trial.size(least.height, 8), trial.size(least.width, 8),
                      trial.size(least.height, 8), trial.size(least.width, 8)};
  } else if (input.height >= 3 && input.width >= 3 && trial.one_in(2)) {
    window.padding = {0, 0, trial.size(0, 1), trial.size(0, 1)};
  }
  const auto group = trial.pick<std::size_t>({1, 1, 1, 2, 4, 8, 8});
  // Sets with masks take any number of channels, and the others whole panels.
  const bool masks = active_isa() == Isa::avx512_vnni || active_isa() == Isa::amx;
  const std::size_t unit = masks && trial.one_in(2) ? group : 16;
  const std::size_t channels = unit * trial.size(1, 144 / unit);
  Geometry geometry = conv(input, channels, channels, window, channels / group);
  geometry.batch = trial.size(1, 2);
  return geometry;
}

TEST_P(Direct3x3, RandomGeometries) {
  run_trials(200, [](Trial& trial) {
    check_geometry(trial, random_geometry(trial), Algorithm::direct3x3);
  });
}

TEST_P(Direct3x3, WithTheStageInRegisters) {
  run_trials(200, [](Trial& trial) {
    Layer layer = forced_layer(trial, random_geometry(trial), Algorithm::direct3x3);
    const Type y_type = trial.byte_type();
    add_stage(trial, layer, y_type, with_int32_bias | with_activation | with_channel_input,
              trial.pick({Scales::ordinary, Scales::ties}));
    ASSERT_TRUE(matches_reference(layer));
  });
}

TEST_P(Direct3x3, ShapesThatSpanManyAreas) {
  for (const Geometry& geometry :
       {conv({5, 270}, 80, 80, square(3), 80), conv({70, 31}, 48, 48, square(3, 2), 48),
        conv({30, 41}, 32, 32, square(3), 4), conv({4, 530}, 16, 16, square(3, 2), 4)}) {
    run_trials(2, [&](Trial& trial) { check_geometry(trial, geometry, Algorithm::direct3x3); });
  }
}

TEST_P(Direct3x3, ChosenUnlessTheWeightsHaveZeroPoints) {
  Trial trial(1);
  for (const std::size_t groups : {8, 16, 32, 64}) {
    Layer layer =
        forced_layer(trial, conv({9, 9}, 64, 64, square(3), groups), Algorithm::direct3x3);
    layer.algorithm = Algorithm::automatic;
    EXPECT_STREQ(Prepared(layer).weights().algorithm(), "direct3x3");

    layer.weight_quantization.zero_points = {highest_code(layer.weights.type())};
    EXPECT_TRUE(matches_reference(layer));
    layer.algorithm = Algorithm::direct3x3;
    EXPECT_EQ(Prepared(layer).status().code(), StatusCode::unsupported);
  }
}

TEST_P(Direct3x3, RefusedWhereItDoesNotApply) {
  Trial trial(1);
  for (const Geometry& geometry :
       {conv({8, 8}, 16, 16, square(5), 16), conv({8, 8}, 16, 16, square(3, 3), 16),
        conv({8, 8}, 16, 32, square(3), 16), conv({8, 8}, 32, 16, square(3), 4),
        conv({8, 8}, 48, 48, square(3), 16), conv({8, 8}, 64, 64, square(3), 4)}) {
    EXPECT_EQ(Prepared(forced_layer(trial, geometry, Algorithm::direct3x3)).status().code(),
              StatusCode::unsupported);
  }
}

}  // namespace
}  // namespace qk::test
