// Bringing the inputs of an area into the form in which ribbon_kernels.hpp multiplies them.
#pragma once

#include "qk/output/stage.hpp"
#include "qk/simd/rescale.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Every so many pixels of an input line, which one tap after another reads at consecutive places.
struct PixelRun {
  Range inside;   // The rest is padding.
  size_t offset;  // From the start of the line in x to the first pixel inside.
};

// Copies lines of x, with their padding, as [row][run][run_pixels][pixel_bytes]. It reads only the
// bytes of x that it needs, and may write a register past the end.
struct StagedLines {
  const Byte* x;  // The first line inside.
  size_t line_step;
  size_t pixel_step;
  size_t width;  // The bytes to take from each pixel.
  Byte flip;
  size_t rows;
  Range rows_inside;
  const PixelRun* runs;
  size_t run_count;
  size_t run_pixels;
  size_t pixel_bytes;
  const Byte* padding;  // Whole pixels, already flipped, and readable in whole registers.
  size_t padding_bytes;
  Byte* to;
};

// Makes a register from a pixel. Each 16 bytes of it pick from 16 that start at their own place.
// An order of `no_byte` gives zero, so that several shuffles can each fill a part.
struct Shuffle {
  static constexpr Byte no_byte = 0x80;

  Byte order[64];
  std::uint32_t places[4];
};

// Turns each pixel into `registers` registers. It may read and write a register past the end.
struct ShuffledPixels {
  const Byte* from;
  size_t from_step;
  size_t count;
  const Shuffle* shuffles;  // [register][source]
  size_t registers;
  size_t sources;
  Byte* to;
  size_t to_step;
};

// The output stage of a ribbon, as four registers of each array, in the order of its sums.
enum RibbonFactor : size_t {
  ribbon_starts,
  ribbon_multipliers,
  ribbon_offsets,
  ribbon_slopes,
  ribbon_factor_count,
  // In a fixed-point rounding, as a QuarterRescaler has them.
  ribbon_addends = ribbon_offsets,
  ribbon_rights = ribbon_slopes
};

// For ribbons that go through `channels`, and then through them again for the next pixel.
struct FactorRequest {
  const Stage* stage;  // Null if the sums only need their zero points cancelled.
  Range channels;
  const std::int32_t* weight_sums;
  const std::int32_t* zero_points;  // Of the inputs, by output channel or else just one.
  bool by_channel;
  std::int32_t shift;  // What staging adds to the value of a code.
  size_t ribbons;
  bool grouped;
  size_t lane_outputs;
  std::int32_t* spare;  // For ribbons + 1 ribbons.
  Byte* factors;        // [ribbon][RibbonFactor]
  Byte* padding;        // Gets each output's staged zero point.
};

struct StagingKernels {
  void (*copy_lines)(const StagedLines&);
  void (*shuffle_pixels)(const ShuffledPixels&);
  void (*make_factors)(const FactorRequest&);
};

}  // namespace QK_RELEASE
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/conv/ribbons/staging_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE StagingKernels
#define QK_KERNEL_TABLE staging_kernels
#define QK_KERNEL_FINDER staging_kernels_for
#include "qk/simd/each_isa.inl"
