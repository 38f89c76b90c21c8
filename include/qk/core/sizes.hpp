// Arithmetic on sizes. The std:: versions would be shared with files built for other CPUs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qk/core/config.hpp"
#include "qk/core/views.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

using std::ptrdiff_t;
using std::size_t;
using Byte = std::uint8_t;

// No tensor or buffer is this large, which leaves room to add a few sizes without overflow.
inline constexpr size_t too_large = size_t{1} << (sizeof(size_t) == 8 ? 56 : 30);
inline constexpr size_t cache_line = 64;

struct Range {
  size_t begin;
  size_t end;

  [[nodiscard]] QK_INLINE size_t size() const { return end - begin; }
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

template <class T>
QK_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
QK_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
QK_INLINE constexpr T clamped(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

QK_INLINE constexpr size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }
QK_INLINE constexpr size_t round_up(size_t a, size_t b) { return divide_up(a, b) * b; }
QK_INLINE constexpr ptrdiff_t signed_size(size_t size) { return static_cast<ptrdiff_t>(size); }

QK_INLINE constexpr size_t common_divisor(size_t a, size_t b) {
  while (b != 0) {
    const size_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// a * b, or too_large if it is that or more.
QK_INLINE constexpr size_t capped_product(size_t a, size_t b) {
  constexpr size_t root = size_t{1} << (sizeof(size_t) == 8 ? 28 : 15);
  if ((a | b) < root || a == 0 || b == 0) return a * b;
  return a > too_large / b ? too_large : a * b;
}

// a * b / divisor, or too_large. A 32-bit size_t often cannot hold the product of a cost.
QK_INLINE constexpr size_t capped_ratio(size_t a, size_t b, size_t divisor) {
  if (sizeof(size_t) == 8) return capped_product(a, b) / divisor;
  return static_cast<size_t>(lesser<std::uint64_t>(std::uint64_t{a} * b / divisor, too_large));
}

QK_INLINE constexpr size_t size_of(Type type) {
  return type == Type::uint8 || type == Type::int8 ? 1 : 4;
}

// The steps i below `count` at which origin + i * step lies in [0, size).
QK_INLINE Range steps_inside(ptrdiff_t origin, size_t step, size_t count, size_t size) {
  const ptrdiff_t room = signed_size(size) - origin;
  if (room <= 0) return {0, 0};
  const auto steps = [step](ptrdiff_t distance) {
    return step == 1 ? static_cast<size_t>(distance)
                     : divide_up(static_cast<size_t>(distance), step);
  };
  const size_t end =
      (count - 1) * step < static_cast<size_t>(room) ? count : lesser(count, steps(room));
  return {origin >= 0 ? 0 : lesser(end, steps(-origin)), end};
}

QK_INLINE std::int32_t read_int32(const void* unaligned) {
  std::int32_t value;
  std::memcpy(&value, unaligned, sizeof value);
  return value;
}

template <size_t size>
QK_INLINE void copy_both_ends(Byte* to, const Byte* from, size_t count) {
  std::memcpy(to, from, size);
  std::memcpy(to + count - size, from + count - size, size);
}

// memcpy for up to 32 bytes, without the call.
QK_INLINE void copy_short(Byte* to, const Byte* from, size_t count) {
  if (count >= 16) {
    copy_both_ends<16>(to, from, count);
  } else if (count >= 8) {
    copy_both_ends<8>(to, from, count);
  } else if (count >= 4) {
    copy_both_ends<4>(to, from, count);
  } else if (count >= 2) {
    copy_both_ends<2>(to, from, count);
  } else if (count == 1) {
    *to = *from;
  }
}

// memset, without the call when it is short.
QK_INLINE void fill(Byte* to, Byte value, size_t count) {
#if QK_GNU && !defined(__OPTIMIZE__)
  // Unoptimized, GCC for 32-bit Arm warns about the branches that a small count cannot take.
  std::memset(to, value, count);
#else
  if (count > 32) return static_cast<void>(std::memset(to, value, count));
  Byte values[32];
  std::memset(values, value, sizeof values);
  copy_short(to, values, count);
#endif
}

}  // namespace QK_BUILD
}  // namespace qk::detail
