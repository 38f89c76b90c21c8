// Quantizing activations by block, and laying them out for block_kernels.hpp.
//
// Each slice of a row becomes a record. The rows of a tile take turns, slice by slice:
//
//   | 16 or 32 codes | start 0 | start 1 | scale | sum |
//
// The kernels multiply codes from 0 up, so their integer sums begin at a start, which takes the
// weights' centre off again. The scale and the sum of the codes are floats, for the whole block,
// and only its last record has them.
#pragma once

#include "qk/blocks/layout.hpp"
#include "qk/core/prefetch.hpp"
#include "qk/core/strided.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Offsets from the end of a record's codes.
enum RecordField : size_t {
  record_starts = 0,
  record_scale = 8,
  record_sum = 12,
  record_fields = 16
};

struct RowRecords {
  const Byte* codes;
  const Byte* scales;
  // If true, each slice has two starts, for the low four bits of the weights' codes and for the
  // high four, and each is a pair of 16-bit sums. Otherwise a block's first slice has one, in 32
  // bits.
  bool in_words;
  std::int32_t centres[2];
  Byte* to;
  size_t stride;  // From a record to the row's next.
};

// Call them within a QuietFloats.
struct ActivationKernels {
  void (*quantize)(const Byte* x, size_t depth, size_t block, Byte* codes, Byte* scales);
  void (*make_records)(const BlockLayout&, const RowRecords&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/blocks/activation_kernels.inl"
#define QK_KERNEL_SETS QK_BASE_SETS
#define QK_KERNEL_TYPE ActivationKernels
#define QK_KERNEL_TABLE activation_kernels
#define QK_KERNEL_FINDER activation_kernels_for
#include "qk/simd/each_isa.inl"
