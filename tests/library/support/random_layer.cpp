#include "support/random_layer.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace qk::test {
namespace {

std::vector<float> draw_factors(Trial& trial, std::size_t channels, Scales scales) {
  std::vector<float> factors(trial.one_in(4) ? 1 : channels);
  for (float& factor : factors) {
    factor = scales == Scales::ordinary ? trial.real(-1.5F, 1.5F)
                                        : trial.pick({-1.0F, -0.5F, 0.0F, 0.5F, 1.0F, 2.0F});
  }
  return factors;
}

void add_integer_bias(Trial& trial, Layer& layer, bool saturating) {
  layer.bias = trial.array(s32, {layer.geometry.output_channels});
  layer.bias->fill([&](std::size_t) {
    const int small = trial.integer(0, 20000);
    return saturating ? trial.pick({INT32_MAX - small, INT32_MIN + small}) : small - 10000;
  });
}

void add_input(Trial& trial, Layer& layer, unsigned features, Scales scales) {
  const Geometry& g = layer.geometry;
  const Type type = layer.x.type();
  const bool per_channel = (features & with_channel_input) != 0;
  const bool depthwise = g.kind == Kind::conv && g.groups == g.input_channels;
  layer.input = trial.channels(type, scales, per_channel && depthwise ? g.groups : 1);
  if (layer.bias) return;
  if (per_channel && g.kind == Kind::dense) {
    layer.dynamic_input = trial.channels(type, scales, g.batch);
  } else if ((features & with_dynamic_input) != 0) {
    layer.dynamic_input = trial.channels(type, scales, 1);
  }
}

// An output scale at which few results saturate, or the comparison would be blind to most errors.
float fitting_scale(Trial& trial, const Layer& layer, Scales scales) {
  if (scales == Scales::extreme) return trial.scale(scales);
  const Array real(f32, layer.geometry.y_shape());
  run_reference(layer, real);
  double total = 0.0;
  const Values values = real.values();
  for (const double value : values) total += std::abs(value);
  const double scale = std::max(total / static_cast<double>(values.size() + 1) / 40.0, 1e-6);
  return static_cast<float>(scales == Scales::ties ? std::exp2(std::round(std::log2(scale)))
                                                   : scale);
}

void add_residual(Trial& trial, Layer& layer, bool in_place) {
  if (!in_place) {
    layer.residual = trial.array(trial.byte_type(), layer.geometry.y_shape(),
                                 trial.pick({Strides::packed, Strides::gaps}));
  }
  const auto similar = [&](Type type) {
    const float ratio = trial.pick({0.5F, 1.0F, 2.0F, 1.2F, trial.real(0.7F, 2.0F)});
    return Quantization{layer.output.scale * ratio, trial.zero_point(type)};
  };
  ResidualAdd& add = layer.add.emplace();
  add.residual = similar(in_place ? layer.y_type : layer.residual->type());
  add.sum = similar(layer.y_type);
  add.activation = trial.activation(add.sum.scale);
  add.residual_first = trial.one_in(2);
}

}  // namespace

void fill_normal(Trial& trial, Array& weights, double sigma) {
  const int middle = middle_code(weights.type());
  weights.fill([&](std::size_t) {
    return middle + std::clamp(std::round(trial.normal() * sigma), -128.0, 127.0);
  });
}

Layer summing_layer(Trial& trial, Geometry geometry, Type x_type, Type weight_type) {
  geometry.dense_layout = trial.pick({DenseLayout::nk, DenseLayout::kn});
  geometry.conv_layout =
      trial.pick({ConvLayout::oihw, ConvLayout::ohwi, ConvLayout::hwio, ConvLayout::iohw});
  Layer layer{geometry};
  layer.x = trial.array(x_type, geometry.x_shape(), trial.pick({Strides::packed, Strides::gaps}));
  layer.weights = trial.array(weight_type, {geometry.output_channels * geometry.depth()});
  if (trial.one_in(2)) fill_normal(trial, layer.weights, trial.pick({2.0, 15.0, 25.0, 35.0, 50.0}));
  layer.input.zero_points = {trial.zero_point(x_type)};
  layer.weight_quantization.zero_points = {middle_code(weight_type)};
  if (trial.one_in(3)) {
    layer.weight_quantization.zero_points =
        trial.channels(weight_type, Scales::ties, geometry.output_channels).zero_points;
  }
  layer.y_strides = trial.pick({Strides::packed, Strides::gaps});
  layer.callers_memory = !trial.one_in(5);
  layer.pack_options.compact = trial.one_in(6);
  layer.pack_options.typical_input = trial.pick<Size2>({{}, geometry.input, {7, 7}, {224, 224}});
  layer.pack_options.typical_rows = trial.pick<std::size_t>({0, geometry.batch, 1, 128});
  return layer;
}

Layer summing_layer(Trial& trial, const Geometry& geometry) {
  const Type x_type = trial.byte_type();
  return summing_layer(trial, geometry, x_type, trial.byte_type());
}

Layer forced_layer(Trial& trial, const Geometry& geometry, Algorithm algorithm) {
  Layer layer = summing_layer(trial, geometry);
  layer.algorithm = algorithm;
  if (algorithm == Algorithm::chains || algorithm == Algorithm::chains_and_panels ||
      algorithm == Algorithm::few_rows) {
    fill_normal(trial, layer.weights, trial.pick({1.0, 10.0, 18.0}));
  }
  if (algorithm == Algorithm::taps || algorithm == Algorithm::grouped_quads ||
      algorithm == Algorithm::depthwise_quads || algorithm == Algorithm::quads_in_threes)
    layer.weight_quantization.zero_points = {middle_code(layer.weights.type())};
  return layer;
}

Layer passing_on(const Values& sums, Type y_type) {
  return {dense(sums.size(), 1, 1), array_of(s8, {sums.size(), 1}, sums), array_of(s8, {1}, {1}),
          y_type};
}

Layer each_path(Trial& trial, std::size_t path) {
  const std::size_t channels = trial.size(1, 50);
  const Size2 input{trial.size(1, 7), trial.size(1, 9)};
  const std::size_t in_panels = (channels + 15) / 16 * 16;
  const std::pair<Geometry, Algorithm> paths[path_count] = {
      {dense(1, 30, channels), Algorithm::automatic},
      {dense(trial.size(2, 4), 130, channels), Algorithm::few_rows},
      {dense(trial.size(1, 70), 18, channels), Algorithm::words},
      {conv(input, channels, channels, square(5), channels), Algorithm::depthwise_quads},
      {transposed(input, channels, channels, {{4, 3}, {2, 2}}, channels), Algorithm::automatic},
      {dense(trial.size(2, 70), 21, channels), Algorithm::panels},
      {dense(trial.size(1, 70), 33, channels), Algorithm::chains},
      {conv(input, 5, channels, square(3, 2)), Algorithm::panels},
      {conv(input, 5, channels, square(3, 2)), Algorithm::chains},
      {conv(input, 6, 3 * channels, square(1), 3), Algorithm::automatic},
      {conv(input, channels, channels, square(3), channels), Algorithm::depthwise_pairs},
      {conv(input, channels, 2 * channels, square(3), channels), Algorithm::depthwise_pairs},
      {conv(input, in_panels, in_panels, square(3), in_panels >> (1 + channels % 3)),
       Algorithm::grouped_quads},
      {conv(input, 3, 3 * (channels + 8), square(5), 3), Algorithm::automatic},
      {conv(input, 16, channels, square(3)), Algorithm::taps},
      {conv(input, 16, channels, square(3)), Algorithm::winograd2},
      {conv(input, 16, channels, square(3)), Algorithm::winograd4},
      {transposed(input, 4, channels, {{2, 3}, {2, 2}}), Algorithm::automatic},
      {conv(input, 3 * channels, 3 * channels, square(2), channels), Algorithm::pairs_in_threes},
  };
  const auto& [geometry, algorithm] = paths[path];
  return forced_layer(trial, geometry, has_algorithm(algorithm) ? algorithm : Algorithm::automatic);
}

void add_stage(Trial& trial, Layer& layer, Type y_type, unsigned features, Scales scales) {
  const auto has = [&](unsigned wanted) { return (features & wanted) != 0; };
  const std::size_t channels = layer.geometry.output_channels;
  layer.y_type = y_type;
  if (has(with_int32_bias | with_saturating_bias))
    add_integer_bias(trial, layer, has(with_saturating_bias));
  add_input(trial, layer, features, scales);
  layer.weight_quantization.scales = trial.channels(s8, scales, channels).scales;
  trial.mix_signs(layer.weight_quantization.scales);
  if (y_type == s32) return;

  if (has(with_gain_and_shift)) layer.gain = draw_factors(trial, channels, scales);
  const float step = fitting_scale(trial, layer, scales);
  const auto some_steps = [&] {
    const float steps = scales == Scales::ties ? static_cast<float>(trial.integer(-40, 40)) * 0.5F
                                               : trial.real(-20.0F, 20.0F);
    return steps * step;
  };
  layer.output = {
      step, trial.one_in(2) && is_byte(y_type) ? middle_code(y_type) : trial.zero_point(y_type)};
  if (has(with_float_bias) && !layer.bias) {
    layer.bias = trial.array(f32, {channels});
    layer.bias->fill([&](std::size_t) { return some_steps(); });
  }
  if (has(with_gain_and_shift)) {
    layer.shift.resize(trial.one_in(4) ? 1 : channels);
    std::generate(layer.shift.begin(), layer.shift.end(), some_steps);
  }
  if (has(with_slope)) layer.slope = draw_factors(trial, channels, scales);
  if (has(with_activation)) layer.activation = trial.activation(step);
  if (y_type == f32) return;

  if (has(with_table)) {
    layer.table = LookupTable{y_type, y_type, {}, {step * 1.5F, trial.zero_point(y_type)}};
    for (std::uint8_t& byte : layer.table->bytes) {
      byte = static_cast<std::uint8_t>(trial.size(0, 255));
    }
  }
  if (has(with_residual | with_residual_in_place))
    add_residual(trial, layer, has(with_residual_in_place));
}

void add_random_stage(Trial& trial, Layer& layer) {
  unsigned features = 0;
  const auto rarity = trial.pick<std::size_t>({3, 8});
  for (unsigned bit = 0; bit < feature_count; ++bit) {
    if (trial.one_in(1U << bit == with_saturating_bias ? 20 : rarity)) features |= 1U << bit;
  }
  const Type y_type = trial.pick({u8, s8, u8, s8, s32, f32});
  add_stage(trial, layer, y_type, features, trial.scale_kind());
}

Layer random_layer(Trial& trial, const Geometry& geometry) {
  Layer layer = summing_layer(trial, geometry);
  add_random_stage(trial, layer);
  return layer;
}

void check_geometry(Trial& trial, const Geometry& geometry, Algorithm algorithm) {
  Layer layer = forced_layer(trial, geometry, algorithm);
  ASSERT_TRUE(matches_reference(layer));
  add_random_stage(trial, layer);
  ASSERT_TRUE(matches_reference(layer));
}

}  // namespace qk::test
