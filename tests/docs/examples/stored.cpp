// The examples of storing packed weights, and of opening them.
#include <qk/block_weights.hpp>
#include <qk/qdense.hpp>
#include <qk/stored.hpp>

#include "example.hpp"

TEST(Example, StoreWeights) {
  // [store_weights]
  const std::int8_t w[] = {1, 2, 3, 4, 5, 6};
  const auto packed = qk::pack_dense(w, {2, 3, {0.5F}});
  std::vector<std::byte> file(*qk::stored_size(*packed));
  const qk::Status status = qk::store_weights(*packed, {file.data(), file.size()});
  assert(status.ok() && file.size() % qk::stored_alignment == 0);
  // [store_weights]
}

TEST(Example, OpenWeights) {
  // [open_weights]
  const std::int8_t w[] = {1, 2, 3, 4, 5, 6};
  const auto packed = qk::pack_dense(w, {2, 3, {0.5F}});
  alignas(qk::stored_alignment) std::byte file[16384];  // As a mapped file is aligned.
  const qk::Status status = qk::store_weights(*packed, {file, sizeof file});
  assert(status.ok());

  // In a later process.
  const auto info = qk::stored_info(file, sizeof file);
  assert(info.ok() && info->kind == qk::StoredKind::dense);
  assert(*qk::opened_size(file, info->size) == 0);  // No memory is needed on this CPU.
  const auto weights = qk::open_weights(file, info->size, {/*verify_checksum=*/true});
  assert(weights.ok() && weights->in_place() && weights->output_channels() == 2);
  // [open_weights]
}

TEST(Example, OpenBlockWeights) {
  // [open_block_weights]
  const std::uint8_t tensor[34] = {0x00, 0x38, 2, 4, 6};  // In Q8_0, the weights 1, 2 and 3.
  const auto packed = qk::pack_gguf({qk::GgufType::q8_0, 1, 32, tensor, sizeof tensor});
  alignas(qk::stored_alignment) std::byte file[4096];
  qk::Status status = qk::store_weights(*packed, {file, sizeof file});
  assert(status.ok());

  const auto weights = qk::open_block_weights(file, *qk::stored_size(*packed));
  float row[32];
  status = qk::read_block_rows(*weights, 0, {row, 1, 32});
  assert(status.ok() && weights->in_place() && row[2] == 3.0F);
  // [open_block_weights]
}

TEST(Example, StoredChecksum) {
  // [stored_checksum]
  // One key for a layer's weights and scale, to tell whether a cache is of them.
  const std::int8_t w[] = {1, 2, 3, 4, 5, 6};
  const auto key = [&](float scale) {
    return qk::stored_checksum(&scale, sizeof scale, qk::stored_checksum(w, sizeof w));
  };
  assert(key(0.5F) != key(0.25F));
  // [stored_checksum]
}
