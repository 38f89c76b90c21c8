#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Dense);

TEST_P(Dense, WorkedSumsInBothLayouts) {
  Layer layer{dense(2, 3, 2), array_of(u8, {2, 3}, {11, 12, 13, 9, 10, 20}),
              array_of(s8, {6}, {1, 2, 3, 4, 5, 6})};
  layer.input.zero_points = {10};
  layer.weight_quantization.zero_points = {0, 1};
  EXPECT_TRUE(gives(layer, {14, 26, 29, 47}));
  layer.geometry.dense_layout = DenseLayout::kn;
  EXPECT_TRUE(gives(layer, {22, 22, 49, 49}));
}

TEST_P(Dense, EveryTileTailInEveryTypeMix) {
  for (const Type x_type : byte_types) {
    for (const Type weight_type : byte_types) {
      run_sizes(tail_sizes(17, 64), [&](Trial& trial, std::size_t rows) {
        for (const std::size_t channels : {1, 2, 3, 7, 8, 9, 15, 16, 17, 24, 33}) {
          Layer layer =
              summing_layer(trial, dense(rows, trial.size(1, 40), channels), x_type, weight_type);
          ASSERT_TRUE(matches_reference(layer));
          add_stage(trial, layer, trial.byte_type(), with_int32_bias | with_activation,
                    trial.scale_kind());
          ASSERT_TRUE(matches_reference(layer));
        }
      });
    }
  }
}

TEST_P(Dense, EveryDepthTail) {
  run_sizes(tail_sizes(70, 4096), [](Trial& trial, std::size_t depth) {
    for (const std::size_t rows : {1, 3, 35}) {
      ASSERT_TRUE(matches_reference(summing_layer(trial, dense(rows, depth, trial.size(1, 40)))));
    }
  });
}

TEST_P(Dense, EveryChannelTail) {
  run_sizes(tail_sizes(70, 1024), [](Trial& trial, std::size_t channels) {
    for (const std::size_t rows : {1, 2, 34}) {
      ASSERT_TRUE(matches_reference(random_layer(trial, dense(rows, trial.size(1, 70), channels))));
    }
  });
}

TEST_P(Dense, RandomShapes) {
  run_trials(600, [](Trial& trial) {
    const Shape sizes{trial.size(1, 80), trial.size(1, 200), trial.size(1, 80)};
    ASSERT_TRUE(matches_reference(random_layer(trial, dense(sizes[0], sizes[1], sizes[2]))));
  });
}

TEST_P(Dense, ShapesThatSpanManyBlocks) {
  for (const Geometry& geometry :
       {dense(1, 4099, 517), dense(3, 9001, 130), dense(301, 2500, 70), dense(263, 770, 389),
        dense(1100, 67, 131), dense(37, 130, 2100), dense(70, 20011, 19)}) {
    run_trials(3, [&](Trial& trial) { check_geometry(trial, geometry); });
  }
}

TEST_P(Dense, WritesBesideItsInputInOneBuffer) {
  Trial trial(1);
  const Layer layer{dense(9, 20, 13), trial.array(u8, {9, 20}), trial.array(s8, {260}), u8};
  Array both(u8, {9, 33});
  const Values inputs = layer.x.values();
  both.fill([&](std::size_t i) { return i % 33 < 20 ? inputs[i / 33 * 20 + i % 33] : 0.0; });
  std::uint8_t* start = both.buffer().data();

  const auto weights = lib::pack_dense(layer.weights.pointer(), {13, 20});
  const auto stage = lib::output_stage(u8, *weights, Quantization{1.0F, 128}, {512.0F, 128});
  ASSERT_TRUE(
      succeeded(lib::qdense({start, 9, 20, 33}, *weights, *stage, {start + 20, 9, 13, 33})));

  const Array apart(u8, {9, 13});
  ASSERT_TRUE(succeeded(lib::qdense(layer.x.matrix(), *weights, *stage, apart.matrix())));
  const Values outputs = apart.values();
  const Values found = both.values();
  for (std::size_t i = 0; i < found.size(); ++i) {
    const std::size_t row = i / 33;
    const std::size_t column = i % 33;
    ASSERT_EQ(found[i], column < 20 ? inputs[row * 20 + column] : outputs[row * 13 + column - 20]);
  }
}

}  // namespace
}  // namespace qk::test
