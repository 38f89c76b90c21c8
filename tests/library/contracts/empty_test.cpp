// An empty tensor is no error, and its pointer is never used.
#include "support/each_isa.hpp"
#include "support/random_layer.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Empty);

const Pointer no_codes{nullptr, u8};
const Pointer no_reals{nullptr, f32};

TEST_P(Empty, Tensors) {
  for (const Shape& shape : {Shape{0, 5}, Shape{5, 0}, Shape{2, 0, 3}}) {
    const Tensor codes{no_codes, shape};
    const Tensor reals{no_reals, shape};
    const Array one(u8, {});
    EXPECT_TRUE(succeeded(lib::qadd(codes, codes, codes, {})));
    EXPECT_TRUE(succeeded(lib::qsub(one.tensor(), codes, codes, {})));
    EXPECT_TRUE(succeeded(lib::qmul(codes, one.tensor(), codes, {})));
    EXPECT_TRUE(succeeded(lib::requantize(codes, codes, {})));
    EXPECT_TRUE(succeeded(lib::quantize(reals, codes, {})));
    EXPECT_TRUE(succeeded(lib::dequantize(codes, reals, {})));
    EXPECT_TRUE(succeeded(lib::qlookup(codes, {}, codes)));
    EXPECT_TRUE(succeeded(lib::qsoftmax(codes, codes, {})));
    const Result<Quantization> found = lib::quantize_dynamic(reals, codes);
    EXPECT_TRUE(succeeded(found.status()));
    EXPECT_EQ(found->scale, 1.0F);
  }
  EXPECT_TRUE(
      succeeded(lib::quantize_dynamic_rows({no_reals, 0, 5}, {no_codes, 0, 5}, nullptr, nullptr)));
}

TEST_P(Empty, MatrixProducts) {
  const Array full(u8, {3, 3});
  EXPECT_TRUE(succeeded(lib::qmatmul({no_codes, {0, 3}}, full.tensor(), {no_codes, {0, 3}}, {})));
  EXPECT_TRUE(succeeded(lib::qmatmul(full.tensor(), {no_codes, {3, 0}}, {no_codes, {3, 0}}, {})));
  EXPECT_TRUE(
      succeeded(lib::qmatmul({no_codes, {0, 3, 3}}, full.tensor(), {no_codes, {0, 3, 3}}, {})));
}

TEST_P(Empty, Pools) {
  for (const Image& image :
       {Image{no_codes, 0, 3, 3, 4}, Image{no_codes, 2, 0, 3, 4}, Image{no_codes, 2, 3, 3, 0}}) {
    EXPECT_TRUE(succeeded(lib::max_pool(image, image, {square(3)})));
    EXPECT_TRUE(succeeded(lib::average_pool(image, image, {square(3)})));
  }
  EXPECT_TRUE(
      succeeded(lib::global_average_pool({no_codes, 0, 3, 3, 4}, {no_codes, 0, 1, 1, 4}, {})));
}

TEST_P(Empty, LayerInputs) {
  Trial trial(1);
  EXPECT_TRUE(matches_reference(summing_layer(trial, dense(0, 5, 7))));
  for (Geometry geometry : {conv({4, 4}, 16, 16, square(3)), conv({4, 4}, 16, 16, square(3), 16),
                            transposed({4, 4}, 3, 5, square(3, 2))}) {
    geometry.batch = 0;
    EXPECT_TRUE(matches_reference(summing_layer(trial, geometry)));
    geometry.batch = 1;
    geometry.input.width = 0;
    EXPECT_TRUE(matches_reference(summing_layer(trial, geometry)));
  }
}

TEST_P(Empty, LayersWithoutOutputChannels) {
  EXPECT_TRUE(gives({dense(3, 5, 0), Array(u8, {3, 5}), Array(s8, {0})}, {}));
  EXPECT_TRUE(gives({conv({2, 2}, 5, 0, square(3)), Array(u8, {1, 2, 2, 5}), Array(s8, {0})}, {}));
}

TEST_P(Empty, LayerWithoutDepthGivesItsBias) {
  Layer layer{dense(2, 0, 2), Array(u8, {2, 0}), Array(s8, {0})};
  layer.bias = array_of(s32, {2}, {7, -9});
  EXPECT_TRUE(gives(layer, {7, -9, 7, -9}));
}

}  // namespace
}  // namespace qk::test
