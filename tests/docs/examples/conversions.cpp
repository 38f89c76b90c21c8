// The examples of quantizing, dequantizing and requantizing.
#include <qk/quantize.hpp>
#include <qk/quantize_rows.hpp>
#include <qk/requantize.hpp>

#include "example.hpp"

TEST(Example, Quantize) {
  // [quantize]
  const float x[] = {-1.0F, 1.25F, 500.0F};
  std::uint8_t y[3];
  const qk::Status status = qk::quantize({x, {3}}, {y, {3}}, {{0.5F, 128}});
  assert(status.ok() && y[0] == 126 && y[1] == 130 && y[2] == 255);  // A tie goes to the even code.
                                                                     // [quantize]
}

TEST(Example, Dequantize) {
  // [dequantize]
  const std::int8_t x[] = {2, 4, 2, 4};
  const float scales[] = {0.5F, 0.25F};
  qk::QuantizeParams params{{scales}};
  params.axis = 0;
  float y[4];
  const qk::Status status = qk::dequantize({x, {2, 2}}, {y, {2, 2}}, params);
  assert(status.ok() && y[1] == 2.0F && y[3] == 1.0F);
  // [dequantize]
}

TEST(Example, QuantizeDynamic) {
  // [quantize_dynamic]
  const float x[] = {-10.0F, 0.0F, 500.0F};
  std::uint8_t y[3];
  const auto chosen = qk::quantize_dynamic({x, {3}}, {y, {3}});
  assert(chosen.ok() && chosen->scale == 2.0F && chosen->zero_point == 5 && y[2] == 255);
  // [quantize_dynamic]
}

TEST(Example, QuantizeDynamicRows) {
  // [quantize_dynamic_rows]
  const float x[] = {0.0F, 255.0F, -10.0F, 500.0F};
  std::uint8_t y[4];
  float scales[2];
  std::int32_t zero_points[2];
  const qk::Status status = qk::quantize_dynamic_rows({x, 2, 2}, {y, 2, 2}, scales, zero_points);
  assert(status.ok() && scales[0] == 1.0F && scales[1] == 2.0F && zero_points[1] == 5);
  // [quantize_dynamic_rows]
}

TEST(Example, Requantize) {
  // [requantize]
  const std::int32_t sums[] = {10, -10};
  std::int8_t y[2];
  qk::RequantizeParams params{{0.25F}, {1.0F}};
  params.rounding = qk::Rounding::tvm_upward;
  const qk::Status status = qk::requantize({sums, {2}}, {y, {2}}, params);
  assert(status.ok() && y[0] == 3 && y[1] == -2);
  // [requantize]
}

TEST(Example, QuantizeRows) {
  // [quantize_rows]
  const float x[16] = {508.0F};  // One outlier, which the rotation spreads over all 16.
  std::int8_t y[16];
  float scale = 0;
  const qk::RowQuantization rows{&scale, nullptr, /*symmetric=*/true, /*rotation=*/16};
  const qk::Status status = qk::quantize_rows({x, 1, 16}, {y, 1, 16}, rows);
  assert(status.ok() && scale == 1.0F && y[0] == 127 && y[15] == 127);
  // [quantize_rows]
}

TEST(Example, QuantizeWeights) {
  // [quantize_weights]
  const float trained[] = {127, 2, -10, 254};  // [k, n], so each column is a channel.
  std::int8_t y[4];
  float scales[2];
  const qk::Status status = qk::quantize_weights({trained, 2, 2}, {y, 2, 2}, scales, {/*axis=*/1});
  assert(status.ok() && scales[0] == 1.0F && scales[1] == 2.0F && y[1] == -10 && y[2] == 1);
  // [quantize_weights]
}

TEST(Example, RotateRows) {
  // [rotate_rows]
  float values[16] = {8.0F};
  const qk::Matrix row{values, 1, 16};
  qk::Status status = qk::rotate_rows(row, row, 16);
  assert(status.ok() && values[0] == 2.0F && values[15] == 2.0F);
  status = qk::rotate_rows(row, row, 16);
  assert(status.ok() && values[0] == 8.0F && values[15] == 0.0F);
  // [rotate_rows]
}
