// Worked values that tell the roundings apart. Each list is in the order of the enum.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"
#include "support/stateless.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Roundings);

template <class Compute>
Values in_each_rounding(const Compute& compute) {
  Values results{compute(Rounding::ort)};
  for (const Rounding rounding : fixed_point_roundings) results.push_back(compute(rounding));
  return results;
}

double result_of(const Layer& layer) {
  const Array y = make_output(layer);
  run_reference(layer, y);
  EXPECT_TRUE(gives(layer, y.values()));
  return y.values()[0];
}

// Each channel's sum is its bias.
Layer summing_to(double sum, const Geometry& geometry, Type y_type) {
  Layer layer{geometry, array_of(s8, geometry.x_shape(), {0}),
              array_of(s8, {geometry.output_channels * geometry.depth()}, {1}), y_type};
  layer.bias = array_of(s32, {geometry.output_channels}, {sum});
  return layer;
}

struct WorkedProduct {
  double x;
  float x_scale;
  Quantization y;
  Values expected;
  double in_double;  // TFLite's dense layer.
};

TEST_P(Roundings, WorkedRequantizers) {
  const WorkedProduct products[] = {
      {1, 0.5F, {}, {0, 1, 1, 1, 1}, 1},
      {1, 0.5F, {1.0F, 1}, {1, 2, 2, 2, 2}, 2},
      {-3, 0.5F, {}, {-2, -1, -1, -1, -2}, -2},
      {10, 0.25F, {}, {2, 3, 3, 3, 3}, 3},
      {-10, 0.25F, {}, {-2, -3, -2, -2, -3}, -3},
      {5, 0.25F, {}, {1, 2, 1, 1, 1}, 1},
      {-3, 1.5F, {}, {-4, -4, -4, -4, -5}, -5},
      {5, 0.7F, {}, {4, 3, 3, 3, 3}, 3},
      {3, 1.0F, {6.0F, 0}, {0, 1, 0, 0, 0}, 1},
      // The edges: a sum that float32 rounds, a left shift that leaves int32, the least multiplier.
      {0x1p24 + 1, 0x1p-25F, {}, {0, 1, 1, 1, 1}, 1},
      {0x1p30, 1.0F, {}, {127, 127, 127, 127, 127}, 127},
      {INT32_MIN, 1e30F, {}, {-128, -128, -128, -128, -128}, -128},
      {INT32_MIN, 0x1p-32F, {}, {0, -1, 0, 0, -1}, -1},
      {INT32_MIN, 0x1.fp-33F, {}, {0, 0, 0, 0, 0}, 0},
      {INT32_MAX, 0x1.fp-32F, {}, {1, 1, 1, 1, 1}, 1},
  };
  for (const WorkedProduct& product : products) {
    SCOPED_TRACE(testing::Message() << product.x << " at " << product.x_scale);
    const auto requantized = [&](Rounding rounding) {
      const Array y(s8, {1});
      EXPECT_TRUE(check_requantize(array_of(s32, {1}, {product.x}), y,
                                   {{product.x_scale}, product.y, {}, -1, rounding}));
      return y.values()[0];
    };
    EXPECT_EQ(in_each_rounding(requantized), product.expected);
    for (const Geometry& geometry : {conv({1, 1}, 1, 1, {}), dense(1, 1, 1)}) {
      Layer layer = summing_to(product.x, geometry, s8);
      layer.input.scales = {product.x_scale};
      layer.output = product.y;
      Values expected = product.expected;
      if (geometry.kind == Kind::dense) expected[1] = expected[2] = product.in_double;
      const auto computed = [&](Rounding rounding) {
        layer.rounding = rounding;
        return result_of(layer);
      };
      EXPECT_EQ(in_each_rounding(computed), expected);
    }
  }
}

// Whether tvm_nearest needs the sign depends on the multiplier's significant bits and its shift.
TEST_P(Roundings, NearestAroundEveryTieAmongTheCodes) {
  for (const std::int32_t odd : {1, 3, 255, 257, 509, 511, 513, 1025}) {
    std::int32_t multiplier = odd;
    while (multiplier < 1 << 30) multiplier *= 2;
    for (std::int32_t shift = -23; shift <= 2; ++shift) {
      Values sums;
      for (int below = -257; below <= 256; ++below) {
        const double tie = std::round((below + 0.5) / std::ldexp(multiplier, shift - 31));
        for (const double sum : {tie - 1, tie, tie + 1})
          sums.push_back(std::clamp<double>(sum, INT32_MIN, INT32_MAX));
      }
      const Multipliers given{{multiplier}, {shift}};
      const ChannelFixedPoint view = given.view();
      for (const std::int32_t zero_point : {0, 255}) {
        ASSERT_TRUE(
            check_requantize(array_of(s32, {sums.size()}, sums), Array(u8, {sums.size()}),
                             {{1.0F}, {1.0F, zero_point}, {}, -1, Rounding::tvm_nearest, &view}))
            << odd << " at " << shift;
      }
    }
  }
}

// An integer stands in for the double where one gives the same codes. The smaller the scale, the
// more often none does.
TEST_P(Roundings, TflitesDenseAroundEveryTieAmongTheCodes) {
  run_trials(60, [](Trial& trial) {
    const float x_scale = trial.one_in(4) ? trial.pick({1.0F, 1.5F, 0.1F}) : trial.real(1.0F, 2.0F);
    const float y_scale = std::ldexp(trial.pick({1.0F, 1.2F, 1.25F}), trial.integer(2, 22));
    const std::int32_t zero_point = trial.pick({0, 128, 255});
    Values sums;
    for (int below = -zero_point - 1; below <= 255 - zero_point; ++below) {
      const double tie = std::round((below + 0.5) * y_scale / x_scale);
      sums.insert(sums.end(), {tie - 1, tie, tie + 1});
    }
    Layer layer = summing_to(0, dense(1, 1, sums.size()), u8);
    layer.bias = array_of(s32, {sums.size()}, sums);
    layer.input.scales = {x_scale};
    layer.output = {y_scale, zero_point};
    layer.rounding = Rounding::tflite;
    ASSERT_TRUE(matches_reference(layer));
  });
}

// The scales' product is 2^-26 below 1, which float32 rounds away. So a tie shows the form.
TEST_P(Roundings, NegativeWeightScaleGivesTheBytesOfNegatedWeights) {
  for (const Geometry& geometry : {dense(1, 1, 1), conv({1, 1}, 1, 1, square(1))}) {
    const auto results = [&](double sum, float scale) {
      return in_each_rounding([&](Rounding rounding) {
        Layer layer = summing_to(sum, geometry, s8);
        layer.weight_quantization.scales = {scale};
        layer.rounding = rounding;
        return result_of(layer);
      });
    };
    EXPECT_EQ(results(12, -0.25F), Values(5, -3));
    EXPECT_EQ(results(INT32_MIN, -1.0F), Values(5, 127));
    for (const double sum : {-10, -6, -5, 0, 5, 6, 10}) {
      for (const float scale : {0.25F, 0.5F, 3.0F})
        EXPECT_EQ(results(sum, -scale), results(-sum, scale)) << sum << " at " << scale;
    }
  }
}

TEST_P(Roundings, TfliteKeepsTheProductOfScalesExact) {
  for (const Type type : byte_types) {
    for (const Geometry& geometry : {conv({1, 1}, 1, 1, {}), dense(1, 1, 1)}) {
      Layer layer = summing_to(0x1p20, geometry, type);
      layer.input.scales = {1.0F + 0x1p-13F};
      layer.weight_quantization.scales = {1.0F - 0x1p-13F};
      layer.output.scale = 0x1p21F;
      layer.rounding = Rounding::tflite_single;
      EXPECT_EQ(result_of(layer), 0);
      layer.rounding = Rounding::tvm_upward;
      EXPECT_EQ(result_of(layer), 1);
    }
  }
}

TEST_P(Roundings, TflitesUint8DepthwiseAlwaysRoundsTwice) {
  for (const Type type : byte_types) {
    Layer layer = summing_to(5, conv({1, 1}, 2, 2, {}, 2), type);
    layer.output.scale = 4.0F;
    layer.rounding = Rounding::tflite_single;
    EXPECT_EQ(result_of(layer), type == u8 ? 2 : 1);
  }
}

TEST_P(Roundings, GivenMultipliersReplaceTheScalesAndMakeDenseAnIntegerLayer) {
  Layer layer = summing_to(5, dense(1, 1, 3), s8);
  const Multipliers given{{1 << 30, 3 << 29, 0}, {-1, 2, 0}};  // 0.25, 3 and 0.
  const ChannelFixedPoint view = given.view();
  layer.multipliers = &view;
  layer.rounding = Rounding::tflite;
  EXPECT_TRUE(gives(layer, {2, 15, 0}));
  layer.activation = {1.0F, 9.0F};
  EXPECT_TRUE(gives(layer, {2, 9, 1}));
}

TEST_P(Roundings, FloatOutputTakesEveryFeatureInEveryRounding) {
  Layer layer = passing_on({-7}, f32);
  layer.bias = array_of(f32, {1}, {1});
  layer.gain = {2.0F};
  layer.slope = {0.25F};
  const auto computed = [&](Rounding rounding) {
    layer.rounding = rounding;
    return result_of(layer);
  };
  EXPECT_EQ(in_each_rounding(computed), Values(5, -3));
}

TEST_P(Roundings, WorkedQuantizeBoundsAndTables) {
  const auto quantized = [](double x, Activation activation) {
    return in_each_rounding([&](Rounding rounding) {
      const Array y(s8, {1});
      EXPECT_TRUE(
          check_quantize(array_of(f32, {1}, {x}), y, {{2.0F, 1}, activation, -1, rounding}));
      return y.values()[0];
    });
  };
  EXPECT_EQ(quantized(5, {}), (Values{3, 4, 4, 4, 4}));
  EXPECT_EQ(quantized(-1, {}), (Values{1, 0, 0, 0, 0}));
  EXPECT_EQ(quantized(0x1.fffffep-1, {}), Values(5, 1));
  EXPECT_EQ(quantized(100, {0.0F, 9.0F}), (Values{5, 6, 6, 6, 6}));
  const auto tabulated = [](Rounding rounding) -> double {
    return lib::lookup_table(u8, u8, {{}, {}, {}, rounding}, [](double x) { return x / 2; })
        ->bytes[5];
  };
  EXPECT_EQ(in_each_rounding(tabulated), (Values{2, 3, 3, 3, 3}));
}

TEST_P(Roundings, WorkedAddAndMultiply) {
  const auto computed = [](Binary operation, double a, double b) {
    return in_each_rounding([&](Rounding rounding) {
      const Array y(s8, {1});
      EXPECT_TRUE(check_binary(operation, array_of(s8, {1}, {a}), array_of(s8, {1}, {b}), y,
                               {{0.5F, 0}, {0.5F, 0}, {}, {}, rounding}));
      return y.values()[0];
    });
  };
  // TVM rounds each operand on its own.
  EXPECT_EQ(computed(Binary::add, 1, 1), (Values{1, 1, 1, 2, 2}));
  EXPECT_EQ(computed(Binary::add, -1, -4), (Values{-2, -3, -2, -2, -3}));
  EXPECT_EQ(computed(Binary::subtract, 0, 1), (Values{0, -1, 0, -1, -1}));
  EXPECT_EQ(computed(Binary::multiply, 5, 1), (Values{1, 2, 1, 1, 1}));
  EXPECT_EQ(computed(Binary::multiply, 5, -2), (Values{-2, -3, -2, -2, -3}));
}

TEST_P(Roundings, WorkedAverages) {
  const auto averaged = [](const Values& codes, std::size_t padding, bool global) {
    return in_each_rounding([&](Rounding rounding) {
      const Array x = array_of(s8, {1, 1, codes.size(), 1}, codes);
      const Array y(s8, {1, 1, 1, 1});
      const Quantization both{1.0F, 10};
      const Window window{{1, codes.size() + padding}, {1, 1}, {1, 1}, {0, padding, 0, 0}};
      EXPECT_TRUE(global ? check_global_pool(x, y, {both, both, {}, rounding})
                         : check_pool(Pool::average, x, y,
                                      {window, both, both, {}, false, true, rounding}));
      return y.values()[0];
    });
  };
  // The average pools divide codes, and TFLite's MEAN steps above the zero point.
  EXPECT_EQ(averaged({2, 3}, 0, false), (Values{2, 3, 3, 2, 2}));
  EXPECT_EQ(averaged({-2, -3}, 0, false), (Values{-2, -3, -3, -2, -2}));
  EXPECT_EQ(averaged({-2, -3}, 0, true), (Values{-2, -2, -2, -2, -2}));
  EXPECT_EQ(averaged({11, 12, 12}, 0, true), (Values{12, 12, 12, 11, 11}));
  // TVM's padding is code 0.
  EXPECT_EQ(averaged({30}, 1, false), (Values{20, 20, 20, 15, 15}));
}

}  // namespace
}  // namespace qk::test
