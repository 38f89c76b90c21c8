// Quantize, dequantize and requantize.
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "support/each_isa.hpp"
#include "support/stateless.hpp"
#include "support/trial.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Convert);

struct Layout {
  Shape shape;
  Strides x = Strides::packed;
  Strides y = Strides::packed;
  int axis = -1;
  std::size_t channels = 1;
};

Layout random_axes(Trial& trial) {
  const auto rank = trial.pick<std::size_t>({0, 1, 2, 3, 4, 4, max_rank});
  Layout layout{trial.shape(rank), trial.pick({Strides::packed, Strides::gaps, Strides::any}),
                trial.pick({Strides::packed, Strides::gaps, Strides::any})};
  if (rank != 0 && !trial.one_in(3)) {
    const std::size_t axis = trial.size(0, rank - 1);
    layout.axis = static_cast<int>(axis) - (trial.one_in(2) ? static_cast<int>(rank) : 0);
    layout.channels = layout.shape[axis];
  }
  return layout;
}

// Ties, their neighbours, ordinary values and a few that are not.
double tricky_real(Trial& trial, float scale) {
  if (trial.one_in(20)) {
    return trial.pick({NAN, -NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, 0x1p31F, -0.0F});
  }
  const float tie = (static_cast<float>(trial.integer(-200, 200)) + 0.5F) * scale;
  return trial.pick({tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie),
                     trial.real(-200.0F, 200.0F) * scale});
}

Array random_codes(Trial& trial, Type type, const Layout& layout) {
  Array x = trial.array(type, layout.shape, layout.x);
  if (type == s32) {
    x.fill([&](std::size_t) {
      const int small = trial.integer(-500, 500);
      return trial.one_in(8) ? trial.pick({INT32_MIN, INT32_MAX, small * 4000001}) : small;
    });
  }
  return x;
}

void check_conversions(Trial& trial, const Layout& layout, Rounding rounding = Rounding::ort) {
  const Scales scales = trial.scale_kind();
  const Array y = trial.array(trial.byte_type(), layout.shape, layout.y);
  const Channels to = trial.channels(y.type(), scales, layout.channels);
  const Activation activation = trial.activation(to.scales[0]);

  Array reals = trial.array(f32, layout.shape, layout.x);
  reals.fill([&](std::size_t i) { return tricky_real(trial, to.scales[i % to.scales.size()]); });
  ASSERT_TRUE(check_quantize(reals, y, {to.view(), activation, layout.axis, rounding}));

  for (const Type x_type : {u8, s8, s32}) {
    const Array x = random_codes(trial, x_type, layout);
    const Channels from = trial.channels(x_type, scales, layout.channels);
    ASSERT_TRUE(
        check_requantize(x, y, {from.view(), to.view(), activation, layout.axis, rounding}));
    if (rounding != Rounding::ort && trial.one_in(2)) {
      const Multipliers given = trial.multipliers(layout.channels, 1.0F);
      const ChannelFixedPoint view = given.view();
      ASSERT_TRUE(check_requantize(
          x, y, {from.view(), to.view(), activation, layout.axis, rounding, &view}));
    }
    ASSERT_TRUE(check_dequantize(x, trial.array(f32, layout.shape, layout.y),
                                 {from.view(), activation, layout.axis, rounding}));
  }
}

TEST_P(Convert, WorkedQuantizePerChannel) {
  const Array x = array_of(f32, {2, 2}, {1.25, -300, 1.25, 7});
  const Channels channels{{0.5F, 2.0F}, {10, 100}};
  const Array y(u8, {2, 2});
  ASSERT_TRUE(check_quantize(x, y, {channels.view(), {}, 0}));
  EXPECT_EQ(y.values(), (Values{12, 0, 101, 104}));
  ASSERT_TRUE(check_quantize(x, y, {channels.view(), relu6, -1}));
  EXPECT_EQ(y.values(), (Values{12, 100, 12, 103}));
}

TEST_P(Convert, WorkedDequantize) {
  const Array y(f32, {3});
  const Channels channels{{0.5F, 0.0F, 4.0F}, {1, 2, 127}};
  ASSERT_TRUE(check_dequantize(array_of(s8, {3}, {4, 9, -128}), y, {channels.view()}));
  EXPECT_EQ(y.values(), (Values{1.5, 0, -1020}));
  ASSERT_TRUE(check_dequantize(array_of(s32, {3}, {0x1p24 + 1, INT32_MIN, 3}), y, {{2.0F}}));
  EXPECT_EQ(y.values(), (Values{0x1p25, -0x1p32, 6}));
  ASSERT_TRUE(check_dequantize(array_of(s8, {3}, {4, -1, -128}), y, {{-0.5F, 1}}));
  EXPECT_EQ(y.values(), (Values{-1.5, 1, 64.5}));
}

TEST_P(Convert, WorkedRequantize) {
  const auto requantized = [](double x, float x_scale, Quantization to) {
    const Array y(s8, {1});
    EXPECT_TRUE(check_requantize(array_of(s32, {1}, {x}), y, {{x_scale}, to}));
    return y.values()[0];
  };
  EXPECT_EQ(requantized(1, 0.5F, {}), 0);
  EXPECT_EQ(requantized(1, 0.5F, {1.0F, 1}), 1);
  EXPECT_EQ(requantized(-3, 0.5F, {}), -2);
  EXPECT_EQ(requantized(10, 0.25F, {}), 2);
  EXPECT_EQ(requantized(-10, 0.25F, {}), -2);
  EXPECT_EQ(requantized(5, 0.25F, {}), 1);
  EXPECT_EQ(requantized(-3, 1.5F, {}), -4);
  EXPECT_EQ(requantized(5, 0.7F, {}), 4);  // 3.49999994 in exact arithmetic, 3.5 in float32.
  EXPECT_EQ(requantized(3, 1.0F, {6.0F, 0}), 0);
  EXPECT_EQ(requantized(0x1p24 + 1, 0x1p-25F, {}), 0);
}

// A kernel may multiply by the reciprocal wherever that cannot change the code. Each value near a
// tie stands alone among harmless ones, so that no neighbour sends it down a careful path.
TEST_P(Convert, QuantizeNextToEveryTieAtAnyScale) {
  constexpr std::size_t spacing = 131;  // So that no probe shares a kernel's block with another.
  constexpr std::size_t neighbours = 5;
  run_trials(120, [](Trial& trial) {
    const int exponent = trial.pick({0, -7, trial.integer(-100, 100), -124, 119});
    const float scale = std::ldexp(trial.real(1.0F, 2.0F), exponent);
    const Array y(trial.byte_type(), {257 * neighbours * spacing});
    const int zero_point = trial.zero_point(y.type());
    Array x(f32, y.shape());
    x.fill([&](std::size_t i) {
      const std::size_t probe = i / spacing;
      const int steps = lowest_code(y.type()) - zero_point + static_cast<int>(probe / neighbours);
      if (i % spacing != 0) return (static_cast<float>(steps) + 0.25F) * scale;
      float value = (static_cast<float>(steps) - 0.5F) * scale;
      for (std::size_t n = 0; n < 2; ++n) value = std::nextafter(value, -INFINITY);
      for (std::size_t n = 0; n < probe % neighbours; ++n) value = std::nextafter(value, INFINITY);
      return value;
    });
    const Rounding rounding = trial.pick({Rounding::ort, Rounding::ort, Rounding::tflite});
    ASSERT_TRUE(check_quantize(x, y, {{scale, zero_point}, {}, -1, rounding})) << "scale " << scale;
  });
}

TEST_P(Convert, QuantizeOneWildValueAtAnyScale) {
  for (const float scale : {FLT_MIN, 1e-30F, 0.1F, 1e30F, 1e38F, FLT_MAX}) {
    for (const float wild : {NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, 0x1p31F * scale,
                             -0x1p31F * scale, 0x1p16F * scale, 0x1p22F * scale, 0.75F * FLT_MAX}) {
      Array x(f32, {std::size_t{67} * 64});
      x.fill([&](std::size_t i) { return i % 67 == 0 ? wild : scale; });
      ASSERT_TRUE(check_quantize(x, Array(s8, x.shape()), {{scale, 3}})) << wild << " at " << scale;
    }
  }
}

TEST_P(Convert, EveryTail) {
  run_sizes(tail_sizes(70, 1024), [](Trial& trial, std::size_t size) {
    check_conversions(trial, {{size}});
    check_conversions(trial, {{3, size}, Strides::packed, Strides::packed, 1, size});
    check_conversions(trial, {{3, size}, Strides::gaps, Strides::gaps, 0, 3});
  });
}

TEST_P(Convert, RandomAxesAndStrides) {
  run_trials(600, [](Trial& trial) { check_conversions(trial, random_axes(trial)); });
}

TEST_P(Convert, FixedPointRoundings) {
  run_fixed_point_trials(100, [](Trial& trial, Rounding rounding) {
    check_conversions(trial, random_axes(trial), rounding);
  });
  run_fixed_point_trials(6, [](Trial& trial, Rounding rounding) {
    const std::size_t size = trial.size(200, 700);
    check_conversions(trial, {{3, size}, Strides::packed, Strides::gaps, 1, size}, rounding);
    check_conversions(trial, {{3, size}, Strides::gaps, Strides::packed, 0, 3}, rounding);
    check_conversions(trial, {{size, 3}, Strides::packed, Strides::packed, 1, 3}, rounding);
    check_conversions(trial, {{size, 3}, Strides::packed, Strides::packed, 0, size}, rounding);
  });
}

TEST_P(Convert, ManyRowsOfEachWidth) {
  run_sizes({2, 7, 49, 130, 600}, [](Trial& trial, std::size_t width) {
    const Shape shape{2, 9000 / width, width};
    const Strides strides = trial.pick({Strides::packed, Strides::gaps});
    const Rounding rounding = trial.pick({Rounding::ort, Rounding::tflite});
    check_conversions(trial, {shape, Strides::packed, strides, 1, shape[1]}, rounding);
    check_conversions(trial, {shape, strides, Strides::packed, 2, width}, rounding);
  });
}

TEST_P(Convert, ChangesLayoutOnTheWay) {
  run_sizes({1, 2, 3, 4, 5, 15, 16, 35, 70}, [](Trial& trial, std::size_t channels) {
    const Shape nhwc{2, 19, 23, channels};
    const Shape nchw_strides{channels * 19 * 23, 23, 1, std::size_t{19} * 23};
    Array planes(f32, nhwc, nchw_strides, trial.edge());
    planes.fill([&](std::size_t) { return tricky_real(trial, 0.1F); });
    const Array pixels = trial.array(u8, nhwc);
    ASSERT_TRUE(check_quantize(planes, pixels, {{0.1F, 120}}));
    ASSERT_TRUE(check_dequantize(pixels, planes, {{0.1F, 120}}));
    const Channels each = trial.channels(u8, Scales::ordinary, channels);
    const Array byte_planes(u8, nhwc, nchw_strides, trial.edge());
    const Array reals(f32, nhwc);
    ASSERT_TRUE(check_requantize(pixels, byte_planes, {each.view(), {0.1F, 7}}));
    ASSERT_TRUE(check_dequantize(byte_planes, reals, {each.view()}));
    ASSERT_TRUE(check_quantize(reals, byte_planes, {each.view(), relu}));
  });
}

TEST_P(Convert, RequantizesInPlace) {
  run_trials(200, [](Trial& trial) {
    const Layout layout = random_axes(trial);
    const Array x = random_codes(trial, trial.byte_type(), layout);
    const Channels from = trial.channels(x.type(), Scales::ordinary, layout.channels);
    const Channels to = trial.channels(x.type(), Scales::ordinary, layout.channels);
    ASSERT_TRUE(check_requantize(x, x, {from.view(), to.view(), {}, layout.axis}));
  });
}

}  // namespace
}  // namespace qk::test
