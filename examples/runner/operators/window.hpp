// The sliding window of a convolution or a pool, in any number of dimensions.
#pragma once

#include "graph/graph.hpp"

namespace runner {

struct Window {
  // One value for each spatial axis. auto_pad is resolved. A transposed convolution has the window
  // of the convolution that it undoes, so `input` is its output, and its pads may be negative.
  Shape input, output, kernel, strides, dilations, pads_begin, pads_end;
  bool ceil_mode = false;

  // For one position in the kernel, the input pixel that each output pixel reads, or -1.
  [[nodiscard]] Shape sources(Index tap) const;
  [[nodiscard]] bool suits_library() const;  // Which limits the kernel, strides and dilations.
};

inline constexpr const char* window_attributes =
    "auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER| kernel_shape:ints pads:ints strides:ints "
    "dilations:ints";
Window window_of(const Node& node);

}  // namespace runner
