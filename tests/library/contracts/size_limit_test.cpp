// Sizes that real models have are taken, and sizes that wrap around are refused, whether size_t has
// 32 bits or 64. Size queries and refusals touch no data, so none of this needs the memory.
#include <cstdint>

#include "support/lib.hpp"
#include "support/lib_blocks.hpp"
#include "support/refusal.hpp"

namespace qk::test {
namespace {

TEST(SizeLimits, LargeLayersFit) {
  for (const DenseDesc& desc : {DenseDesc{4096, 4096}, {14336, 4096}, {262144, 640}}) {
    const Result<std::size_t> size = lib::packed_dense_size(desc);
    ASSERT_TRUE(succeeded(size.status())) << desc.output_channels;
    EXPECT_GT(*size, desc.output_channels * desc.input_channels);
    EXPECT_LT(*size, 4 * desc.output_channels * desc.input_channels);
  }
}

TEST(SizeLimits, ALayerThatWrapsIsRefused) {
  constexpr std::size_t root = std::size_t{1} << 4 * sizeof(std::size_t);
  EXPECT_TRUE(
      invalid(lib::packed_dense_size(DenseDesc{root, root}).status(), "weights", "overflows"));
}

TEST(SizeLimits, AWindowThatWrapsIsRefused) {
  constexpr std::size_t root = std::size_t{1} << 4 * sizeof(std::size_t);
  for (const Window& window : {Window{{root, root}}, Window{{1, 1}, {root, root}},
                               Window{{1, root + 1}, {1, 1}, {1, root}}}) {
    EXPECT_TRUE(invalid(lib::packed_conv_size({1, 1, window}).status(), "window", "overflow"));
  }
}

// It gets as far as counting the bytes.
TEST(SizeLimits, LargeBlockArraysFit) {
  const std::uint8_t codes[1] = {};
  const float scales[1] = {};
  const BlockDesc desc{
      14336, 4096, 32, {codes, 1, BlockElement::uint4}, {scales, 4, BlockElement::float32}};
  EXPECT_TRUE(invalid(lib::pack(desc, {}).status(), "codes", "the shape needs 29360128"));
}

TEST(SizeLimits, StridesThatWrapAreRefused) {
  constexpr std::size_t quarter = SIZE_MAX / 4 + 1;
  const float reals[16] = {};
  const std::uint8_t codes[16] = {};
  std::uint8_t y[16];
  // Its bytes wrap around to 0.
  EXPECT_TRUE(invalid(lib::quantize({reals, {2}, {quarter}}, {y, {2}}, {}), "x", "overflows"));
  // So does their sum.
  const Dims shape{2, 2, 2, 2};
  EXPECT_TRUE(
      invalid(lib::requantize({codes, shape, {quarter, quarter, quarter, quarter}}, {y, shape}, {}),
              "x", "overflows"));
}

}  // namespace
}  // namespace qk::test
