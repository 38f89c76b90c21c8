#include <cmath>

#include "support/each_isa.hpp"
#include "support/random_layer.hpp"
#include "support/stateless.hpp"

namespace qk::test {
namespace {

QK_SUITE_ON_EACH_ISA(Stage);

void make_sums_small(Trial& trial, Layer& layer) {
  fill_normal(trial, layer.x, 3.0);
  fill_normal(trial, layer.weights, 2.0);
  layer.input.zero_points = {middle_code(layer.x.type())};
  layer.weight_quantization.zero_points = {middle_code(layer.weights.type())};
}

TEST_P(Stage, WorkedActivationsClampAtTheZeroPoint) {
  Layer layer = passing_on({-5, 0, 2, 100}, u8);
  layer.output = {0.5F, 20};
  EXPECT_TRUE(gives(layer, {10, 20, 24, 220}));
  layer.activation = relu;
  EXPECT_TRUE(gives(layer, {20, 20, 24, 220}));
  layer.activation = relu6;
  EXPECT_TRUE(gives(layer, {20, 20, 24, 32}));
  layer.y_type = f32;
  EXPECT_TRUE(gives(layer, {0, 0, 2, 6}));
}

TEST_P(Stage, WorkedGainShiftAndSlope) {
  Layer layer = passing_on({-7, 1, 9}, f32);
  layer.bias = array_of(f32, {1}, {1});
  layer.gain = {-2.0F};
  layer.shift = {4.0F};
  EXPECT_TRUE(gives(layer, {16, 0, -16}));
  layer.slope = {0.25F};
  EXPECT_TRUE(gives(layer, {16, 0, -4}));
  layer.y_type = s8;
  layer.output = {2.0F, 3};
  EXPECT_TRUE(gives(layer, {11, 3, 1}));
}

TEST_P(Stage, WorkedTableThenResidual) {
  Layer layer = passing_on({-3, 2, 5}, s8);
  layer.table = *lib::lookup_table(s8, s8, {{}, {0.5F, 1}}, [](double x) { return x * x; });
  EXPECT_TRUE(gives(layer, {19, 9, 51}));
  layer.add = ResidualAdd{{2.0F, 100}, {0.5F, -10}, relu};
  layer.residual = array_of(u8, {3, 1}, {101, 90, 100});
  EXPECT_TRUE(gives(layer, {12, -10, 40}));
}

TEST_P(Stage, WorkedInputPerRow) {
  Layer layer = passing_on({10, 10}, f32);
  layer.bias = array_of(f32, {1}, {0.5});
  layer.dynamic_input = Channels{{2.0F, 0.25F}, {1, -2}};
  EXPECT_TRUE(gives(layer, {18.5, 3.5}));
}

TEST_P(Stage, WorkedInputPerChannel) {
  Layer layer{conv({1, 1}, 2, 4, {}, 2), array_of(u8, {1, 1, 1, 2}, {10, 10}),
              array_of(s8, {4}, {1, 2, 3, 4}), f32};
  layer.input = {{2.0F, 0.25F}, {1, 2}};
  EXPECT_TRUE(gives(layer, {18, 36, 6, 8}));
}

// A stage points to kernels, which must not meet weights that were packed for another set's.
TEST_P(Stage, ServesTheSameWeightsPackedForAnotherSet) {
  for (const Isa other : available_isas()) {
    if (other == GetParam()) continue;
    Trial trial(1);
    for (std::size_t i = 0; i < 20; ++i) {
      const bool chains = i % 2 == 0 && has_algorithm(Algorithm::chains);
      Layer layer = forced_layer(trial, dense(trial.size(32, 40), 16, i < 10 ? 64 : 21),
                                 chains ? Algorithm::chains : Algorithm::panels);
      layer.weight_quantization.zero_points = {middle_code(layer.weights.type())};
      const std::size_t kind = i / 2 % 5;
      const unsigned features[] = {0, 0, with_int32_bias, with_slope, with_residual};
      add_stage(trial, layer, kind == 0 ? f32 : u8, features[kind], Scales::ordinary);
      if (kind == 2) layer.rounding = Rounding::tflite_single;
      layer.stage_isa = other;
      ASSERT_TRUE(matches_reference(layer)) << "made for " << isa_name(other);
    }
  }
}

// Some paths read such inputs in place, and apply such a stage while the sums are in registers.
TEST_P(Stage, PlainStageOnEveryShapeOfTile) {
  run_trials(600, [](Trial& trial) {
    const std::size_t rows = trial.size(1, trial.pick<std::size_t>({14, 60}));
    const std::size_t depth = trial.one_in(4) ? trial.size(1, 40) : 16 * trial.size(1, 3);
    const std::size_t outputs = trial.one_in(2) ? trial.size(1, 140) : 16 * trial.size(1, 9);
    const std::size_t groups = trial.size(1, 2);
    Layer layer = forced_layer(
        trial,
        trial.one_in(2) ? dense(rows, depth, outputs)
                        : conv({2, rows}, groups * depth, groups * outputs, square(1), groups),
        Algorithm::panels);
    if (!trial.one_in(4))
      layer.weight_quantization.zero_points = {middle_code(layer.weights.type())};
    const Type y_type = trial.pick({u8, s8, f32});
    const unsigned features =
        trial.pick<unsigned>({with_int32_bias, with_int32_bias, with_int32_bias | with_slope,
                              with_float_bias | with_dynamic_input, with_float_bias});
    add_stage(trial, layer, y_type, features | (trial.one_in(2) ? with_activation : 0U),
              trial.pick({Scales::ordinary, Scales::ties}));
    ASSERT_TRUE(matches_reference(layer));
  });
}

// With whole strips of a shallow layer, some paths end one tile while they multiply the next.
TEST_P(Stage, OverlappedTilesWithEachEnding) {
  run_trials(240, [](Trial& trial) {
    const std::size_t depth = trial.one_in(8) ? trial.size(250, 262) : trial.size(6, 40);
    const std::size_t rows = depth < 100 && trial.one_in(20) ? 100 : trial.size(5, 14);
    const std::size_t outputs = 64 * trial.size(1, 2) + (trial.one_in(4) ? trial.size(1, 50) : 0);
    const std::size_t groups = trial.one_in(4) ? 2 : 1;
    Layer layer =
        forced_layer(trial, conv({1, rows}, groups * depth, groups * outputs, square(1), groups),
                     Algorithm::panels);
    layer.weight_quantization.zero_points = {middle_code(layer.weights.type())};
    const unsigned residual = trial.pick<unsigned>({0, with_residual, with_residual_in_place});
    const unsigned of_codes =
        trial.one_in(4)
            ? trial.pick<unsigned>({with_slope, with_float_bias, with_slope | with_float_bias})
            : with_int32_bias;
    const Type y_type = trial.one_in(6) ? f32 : trial.byte_type();
    add_stage(trial, layer, y_type,
              (y_type == f32 ? with_float_bias | with_dynamic_input : of_codes) | residual |
                  (trial.one_in(2) ? with_activation : 0U),
              trial.pick({Scales::ordinary, Scales::ties}));
    if (of_codes == with_int32_bias)
      layer.rounding = trial.pick({Rounding::ort, Rounding::ort, Rounding::ort, Rounding::tflite,
                                   Rounding::tflite_single, Rounding::tvm_upward});
    // A negative scale would take a fixed-point stage out of the tiles.
    for (float& scale : layer.weight_quantization.scales) scale = std::abs(scale);
    ASSERT_TRUE(matches_reference(layer));
  });
}

// Below 2^29, and with a shift down to -29, the kernels look at fewer bits of the product.
TEST_P(Stage, FixedPointSumsAndShiftsEitherSideOfTheShortForm) {
  run_fixed_point_trials(40, [](Trial& trial, Rounding rounding) {
    Layer layer = forced_layer(trial, conv({1, 13}, 12, 80, square(1)), Algorithm::panels);
    layer.weights.fill([&](std::size_t) { return middle_code(layer.weights.type()) + 1; });
    layer.weight_quantization.zero_points = {middle_code(layer.weights.type())};
    const int largest = (1 << 29) - 12 * 255 + trial.pick({-1, 0, 3000, 1 << 29});
    layer.bias = Array(s32, {80});
    layer.bias->fill([&](std::size_t i) { return i % 2 == 0 ? largest : -largest; });
    Multipliers given{{}, {trial.pick({-23, -28, -29, -30, -31})}};
    for (std::size_t i = 0; i < 80; ++i)
      given.multipliers.push_back(
          trial.pick({1 << 30, INT32_MAX, trial.integer(1 << 30, INT32_MAX)}));
    const ChannelFixedPoint view = given.view();
    layer.multipliers = &view;
    layer.rounding = rounding;
    layer.y_type = s8;
    ASSERT_TRUE(matches_reference(layer));
  });
}

// As quantizers write them: a scale so small that the bias just fits int32, or a shift in its
// place. The sums move such a channel by less than a step, and so change its code only next to a
// tie.
TEST_P(Stage, DeadChannelsAmongLiveOnes) {
  run_trials(100, [](Trial& trial) {
    Layer layer = forced_layer(trial, dense(9, trial.size(12, 60), 70), Algorithm::automatic);
    add_stage(trial, layer, trial.byte_type(),
              with_int32_bias | trial.pick<unsigned>({0, with_activation, with_slope}),
              Scales::ordinary);
    Values biases = layer.bias->values();
    layer.weight_quantization.scales.resize(70, layer.weight_quantization.scales[0]);
    layer.shift.assign(70, 0.0F);
    for (std::size_t dead = trial.size(1, 3); dead != 0; --dead) {
      const std::size_t channel = trial.size(0, 69);
      const float steps =
          static_cast<float>(trial.integer(0, 150)) + trial.pick({0.1F, 0.499F, 0.501F});
      const float real = steps * layer.output.scale;
      const int sign = trial.pick({-1, 1});
      layer.weight_quantization.scales[channel] = real * 0x1p-31F / layer.input.scales[0];
      const bool as_shift = trial.one_in(2);
      biases[channel] = as_shift ? 0 : sign * (INT32_MAX - trial.integer(0, 200000));
      layer.shift[channel] = as_shift ? static_cast<float>(sign) * real : 0.0F;
    }
    layer.bias->fill([&](std::size_t i) { return biases[i]; });
    ASSERT_TRUE(matches_reference(layer));
  });
}

// Results that wait for a table or a residual are delivered in whole rows, in long runs, or
// gathered.
TEST_P(Stage, FusedRegionsOfEveryWidth) {
  for (const Geometry& geometry :
       {dense(250, 5, 150), dense(50, 4, 700), dense(100, 4, 1500), dense(3, 4, 11000),
        conv({9, 20}, 2, 200, square(1), 2), transposed({5, 30}, 4, 90, {{2, 2}, {2, 2}})}) {
    run_trials(3, [&](Trial& trial) {
      Layer layer = summing_layer(trial, geometry);
      add_stage(
          trial, layer, trial.byte_type(),
          trial.pick<unsigned>({with_table, with_residual, with_table | with_residual_in_place}),
          Scales::ordinary);
      ASSERT_TRUE(matches_reference(layer));
    });
  }
}

TEST_P(Stage, IntegerBiasSaturatesAtBothEnds) {
  Layer layer = passing_on({-2, 0, 2}, s32);
  layer.bias = array_of(s32, {1}, {INT32_MAX - 1});
  EXPECT_TRUE(gives(layer, {INT32_MAX - 3, INT32_MAX - 1, INT32_MAX}));
  layer.bias = array_of(s32, {1}, {INT32_MIN + 1});
  EXPECT_TRUE(gives(layer, {INT32_MIN, INT32_MIN + 1, INT32_MIN + 3}));
}

TEST_P(Stage, SumIsRoundedToFloatFirst) {
  Layer layer = passing_on({1, 2}, s8);
  layer.bias = array_of(s32, {1}, {0x1p24});
  layer.output.scale = 0x1p25F;
  EXPECT_TRUE(gives(layer, {0, 1}));
}

TEST_P(Stage, MultiplierBeyondFloatSaturatesAndKeepsZero) {
  Layer layer = passing_on({-2, 0, 2}, s8);
  layer.input.scales = {1e30F};
  layer.weight_quantization.scales = {1e30F};
  layer.output = {1e-30F, 5};
  EXPECT_TRUE(gives(layer, {-128, 5, 127}));
  layer.slope = {0.0F};
  EXPECT_TRUE(gives(layer, {5, 5, 127}));
  layer.gain = {0.0F};
  EXPECT_TRUE(gives(layer, {5, 5, 5}));
}

TEST_P(Stage, DefaultBoundsAreNoBoundsAtAnyScale) {
  Layer layer = passing_on({-100, 100}, s8);
  layer.input.scales = {0x1p126F};
  layer.output.scale = 0x1p126F;
  EXPECT_TRUE(gives(layer, {-100, 100}));
  layer.y_type = f32;
  EXPECT_TRUE(gives(layer, {-HUGE_VAL, HUGE_VAL}));
}

TEST_P(Stage, EachFeatureAloneOnEachPath) {
  for (unsigned bit = 0; bit <= feature_count; ++bit) {
    SCOPED_TRACE(testing::Message() << "feature " << bit);
    run_trials(4, [&](Trial& trial) {
      for (std::size_t path = 0; path < path_count; ++path) {
        for (const Type y_type : {u8, s8, s32, f32}) {
          Layer layer = each_path(trial, path);
          add_stage(trial, layer, y_type, 1U << bit, trial.scale_kind());
          ASSERT_TRUE(matches_reference(layer));
        }
      }
    });
  }
}

TEST_P(Stage, FeaturesTogetherOnEachPath) {
  run_trials(150, [](Trial& trial) {
    for (std::size_t path = 0; path < path_count; ++path) {
      Layer layer = each_path(trial, path);
      add_random_stage(trial, layer);
      ASSERT_TRUE(matches_reference(layer));
    }
  });
}

TEST_P(Stage, FixedPointRoundingsOnEachPath) {
  run_fixed_point_trials(24, [](Trial& trial, Rounding rounding) {
    for (std::size_t path = 0; path < path_count; ++path) {
      Layer layer = each_path(trial, path);
      if (trial.one_in(2)) make_sums_small(trial, layer);
      unsigned features = trial.pick<unsigned>(
          {0, with_int32_bias, with_int32_bias, trial.one_in(2) ? 0U : with_saturating_bias});
      for (const Feature feature : {with_activation, with_table, with_residual,
                                    with_residual_in_place, with_channel_input}) {
        if (trial.one_in(4)) features |= feature;
      }
      add_stage(trial, layer, trial.byte_type(), features, trial.scale_kind());
      layer.dynamic_input.reset();
      layer.rounding = rounding;
      const Multipliers given = trial.multipliers(
          layer.geometry.output_channels,
          double{layer.input.scales[0]} * layer.weight_quantization.scales[0] / layer.output.scale);
      const ChannelFixedPoint view = given.view();
      if (trial.one_in(4)) layer.multipliers = &view;
      const BinaryFixedPoint of_add{{3 << 29, 0}, {5 << 28, -1}, {7 << 28, -19}};
      if (layer.add && trial.one_in(4)) layer.add->multipliers = &of_add;
      ASSERT_TRUE(matches_reference(layer));
    }
  });
}

TEST_P(Stage, SmallSumsFullOfTies) {
  run_trials(10, [](Trial& trial) {
    for (std::size_t path = 0; path < path_count; ++path) {
      Layer layer = each_path(trial, path);
      make_sums_small(trial, layer);
      layer.y_type = trial.byte_type();
      layer.output = {trial.pick({2.0F, 4.0F, 6.0F}), trial.zero_point(layer.y_type)};
      ASSERT_TRUE(matches_reference(layer));
      layer.rounding = fixed_point_roundings[trial.size(0, 3)];
      ASSERT_TRUE(matches_reference(layer));
    }
  });
}

TEST_P(Stage, FusionGivesTheBytesOfTheSeparateOperators) {
  run_trials(60, [](Trial& trial) {
    Layer layer = each_path(trial, trial.size(0, path_count - 1));
    layer.y_strides = Strides::packed;
    add_stage(trial, layer, trial.byte_type(), with_table | with_residual | with_activation,
              Scales::ordinary);
    if (trial.one_in(2)) layer.rounding = fixed_point_roundings[trial.size(0, 3)];
    const Array fused = make_output(layer);
    ASSERT_TRUE(succeeded(Prepared(layer).run(fused)));

    const LookupTable lookup = *layer.table;
    const ResidualAdd add = *layer.add;
    layer.table.reset();
    layer.add.reset();
    const Array y = make_output(layer);
    ASSERT_TRUE(succeeded(Prepared(layer).run(y)));
    ASSERT_TRUE(check_lookup(y, lookup, y));
    ASSERT_TRUE(
        add.residual_first
            ? check_binary(Binary::add, *layer.residual, y, y,
                           {add.residual, lookup.y, add.sum, add.activation, layer.rounding})
            : check_binary(Binary::add, y, *layer.residual, y,
                           {lookup.y, add.residual, add.sum, add.activation, layer.rounding}));
    EXPECT_TRUE(same_bytes(fused, y));
  });
}

}  // namespace
}  // namespace qk::test
