// Matrix products on 8-bit operands, for CPUs whose byte multiply saturates at 16 bits.
// product/chains/schedule.hpp arranges the weights so that it never does.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/prefetch.hpp"
#include "qk/output/stage.hpp"
#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Registers run along the rows: a slice holds four consecutive inputs of each of these many rows.
inline constexpr size_t slice_rows = transposed_rows;
inline constexpr size_t slice_bytes = 4 * slice_rows;
inline constexpr size_t chain_vector_rows = 8;

// The orders in which a slice can hold its depths. The multiply adds the first two, and the last.
inline constexpr size_t slice_form_count = 3;
inline constexpr Byte slice_forms[slice_form_count][4] = {{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 3, 2, 1}};

// Two slices, and four weights for each from each of two output channels. Their products are added
// in 16 bits, and only then widened.
struct Chain {
  std::int8_t weights[2][2][4];  // [slice][channel]
  std::uint16_t offsets[2];      // Of the slices, in bytes.

  // A slice that found no partner has zeros beside it, and takes three instructions of the five.
  [[nodiscard]] QK_INLINE bool is_lone() const {
    std::uint64_t second = 0;
    std::memcpy(&second, weights[1], sizeof second);
    return second == 0;
  }
};

// Where the results of 64 columns will go. Each pair of columns fetches one row of them, since all
// at once would stall the multiplies.
struct ResultLines {
  std::uintptr_t next;
  size_t stride;
  bool wide;  // The results have 32 bits, and so take four cache lines.

  QK_INLINE void fetch_row() {
    prefetch(next);
    if (wide) {
      QK_UNROLL
      for (size_t line = 1; line < 4; ++line) prefetch(next + line * cache_line);
    }
    next += stride;
  }
};

// Channel pair p runs chains[starts[p]] up to chains[starts[p + 1]], which is at least one. Its
// lone slices come last.
struct ChainProduct {
  const Byte* slices;
  size_t rows;  // In use in each slice.
  const Chain* chains;
  const std::uint32_t* starts;
  size_t channel_pairs;
  std::int32_t* sums;  // [channel][slice_rows]
  bool accumulate;
  ResultLines ahead;
};

struct ChainKernels {
  void (*multiply)(const ChainProduct&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/product/chains/chain_kernels.inl"
#define QK_KERNEL_SETS (QK_SET_AVX2 | QK_SET_AVX512)
#define QK_KERNEL_TYPE ChainKernels
#define QK_KERNEL_TABLE chain_kernels
#define QK_KERNEL_FINDER chain_kernels_for
#include "qk/simd/each_isa.inl"
