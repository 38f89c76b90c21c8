// The sliding window of a convolution or a pool, in any number of dimensions.
#pragma once

#include "graph/graph.hpp"

namespace runner {

struct Window {
  // One value for each spatial axis. auto_pad is resolved. A transposed convolution has the window
  // of the convolution that it undoes, so `input` is its output, and its pads may be negative.
  Shape input, output, kernel, strides, dilations, pads_begin, pads_end;
  bool ceil_mode = false;

  [[nodiscard]] bool suits_library() const;  // Which limits the kernel, strides and dilations.

  // Calls visit(tap, source, extent) for each tap of an output pixel that lies on the input. Pixels
  // are numbered through the batch. `extent` also counts the padding, which may be vast.
  template <class Visit>
  void for_each_tap(Index pixel, const Visit& visit, Index axis = 0, Index tap = 0,
                    Index source = 0, float extent = 1) const {
    if (axis == 0) source = pixel / product(output);
    const Index place = pixel / product(output, axis + 1) % output[axis];
    const Index start = place * strides[axis] - pads_begin[axis], step = dilations[axis];
    const auto taps_before = [&](Index end) {
      return std::clamp<Index>(step == 1 ? end - start : (end - start + step - 1) / step, 0,
                               kernel[axis]);
    };
    extent *= static_cast<float>(taps_before(input[axis] + pads_end[axis]));
    for (Index i = taps_before(0), end = taps_before(input[axis]); i < end; ++i) {
      const Index own = tap * kernel[axis] + i, under = source * input[axis] + start + i * step;
      axis + 1 == count(input) ? visit(own, under, extent)
                               : for_each_tap(pixel, visit, axis + 1, own, under, extent);
    }
  }
};

inline constexpr const char* window_attributes =
    "auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER| kernel_shape:ints pads:ints strides:ints "
    "dilations:ints";
Window window_of(const Node& node);

}  // namespace runner
