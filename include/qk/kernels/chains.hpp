// Matrix products on 8-bit operands, for CPUs whose byte multiply saturates at 16 bits.
// drivers/chain_schedule.hpp arranges the weights so that it never does.
#pragma once

#include "qk/kernels/common.hpp"

namespace qk::detail {

// Registers run along the rows: a slice holds four consecutive inputs of each of these many rows.
inline constexpr size_t slice_rows = 32;
inline constexpr size_t slice_bytes = 4 * slice_rows;
inline constexpr size_t chain_vector_rows = 8;

// Two slices, and four weights for each from each of two output channels. Their products are added
// in 16 bits, and only then widened.
struct Chain {
  std::int8_t weights[2][2][4];  // [slice][channel]
  std::uint16_t offsets[2];      // Of the slices, in bytes.
};

// Channel pair p runs chains[starts[p]] up to chains[starts[p + 1]], which is at least one.
struct ChainProduct {
  const Byte* slices;
  size_t vectors;  // In use in each slice.
  const Chain* chains;
  const std::uint32_t* starts;
  size_t channel_pairs;
  std::int32_t* sums;  // [channel][slice_rows]
  bool accumulate;
};

// Of 32-bit values. `rows` is a multiple of 8, and `columns` of 4. Strides are in bytes.
struct Transposition {
  const Byte* from;
  size_t from_stride;
  size_t rows;
  size_t columns;
  Byte* to;
  size_t to_stride;
  Byte flip;  // Applied to every byte.
};

struct ChainKernels {
  void (*transpose)(const Transposition&);
  std::int32_t (*sum_bytes)(const Byte* codes, size_t count, Byte flip);
  void (*multiply)(const ChainProduct&);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/kernels/chains.inl"
#define QK_KERNEL_SETS QK_SET_AVX2
#define QK_KERNEL_TYPE ChainKernels
#define QK_KERNEL_TABLE chain_kernels
#include "qk/simd/each_isa.inl"
