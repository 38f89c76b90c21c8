// Into how many tasks typical layers are cut, so that none leaves most workers idle.
#include <algorithm>

#include "qk/core/parallel.hpp"
#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Split);

// The tasks of each parallel loop of a call. They are only counted; thread_test.cpp runs them.
Shape tasks_of(const Geometry& geometry, Algorithm algorithm, std::size_t workers) {
  Layer layer{geometry,
              Array(u8, {1, geometry.input.height, geometry.input.width, geometry.input_channels}),
              Array(s8, {geometry.output_channels * geometry.depth()})};
  std::fill_n(layer.weights.buffer().data(), layer.weights.buffer().size(), 1);
  layer.algorithm = algorithm;
  layer.callers_memory = false;
  Shape loops;
  const auto count = [](void* host, std::size_t tasks, Task /*task*/) {
    static_cast<Shape*>(host)->push_back(tasks);
  };
  EXPECT_TRUE(succeeded(Prepared(layer).run(make_output(layer), {{workers, count, &loops}})));
  return loops;
}

TEST_P(Split, ResNetLayersHaveTasksForMostOf64Workers) {
  for (const Algorithm algorithm : {Algorithm::panels, Algorithm::chains, Algorithm::taps,
                                    Algorithm::winograd2, Algorithm::winograd4}) {
    for (std::size_t side = 56; side >= 7 && has_algorithm(algorithm); side /= 2) {
      const std::size_t channels = 3584 / side;
      const Shape loops =
          tasks_of(conv({side, side}, channels, channels, square(3)), algorithm, 64);
      ASSERT_EQ(loops.size(), 1U);
      EXPECT_GE(loops[0], 56U) << name_of(algorithm) << " at " << side;
    }
  }
}

// A strip and a half would give one worker twice the other's columns.
TEST(SplitGrid, CutsRowsWhereColumnsShareOutUnevenly) {
  const auto grid_for = [](std::size_t columns) {
    return detail::split_grid({/*rows=*/25, /*most_rows=*/25, columns, /*panel_columns=*/64,
                               /*row_setup=*/4, /*column_setup=*/1},
                              /*panels=*/2, /*workers=*/2);
  };
  EXPECT_EQ(grid_for(128).column_parts, 2U);
  EXPECT_EQ(grid_for(96).column_parts, 1U);
  EXPECT_EQ(grid_for(96).row_parts, 2U);
}

TEST_P(Split, ManySmallPhasesAreTheTasks) {
  for (const std::size_t workers : {16, 64, 128}) {
    EXPECT_EQ(
        tasks_of(transposed({28, 28}, 21, 21, {{16, 16}, {8, 8}}), Algorithm::automatic, workers),
        Shape{64});
  }
}

TEST_P(Split, FewLargePhasesAreEachSplit) {
  const Shape loops =
      tasks_of(transposed({112, 112}, 64, 64, {{4, 4}, {2, 2}}, 64), Algorithm::automatic, 16);
  ASSERT_EQ(loops.size(), 4U);
  for (const std::size_t tasks : loops) EXPECT_GE(tasks, 16U);
}

TEST_P(Split, ANarrowDepthwiseLayerIsCutIntoAreas) {
  EXPECT_EQ(tasks_of(conv({112, 112}, 32, 32, square(3), 32), Algorithm::automatic, 8), Shape{32});
}

}  // namespace
}  // namespace qk::test
