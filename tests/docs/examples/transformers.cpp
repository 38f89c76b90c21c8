// The examples of the float steps around a transformer's layers.
#include <qk/float_step.hpp>
#include <qk/masked_softmax.hpp>
#include <qk/norm.hpp>
#include <qk/rotary.hpp>

#include "example.hpp"

TEST(Example, LayerNorm) {
  // [layer_norm]
  const float x[] = {1, 5, 1, 5};
  const float gain[] = {10, 10, 20, 20};
  std::int8_t y[4];
  qk::NormParams params{gain};
  params.y = {0.5F, 0};
  const qk::Status status = qk::layer_norm({x, 1, 4}, {y, 1, 4}, params);
  assert(status.ok() && y[0] == -20 && y[3] == 40);
  // [layer_norm]
}

TEST(Example, RmsNorm) {
  // [rms_norm]
  // Adds a branch to the stream in place, and normalizes the sum.
  float stream[] = {1, -5};
  const float branch[] = {2, 2};
  float y[2];
  qk::NormExtras extras;
  extras.residual = {branch, 1, 2};
  extras.sum = {stream, 1, 2};
  const qk::Status status = qk::rms_norm({stream, 1, 2}, {y, 1, 2}, {}, {}, extras);
  assert(status.ok() && stream[1] == -3.0F && std::abs(y[1] + 1.0F) < 1e-5F);
  // [rms_norm]
}

TEST(Example, GroupNorm) {
  // [group_norm]
  float values[] = {1, 3, 10, 30};  // Two channels of two pixels, in two groups.
  const qk::Tensor nchw{values, {1, 2, 1, 2}};
  const qk::Status status = qk::group_norm(nchw, nchw, {2, /*axis=*/1}, {});
  assert(status.ok() && std::abs(values[0] + 1) < 1e-4F && std::abs(values[3] - 1) < 1e-4F);
  // [group_norm]
}

TEST(Example, FloatStep) {
  // [float_step]
  const float gate[] = {0, 20};
  float y[2];
  qk::Status status = qk::float_step({gate, {2}}, {y, {2}}, {qk::FloatFunction::sigmoid});
  assert(status.ok() && y[0] == 0.5F);

  // SwiGLU: silu(gate) * up.
  const float up[] = {3, 3};
  const qk::FloatStep swiglu{qk::FloatFunction::silu, qk::FloatCombine::multiply};
  status = qk::float_step({gate, {2}}, {up, {2}}, {y, {2}}, swiglu);
  assert(status.ok() && y[0] == 0.0F && y[1] == 60.0F);
  // [float_step]
}

TEST(Example, MaskedSoftmax) {
  // [masked_softmax]
  float scores[] = {3, 9, 5, 5};  // Two queries by two keys.
  const qk::Tensor all{scores, {2, 2}};
  const qk::Status status = qk::masked_softmax(all, all, {0.125F, /*causal=*/true});
  assert(status.ok() && scores[0] == 1.0F && scores[1] == 0.0F && scores[2] == 0.5F);
  // [masked_softmax]
}

TEST(Example, RotaryEmbedding) {
  // [rotary_embedding]
  // Once: 8 positions, for heads of one pair.
  float cosines[8];
  float sines[8];
  qk::Status status = qk::rotary_tables({cosines, 8, 1}, {sines, 8, 1});
  assert(status.ok());

  // One token, at position 3.
  float head[] = {1, 0};
  qk::RotaryParams params{{cosines, 8, 1}, {sines, 8, 1}};
  params.first_position = 3;
  status = qk::rotary_embedding({head, {1, 2}}, {head, {1, 2}}, params);
  assert(status.ok() && std::abs(head[1] - std::sin(3.0F)) < 1e-6F);
  // [rotary_embedding]
}

TEST(Example, RotaryFrequencies) {
  // [rotary_frequencies]
  float frequencies[2];
  qk::Status status = qk::rotary_frequencies(16.0F, frequencies, 2);
  assert(status.ok() && frequencies[0] == 1.0F && frequencies[1] == 0.25F);

  // Linear scaling, for four times the context.
  for (float& frequency : frequencies) frequency /= 4;
  float cosines[16];
  float sines[16];
  qk::RotaryFrequencies stretched;
  stretched.each = frequencies;
  status = qk::rotary_tables({cosines, 8, 2}, {sines, 8, 2}, stretched);
  assert(status.ok() && std::abs(sines[8] - std::sin(1.0F)) < 1e-6F);
  // [rotary_frequencies]
}
