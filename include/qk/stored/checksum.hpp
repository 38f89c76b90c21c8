// Little-endian integers at any address, and the checksum of stored weights. That is XXH64, so that
// common tools can check a file too.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/sizes.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// qk runs on little-endian CPUs only.
template <class T>
QK_INLINE T read_value(const Byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
QK_INLINE void write_value(Byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

QK_INLINE std::uint64_t rotated_left(std::uint64_t value, unsigned bits) {
  return value << bits | value >> (64 - bits);
}

inline std::uint64_t xxh64(const Byte* data, size_t size, std::uint64_t seed) {
  using Word = std::uint64_t;
  constexpr Word prime1 = 0x9E3779B185EBCA87U;
  constexpr Word prime2 = 0xC2B2AE3D27D4EB4FU;
  constexpr Word prime3 = 0x165667B19E3779F9U;
  constexpr Word prime4 = 0x85EBCA77C2B2AE63U;
  constexpr Word prime5 = 0x27D4EB2F165667C5U;
  const auto absorb = [](Word sum, Word word) {
    return rotated_left(sum + word * prime2, 31) * prime1;
  };
  size_t at = 0;
  Word hash = seed + prime5;
  if (size >= 32) {
    Word sums[4] = {seed + prime1 + prime2, seed + prime2, seed, seed - prime1};
    for (; size - at >= 32; at += 32) {
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i) sums[i] = absorb(sums[i], read_value<Word>(data + at + 8 * i));
    }
    hash = rotated_left(sums[0], 1) + rotated_left(sums[1], 7) + rotated_left(sums[2], 12) +
           rotated_left(sums[3], 18);
    QK_UNROLL
    for (const Word sum : sums) hash = (hash ^ absorb(0, sum)) * prime1 + prime4;
  }
  hash += size;
  for (; size - at >= 8; at += 8)
    hash = rotated_left(hash ^ absorb(0, read_value<Word>(data + at)), 27) * prime1 + prime4;
  for (; size - at >= 4; at += 4)
    hash = rotated_left(hash ^ read_value<std::uint32_t>(data + at) * prime1, 23) * prime2 + prime3;
  for (; at < size; ++at) hash = rotated_left(hash ^ data[at] * prime5, 11) * prime1;
  hash = (hash ^ hash >> 33U) * prime2;
  hash = (hash ^ hash >> 29U) * prime3;
  return hash ^ hash >> 32U;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
