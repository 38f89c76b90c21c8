#include "problem.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>
#include <stdexcept>

#include "block_layers.hpp"

namespace bench {
namespace {

constexpr float weight_sigma = 0.14F;  // In real units.
constexpr float mean_channel_scale = 0.004F;
constexpr float activation_rms = 147;  // Of codes uniform in 0..255.
constexpr float output_sigma = 40;     // In steps: fills the range and seldom clamps.

template <class T, class Draw>
Bytes draw_tensor(std::size_t count, Draw draw) {
  Bytes tensor(count * sizeof(T));
  std::generate_n(tensor.data<T>(), count, [&] { return static_cast<T>(draw()); });
  return tensor;
}

Bytes uniform_codes(std::size_t count, std::mt19937& random) {
  return draw_tensor<std::uint8_t>(count, [&] { return random() & 0xFFU; });
}

template <class T>
Bytes normal_values(std::size_t count, float sigma, std::mt19937& random) {
  std::normal_distribution<float> normal(0, sigma);
  return draw_tensor<T>(count, [&] { return normal(random); });
}

std::vector<float> draw_scales(std::size_t count, std::mt19937& random) {
  std::uniform_real_distribution<float> spread(0.75F, 1.25F);
  std::vector<float> scales(count);
  for (float& scale : scales) scale = mean_channel_scale * spread(random);
  return scales;
}

// As a quantizer writes them: normal weights, with each channel scaled so that its largest
// reaches the end of the range.
void draw_weights(Problem& p, std::size_t channels, std::size_t depth, std::mt19937& random) {
  std::normal_distribution<float> normal(0, weight_sigma);
  p.weights = Bytes(channels * depth);
  auto* code = p.weights.data<std::int8_t>();
  std::vector<float> real(depth);
  for (std::size_t channel = 0; channel < channels; ++channel) {
    float largest = 0;
    for (float& weight : real) {
      weight = normal(random);
      largest = std::max(largest, std::abs(weight));
    }
    const float scale = largest / static_cast<float>(127 - p.weight_zero_point);
    for (const float weight : real) {
      *code++ = static_cast<std::int8_t>(std::lrint(weight / scale) + p.weight_zero_point);
    }
    p.channel_scales.push_back(scale);
  }
}

// The scale that spreads a product's outputs over their range.
float product_scale(const Problem& p) {
  const auto terms = static_cast<float>(p.multiply_adds()) / static_cast<float>(p.output_count());
  return p.x_q.scale * activation_rms * weight_sigma * std::sqrt(terms) / output_sigma;
}

// Enough that a copy has left the caches when its turn comes again.
std::size_t cold_copies(std::size_t bytes) {
  std::size_t largest_cache = std::size_t{32} << 20U;
  for (const auto& cache : benchmark::CPUInfo::Get().caches) {
    largest_cache = std::max(largest_cache, static_cast<std::size_t>(cache.size));
  }
  return 1 + 3 * largest_cache / bytes;
}

void draw_layer(Problem& p, std::mt19937& random) {
  p.weight_zero_point = p.zero_points ? 3 : 0;
  draw_weights(p, p.output_channels, p.depth(), random);
  std::uniform_int_distribution<std::int32_t> bias(-5000, 5000);
  p.bias.resize(p.output_channels);
  for (std::int32_t& value : p.bias) value = bias(random);
  p.step_q = p.y_q = {product_scale(p), 128};
  if (p.cold) p.copies = cold_copies(p.weights.size());

  if (p.has_float_step()) {
    p.operand = normal_values<float>(p.output_count(), 1, random);
  } else if (p.step == Step::residual) {
    p.operand = uniform_codes(p.output_count(), random);
    p.operand_q = {p.y_q.scale * 0.7F, 128};
    p.step_q.scale *= 1.6F;
  } else if (p.step == Step::table) {
    // One step of the sigmoid's input then moves its output by at most one.
    constexpr float scale = 1.0F / 64;
    p.x_q.scale *= scale / p.y_q.scale;
    p.y_q.scale = scale;
    p.step_q = {1.0F / 256, 0};
  }
}

// Outputs have a sigma of about 1.
void draw_float_product(Problem& p, std::mt19937& random) {
  const bool attends = p.op == Op::attention;
  const std::size_t count =
      p.output_channels * (attends ? 2 * p.batch * p.groups * p.keys
                                   : (p.op == Op::float_matmul ? p.batch : 1) * p.depth());
  const float sigma = attends ? 1 : 1 / std::sqrt(static_cast<float>(p.depth()));
  if (!p.bytes) p.x = normal_values<float>(p.input_count(), 1, random);
  p.operand = p.bytes ? uniform_codes(count, random) : normal_values<float>(count, sigma, random);
  p.x_q.zero_point = 128;
  p.y_q.scale = 1e-4F;
}

}  // namespace

Problem::Problem(const Workload& layer) : Workload(layer), x_q{0.02F, 0}, y_q(x_q) {
  std::mt19937 random(1);
  x = uniform_codes(input_count(), random);
  const std::size_t operand_count = per_channel_operand ? input_channels : input_count();
  switch (op) {
    case Op::dense:
    case Op::conv:
    case Op::conv_transpose:
    case Op::read:
      draw_layer(*this, random);
      break;
    case Op::matmul:  // b is an activation, so it has one scale.
      draw_weights(*this, 1, batch * output_channels * depth(), random);
      y_q = {product_scale(*this), 128};
      break;
    case Op::add:
      operand = uniform_codes(operand_count, random);
      x_q.zero_point = 128;
      operand_q = {0.031F, 128};
      y_q = {0.047F, 128};
      break;
    case Op::mul:
      operand = uniform_codes(operand_count, random);
      x_q.zero_point = 128;
      operand_q = {1.0F / 255, 0};
      y_q = {0.017F, 128};
      break;
    case Op::requantize:
      x = normal_values<std::int32_t>(input_count(), 1e5F, random);
      channel_scales = draw_scales(input_channels, random);
      y_q = {mean_channel_scale * 1e5F / output_sigma, 128};
      break;
    case Op::quantize:
    case Op::quantize_rows:
      x = normal_values<float>(input_count(), 1, random);
      y_q = {0.023F, 128};
      break;
    case Op::dequantize:
      x_q.zero_point = 128;
      channel_scales = draw_scales(per_row ? batch : 1, random);
      y_q.scale = mean_channel_scale;
      break;
    case Op::softmax:
      x_q.scale = 0.08F;
      y_q = {1.0F / 256, 0};
      break;
    case Op::floats:
      if (!bytes) x = normal_values<float>(input_count(), 1, random);
      operand = normal_values<float>(input_count(), 1, random);
      channel_scales = draw_scales(input_channels, random);
      for (float& gain : channel_scales) gain /= mean_channel_scale;
      y_q = {float_output ? 1e-4F : 0.03F, 128};
      break;
    case Op::block_dense:
      x = normal_values<float>(input_count(), 1, random);
      draw_block_weights(*this, random);
      if (cold) copies = cold_copies(weights.size());
      break;
    case Op::float_matmul:
    case Op::float_conv:
    case Op::attention:
      draw_float_product(*this, random);
      break;
    case Op::global_average_pool:
    case Op::average_pool:
    case Op::max_pool:
      break;
  }
}

Problem::Problem(const Workload& layer, const std::string& path)
    : Workload(layer),
      x(input_count()),
      weights(output_channels * depth()),
      bias(output_channels),
      channel_scales(output_channels) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](auto* to, std::size_t count) {
    file.read(reinterpret_cast<char*>(to), static_cast<std::streamsize>(count * sizeof *to));
  };
  for (qk::Quantization* quantization : {&x_q, &y_q}) {
    read(&quantization->scale, 1);
    read(&quantization->zero_point, 1);
  }
  read(x.data(), x.size());
  read(weights.data(), weights.size());
  read(bias.data(), bias.size());
  read(channel_scales.data(), channel_scales.size());
  if (!file || file.peek() != std::ifstream::traits_type::eof()) {
    throw std::runtime_error(path + " is missing, or does not fit its layer");
  }
}

}  // namespace bench
