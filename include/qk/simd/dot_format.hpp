// How an instruction set multiplies bytes straight into 32-bit sums.
#pragma once

#include "qk/core/sizes.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

struct DotFormat {
  size_t group;  // Consecutive weights of a channel that go into one sum at once.
  size_t parts;  // Instructions for each register of sums that one load of inputs serves.
  size_t rows;   // That one instruction multiplies.
  bool signed_inputs;
  size_t speedup;  // Over 16-bit products, from the instructions' widths.
};

struct TileShape {
  size_t rows;
  size_t panels;
};

}  // namespace QK_RELEASE
}  // namespace qk::detail
