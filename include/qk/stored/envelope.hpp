// What all stored weights have around them. docs/stored.md is the specification.
//
//   | magic, version, kind, length, checksum | description | header's checksum | body | zeros |
//   0                                        32            248                 256
//
// The length is whole cache lines, so stored weights that follow each other stay aligned. The last
// line is spare: a kernel may load a register past its data, and a mapped file may end with a page.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/block.hpp"
#include "qk/core/huge_pages.hpp"
#include "qk/core/strided.hpp"
#include "qk/stored/checksum.hpp"
#include "qk/stored/types.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

inline constexpr Byte stored_magic[8] = {0x89, 'Q', 'K', 'W', '\r', '\n', 0x1A, '\n'};

// Offsets in the header.
inline constexpr size_t stored_version_at = 8;
inline constexpr size_t stored_kind_at = 12;
inline constexpr size_t stored_length_at = 16;
inline constexpr size_t body_checksum_at = 24;
inline constexpr size_t description_at = 32;
inline constexpr size_t header_checksum_at = 248;
inline constexpr size_t stored_header_bytes = 256;

static_assert(stored_alignment % cache_line == 0);

// Bytes whose envelope has been checked.
struct Envelope {
  const Byte* data;
  StoredInfo info;

  [[nodiscard]] QK_INLINE bool is_aligned() const {
    return reinterpret_cast<std::uintptr_t>(data) % stored_alignment == 0;
  }
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// `end` is that of the body's last part, and below a few times too_large.
QK_INLINE size_t stored_length(size_t end) {
  return round_up(end, stored_alignment) + stored_alignment;
}

// The largest size stands for all that are beyond it, and the checks of a shape refuse that.
QK_INLINE size_t read_size(const Byte* from) {
  return static_cast<size_t>(lesser<std::uint64_t>(read_value<std::uint64_t>(from), ~size_t{0}));
}

QK_INLINE std::uint64_t body_checksum(const Byte* data, size_t length) {
  return xxh64(data + stored_header_bytes, length - stored_header_bytes, 0);
}

// Clears the `length` bytes that will hold the `packed_bytes` at `packed`.
inline Fault begin_storing(Memory memory, size_t length, const void* packed, size_t packed_bytes) {
  if (memory.data == nullptr) return invalid("memory", "data is null");
  if (memory.size < length)
    return invalid("memory", "has % bytes, and stored_size says %", memory.size, length);
  if (spans_meet(memory.data, length, packed, packed_bytes))
    return invalid("memory", "overlaps the weights");
  std::memset(memory.data, 0, length);
  return {};
}

// Once the description and the body are written.
inline void seal(Byte* data, StoredKind kind, size_t length) {
  std::memcpy(data, stored_magic, sizeof stored_magic);
  write_value(data + stored_version_at, stored_version);
  write_value(data + stored_kind_at, kind);
  write_value<std::uint64_t>(data + stored_length_at, length);
  write_value(data + body_checksum_at, body_checksum(data, length));
  write_value(data + header_checksum_at, xxh64(data, header_checksum_at, 0));
}

// Checks what every version of the format has in common.
inline Fault read_envelope(const void* bytes, size_t size, Envelope& envelope) {
  const auto* data = static_cast<const Byte*>(bytes);
  if (data == nullptr && size != 0) return invalid("data", "is null");
  if (size != 0 && std::memcmp(data, stored_magic, lesser(size, sizeof stored_magic)) != 0)
    return invalid("data", "is not stored weights: it starts with other bytes");
  if (size < stored_header_bytes) {
    return invalid("data", "is cut short: it has % bytes, and a header takes %", size,
                   stored_header_bytes);
  }
  if (read_value<std::uint64_t>(data + header_checksum_at) != xxh64(data, header_checksum_at, 0))
    return invalid("data", "is damaged: its header does not match its checksum");
  const auto length = read_value<std::uint64_t>(data + stored_length_at);
  if (length % stored_alignment != 0 || length < stored_length(stored_header_bytes))
    return invalid("data", "is damaged: no stored weights have a length of %", length);
  if (length > size) return invalid("data", "is cut short: it has % of % bytes", size, length);
  envelope = {data,
              {read_value<StoredKind>(data + stored_kind_at),
               read_value<std::uint32_t>(data + stored_version_at), static_cast<size_t>(length)}};
  return {};
}

// The same, for weights that this release is to open.
inline Fault read_known_envelope(const void* bytes, size_t size, Envelope& envelope) {
  QK_TRY(read_envelope(bytes, size, envelope));
  const StoredInfo& info = envelope.info;
  if (info.version == 0 || info.version > stored_version) {
    return unsupported("data", "has format %, and this release of qk reads formats 1 to %",
                       info.version, stored_version);
  }
  if (info.kind < StoredKind::dense || info.kind > StoredKind::blocks)
    return unsupported("data", "holds weights of kind %, which is unknown", info.kind);
  return {};
}

// `end` is where the description says that the body ends.
inline Fault check_length(const Envelope& envelope, size_t end) {
  if (end >= too_large) return unsupported("data", "describes weights too large for this CPU");
  if (stored_length(end) == envelope.info.size) return {};
  return invalid("data", "is damaged: its length is %, and what it describes takes %",
                 envelope.info.size, stored_length(end));
}

inline Fault check_open_options(const Envelope& envelope, const OpenOptions& options) {
  const Memory& memory = options.memory;
  if (memory.data != nullptr &&
      spans_meet(memory.data, memory.size, envelope.data, envelope.info.size))
    return invalid("memory", "overlaps the stored weights");
  if (options.verify_checksum && read_value<std::uint64_t>(envelope.data + body_checksum_at) !=
                                     body_checksum(envelope.data, envelope.info.size))
    return invalid("data", "is damaged: its % bytes do not match their checksum",
                   envelope.info.size);
  return {};
}

// Makes `block` the packed bytes: where they are, or else as a copy.
inline Fault take_packed(const Byte* packed, size_t bytes, bool in_place, Memory memory,
                         Block& block) {
  if (in_place) {
    block.refer_to(packed);
    return {};
  }
  QK_TRY(block.acquire("memory", bytes, memory));
  if (memory.data == nullptr) prefer_huge_pages(block.at(), bytes);
  std::memcpy(block.at(), packed, bytes);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
