// A convolution, ReLU and residual add in one call, in the caller's arena.
//   g++ -std=c++17 -O2 -I include -I <xsimd>/include examples/residual_block.cpp
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <qk/qconv.hpp>
#include <random>
#include <utility>
#include <vector>

namespace {

constexpr std::size_t side = 28;
constexpr std::size_t channels = 32;
constexpr std::size_t elements = side * side * channels;

// Any scales will do. With powers of two nothing else rounds, so the check can be exact.
constexpr qk::Quantization x_quantization{0x1p-5F, 128};
constexpr qk::Quantization conv_quantization{0x1p-4F, 20};
constexpr qk::Quantization y_quantization{0x1p-3F, 40};
constexpr float weight_scale = 0x1p-9F;

[[noreturn]] void fail(const char* message) {
  std::fprintf(stderr, "%s\n", message);
  std::exit(1);
}

template <class T>
T value_of(qk::Result<T> result) {
  if (!result.ok()) fail(result.status().message());
  return *std::move(result);
}

template <class T>
std::vector<T> random_values(std::size_t count, int low, int high) {
  static std::minstd_rand random;
  std::vector<T> values(count);
  for (T& value : values)
    value = static_cast<T>(low + static_cast<int>(random() % (high - low + 1)));
  return values;
}

// Stands for an engine's allocator. qk asks for no alignment.
class Arena {
 public:
  explicit Arena(std::size_t size) : bytes_(size) {}

  qk::Memory take(std::size_t size) {
    if (size > bytes_.size() - used_) fail("the arena is full");
    used_ += size;
    return {bytes_.data() + used_ - size, size};
  }

 private:
  std::vector<std::byte> bytes_;
  std::size_t used_ = 0;
};

// y = relu(conv(x)) + x, with all its memory in the arena.
class Block {
 public:
  Block(const std::vector<std::int8_t>& w, const std::vector<std::int32_t>& bias, Arena& arena) {
    qk::ConvDesc desc;
    desc.output_channels = desc.input_channels = channels;
    desc.window.kernel = {3, 3};
    desc.window.padding = {1, 1, 1, 1};
    desc.quantization = {weight_scale};
    desc.layout = qk::ConvLayout::ohwi;

    qk::PackOptions packing;
    packing.typical_input = {side, side};
    packing.memory = arena.take(value_of(qk::packed_conv_size(desc, packing)));
    weights_ = value_of(qk::pack_conv(w.data(), desc, packing));

    const qk::ResidualAdd add{x_quantization, y_quantization};
    qk::StageOptions options;
    options.residual = &add;
    options.memory = arena.take(qk::output_stage_size(weights_));
    stage_ = value_of(qk::output_stage<std::uint8_t>(weights_, x_quantization, conv_quantization,
                                                     bias, qk::relu, options));

    context_.workspace = arena.take(value_of(qk::conv_workspace_size(weights_, 1, {side, side})));
  }

  // Allocates nothing.
  void run(const std::uint8_t* x, std::uint8_t* y) {
    const qk::ConstImage input{x, 1, side, side, channels};
    qk::ConvExtras extras;
    extras.residual = input;
    const qk::Status status =
        qk::qconv(input, weights_, stage_, {y, 1, side, side, channels}, context_, extras);
    if (!status.ok()) fail(status.message());
  }

 private:
  qk::PackedWeights weights_;
  qk::OutputStage stage_;
  qk::Context context_;
};

double real(int code, qk::Quantization meaning) {
  return double{meaning.scale} * (code - meaning.zero_point);
}

int code(double value, qk::Quantization meaning) {
  return std::clamp(static_cast<int>(std::nearbyint(value / meaning.scale)) + meaning.zero_point, 0,
                    255);
}

// One output from the definition.
int expected(const std::uint8_t* x, const std::int8_t* filter, std::int32_t bias, std::size_t at) {
  const std::size_t pixel = at / channels;
  int sum = bias;
  for (std::size_t tap = 0; tap < 9; ++tap) {
    const std::size_t row = pixel / side + tap / 3 - 1;  // Wraps around in the padding.
    const std::size_t column = pixel % side + tap % 3 - 1;
    if (row >= side || column >= side) continue;
    for (std::size_t i = 0; i < channels; ++i) {
      sum += (x[(row * side + column) * channels + i] - x_quantization.zero_point) *
             filter[tap * channels + i];
    }
  }
  const double conv = std::max(0.0, double{x_quantization.scale} * weight_scale * sum);
  return code(real(code(conv, conv_quantization), conv_quantization) + real(x[at], x_quantization),
              y_quantization);
}

}  // namespace

int main() {
  const auto w = random_values<std::int8_t>(channels * 9 * channels, -128, 127);
  const auto bias = random_values<std::int32_t>(channels, -20000, 20000);
  const auto x = random_values<std::uint8_t>(elements, 0, 255);
  std::vector<std::uint8_t> y(elements);

  Arena arena(std::size_t{4} << 20);
  Block(w, bias, arena).run(x.data(), y.data());

  for (std::size_t at = 0; at < elements; ++at) {
    const std::size_t channel = at % channels;
    if (y[at] != expected(x.data(), &w[channel * 9 * channels], bias[channel], at))
      fail("an output differs from the definition");
  }
  std::printf("all %zu outputs match the definition\n", elements);
}
