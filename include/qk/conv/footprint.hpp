// The rectangle of inputs that some windows cover.
#pragma once

#include "qk/core/sizes.hpp"

namespace qk::detail {

// Outside these rows and columns is padding. If either range is empty, both are.
struct Footprint {
  const Byte* x;  // The first pixel inside.
  Range rows;
  Range columns;
  size_t row_step;
  size_t pixel_step;
};

}  // namespace qk::detail
