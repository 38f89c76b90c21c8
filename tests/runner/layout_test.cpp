// The loops that move bytes and apply per-channel terms, at sizes on both sides of their blocks.
#include <gtest/gtest.h>

#include "model.hpp"
#include "operators/operators.hpp"

namespace runner::test {
namespace {

TEST(Layout, FastCopyIsCopyForAnyTwoOrders) {
  for (const Shape& shape : {Shape{2, 17, 3}, Shape{4, 33, 9}, Shape{8, 1, 65}, Shape{16, 2, 49}}) {
    const Tensor data = random_integers(shape, 0, 255, u8, 1);
    Shape from_order = iota(3), to_order = iota(3);
    do {
      do {
        const Tensor whole = converted(data, u8, from_order);
        for (const Tensor& from : {whole, sliced(whole, 1, 0, 1)}) {
          // Into a slice, as Concat does, whose surroundings must stay as they are.
          const Tensor got = zeros(u8, {shape[0], shape[1], shape[2] + 1}, to_order);
          const Tensor wanted = zeros(u8, got.shape, to_order);
          fast_copy(sliced(got, 2, 1, shape[2]), from, {});
          copy(sliced(wanted, 2, 1, shape[2]), from);
          ASSERT_EQ(to_bytes(got), to_bytes(wanted)) << text(shape) << text(to_order);
        }
        const Tensor packed = zeros(u8, shape, to_order);
        fast_copy(packed, whole, {});
        ASSERT_EQ(to_bytes(packed), to_bytes(data)) << text(shape) << text(to_order);
      } while (std::next_permutation(to_order.begin(), to_order.end()));
    } while (std::next_permutation(from_order.begin(), from_order.end()));
  }
}

TEST(Layout, AChannelShuffleBetweenConvolutionsIsOneCopy) {
  for (const Index groups : {2, 3, 8}) {
    Model m;
    const auto convolve = [&](const Name& x) {
      return m.qdq(m.op("Conv", {x, m.random_weights({72, 72, 1, 1})}), {{0.5}});
    };
    Name x = convolve(m.qdq(m.input(random_integers({2, 72, 3, 2}, -9, 9, DType::f32, 1))));
    x = m.op("Reshape", {x, m.ints({2, groups, -1, 3, 2})});
    x = m.op("Transpose", {x}, {{"perm", Shape{0, 2, 1, 3, 4}}});
    x = m.op("Reshape", {x, m.ints({2, 72, 3, 2})});
    EXPECT_EQ(run_exact(m, {convolve(x)}).steps, "quantize qconv Copy qconv dequantize");
  }
}

TEST(Layout, PadWritesLongAndShortStretches) {
  for (const Index width : {3, 16, 57, 70}) {
    const Tensor data = random_integers({2, 2, width}, 0, 255, u8, 1);
    for (const bool edge : {false, true}) {
      Numbers wanted;
      for (Index i = 0; i < 6 * (width + 11); ++i) {
        const Index row = i / (width + 11) % 3 - 1, column = i % (width + 11) - 9;
        const Index at = (i / (width + 11) / 3 * 2 + std::max<Index>(row, 0)) * width +
                         std::clamp<Index>(column, 0, width - 1);
        const bool inside = row >= 0 && column >= 0 && column < width;
        wanted.push_back(edge || inside ? data.data<std::uint8_t>()[at] : 7);
      }
      Model m;
      const Name y = m.op("Pad", {m.input(data), m.ints({0, 1, 9, 0, 0, 2}), m.number(7, u8)},
                          {{"mode", std::string(edge ? "edge" : "constant")}});
      EXPECT_EQ(run(m, {y}).values(), wanted) << width;
    }
  }
}

TEST(Channelwise, GivesTheBytesOfALayersStage) {
  for (const Index channels : {3, 11, 64, 1030}) {
    for (const DType type : {u8, s8}) {
      Model m;
      const Name x = m.random_activation({1, channels, 3000 / channels}, {{0.1}, 100, type});
      const auto tail = [&](const Name& from) {
        const auto terms = [&](unsigned seed) {
          return m.op("Div", {m.constant(random_integers({channels, 1}, -9, 9, DType::f32, seed)),
                              m.number(6)});
        };
        const Name y =
            m.op("PRelu", {m.op("Add", {m.op("Mul", {from, terms(1)}), terms(2)}), terms(3)});
        return run(m, {m.q(m.op("Clip", {y, m.number(-7.3), m.number(9)}), {{0.2}, 5, type})});
      };
      const Name ones = m.weights(Numbers(channels, 1), {channels, 1, 1});
      const Outcome layer = tail(m.op("Conv", {x, ones}, {{"group", static_cast<int>(channels)}}));
      const Outcome alone = tail(x);
      EXPECT_NE(alone.steps.find("channelwise"), std::string::npos);
      EXPECT_EQ(alone.values(), layer.values()) << channels;
    }
  }
}

}  // namespace
}  // namespace runner::test
