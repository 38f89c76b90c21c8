// The examples of the products that pack nothing ahead.
#include <qk/float_conv.hpp>
#include <qk/float_matmul.hpp>
#include <qk/qmatmul.hpp>

#include "example.hpp"

TEST(Example, Qmatmul) {
  // [qmatmul]
  const std::uint8_t a[] = {11, 12, 13, 14, 15, 16};  // [2, 3], with scale 0.5 and zero point 10.
  const std::int8_t b[] = {1, 0, 0, 1, 1, 1};         // [2, 3], which the strides transpose.
  float y[4];
  const qk::MatmulParams params{{0.5F, 10}, {2.0F, 0}};
  const qk::Status status = qk::qmatmul({a, {2, 3}}, {b, {3, 2}, {1, 3}}, {y, {2, 2}}, params);
  assert(status.ok() && y[0] == 1.0F && y[1] == 6.0F && y[2] == 4.0F && y[3] == 15.0F);
  // [qmatmul]
}

TEST(Example, MatmulWorkspaceSize) {
  // [matmul_workspace_size]
  const auto size = qk::matmul_workspace_size({1, 2}, {2, 1});
  assert(size.ok());
  std::vector<std::byte> workspace(*size);
  const qk::Context context{{}, {workspace.data(), workspace.size()}};

  const std::int8_t a[] = {3, -4};
  std::int32_t y[1];
  const qk::Status status = qk::qmatmul({a, {1, 2}}, {a, {2, 1}}, {y, {1, 1}}, {}, context);
  assert(status.ok() && y[0] == 25);
  // [matmul_workspace_size]
}

TEST(Example, FloatMatmul) {
  // [float_matmul]
  std::vector<std::byte> workspace(*qk::float_matmul_workspace_size());
  const qk::Context context{{}, {workspace.data(), workspace.size()}};

  const float a[] = {1, 2};
  const float b[] = {1, 2, 3, 4};
  const float bias[] = {0.5F, -20};
  float y[2];
  const qk::Status status =
      qk::float_matmul({a, {1, 2}}, {b, {2, 2}}, {y, {1, 2}}, {1.0F, bias, qk::relu}, context);
  assert(status.ok() && y[0] == 7.5F && y[1] == 0.0F);
  // [float_matmul]
}

TEST(Example, FloatConv) {
  // [float_conv]
  std::vector<std::byte> workspace(*qk::float_conv_workspace_size());
  const qk::Context context{{}, {workspace.data(), workspace.size()}};

  // The differences of a 1-D signal.
  const float x[] = {1, 4, 9};
  const float w[] = {-1, 1};
  float y[2];
  qk::FloatConvParams params;
  params.window.kernel = {1, 2};
  const qk::Status status = qk::float_conv({x, 1, 1, 3, 1}, w, {y, 1, 1, 2, 1}, params, context);
  assert(status.ok() && y[0] == 3.0F && y[1] == 5.0F);
  // [float_conv]
}
