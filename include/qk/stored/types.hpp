// The public types of stored.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qk/core/context.hpp"

namespace qk {

/// The newest format that this release reads and writes.
inline constexpr std::uint32_t stored_version = 1;

/// Stored bytes can be used in place only at a multiple of this address. Their size is a multiple
/// of it too.
inline constexpr std::size_t stored_alignment = 64;

/// Which operator stored weights are for.
enum class StoredKind : std::uint32_t {
  dense = 1,           ///< `qdense`, after `open_weights`.
  conv = 2,            ///< `qconv`, after `open_weights`.
  conv_transpose = 3,  ///< `qconv_transpose`, after `open_weights`.
  blocks = 4,          ///< `block_dense`, after `open_block_weights`.
};

/// What the header of stored weights says.
struct StoredInfo {
  StoredKind kind{};          ///< Bytes from a later release may have a kind that has no name here.
  std::uint32_t version = 0;  ///< Of the format. Above `stored_version`, they cannot be opened.
  std::size_t size = 0;       ///< In bytes. In a concatenation, the next weights start there.
};

/// How to open stored weights.
struct OpenOptions {
  /// Refuse bytes that do not match their checksum, which means reading them all. Without this,
  /// damage may give wrong results, but never an access outside the bytes or the workspace.
  bool verify_checksum = false;
  /// Never use the bytes in place, so that they may be freed as soon as the call returns.
  bool copy = false;
  /// For weights that are copied or converted: at least `opened_size` bytes, which must outlive
  /// them. Without it, qk allocates.
  Memory memory{};
};

}  // namespace qk
