#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(ConvTranspose);

Geometry random_transposed(Trial& trial) {
  const auto groups = trial.pick<std::size_t>({1, 1, 1, 2, 3, 17});
  const Size2 input{trial.size(1, 7), trial.size(1, 12)};
  const std::size_t most = groups > 3 ? 2 : 24;
  const std::size_t inputs = groups * trial.size(1, most);
  Geometry geometry = transposed(input, inputs, groups * trial.size(1, most), {}, groups);
  geometry.batch = trial.size(1, 2);

  Window& window = geometry.window;
  window.kernel = {trial.size(1, 5), trial.size(1, 5)};
  window.stride = {trial.size(1, 4), trial.size(1, 4)};
  if (trial.one_in(3)) window.dilation = {trial.size(1, 3), trial.size(1, 3)};
  geometry.output_padding = {trial.size(0, window.stride.height - 1),
                             trial.size(0, window.stride.width - 1)};
  if (trial.one_in(4)) {
    window.pad_mode = trial.pick({PadMode::same_upper, PadMode::same_lower});
    return geometry;
  }
  const Shape uncropped = geometry.y_shape();
  const auto crop = [&](std::size_t length) {
    return trial.size(0, std::min<std::size_t>((length - 1) / 2, 6));
  };
  window.padding = {crop(uncropped[1]), crop(uncropped[2]), crop(uncropped[1]), crop(uncropped[2])};
  return geometry;
}

TEST_P(ConvTranspose, WorkedValues) {
  // Each input adds a scaled copy of the kernel, two places after the last.
  Layer layer{transposed({1, 2}, 1, 1, {{1, 3}, {1, 2}}), array_of(u8, {1, 1, 2, 1}, {6, 15}),
              array_of(s8, {3}, {1, 2, 3})};
  layer.input.zero_points = {5};
  Window& window = layer.geometry.window;
  EXPECT_TRUE(gives(layer, {1, 2, 13, 20, 30}));
  window.pad_mode = PadMode::same_upper;
  EXPECT_TRUE(gives(layer, {1, 2, 13, 20}));
  window.pad_mode = PadMode::same_lower;
  EXPECT_TRUE(gives(layer, {2, 13, 20, 30}));
  window = {{1, 3}, {1, 2}, {1, 1}, {0, 2, 0, 0}};
  layer.geometry.output_padding = {0, 1};
  EXPECT_TRUE(gives(layer, {13, 20, 30, 0}));
  window = {{1, 3}, {1, 2}, {1, 2}};
  EXPECT_TRUE(gives(layer, {1, 0, 12, 0, 23, 0, 30, 0}));
}

TEST_P(ConvTranspose, RandomGeometries) {
  run_trials(500, [](Trial& trial) { check_geometry(trial, random_transposed(trial)); });
}

TEST_P(ConvTranspose, ShapesThatSpanManyBlocks) {
  const Window doubling{{4, 4}, {2, 2}, {1, 1}, {1, 1, 1, 1}};
  for (const Geometry& geometry :
       {transposed({7, 7}, 520, 70, doubling), transposed({20, 150}, 19, 21, {{2, 2}, {2, 2}}),
        transposed({1, 500}, 33, 18, {{1, 16}, {1, 8}}), transposed({14, 14}, 40, 40, square(3)),
        transposed({15, 17}, 130, 130, doubling, 130)}) {
    run_trials(2, [&](Trial& trial) { check_geometry(trial, geometry); });
  }
}

TEST_P(ConvTranspose, ReportsItsOutputSize) {
  run_trials(100, [](Trial& trial) {
    const Layer layer = summing_layer(trial, random_transposed(trial));
    const Result<Size2> size = conv_output_size(Prepared(layer).weights(), layer.geometry.input);
    ASSERT_TRUE(succeeded(size.status()));
    EXPECT_EQ(size->height, layer.geometry.y_shape()[1]);
    EXPECT_EQ(size->width, layer.geometry.y_shape()[2]);
  });
}

// Searching for each phase's taps would take billions of steps here.
TEST(ConvTransposePhases, TheMostThatThereMayBe) {
  Trial trial(1);
  Layer layer = summing_layer(trial, transposed({1, 1}, 1, 1, {{1, 65536}, {1, 65536}}));
  layer.callers_memory = false;
  EXPECT_TRUE(matches_reference(layer));
}

}  // namespace
}  // namespace qk::test
