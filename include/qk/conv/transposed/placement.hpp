// The size of a transposed convolution's output, and where its padding cuts it.
#pragma once

#include "qk/core/placement.hpp"
#include "qk/layer/packed.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// A transposed Slide's origin is minus its leading padding, and `outputs` is the output's size.
inline Fault place_transposed_slide(Slide& slide, size_t input, size_t extra, size_t before,
                                    size_t after, PadMode mode) {
  if (input == 0) return {};
  if (capped_product(input, slide.stride) >= too_large) return invalid("x", "its size overflows");
  const size_t full = (input - 1) * slide.stride + slide.reach() + extra;
  if (mode != PadMode::given) {
    slide.outputs = input * slide.stride;
    before = leading_share(greater(full, slide.outputs) - slide.outputs, mode);
  } else if (full > before + after) {
    slide.outputs = full - before - after;
  } else {
    return invalid("x", "a length of % gives % outputs, and the padding removes %", input, full,
                   before + after);
  }
  slide.origin = -signed_size(before);
  return {};
}

inline Fault place_transposed(const LayerShape& shape, Size2 input, Placement& placement) {
  const Window& window = shape.window;
  placement = unplaced(window);
  QK_TRY(place_transposed_slide(placement.vertical, input.height, shape.output_padding.height,
                                window.padding.top, window.padding.bottom, window.pad_mode));
  return place_transposed_slide(placement.horizontal, input.width, shape.output_padding.width,
                                window.padding.left, window.padding.right, window.pad_mode);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
