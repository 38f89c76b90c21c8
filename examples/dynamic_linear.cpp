// A linear layer with float input and output, as in a transformer. The weights are quantized once,
// and each row of the input as it arrives.
//   g++ -std=c++17 -O2 -I include -I <xsimd>/include examples/dynamic_linear.cpp
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <qk/qdense.hpp>
#include <qk/quantize.hpp>
#include <random>
#include <utility>
#include <vector>

namespace {

constexpr std::size_t inputs = 256;
constexpr std::size_t outputs = 96;

void expect_ok(const qk::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message());
  std::exit(1);
}

template <class T>
T value_of(qk::Result<T> result) {
  expect_ok(result.status());
  return *std::move(result);
}

class Linear {
 public:
  // w is [outputs, inputs].
  Linear(const std::vector<float>& w, const std::vector<float>& bias) {
    std::vector<float> scales(outputs, 1e-20F);  // Positive even for a row of zeros.
    for (std::size_t i = 0; i < w.size(); ++i) {
      scales[i / inputs] = std::max(scales[i / inputs], std::abs(w[i]) / 127);
    }
    qk::QuantizeParams by_output;
    by_output.quantization = {scales};
    by_output.axis = 0;
    std::vector<std::int8_t> codes(w.size());
    expect_ok(
        qk::quantize({w.data(), {outputs, inputs}}, {codes.data(), {outputs, inputs}}, by_output));

    weights_ = value_of(qk::pack_dense(codes.data(), {outputs, inputs, {scales}}));
    // Each call brings the input's quantization, and a float output has none.
    stage_ = value_of(qk::output_stage<float>(weights_, {}, {}, bias));
  }

  std::vector<float> operator()(const std::vector<float>& x) const {
    const std::size_t rows = x.size() / inputs;
    std::vector<std::uint8_t> codes(x.size());
    std::vector<float> scales(rows);
    std::vector<std::int32_t> zero_points(rows);
    expect_ok(qk::quantize_dynamic_rows({x.data(), rows, inputs}, {codes.data(), rows, inputs},
                                        scales.data(), zero_points.data()));

    const qk::ChannelQuantization by_row{scales, zero_points};
    qk::DenseExtras extras;
    extras.input = &by_row;
    std::vector<float> y(rows * outputs);
    expect_ok(qk::qdense({codes.data(), rows, inputs}, weights_, stage_, {y.data(), rows, outputs},
                         {}, extras));
    return y;
  }

 private:
  qk::PackedWeights weights_;
  qk::OutputStage stage_;
};

std::vector<float> random_values(std::size_t count, float limit) {
  static std::minstd_rand random;
  std::uniform_real_distribution<float> uniform(-limit, limit);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(random);
  return values;
}

}  // namespace

int main() {
  const std::vector<float> w = random_values(outputs * inputs, 0.1F);
  const std::vector<float> bias = random_values(outputs, 0.01F);
  // Rows of very different sizes, which one scale for all would ruin.
  std::vector<float> x;
  for (const float limit : {0.01F, 1.0F, 100.0F}) {
    const std::vector<float> row = random_values(inputs, limit);
    x.insert(x.end(), row.begin(), row.end());
  }

  const std::vector<float> y = Linear(w, bias)(x);

  // Eight bits on both sides should leave an error of about 0.55%.
  for (std::size_t row = 0; row < x.size() / inputs; ++row) {
    double signal = 0;
    double noise = 0;
    for (std::size_t n = 0; n < outputs; ++n) {
      double exact = bias[n];
      for (std::size_t k = 0; k < inputs; ++k)
        exact += double{x[row * inputs + k]} * w[n * inputs + k];
      signal += exact * exact;
      noise += std::pow(y[row * outputs + n] - exact, 2);
    }
    const double error = std::sqrt(noise / signal);
    std::printf("row %zu is %.2f%% from the float result\n", row, 100 * error);
    if (!(error < 0.01)) return 1;
  }
}
