// The arithmetic of the output stage, on registers, for every kernel that applies it.
#pragma once

#include "qk/output/stage.hpp"
#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Which of the optional steps to take. Where these are constants, the others compile to nothing.
struct Steps {
  bool offsets;
  bool slopes;
  bool clamps;  // Otherwise the codes only saturate to uint8.
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

QK_INLINE Steps steps_of(const Stage& stage) {
  const OutputCodes& codes = stage.codes;
  return {stage.has_offsets, stage.slopes != nullptr,
          codes.flip != 0 || codes.low != 0 || codes.high != 255};
}

}  // namespace QK_BUILD

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/output/steps.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#include "qk/simd/each_isa.inl"
