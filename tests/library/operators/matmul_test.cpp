#include <cmath>

#include "support/each_isa.hpp"
#include "support/stateless.hpp"
#include "support/trial.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Matmul);

void check_shapes(Trial& trial, const Shape& a_shape, const Shape& b_shape, const Shape& y_shape) {
  const auto operand = [&](const Shape& shape) {
    const Type type = trial.byte_type();
    return trial.array(type, shape, trial.pick({Strides::packed, Strides::gaps, Strides::any}));
  };
  const Array a = operand(a_shape);
  const Array b = operand(b_shape);
  const Scales scales = trial.scale_kind();
  const Channels rows =
      trial.channels(a.type(), scales, trial.one_in(2) ? 1 : y_shape[y_shape.size() - 2]);
  Channels columns = trial.channels(b.type(), scales, trial.one_in(2) ? 1 : y_shape.back());
  trial.mix_signs(columns.scales);

  for (const Type y_type : {s32, trial.pick({u8, s8, f32})}) {
    MatmulParams params{rows.view(), columns.view()};
    if (y_type != s32) {
      const float typical_sum =
          std::exp2(std::round(std::log2(static_cast<float>(a_shape.back()))));
      params.y = {scales == Scales::extreme
                      ? trial.scale(scales)
                      : rows.scales[0] * std::abs(columns.scales[0]) * typical_sum * 128.0F,
                  trial.zero_point(y_type)};
      params.activation = trial.activation(params.y.scale);
      params.gain = trial.pick({1.0F, 1.0F, 0.125F, -0.7F});
    }
    const Array y = trial.array(y_type, y_shape, trial.pick({Strides::packed, Strides::gaps}));
    ASSERT_TRUE(check_matmul(a, b, y, params))
        << testing::PrintToString(a_shape) << " by " << testing::PrintToString(b_shape);
  }
}

void check_sizes(Trial& trial, std::size_t rows, std::size_t depth, std::size_t columns) {
  check_shapes(trial, {rows, depth}, {depth, columns}, {rows, columns});
}

TEST_P(Matmul, WorkedBroadcastAndGain) {
  const Array a = array_of(u8, {2, 1, 2}, {11, 12, 13, 14});
  const Array b = array_of(s8, {2, 2}, {1, 2, 3, 4});
  MatmulParams params{Quantization{0.5F, 10}, Quantization{2.0F, 0}};
  const Array sums(s32, {2, 1, 2});
  ASSERT_TRUE(check_matmul(a, b, sums, params));
  EXPECT_EQ(sums.values(), (Values{7, 10, 15, 22}));

  params.gain = 0.5F;
  params.y = {1.0F, 1};
  const Array y(s8, {2, 1, 2});
  ASSERT_TRUE(check_matmul(a, b, y, params));
  EXPECT_EQ(y.values(), (Values{5, 6, 9, 12}));
}

TEST_P(Matmul, EveryTail) {
  run_sizes(tail_sizes(35, 256), [](Trial& trial, std::size_t size) {
    check_sizes(trial, size, 19, 21);
    check_sizes(trial, 7, size, 21);
    check_sizes(trial, 7, 19, size);
    check_sizes(trial, 1, size, size);
  });
}

// These read b where it is, along whichever of its axes is contiguous.
TEST_P(Matmul, OneOrTwoRowsOfEverySize) {
  run_trials(300, [](Trial& trial) {
    const std::size_t columns = trial.one_in(10) ? trial.size(510, 590) : trial.size(1, 140);
    check_sizes(trial, trial.size(1, 2), trial.size(1, 100), columns);
  });
}

TEST_P(Matmul, RandomBroadcastBatches) {
  run_trials(300, [](Trial& trial) {
    Shape y(trial.size(0, 3));
    for (std::size_t& length : y) length = trial.size(1, 3);
    Shape a = y;
    Shape b = y;
    Shape* shorter = trial.pick({&a, &b});
    const std::size_t dropped = trial.size(0, y.size());
    for (std::size_t axis = dropped; axis < y.size(); ++axis) {
      if (trial.one_in(2)) (trial.one_in(2) ? a : b)[axis] = 1;
    }
    shorter->erase(shorter->begin(), shorter->begin() + static_cast<std::ptrdiff_t>(dropped));
    const Shape sizes{trial.size(1, 40), trial.size(1, 70), trial.size(1, 40)};
    a.insert(a.end(), {sizes[0], sizes[1]});
    b.insert(b.end(), {sizes[1], sizes[2]});
    y.insert(y.end(), {sizes[0], sizes[2]});
    check_shapes(trial, a, b, y);
  });
}

TEST_P(Matmul, WorkedScalesForEachMatrix) {
  const Array a = array_of(u8, {2, 1, 1}, {11, 25});
  const Array b = array_of(s8, {3, 1, 1, 1}, {1, 2, 3});
  const Channels rows{{0.5F, 2.0F}, {10, 20}};
  const Channels columns{{1.0F, 10.0F, 100.0F}, {0}};
  MatmulParams params{rows.view(), columns.view()};
  params.a_per_matrix = params.b_per_matrix = true;
  const Array y(f32, {3, 2, 1, 1});
  ASSERT_TRUE(check_matmul(a, b, y, params));
  EXPECT_EQ(y.values(), (Values{0.5, 10, 10, 200, 150, 3000}));
}

TEST_P(Matmul, ScalesForEachMatrix) {
  run_trials(100, [](Trial& trial) {
    const Shape batches{trial.size(1, 3), trial.size(1, 3)};
    const Shape sizes{trial.size(1, 14), trial.size(1, 20), trial.size(1, 20)};
    const std::size_t a_outer = trial.pick<std::size_t>({1, batches[0]});
    const std::size_t b_inner = trial.pick<std::size_t>({1, batches[1]});
    const Array a = trial.array(trial.byte_type(), {a_outer, batches[1], sizes[0], sizes[1]});
    const Array b = trial.array(trial.byte_type(), {batches[0], b_inner, sizes[1], sizes[2]});
    const auto rounding = trial.pick({Rounding::ort, Rounding::ort, Rounding::tflite});
    const std::size_t each_of_a = rounding == Rounding::ort && trial.one_in(2) ? sizes[0] : 1;
    const Channels rows =
        trial.channels(a.type(), Scales::ordinary, a_outer * batches[1] * each_of_a);
    const Channels columns = trial.channels(
        b.type(), Scales::ordinary, batches[0] * b_inner * trial.pick<std::size_t>({1, sizes[2]}));
    MatmulParams params{
        rows.view(), columns.view(), {rows.scales[0] * columns.scales[0] * 500.0F, 100}};
    params.rounding = rounding;
    params.a_per_matrix = params.b_per_matrix = true;
    const Array y(trial.pick({u8, f32}), {batches[0], batches[1], sizes[0], sizes[2]});
    ASSERT_TRUE(check_matmul(a, b, y, params));
  });
}

TEST(MatmulErrors, CountScalesByMatrix) {
  const Array a(u8, {3, 4, 1});
  const Array b(s8, {1, 2});
  const Array y(f32, {3, 4, 2});
  const float four[] = {1.0F, 1.0F, 1.0F, 1.0F};
  MatmulParams params{{four}};
  EXPECT_TRUE(lib::qmatmul(a.tensor(), b.tensor(), y.tensor(), params).ok());
  params.a_per_matrix = true;
  EXPECT_STREQ(lib::qmatmul(a.tensor(), b.tensor(), y.tensor(), params).message(),
               "a: has 4 scales or zero points, and its 3 matrices need 1, 3 or 12");
}

TEST_P(Matmul, FixedPointRoundings) {
  run_fixed_point_trials(50, [](Trial& trial, Rounding rounding) {
    const Shape shape{trial.size(1, 2), trial.size(1, 20), trial.size(1, 40)};
    const std::size_t depth = trial.size(1, 9);
    const Array a = trial.array(trial.byte_type(), {shape[0], shape[1], depth}, Strides::any);
    const Array b = trial.array(trial.byte_type(), {depth, shape[2]}, Strides::any);
    const Array y = trial.array(trial.byte_type(), shape, Strides::gaps);
    const Scales scales = trial.scale_kind();
    Channels columns = trial.channels(b.type(), scales, shape[2]);
    trial.mix_signs(columns.scales);
    MatmulParams params{trial.quantization(a.type(), scales), columns.view(),
                        trial.quantization(y.type(), scales)};
    if (scales != Scales::extreme) params.y.scale *= params.a.scale[0] * 256.0F;
    params.activation = trial.activation(params.y.scale);
    params.rounding = rounding;
    const Multipliers given = trial.multipliers(shape[2], 0x1p-8);
    const ChannelFixedPoint view = given.view();
    if (trial.one_in(3)) params.multipliers = &view;
    ASSERT_TRUE(check_matmul(a, b, y, params));
  });
}

// From a depth of 8,257, four times a sum may leave int32.
TEST_P(Matmul, TheLargestSumsInAFixedPointRounding) {
  for (const std::size_t depth : {8256, 8257, 33025}) {
    const float step = static_cast<float>(depth) * 255.0F * 255.0F / 100.0F;
    MatmulParams params{Quantization{1.0F, 0}, Quantization{1.0F, 127}, {step, 0}};
    params.rounding = Rounding::tflite;
    const Array y(s8, {6, 16});
    ASSERT_TRUE(check_matmul(array_of(u8, {6, depth}, {255}), array_of(s8, {depth, 16}, {-128}), y,
                             params));
    EXPECT_EQ(y.values(), Values(96, -100)) << depth;
  }
}

TEST_P(Matmul, ShapesThatSpanManyBlocks) {
  run_trials(3, [](Trial& trial) {
    check_sizes(trial, 270, 300, 261);
    check_sizes(trial, 40, 4500, 50);
    check_sizes(trial, 2, 130, 2100);
    check_shapes(trial, {12, 128, 32}, {12, 32, 128}, {12, 128, 128});
  });
}

TEST_P(Matmul, NoDepthGivesRealZero) {
  const Array y(u8, {2, 3});
  MatmulParams params;
  params.y.zero_point = 9;
  ASSERT_TRUE(check_matmul(Array(u8, {2, 0}), Array(s8, {0, 3}), y, params));
  EXPECT_EQ(y.values(), Values(6, 9));
}

}  // namespace
}  // namespace qk::test
