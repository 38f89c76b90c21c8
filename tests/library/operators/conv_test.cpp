#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Conv);

// The limits on channels are per group.
Geometry random_conv(Trial& trial, std::size_t groups, std::size_t most_inputs,
                     std::size_t most_outputs) {
  const Size2 input{trial.one_in(5) ? 1 : trial.size(1, 14), trial.size(1, 22)};
  const std::size_t inputs = groups * trial.size(1, most_inputs);
  const std::size_t outputs = groups * trial.size(1, most_outputs);
  const Window usual = trial.pick({square(1), square(1, 2), square(3), square(3, 2), square(5)});
  Geometry geometry =
      conv(input, inputs, outputs, trial.one_in(3) ? usual : trial.window(input, 5), groups);
  geometry.batch = trial.pick<std::size_t>({1, 1, 2, 3});
  return geometry;
}

TEST_P(Conv, WorkedStrideDilationAndPadding) {
  // 1 2 3
  // 4 5 6
  // 7 8 9
  Layer layer{conv({3, 3}, 1, 1, {{2, 2}}), array_of(u8, {1, 3, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9}),
              array_of(s8, {4}, {1, 10, 100, -1})};
  EXPECT_TRUE(gives(layer, {416, 526, 746, 856}));
  layer.geometry.window.dilation = {2, 2};
  EXPECT_TRUE(gives(layer, {722}));
  layer.geometry.window = {{2, 2}, {2, 2}, {1, 1}, {1, 0, 0, 1}};
  EXPECT_TRUE(gives(layer, {98, 300, 746, 906}));
}

TEST_P(Conv, WorkedWeightLayouts) {
  // Two taps of two channels. The inputs are powers of four, so each weight has its own place.
  Layer layer{conv({1, 2}, 2, 2, {{1, 2}}), array_of(u8, {1, 1, 2, 2}, {1, 4, 16, 64})};
  const auto in_base_four = [](int a, int b, int c, int d) {
    return a + 4.0 * b + 16 * c + 64 * d;
  };
  layer.weights = array_of(s8, {8}, {1, 2, 3, 4, 5, 6, 7, 8});
  layer.geometry.conv_layout = ConvLayout::oihw;
  EXPECT_TRUE(gives(layer, {in_base_four(1, 3, 2, 4), in_base_four(5, 7, 6, 8)}));
  layer.geometry.conv_layout = ConvLayout::ohwi;
  EXPECT_TRUE(gives(layer, {in_base_four(1, 2, 3, 4), in_base_four(5, 6, 7, 8)}));
  layer.geometry.conv_layout = ConvLayout::hwio;
  EXPECT_TRUE(gives(layer, {in_base_four(1, 3, 5, 7), in_base_four(2, 4, 6, 8)}));
  layer.geometry.conv_layout = ConvLayout::iohw;
  EXPECT_TRUE(gives(layer, {in_base_four(1, 5, 2, 6), in_base_four(3, 7, 4, 8)}));
}

TEST_P(Conv, WorkedGroupsAndMultiplier) {
  const Layer grouped{conv({1, 1}, 4, 2, {}, 2), array_of(u8, {1, 1, 1, 4}, {1, 10, 2, 20}),
                      array_of(s8, {4}, {1, 2, 3, 4})};
  EXPECT_TRUE(gives(grouped, {21, 86}));
  const Layer depthwise{conv({1, 1}, 2, 4, {}, 2), array_of(u8, {1, 1, 1, 2}, {1, 10}),
                        array_of(s8, {4}, {1, 2, 3, 4})};
  EXPECT_TRUE(gives(depthwise, {1, 2, 30, 40}));
}

TEST_P(Conv, WorkedDilatedDepthwiseOfOneColumn) {
  const Layer layer{conv({2, 3}, 1, 1, {{1, 2}, {1, 1}, {1, 2}}),
                    array_of(u8, {1, 2, 3, 1}, {1, 2, 3, 4, 5, 6}), array_of(s8, {2}, {10, 1})};
  EXPECT_TRUE(gives(layer, {13, 46}));
}

// An axis with one output lets rows or images be taken as one run of pixels.
TEST_P(Conv, RandomWindowsThatBarelyFit) {
  run_trials(600, [](Trial& trial) {
    const Size2 input{trial.size(1, 4), trial.size(1, 4)};
    const std::size_t channels = trial.pick<std::size_t>({1, 3, 16, 20});
    Window window = trial.window(input, 3);
    if (window.pad_mode != PadMode::given) window.dilation = {trial.size(1, 4), trial.size(1, 4)};
    Geometry geometry = conv(input, channels, channels, window, trial.one_in(2) ? 1 : channels);
    geometry.batch = trial.size(1, 4);
    check_geometry(trial, geometry);
  });
}

// The stride times the window's step is just below 2^64, and UBSan sees a pointer that it moves.
TEST_P(Conv, HugeStrideOfASinglePixel) {
  Trial trial(1);
  for (const std::size_t groups : {1, 2, 16}) {
    for (const Window& window :
         {Window{{1, 1}, {1, 256}}, Window{{3, 3}, {1, 1}, {1, 256}, {1, 256, 1, 256}}}) {
      Layer layer = forced_layer(trial, conv({2, 1}, 16, 16, window, groups), Algorithm::automatic);
      layer.x = Array(layer.x.type(), {1, 2, 1, 16}, {32, 16, detail::too_large - 1, 1});
      layer.x.fill([&](std::size_t) { return trial.integer(0, 127); });
      EXPECT_TRUE(matches_reference(layer));
    }
  }
}

TEST_P(Conv, RandomGeometries) {
  run_trials(500, [](Trial& trial) { check_geometry(trial, random_conv(trial, 1, 40, 40)); });
}

TEST_P(Conv, RandomFewChannels) {
  run_trials(300, [](Trial& trial) { check_geometry(trial, random_conv(trial, 1, 4, 70)); });
}

TEST_P(Conv, RandomGroups) {
  run_trials(300, [](Trial& trial) {
    check_geometry(trial, random_conv(trial, trial.size(2, 8), 9, 18));
  });
}

TEST_P(Conv, RandomDepthwise) {
  run_trials(400, [](Trial& trial) {
    check_geometry(trial, random_conv(trial, trial.size(1, 70), 1, 1));
  });
}

TEST_P(Conv, RandomDepthwiseWithMultiplier) {
  run_trials(200, [](Trial& trial) {
    check_geometry(trial, random_conv(trial, trial.size(1, 24), 1, 5));
  });
}

TEST_P(Conv, EveryChannelTail) {
  run_sizes(tail_sizes(35, 128), [](Trial& trial, std::size_t channels) {
    for (const Window& window : {square(1), square(3), square(3, 2)}) {
      check_geometry(trial, conv({4, 5}, channels, 9, window));
      check_geometry(trial, conv({4, 5}, 9, channels, window));
      check_geometry(trial, conv({4, 5}, channels, channels, window, channels));
    }
  });
}

TEST_P(Conv, EveryWidthTail) {
  run_sizes(tail_sizes(35, 128), [](Trial& trial, std::size_t width) {
    for (const Window& window : {square(3), square(3, 2), square(5), square(5, 2)}) {
      check_geometry(trial, conv({trial.size(1, 6), width}, 3, 17, window));
      check_geometry(trial, conv({trial.size(1, 6), width}, 24, 24, window, 24));
    }
  });
}

TEST_P(Conv, ShapesThatSpanManyBlocks) {
  const Window long_signal{{1, 31}, {1, 1}, {1, 2}, {0, 30, 0, 30}};
  const Window dilated{{3, 3}, {1, 1}, {6, 6}, {6, 6, 6, 6}};
  for (const Geometry& geometry : {
           conv({9, 9}, 515, 131, square(3)),
           conv({30, 29}, 64, 72, square(3)),
           conv({5, 700}, 17, 20, square(3)),
           conv({400, 3}, 17, 20, square(3)),
           conv({15, 15}, 260, 70, square(3, 2)),
           conv({7, 7}, 2050, 270, square(1)),
           conv({57, 56}, 24, 100, square(1)),
           conv({28, 27}, 130, 140, square(1, 2)),
           conv({100, 131}, 3, 33, square(7, 2)),
           conv({64, 64}, 3, 100, {{16, 16}, {16, 16}}),
           conv({1, 3000}, 12, 20, long_signal),
           conv({1, 3000}, 20, 20, long_signal, 20),
           conv({20, 20}, 128, 128, dilated, 32),
           conv({8, 7}, 1203, 1203, square(5), 1203),
           conv({33, 300}, 35, 35, square(3), 35),
           conv({57, 57}, 96, 96, square(3, 2), 96),
           conv({12, 100}, 64, 128, square(3), 64),
           conv({20, 20}, 19, 19, square(31), 19),
       }) {
    run_trials(2, [&](Trial& trial) { check_geometry(trial, geometry); });
  }
}

TEST_P(Conv, ReportsItsOutputSize) {
  run_trials(200, [](Trial& trial) {
    const Layer layer = summing_layer(trial, random_conv(trial, 1, 2, 2));
    const Result<Size2> size = conv_output_size(Prepared(layer).weights(), layer.geometry.input);
    ASSERT_TRUE(succeeded(size.status()));
    EXPECT_EQ(size->height, layer.geometry.y_shape()[1]);
    EXPECT_EQ(size->width, layer.geometry.y_shape()[2]);
  });
}

TEST_P(Conv, WorkspaceDoesNotGrowWithTheBatch) {
  Trial trial(1);
  for (const Geometry& geometry :
       {conv({56, 56}, 64, 64, square(3)), conv({56, 56}, 64, 64, square(3, 2)),
        conv({56, 56}, 64, 64, square(1)), conv({56, 56}, 64, 64, square(3), 64)}) {
    const Layer layer = summing_layer(trial, geometry);
    const Prepared prepared(layer);
    const auto size = [&](std::size_t batch) {
      const auto answer = lib::conv_workspace_size(prepared.weights(), batch, geometry.input);
      EXPECT_TRUE(succeeded(answer.status()));
      return *answer;
    };
    EXPECT_LE(size(1000), size(1)) << describe(layer);
  }
}

}  // namespace
}  // namespace qk::test
