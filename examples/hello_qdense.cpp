// One quantized dense layer with ReLU. It needs no flags and nothing to link:
//   g++ -std=c++17 -O2 -I include -I <xsimd>/include examples/hello_qdense.cpp
#include <cstdint>
#include <cstdio>
#include <qk/qdense.hpp>

static bool failed(const qk::Status& status) {
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message());
  return !status.ok();
}

int main() {
  const std::int8_t w[3][4] = {{127, 127, 127, 127}, {-128, 5, 9, -3}, {10, -20, 30, -40}};
  const float w_scales[3] = {0.002F, 0.01F, 0.05F};
  const std::int32_t bias[3] = {100, -200, 300};
  const std::uint8_t x[2][4] = {{255, 255, 255, 255}, {0, 64, 192, 128}};
  std::uint8_t y[2][3] = {};

  // Once per layer: 3 outputs from 4 inputs, then the input's and output's scale and zero point.
  const auto weights = qk::pack_dense(&w[0][0], {3, 4, {w_scales}});
  if (failed(weights.status())) return 1;
  const auto stage =
      qk::output_stage<std::uint8_t>(*weights, {0.02F, 128}, {0.025F, 10}, bias, qk::relu);
  if (failed(stage.status())) return 1;

  if (failed(qk::qdense({&x[0][0], 2, 4}, *weights, *stage, {&y[0][0], 2, 3}))) return 1;

  std::printf("isa: %s\n", qk::isa_name(weights->isa()));
  for (const auto& row : y) std::printf("%d %d %d\n", row[0], row[1], row[2]);
}
