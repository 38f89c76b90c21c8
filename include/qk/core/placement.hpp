// Where a Window lands on an image of a given size.
#pragma once

#include "qk/core/sizes.hpp"
#include "qk/core/status.hpp"
#include "qk/core/window.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Along one axis, tap t of output i reads input origin + i * stride + t * dilation.
struct Slide {
  size_t taps;
  size_t stride;
  size_t dilation;
  ptrdiff_t origin;
  size_t outputs;
  size_t padded_size;  // Of the input with its padding on both sides.

  [[nodiscard]] QK_INLINE size_t reach() const { return (taps - 1) * dilation + 1; }
  [[nodiscard]] QK_INLINE ptrdiff_t position(size_t output, size_t tap = 0) const {
    return origin + signed_size(output * stride + tap * dilation);
  }
};

struct Placement {
  Slide vertical;
  Slide horizontal;
};

inline Fault check_window(const Window& window) {
  constexpr size_t limit = size_t{1} << (sizeof(size_t) == 8 ? 24 : 20);
  for (const Size2& size : {window.kernel, window.stride, window.dilation}) {
    if (size.height == 0 || size.width == 0) {
      return invalid("window", "kernel, stride and dilation must be at least 1, and one is % by %",
                     size.height, size.width);
    }
    if (size.height > limit || size.width > limit) {
      return invalid("window",
                     "a kernel, stride or dilation of % by % is above %, so sizes overflow",
                     size.height, size.width, limit);
    }
  }
  if (sizeof(size_t) < 8) {
    // In 64 bits the limit alone keeps these products small.
    const size_t products[] = {
        capped_product(window.kernel.height, window.kernel.width),
        capped_product(window.stride.height, window.stride.width),
        capped_product(window.dilation.height, window.dilation.width),
        capped_product(greater(window.kernel.height, window.stride.height), window.dilation.height),
        capped_product(greater(window.kernel.width, window.stride.width), window.dilation.width)};
    for (const size_t product : products) {
      if (product > too_large / 4) return invalid("window", "its size overflows");
    }
  }
  const Padding& padding = window.padding;
  // A position within the padded side must fit ptrdiff_t.
  constexpr size_t too_wide = sizeof(size_t) == 8 ? too_large : too_large / 4;
  if ((padding.top | padding.left | padding.bottom | padding.right) >= too_wide) {
    return invalid("window", "padding overflows; it cannot be negative");
  }
  if (window.pad_mode < PadMode::given || window.pad_mode > PadMode::same_lower) {
    return invalid("window", "unknown pad_mode %", window.pad_mode);
  }
  return {};
}

// The part of `total` padding that goes first under a same_* mode.
QK_INLINE size_t leading_share(size_t total, PadMode mode) {
  return mode == PadMode::same_upper ? total / 2 : total - total / 2;
}

inline Fault place_slide(Slide& slide, size_t input, size_t before, size_t after, PadMode mode,
                         bool ceil_mode) {
  if (input >= too_large) return invalid("x", "its size overflows");
  if (mode != PadMode::given) {
    const size_t needed =
        input == 0 ? 0 : (input - 1) / slide.stride * slide.stride + slide.reach();
    const size_t total = greater(needed, input) - input;
    before = leading_share(total, mode);
    after = total - before;
  }
  slide.origin = -signed_size(before);
  slide.padded_size = before + input + after;
  const size_t slack = ceil_mode && mode == PadMode::given ? slide.stride - 1 : 0;
  if (input == 0) {
    slide.outputs = 0;
    return {};
  }
  if (slide.padded_size + slack < slide.reach()) {
    return invalid("x",
                   "is smaller than the window: a side of %, or % with padding, and a reach of %",
                   input, slide.padded_size, slide.reach());
  }
  slide.outputs = (slide.padded_size + slack - slide.reach()) / slide.stride + 1;
  if (ceil_mode && slide.position(slide.outputs - 1) >= signed_size(input)) --slide.outputs;
  return {};
}

// The taps, strides and dilations of a window, not yet placed.
QK_INLINE Placement unplaced(const Window& window) {
  return {{window.kernel.height, window.stride.height, window.dilation.height, 0, 0, 0},
          {window.kernel.width, window.stride.width, window.dilation.width, 0, 0, 0}};
}

inline Fault place(const Window& window, Size2 input, bool ceil_mode, Placement& placement) {
  placement = unplaced(window);
  QK_TRY(place_slide(placement.vertical, input.height, window.padding.top, window.padding.bottom,
                     window.pad_mode, ceil_mode));
  return place_slide(placement.horizontal, input.width, window.padding.left, window.padding.right,
                     window.pad_mode, ceil_mode);
}

// The outputs whose windows need no padding.
QK_INLINE Range whole_windows(const Slide& slide, size_t input) {
  if (slide.taps == 0 || input < slide.reach()) return {0, 0};
  return steps_inside(slide.origin, slide.stride, slide.outputs, input - slide.reach() + 1);
}

QK_INLINE Size2 output_size(const Placement& placement) {
  return {placement.vertical.outputs, placement.horizontal.outputs};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
