// The stage for the transposed sums of chains. It points to the one kernel that it needs, so a file
// that makes no stage with options does not compile theirs.
#pragma once

#include "qk/output/steps.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct TransposedWriters {
  CodeWriter plain;
  CodeWriter any;  // With offsets, and perhaps slopes.
};

struct TransposedOptionWriters {
  CodeWriter sloped;
  CodeWriter rounded;  // For sums that are already steps of the output.
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/output/transposed_writers.inl"
#define QK_KERNEL_SETS QK_SET_AVX2
#define QK_KERNEL_TYPE TransposedWriters
#define QK_KERNEL_TABLE transposed_writers
#define QK_KERNEL_FINDER transposed_writers_for
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/output/transposed_options.inl"
#define QK_KERNEL_SETS QK_SET_AVX2
#define QK_KERNEL_TYPE TransposedOptionWriters
#define QK_KERNEL_TABLE transposed_option_writers
#define QK_KERNEL_FINDER transposed_option_writers_for
#include "qk/simd/each_isa.inl"

namespace qk::detail {
inline namespace QK_BUILD {

// Null on sets that do not build on AVX2.
template <bool has_options>
CodeWriter transposed_writer_for(Isa isa, const Stage& stage) {
  const TransposedWriters* writers = transposed_writers_for(isa);
  if (writers == nullptr) return nullptr;
  if constexpr (has_options) {
    const TransposedOptionWriters& options = *transposed_option_writers_for(isa);
    if (stage.fixed_point.rescale != nullptr) return options.rounded;
    if (stage.slopes != nullptr && !stage.has_offsets) return options.sloped;
  }
  return stage.has_offsets ? writers->any : writers->plain;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
