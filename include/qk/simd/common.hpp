// Pieces that every file of kernels uses.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/codes.hpp"
#include "qk/core/prefetch.hpp"
#include "qk/simd/isas.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {
// Layers work on this many output channels at a time, on every instruction set.
inline constexpr size_t panel_width = 16;
}  // namespace QK_RELEASE

inline namespace QK_BUILD {
// How many of `left` things a kernel that takes up to `most` should take next. Two groups of
// middling size beat a full one and a very small one.
QK_INLINE size_t next_group(size_t left, size_t most) {
  return left > most && left < most + most / 2 ? (left + 1) / 2 : lesser(left, most);
}

}  // namespace QK_BUILD
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/simd/common.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#include "qk/simd/each_isa.inl"
