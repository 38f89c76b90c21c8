// Pieces that every file of kernels uses.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/codes.hpp"
#include "qk/simd/isas.hpp"

namespace qk::detail {
// Layers work on this many output channels at a time, on every instruction set.
inline constexpr size_t panel_width = 16;
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/kernels/common.inl"
#include "qk/simd/each_isa.inl"
