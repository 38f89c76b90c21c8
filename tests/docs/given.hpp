// The names that the docs' code may use without declaring them. A block may also redeclare them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qk/core/status.hpp"

namespace qk {
class PackedWeights;
class OutputStage;
}  // namespace qk

extern const std::int8_t* w;
extern const float weight_scales[64];
extern const std::int32_t bias[64];
extern const qk::PackedWeights& weights;
extern const qk::OutputStage& stage;
extern const qk::OutputStage& float_stage;

extern const std::uint8_t* x;
extern std::uint8_t* y;
extern const float* floats;
extern std::uint8_t* codes;
extern std::size_t rows, depth, width;

// So that the test does not need OpenMP.
int omp_get_max_threads();
int omp_get_thread_num();
