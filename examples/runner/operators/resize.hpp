// The geometry of a Resize, which its nearest and its blending modes share.
#pragma once

#include "operators/site.hpp"

namespace runner {

struct ResizeAxis {
  Index input, output;
  std::string mode;  // The coordinate_transformation_mode.
  bool cubic, antialias, exclude_outside;
  double cubic_a;
  double scale = 1;
  double start = 0, end = 1;  // The region of interest.
  double precision = 1e-14;   // Of the scale, relative.

  [[nodiscard]] bool is_kept() const { return scale == 1 && start == 0 && end == 1; }
  // Where output index i lies in the input. NaN if it is to be extrapolated.
  [[nodiscard]] double source(Index i) const;
};
std::vector<ResizeAxis> resize_axes(const Node& node);

bool blends_in_fixed_point(const Node& node);  // Given 8-bit codes.
// From floats to the same type, or from codes to codes as the node's fusion describes them.
Tensor interpolate(Site& site, Tensor x, DType type);

}  // namespace runner
