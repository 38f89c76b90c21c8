// From a block of attention's scores to its probabilities.
#pragma once

#include "qk/core/plane.hpp"
#include "qk/core/strided.hpp"
#include "qk/simd/float_math.hpp"

namespace qk::detail {

// A sum along a row is this many partial sums on every instruction set. Rows of scores have room
// for a multiple of it.
inline constexpr size_t score_group = 16;
inline constexpr size_t most_score_rows = 144;

struct ScoreRows {
  float* scores;
  size_t stride;  // In floats.
  size_t count;
  size_t visible[most_score_rows];  // Each row ends there. What follows is overwritten.
  float scale;
  Plane mask;  // Its data may be null.
};

struct ScoreKernels {
  void (*softmax)(const ScoreRows&);
};

}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/attention/score_steps.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#include "qk/simd/each_isa.inl"

#define QK_KERNEL_FILE "qk/attention/score_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE ScoreKernels
#define QK_KERNEL_TABLE score_kernels
#define QK_KERNEL_FINDER score_kernels_for
#include "qk/simd/each_isa.inl"
