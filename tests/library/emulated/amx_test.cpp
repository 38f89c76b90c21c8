#include "emulated/tile_unit.hpp"
#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

// Returns how many tile instructions the layer took.
std::size_t tile_products_of(const Geometry& geometry) {
  Trial trial(1);
  const std::size_t before = emulated::tile_products_so_far();
  EXPECT_TRUE(matches_reference(summing_layer(trial, geometry)));
  EXPECT_FALSE(emulated::tiles_are_configured());
  return emulated::tile_products_so_far() - before;
}

TEST(Amx, MultipliesWholeTilesAndReleasesThem) {
  ASSERT_TRUE(succeeded(set_max_isa(Isa::amx)));
  EXPECT_EQ(tile_products_of(dense(32, 128, 48)), 2U * 2U * 3U);
  EXPECT_GT(tile_products_of(conv({9, 9}, 32, 32, square(3))), 0U);
}

TEST(Amx, LeavesFewRowsAndShallowLayersToVnni) {
  ASSERT_TRUE(succeeded(set_max_isa(Isa::amx)));
  EXPECT_EQ(tile_products_of(dense(1, 128, 48)), 0U);
  EXPECT_EQ(tile_products_of(dense(32, 16, 48)), 0U);
}

// Runs with QK_TEST_REFUSE_AMX set.
TEST(AmxRefused, FallsBackAndPrintsNothing) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const Status status = set_max_isa(Isa::amx);
  const std::size_t products = tile_products_of(dense(32, 128, 48));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  EXPECT_TRUE(succeeded(status));
  EXPECT_EQ(products, 0U);
  EXPECT_EQ(active_isa(), Isa::avx512_vnni);
  EXPECT_FALSE(isa_available(Isa::amx));
}

}  // namespace
}  // namespace qk::test
