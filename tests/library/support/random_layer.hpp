// Layers with random data and a random output stage.
#pragma once

#include "support/layer.hpp"
#include "support/trial.hpp"

namespace qk::test {

// The parts of an output stage, as bits.
enum Feature : unsigned {
  with_int32_bias = 1U << 0,
  with_saturating_bias = 1U << 1,
  with_float_bias = 1U << 2,
  with_activation = 1U << 3,
  with_gain_and_shift = 1U << 4,
  with_slope = 1U << 5,
  with_table = 1U << 6,
  with_residual = 1U << 7,
  with_residual_in_place = 1U << 8,
  with_dynamic_input = 1U << 9,
  with_channel_input = 1U << 10,  // Per row for dense, and per input channel for depthwise.
};
inline constexpr unsigned feature_count = 11;

// Raw int32 output, which shows any error in a sum. Layouts, strides and zero points are random.
Layer summing_layer(Trial& trial, Geometry geometry, Type x_type, Type weight_type);
Layer summing_layer(Trial& trial, const Geometry& geometry);

// A summing layer with weights that the algorithm takes.
Layer forced_layer(Trial& trial, const Geometry& geometry, Algorithm algorithm);

// One channel whose sums are the given int8 values.
Layer passing_on(const Values& sums, Type y_type);

// A small layer for each way that sums reach the stage.
inline constexpr std::size_t path_count = 19;
Layer each_path(Trial& trial, std::size_t path);

// Leaves out the features that the output type, the geometry or another feature rules out.
void add_stage(Trial& trial, Layer& layer, Type y_type, unsigned features, Scales scales);
void add_random_stage(Trial& trial, Layer& layer);

Layer random_layer(Trial& trial, const Geometry& geometry);

// Compares a layer with the reference twice: its raw sums, then with a random stage.
void check_geometry(Trial& trial, const Geometry& geometry,
                    Algorithm algorithm = Algorithm::automatic);

// Weights around the middle code, as training gives them.
void fill_normal(Trial& trial, Array& weights, double sigma);

}  // namespace qk::test
