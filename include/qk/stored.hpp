/// @file
/// Packed weights as bytes, which open on every CPU and in every later release. Where they suit the
/// CPU they are used in place, so processes can share one mapped file.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qk/block_weights.hpp"
#include "qk/stored/blocks.hpp"
#include "qk/stored/open_layer.hpp"
#include "qk/stored/types.hpp"
#include "qk/weights.hpp"

namespace qk {
inline namespace QK_BUILD {

/// The exact number of bytes that `store_weights` writes: a multiple of `stored_alignment`.
/// They hold the packed form, and a byte for each weight from which any CPU can pack anew.
/// @snippet stored.cpp store_weights
inline Result<std::size_t> stored_size(const PackedWeights& weights);

/// The exact number of bytes that `store_weights` writes: a multiple of `stored_alignment`.
/// @snippet stored.cpp open_block_weights
inline Result<std::size_t> stored_size(const BlockWeights& weights);

/// Writes the weights of a dense layer, a convolution or a transposed one, with their scales, zero
/// points and packing hints. An output stage is not part of them. It allocates nothing.
/// @param weights From packing or from `open_weights`.
/// @param memory At least `stored_size(weights)` bytes, at any address. Only that many are written.
/// @snippet stored.cpp store_weights
inline Status store_weights(const PackedWeights& weights, Memory memory);

/// Writes block-scaled weights. The bytes are the same on every CPU. It allocates nothing.
/// @param weights From packing or from `open_block_weights`.
/// @param memory At least `stored_size(weights)` bytes, at any address. Only that many are written.
/// @snippet stored.cpp open_block_weights
inline Status store_weights(const BlockWeights& weights, Memory memory);

/// Checks the header of stored weights, of any format, and says what they are.
/// @param data The start of what `store_weights` wrote, at any address.
/// @param size The bytes that are readable there. They may go on past these weights.
/// @snippet stored.cpp open_weights
inline Result<StoredInfo> stored_info(const void* data, std::size_t size);

/// The `OpenOptions::memory` that opening needs, for weights of any kind, or 0 if they will be used
/// in place. It answers for this address, for `OpenOptions::copy` and for the active instruction
/// set, and does not verify the checksum.
/// @param data The start of what `store_weights` wrote.
/// @param size The bytes that are readable there. They may go on past these weights.
/// @param options Those that opening will get.
/// @snippet stored.cpp open_weights
inline Result<std::size_t> opened_size(const void* data, std::size_t size,
                                       const OpenOptions& options = {});

/// Opens the weights of a dense layer, a convolution or a transposed one. They have the shape that
/// they were packed with, and give the same results.
///
/// If `data` is a multiple of `stored_alignment`, and they were packed as this release would pack
/// them for the active instruction set, they are used in place and nothing is allocated. The bytes
/// must then outlive the result, unchanged. Otherwise they are packed anew, and the bytes are not
/// needed afterwards. `PackedWeights::in_place` says which.
/// @param data The start of what `store_weights` wrote. It is only read.
/// @param size The bytes that are readable there. They may go on past these weights.
/// @param options Whether to verify the checksum, and where a copy goes.
/// @snippet stored.cpp open_weights
inline Result<PackedWeights> open_weights(const void* data, std::size_t size,
                                          const OpenOptions& options = {});

/// Opens block-scaled weights `[output channels, input channels]`.
///
/// If `data` is a multiple of `stored_alignment`, they are used in place on every CPU, and only
/// their header is read. The bytes must then outlive the result, unchanged. Otherwise they are
/// copied. `BlockWeights::in_place` says which.
/// @param data The start of what `store_weights` wrote. It is only read.
/// @param size The bytes that are readable there. They may go on past these weights.
/// @param options Whether to verify the checksum, and where a copy goes.
/// @snippet stored.cpp open_block_weights
inline Result<BlockWeights> open_block_weights(const void* data, std::size_t size,
                                               const OpenOptions& options = {});

/// The checksum that the format uses, XXH64, for an engine to tell which weights a cache is of. It
/// finds accidents, and is no defence against forgery.
/// @param data `size` bytes, at any address.
/// @param size It may be 0.
/// @param seed To cover several pieces, pass the checksum of those before.
/// @snippet stored.cpp stored_checksum
inline std::uint64_t stored_checksum(const void* data, std::size_t size, std::uint64_t seed = 0);

inline Result<std::size_t> stored_size(const PackedWeights& weights) {
  QK_TRY(detail::check_packed(weights.detail_layer()));
  return detail::stored_layer_length(*weights.detail_layer());
}

inline Result<std::size_t> stored_size(const BlockWeights& weights) {
  detail::Strided panels{};
  QK_TRY(detail::resolve_weights(weights, panels));
  return detail::stored_blocks_length(detail::layout_of(weights).bytes);
}

inline Status store_weights(const PackedWeights& weights, Memory memory) {
  QK_TRY(detail::check_packed(weights.detail_layer()));
  return detail::store_layer(*weights.detail_layer(), memory);
}

inline Status store_weights(const BlockWeights& weights, Memory memory) {
  return detail::store_blocks(weights, memory);
}

inline Result<StoredInfo> stored_info(const void* data, std::size_t size) {
  detail::Envelope envelope{};
  QK_TRY(detail::read_envelope(data, size, envelope));
  return envelope.info;
}

inline Result<std::size_t> opened_size(const void* data, std::size_t size,
                                       const OpenOptions& options) {
  using namespace detail;
  Envelope envelope{};
  QK_TRY(read_known_envelope(data, size, envelope));
  if (envelope.info.kind == StoredKind::blocks) {
    BlockLayout layout{};
    QK_TRY(read_block_layout(envelope, layout));
    return blocks_stay_in_place(envelope, options) ? 0 : Block::size_for(layout.bytes);
  }
  StoredLayer stored{};
  QK_TRY(read_stored_layer(envelope, stored));
  if (suits_this_cpu(stored)) return options.copy ? Block::size_for(stored.packed_bytes()) : 0;
  return packed_size(algorithms_of(stored.request.shape.op), stored.request);
}

inline Result<PackedWeights> open_weights(const void* data, std::size_t size,
                                          const OpenOptions& options) {
  using namespace detail;
  Envelope envelope{};
  StoredLayer stored{};
  QK_TRY(read_known_envelope(data, size, envelope));
  QK_TRY(read_stored_layer(envelope, stored));
  QK_TRY(check_open_options(envelope, options));
  Block block;
  if (suits_this_cpu(stored)) {
    QK_TRY(
        take_packed(stored.packed(), stored.packed_bytes(), !options.copy, options.memory, block));
    if (options.copy) block.at<PackedLayer>()->is_stored = false;
  } else {
    QK_TRY(pack_plain_part(stored, options.memory, block));
  }
  return PackedWeights(static_cast<Block&&>(block));
}

inline Result<BlockWeights> open_block_weights(const void* data, std::size_t size,
                                               const OpenOptions& options) {
  using namespace detail;
  Envelope envelope{};
  BlockLayout layout{};
  QK_TRY(read_known_envelope(data, size, envelope));
  QK_TRY(read_block_layout(envelope, layout));
  QK_TRY(check_open_options(envelope, options));
  const bool in_place = blocks_stay_in_place(envelope, options);
  Block block;
  QK_TRY(take_packed(envelope.data + stored_header_bytes, layout.bytes, in_place, options.memory,
                     block));
  return BlockWeights(static_cast<Block&&>(block), layout, in_place);
}

inline std::uint64_t stored_checksum(const void* data, std::size_t size, std::uint64_t seed) {
  return detail::xxh64(static_cast<const detail::Byte*>(data), size, seed);
}

}  // namespace QK_BUILD
}  // namespace qk
