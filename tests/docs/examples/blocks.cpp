// The examples of block-scaled weights.
#include <qk/block_dense.hpp>

#include "example.hpp"

TEST(Example, PackGguf) {
  // [pack_gguf]
  // One block of Q8_0: the scale 0.5 as a float16, and then 32 codes.
  const std::uint8_t tensor[34] = {0x00, 0x38, 2, 4, 6};
  const qk::GgufDesc desc{qk::GgufType::q8_0, 1, 32, tensor, sizeof tensor};
  assert(*qk::gguf_size(desc) == sizeof tensor);

  std::vector<std::byte> memory(*qk::packed_gguf_size(desc));
  const auto weights = qk::pack_gguf(desc, {memory.data(), memory.size()});
  assert(weights.ok() && weights->output_channels() == 1 && weights->input_channels() == 32);
  assert(weights->activation_block() == 32 && weights->size_bytes() == memory.size());
  assert(!weights->in_place());
  // [pack_gguf]
}

TEST(Example, PackBlocks) {
  // [pack_blocks]
  // MatMulNBits, with one channel of 16 codes of 4 bits. Its zero point is 8.
  const std::uint8_t b[8] = {0xF0};
  const float scale = 0.5F;
  qk::BlockDesc desc{1, 16, 16};
  desc.codes = {b, sizeof b, qk::BlockElement::uint4};
  desc.scales = {&scale, sizeof scale, qk::BlockElement::float32};
  desc = qk::as_matmul_nbits(desc);

  std::vector<std::byte> memory(*qk::packed_blocks_size(desc));
  const auto weights = qk::pack_blocks(desc, {memory.data(), memory.size()});
  float row[16];
  const qk::Status status = qk::read_block_rows(*weights, 0, {row, 1, 16});
  assert(status.ok() && row[0] == -4.0F && row[1] == 3.5F);
  // [pack_blocks]
}

TEST(Example, BlockDense) {
  // [block_dense]
  const std::uint8_t tensor[34] = {0x00, 0x38, 2, 4, 6};  // In Q8_0, the weights 1, 2 and 3.
  const auto weights = qk::pack_gguf({qk::GgufType::q8_0, 1, 32, tensor, sizeof tensor});
  std::vector<std::byte> workspace(*qk::block_dense_workspace_size(*weights, 1));
  const qk::Context context{{}, {workspace.data(), workspace.size()}};

  const float x[32] = {127, 10, 1};
  const float bias = 0.5F;
  float y = 0;
  const qk::Status status = qk::block_dense({x, 1, 32}, *weights, {&y, 1, 1}, {&bias}, context);
  assert(status.ok() && y == 150.5F);
  // [block_dense]
}

TEST(Example, QuantizeBlocks) {
  // [quantize_blocks]
  const float x[32] = {254, 20, 2};
  std::int8_t codes[32];
  float scales[1];
  const qk::Matrix shared{codes, 1, 32};
  qk::Status status = qk::quantize_blocks({x, 1, 32}, shared, scales, 32);
  assert(status.ok() && scales[0] == 2.0F && codes[1] == 10);

  // For each layer that reads x.
  const std::uint8_t tensor[34] = {0x00, 0x38, 2, 4, 6};  // In Q8_0, the weights 1, 2 and 3.
  const auto weights = qk::pack_gguf({qk::GgufType::q8_0, 1, 32, tensor, sizeof tensor});
  float y = 0;
  status = qk::block_dense({shared, scales, 32}, *weights, {&y, 1, 1});
  assert(status.ok() && y == 300.0F);
  // [quantize_blocks]
}
