#include "problem.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace bench {
namespace {

constexpr float weight_sigma = 35;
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

void draw_weights(Problem& p, std::mt19937& random) {
  std::normal_distribution<float> normal(0, weight_sigma);
  p.weights = draw_tensor<std::int8_t>(p.output_channels * p.depth(), [&] {
    return std::clamp(std::round(normal(random)), -127.0F, 127.0F);
  });
  p.channel_scales = draw_scales(p.output_channels, random);
  std::uniform_int_distribution<std::int32_t> bias(-5000, 5000);
  p.bias.resize(p.output_channels);
  for (std::int32_t& value : p.bias) value = bias(random);
  const float sum_sigma = std::sqrt(static_cast<float>(p.depth())) * weight_sigma * activation_rms;
  p.y_q = {p.x_q.scale * mean_channel_scale * sum_sigma / output_sigma, 128};
}

}  // namespace

Problem::Problem(const Workload& layer) : Workload(layer), x_q{0.02F, 0}, y_q(x_q) {
  std::mt19937 random(1);
  x = uniform_codes(input_count(), random);
  const std::size_t operand_count = per_channel_operand ? input_channels : input_count();
  switch (op) {
    case Op::dense:
    case Op::conv:
      draw_weights(*this, random);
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
      x = normal_values<float>(input_count(), 1, random);
      y_q = {0.023F, 128};
      break;
    case Op::global_average_pool:
    case Op::max_pool:
      break;
  }
}

}  // namespace bench
