// The exact sum at the heart of every layer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qk/reference/elements.hpp"

namespace qk::detail::reference {

// Codes less their zero point, so from -255 to 255.
using Centered = std::vector<std::int16_t>;

inline std::int16_t centered(ConstPointer data, std::size_t offset, std::int32_t zero_point) {
  return static_cast<std::int16_t>(read_code(data, offset) - zero_point);
}

// No partial sum leaves int32, because qk refuses a layer whose worst case would.
inline std::int32_t dot_product(const std::int16_t* a, const std::int16_t* b, std::size_t depth) {
  constexpr std::size_t block = 64;  // GCC vectorizes only loops of a fixed length at -O2.
  std::int32_t sum = 0;
  for (; depth >= block; depth -= block, a += block, b += block) {
    for (std::size_t k = 0; k < block; ++k) sum += a[k] * b[k];
  }
  for (std::size_t k = 0; k < depth; ++k) sum += a[k] * b[k];
  return sum;
}

}  // namespace qk::detail::reference
