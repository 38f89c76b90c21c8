// The output stage: all that happens to exact sums on their way to the caller's tensor.
//
//   sums -> bias -> multiplier -> offset -> slope -> round and clamp -> table -> residual add
//                |                                |                  |
//              int32                     float -> float step       codes
//
// steps.inl has the arithmetic, and output.hpp is what algorithms call. The optional parts are
// reached through function pointers, so that a file that makes no such stage does not compile them.
#pragma once

#include <cstdint>

#include "qk/core/codes.hpp"
#include "qk/core/rescale.hpp"
#include "qk/cpu/isa_list.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Every array by channel is readable for this many values past the last channel.
inline constexpr size_t channel_slack = 64;

// The stride of transposed sums, and the most columns of them in a block.
inline constexpr size_t transposed_rows = 32;
inline constexpr size_t most_transposed_columns = 256;

// Exact sums of some rows and neighbouring channels. The stage may overwrite them.
struct SumBlock {
  std::int32_t* sums;  // [rows][stride], readable in whole registers.
  size_t stride;
  size_t rows;
  size_t channel;  // The first.
  size_t width;
  // By how much each input that went into the sums was too large, as a zero point makes it. So the
  // sums are too large by this many times their channel's entry in weight_sums.
  std::int32_t excess = 0;
  const std::int32_t* weight_sums = nullptr;
  size_t first_row = 0;     // Among those of the call, to find each row's input scale.
  bool transposed = false;  // The sums are [width][stride]. See takes_transposed_sums.
};

// Where the results of a block go.
struct Target {
  Byte* data;
  size_t stride;  // In bytes.
};

// The input scale that a call brings, in place of the one in the stage's multipliers.
struct InputScales {
  const float* values = nullptr;
  bool by_row = false;
};

struct FinishingTiles;
struct OptionKernels;
struct Stage;
struct StripProduct;
struct TileOutput;
struct TileRun;

// For float output, the constants of at most this many columns wait while the rows go by.
inline constexpr size_t value_span = 64;

struct ColumnConstants {
  const std::int32_t* starts;
  const float* multipliers;
  const float* offsets;
  float low;
  float high;
};

using FloatWriter = void (*)(const std::int32_t* sums, size_t stride, size_t rows, size_t width,
                             const ColumnConstants&, Target);
using CodeWriter = void (*)(const Stage&, const SumBlock&, Target);
using TileFinisher = void (*)(const StripProduct&, const TileRun&, const TileOutput&);

// Takes the place of the multipliers in the fixed-point roundings.
struct FixedPointScaling {
  // Turns sums into steps of the output, in place. Null in other roundings.
  void (*rescale)(const Stage&, const SumBlock&);
  RescalePlanes planes;
  RescaleNeeds needs;
};

// Results that wait for a table, a residual add or a float step, and where they are to go. They are
// [rows][width], and the width counts bytes.
struct FusedRows {
  Byte* codes;
  size_t rows;
  size_t width;
  Target y;
  const Byte* residual;
  size_t residual_stride;
  bool residual_signed;
};

struct Fusion;

struct Stage {
  Type type;
  const std::int32_t* bias;
  const float* multipliers;
  const float* offsets;
  const float* slopes;  // Null if all are 1.
  bool has_offsets;     // If not, they are zeros.
  bool bias_can_overflow;
  bool fits_int32;  // No scaled value can leave int32.

  // What the multipliers were made from, for calls that bring their own input scale.
  const float* weight_scales;
  const float* gains;  // Null if all are 1.
  float output_scale;  // 1 for float output.

  OutputCodes codes;
  float float_low;
  float float_high;

  FixedPointScaling fixed_point;

  void (*fuse)(const Fusion&, const FusedRows&);  // Null if no results need to wait for it.
  const Fusion* fusion;
  bool has_residual;

  // Kernels for sums in memory, or null. The first two are for a stage that makes_plain_floats.
  const FloatWriter* write_floats;
  const FloatWriter* write_transposed_floats;
  CodeWriter write_transposed_codes;

  // Tiles that apply these parts in their registers, or null.
  const FinishingTiles* float_tiles;
  const OptionKernels* option_kernels;
  TileFinisher residual_tiles;
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// Whether the result is codes, and nothing on the way to them can overflow.
QK_INLINE bool is_bounded(const Stage& stage, const InputScales& input) {
  return stage.fits_int32 && !stage.bias_can_overflow && size_of(stage.type) == 1 &&
         input.values == nullptr;
}

// Whether the result is floats, from a bias, a multiplier and an offset for each channel.
QK_INLINE bool makes_plain_floats(const Stage& stage, const InputScales& input) {
  return stage.type == Type::float32 && !stage.bias_can_overflow && stage.slopes == nullptr &&
         !input.by_row;
}

QK_INLINE bool takes_transposed_sums(const Stage& stage, const InputScales& input) {
  if (makes_plain_floats(stage, input)) return stage.write_transposed_floats != nullptr;
  return stage.write_transposed_codes != nullptr &&
         (is_bounded(stage, input) || stage.fixed_point.rescale != nullptr);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
