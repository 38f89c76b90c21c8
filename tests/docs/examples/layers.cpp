// The examples of packed layers and their output stages.
#include <qk/float_step.hpp>
#include <qk/qconv.hpp>
#include <qk/qconv_transpose.hpp>
#include <qk/qdense.hpp>

#include "example.hpp"

TEST(Example, PackDense) {
  // [pack_dense]
  const std::int8_t w[] = {1, 2, 3, 4, 5, 6};  // 2 outputs from 3 inputs.
  const float scales[] = {0.5F, 0.25F};
  const qk::DenseDesc desc{2, 3, {scales}};

  // Without options, qk would allocate.
  const auto size = qk::packed_dense_size(desc);
  std::vector<std::byte> memory(*size);
  const auto weights = qk::pack_dense(w, desc, {{memory.data(), memory.size()}});
  assert(weights.ok() && weights->output_channels() == 2 && weights->size_bytes() == *size);
  assert(weights->isa() == qk::active_isa() && std::strlen(weights->algorithm()) > 0);
  assert(!weights->in_place());
  // [pack_dense]
}

TEST(Example, Qdense) {
  // [qdense]
  // Once. The weights have scale 0.25, x has 0.5 and zero point 10, and y has 0.1 and 3.
  const std::int8_t w[] = {4, 5, 6, -4, -5, -6};
  const auto weights = qk::pack_dense(w, {2, 3, {0.25F}});
  const auto stage = qk::output_stage<std::uint8_t>(*weights, {0.5F, 10}, {0.1F, 3}, {}, qk::relu);
  const auto size = qk::dense_workspace_size(*weights, 1);
  assert(weights.ok() && stage.ok() && size.ok());
  std::vector<std::byte> workspace(*size);
  const qk::Context context{{}, {workspace.data(), workspace.size()}};

  // For each input. Without the context, qk would allocate.
  const std::uint8_t x[] = {11, 12, 13};
  std::uint8_t y[2];
  const qk::Status status = qk::qdense({x, 1, 3}, *weights, *stage, {y, 1, 2}, context);
  assert(status.ok() && y[0] == 43 && y[1] == 3);  // 4.0, and -4.0 clamped to zero.
                                                   // [qdense]
}

TEST(Example, OutputStage) {
  // [output_stage]
  const std::int8_t w[] = {1, 2, -1, -2};
  const auto weights = qk::pack_dense(w, {2, 2});

  // Float output with a bias and a leaky ReLU, prepared in the caller's memory.
  const float bias[] = {0.5F, 1.0F};
  qk::StageOptions options;
  options.slope = 0.25F;
  std::vector<std::byte> memory(qk::output_stage_size(*weights, options));
  options.memory = {memory.data(), memory.size()};
  const auto stage = qk::output_stage<float>(*weights, {0.5F, 0}, {}, bias, {}, options);
  assert(stage.ok());

  const std::int8_t x[] = {2, 4};
  float y[2];
  const qk::Status status = qk::qdense({x, 1, 2}, *weights, *stage, {y, 1, 2});
  assert(status.ok() && y[0] == 5.5F && y[1] == -1.0F);
  // [output_stage]
}

TEST(Example, StageStep) {
  // [stage_step]
  const std::int8_t w[] = {1, 2};
  const auto weights = qk::pack_dense(w, {1, 2});
  qk::StageOptions options;
  options.float_step = qk::stage_step({qk::FloatFunction::identity, qk::FloatCombine::add});
  const auto stage = qk::output_stage<float>(*weights, {}, {}, {}, {}, options);

  // Adds the layer's result to the residual stream in place.
  const std::int8_t x[] = {3, 4};
  float stream[] = {100.0F};
  const qk::Matrix y{stream, 1, 1};
  const qk::Status status = qk::qdense({x, 1, 2}, *weights, *stage, y, {}, {nullptr, y});
  assert(status.ok() && stream[0] == 111.0F);
  // [stage_step]
}

TEST(Example, PackConv) {
  // [pack_conv]
  // Depthwise 3x3 on 8 channels, from TFLite's weights [1, 3, 3, 8].
  const std::vector<std::int8_t> w(72, 1);
  qk::ConvDesc desc{8, 8};
  desc.window.kernel = {3, 3};
  desc.groups = 8;
  desc.layout = qk::ConvLayout::hwio;

  qk::PackOptions options;
  options.typical_input = {56, 56};
  std::vector<std::byte> memory(*qk::packed_conv_size(desc, options));
  options.memory = {memory.data(), memory.size()};
  const auto weights = qk::pack_conv(w.data(), desc, options);
  assert(weights.ok() && weights->output_channels() == 8);
  // [pack_conv]
}

TEST(Example, Qconv) {
  // [qconv]
  // Once: one channel, 2x2, with the exact sums as output.
  const std::int8_t w[] = {1, 1, 1, 1};
  qk::ConvDesc desc{1, 1};
  desc.window.kernel = {2, 2};
  const auto weights = qk::pack_conv(w, desc);
  const auto stage = qk::output_stage<std::int32_t>(*weights, {}, {});

  const auto size = qk::conv_output_size(*weights, {2, 3});
  assert(size.ok() && size->height == 1 && size->width == 2);
  std::vector<std::byte> workspace(*qk::conv_workspace_size(*weights, 1, {2, 3}));
  const qk::Context context{{}, {workspace.data(), workspace.size()}};

  const std::uint8_t x[] = {1, 2, 3, 4, 5, 6};
  std::int32_t y[2];
  const qk::Status status = qk::qconv({x, 1, 2, 3, 1}, *weights, *stage, {y, 1, 1, 2, 1}, context);
  assert(status.ok() && y[0] == 12 && y[1] == 16);
  // [qconv]
}

TEST(Example, QconvTranspose) {
  // [qconv_transpose]
  // Doubles the length of a 1-D signal.
  const std::int8_t w[] = {1, 10};
  qk::ConvTransposeDesc desc{{1, 1}};
  desc.conv.window.kernel = desc.conv.window.stride = {1, 2};
  desc.conv.layout = qk::ConvLayout::iohw;
  std::vector<std::byte> memory(*qk::packed_conv_transpose_size(desc));
  const auto weights = qk::pack_conv_transpose(w, desc, {{memory.data(), memory.size()}});
  const auto stage = qk::output_stage<std::uint8_t>(*weights, {}, {});

  const std::uint8_t x[] = {2, 3};
  std::uint8_t y[4];
  const qk::Status status = qk::qconv_transpose({x, 1, 1, 2, 1}, *weights, *stage, {y, 1, 1, 4, 1});
  assert(status.ok() && y[0] == 2 && y[1] == 20 && y[2] == 3 && y[3] == 30);
  // [qconv_transpose]
}
