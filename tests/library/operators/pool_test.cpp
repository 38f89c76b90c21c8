#include "support/each_isa.hpp"
#include "support/geometry.hpp"
#include "support/stateless.hpp"
#include "support/trial.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Pooling);

Values pooled_values(Pool pool, const Array& x, const PoolParams& params) {
  const Array y(x.type(), pooled_shape(x, params));
  EXPECT_TRUE(check_pool(pool, x, y, params));
  return y.values();
}

Array random_image(Trial& trial, const Shape& shape) {
  const Type type = trial.byte_type();
  return trial.array(type, shape, trial.pick({Strides::packed, Strides::gaps}));
}

void check_pools(Trial& trial, const Shape& shape, const Window& window,
                 Rounding rounding = Rounding::ort) {
  const Array x = random_image(trial, shape);
  PoolParams params{window};
  params.ceil_mode = trial.one_in(3);
  params.count_padding = trial.one_in(2);
  const Array y = random_image(trial, pooled_shape(x, params));
  const Scales scales = trial.scale_kind();
  params.x = trial.quantization(x.type(), scales);
  params.y = trial.quantization(y.type(), scales);
  if (trial.one_in(2)) {  // The same real values, as most models have.
    params.y = {params.x.scale,
                params.x.zero_point - lowest_code(x.type()) + lowest_code(y.type())};
  }
  params.activation = trial.activation(params.y.scale);
  params.rounding = rounding;
  FixedPoint given;
  if (rounding != Rounding::ort && trial.one_in(4)) {
    given = trial.multiplier(0.5);
    params.multiplier = &given;
  }

  const Result<Size2> size = pool_output_size(params, {shape[1], shape[2]});
  ASSERT_TRUE(succeeded(size.status()));
  ASSERT_EQ((Shape{shape[0], size->height, size->width, shape[3]}), y.shape());
  ASSERT_TRUE(check_pool(Pool::max, x, y, params));
  const bool tflite = rounding == Rounding::tflite || rounding == Rounding::tflite_single;
  const bool huge_ratio =
      params.multiplier != nullptr ? given.shift > 8 : params.x.scale > 500 * params.y.scale;
  if (!tflite && rounding != Rounding::ort && huge_ratio) return;  // TVM's sums would overflow.
  const Array means = trial.array(y.type(), {shape[0], 1, 1, shape[3]}, Strides::gaps);
  ASSERT_TRUE(check_global_pool(
      x, means, {params.x, params.y, params.activation, rounding, params.multiplier}));
  if (tflite) {
    params.y = params.x;
    params.multiplier = nullptr;
  }
  ASSERT_TRUE(check_pool(Pool::average, x,
                         tflite ? trial.array(x.type(), y.shape(), Strides::gaps) : y.clone(),
                         params));
}

TEST_P(Pooling, WorkedMaximumIgnoresPadding) {
  const Array x = array_of(s8, {1, 1, 4, 1}, {-5, -9, -7, -3});
  PoolParams params{{{1, 2}, {1, 2}, {1, 1}, {0, 1, 0, 1}}};
  EXPECT_EQ(pooled_values(Pool::max, x, params), (Values{-5, -7, -3}));
  params.y = {2.0F, 10};
  EXPECT_EQ(pooled_values(Pool::max, x, params), (Values{8, 6, 8}));
  EXPECT_EQ(pooled_values(Pool::max, x, {{{1, 2}, {1, 1}, {1, 2}}}), (Values{-5, -3}));
}

TEST_P(Pooling, WorkedWindowWhollyInPadding) {
  const Array x = array_of(s8, {1, 1, 1, 1}, {20});
  PoolParams params{{{1, 1}, {1, 1}, {1, 1}, {0, 1, 0, 0}}, {1.0F, 3}, {1.0F, 3}};
  EXPECT_EQ(pooled_values(Pool::max, x, params), (Values{-128, 20}));
  EXPECT_EQ(pooled_values(Pool::average, x, params), (Values{3, 20}));
  params.activation.min = -2.0F;
  EXPECT_EQ(pooled_values(Pool::max, x, params), (Values{1, 20}));
}

TEST_P(Pooling, WorkedCeilModeDropsAWindowPastTheInput) {
  PoolParams params{{{1, 2}, {1, 2}, {1, 1}, {0, 1, 0, 1}}};
  params.ceil_mode = true;
  EXPECT_EQ(pooled_values(Pool::max, array_of(u8, {1, 1, 3, 1}, {1, 2, 3}), params),
            (Values{1, 3}));
}

// The two formulas round a tie differently when the zero point is odd.
TEST_P(Pooling, WorkedWindowOfTheWholeImageIsTheGlobalAverage) {
  const PoolParams params{{{1, 2}}, {}, {1.0F, 1}};
  EXPECT_EQ(pooled_values(Pool::average, array_of(u8, {1, 1, 3, 1}, {2, 3, 2}), params),
            (Values{4, 4}));
  const Array x = array_of(u8, {1, 1, 2, 1}, {2, 3});
  EXPECT_EQ(pooled_values(Pool::average, x, params), (Values{3}));
  const Array y(u8, {1, 1, 1, 1});
  ASSERT_TRUE(check_global_pool(x, y, {params.x, params.y}));
  EXPECT_EQ(y.values(), (Values{3}));
}

TEST_P(Pooling, EveryChannelTail) {
  run_sizes(tail_sizes(70, 1024), [](Trial& trial, std::size_t channels) {
    for (const Window& window : {square(3, 2), Window{{2, 2}, {2, 2}}, Window{{5, 4}}}) {
      check_pools(trial, {1, 5, 4, channels}, window);
    }
  });
}

TEST_P(Pooling, LongRowsOfNarrowPixels) {
  run_sizes({1, 2, 3, 8, 15, 16, 21, 32, 40, 72}, [](Trial& trial, std::size_t channels) {
    const Shape shape{2, 3, trial.size(40, 3000 / channels + 40), channels};
    for (const Window& window :
         {square(3), square(3, 2), Window{{1, 4}, {1, 5}}, Window{{3, shape[2]}}}) {
      check_pools(
          trial, shape, window,
          trial.pick({Rounding::ort, Rounding::ort, Rounding::tflite, Rounding::tvm_upward}));
    }
  });
}

// An estimate may stand in for the float sum only where no rounding of that could cross a tie.
// These scales put many sums within a few roundings of one.
TEST_P(Pooling, AveragesNextToTies) {
  run_trials(60, [](Trial& trial) {
    const std::size_t side = trial.pick<std::size_t>({2, 3, 3, 7});
    const Array x = trial.array(u8, {1, side, 40, 64});
    const float scale = trial.real(0.01F, 1.0F);
    const float off = 1.0F + static_cast<float>(trial.integer(-40, 40)) * 0x1p-23F;
    const float steps =
        2.0F * static_cast<float>(trial.size(1, side * side)) / static_cast<float>(side * side);
    const PoolParams params{
        {{side, side}}, {scale, trial.zero_point(u8)}, {scale * steps * off, trial.zero_point(u8)}};
    ASSERT_TRUE(check_pool(Pool::average, x, Array(u8, pooled_shape(x, params)), params));
  });
}

TEST_P(Pooling, RandomGeometries) {
  run_trials(800, [](Trial& trial) {
    const Shape shape{trial.size(1, 2), trial.size(1, 10), trial.size(1, 14), trial.size(1, 40)};
    check_pools(trial, shape, trial.window({shape[1], shape[2]}, 5));
  });
}

TEST_P(Pooling, FixedPointRoundings) {
  run_fixed_point_trials(100, [](Trial& trial, Rounding rounding) {
    const Shape shape{trial.size(1, 2), trial.size(1, 7), trial.size(1, 9), trial.size(1, 70)};
    check_pools(trial, shape, trial.window({shape[1], shape[2]}, 4), rounding);
  });
  run_fixed_point_trials(4, [](Trial& trial, Rounding rounding) {
    check_pools(trial, {1, 2, 700, 33}, {{2, 600}, {1, 100}}, rounding);
  });
}

TEST_P(Pooling, LargeImagesAndWindows) {
  run_trials(4, [](Trial& trial) {
    check_pools(trial, {1, 57, 130, 35}, square(3, 2));
    check_pools(trial, {1, 20, 20, 9}, square(19));
    check_pools(trial, {2, 1, 5000, 1}, {{1, 300}, {1, 100}});
    check_pools(trial, {1, 7, 7, 2050}, {{7, 7}});
  });
}

TEST_P(Pooling, GlobalSumsOfTheLargestImage) {
  for (const Shape& shape : {Shape{1, 300, 300, 33}, Shape{1, 2048, 4096, 1}}) {
    const Array x(u8, shape);
    const Array y(s8, {1, 1, 1, shape[3]});
    std::fill_n(x.buffer().data(), x.buffer().size(), 255);
    ASSERT_TRUE(check_global_pool(x, y, {{1.0F, 0}, {3.0F, 0}}));
    EXPECT_EQ(y.values(), Values(shape[3], 85));
    std::fill_n(x.buffer().data(), x.buffer().size(), 0);
    ASSERT_TRUE(check_global_pool(x, y, {{1.0F, 255}, {3.0F, 0}}));
    EXPECT_EQ(y.values(), Values(shape[3], -85));
    for (const Rounding rounding : {Rounding::tflite, Rounding::tvm_upward}) {
      const Array same(u8, y.shape());
      std::fill_n(x.buffer().data(), x.buffer().size(), 255);
      ASSERT_TRUE(
          succeeded(lib::global_average_pool(x.image(), same.image(), {{}, {}, {}, rounding})));
      EXPECT_EQ(same.values(), Values(shape[3], 255));
    }
  }
}

}  // namespace
}  // namespace qk::test
