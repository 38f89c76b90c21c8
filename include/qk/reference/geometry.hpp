// Where a sliding window lies, one axis at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "qk/core/window.hpp"

namespace qk::detail::reference {

// Signed, because a window may start before its input.
struct WindowAxis {
  std::int64_t input, kernel, stride, dilation, before, after;
  std::int64_t output = 0;
  bool transposed = false;

  [[nodiscard]] std::int64_t span() const { return (kernel - 1) * dilation + 1; }

  // The input position under one tap of one output. Outside the input, the tap adds nothing.
  [[nodiscard]] std::int64_t position(std::size_t out, std::size_t tap) const {
    const auto at = static_cast<std::int64_t>(out);
    const std::int64_t reach = static_cast<std::int64_t>(tap) * dilation - before;
    if (!transposed) return at * stride + reach;
    return (at - reach) % stride == 0 ? (at - reach) / stride : -1;
  }
  [[nodiscard]] bool in_input(std::int64_t at) const { return at >= 0 && at < input; }

  void share_padding(std::int64_t total, PadMode mode) {
    total = std::max<std::int64_t>(total, 0);
    before = mode == PadMode::same_upper ? total / 2 : total - total / 2;
    after = total - before;
  }
};

struct WindowAxes {
  WindowAxis down, across;

  [[nodiscard]] Size2 output() const {
    return {static_cast<std::size_t>(down.output), static_cast<std::size_t>(across.output)};
  }
};

inline WindowAxes given_axes(const Window& window, Size2 input) {
  const auto wide = [](std::size_t value) { return static_cast<std::int64_t>(value); };
  return {{wide(input.height), wide(window.kernel.height), wide(window.stride.height),
           wide(window.dilation.height), wide(window.padding.top), wide(window.padding.bottom)},
          {wide(input.width), wide(window.kernel.width), wide(window.stride.width),
           wide(window.dilation.width), wide(window.padding.left), wide(window.padding.right)}};
}

inline WindowAxis slide(WindowAxis axis, PadMode mode, bool ceil_mode) {
  if (axis.input == 0) return axis;
  if (mode != PadMode::given) {
    axis.output = (axis.input + axis.stride - 1) / axis.stride;
    axis.share_padding((axis.output - 1) * axis.stride + axis.span() - axis.input, mode);
    return axis;
  }
  const std::int64_t room = axis.before + axis.input + axis.after - axis.span();
  axis.output = (room + axis.stride + (ceil_mode ? axis.stride - 1 : 0)) / axis.stride;
  if (ceil_mode && (axis.output - 1) * axis.stride >= axis.before + axis.input) --axis.output;
  return axis;
}

inline WindowAxis spread(WindowAxis axis, PadMode mode, std::size_t output_padding) {
  if (axis.input == 0) return axis;
  const std::int64_t full =
      (axis.input - 1) * axis.stride + axis.span() + static_cast<std::int64_t>(output_padding);
  axis.transposed = true;
  axis.output = mode == PadMode::given ? full - axis.before - axis.after : axis.input * axis.stride;
  if (mode != PadMode::given) axis.share_padding(full - axis.output, mode);
  return axis;
}

inline WindowAxes sliding_axes(const Window& window, Size2 input, bool ceil_mode = false) {
  const WindowAxes given = given_axes(window, input);
  return {slide(given.down, window.pad_mode, ceil_mode),
          slide(given.across, window.pad_mode, ceil_mode)};
}

inline WindowAxes transposed_axes(const Window& window, Size2 input, Size2 output_padding) {
  const WindowAxes given = given_axes(window, input);
  return {spread(given.down, window.pad_mode, output_padding.height),
          spread(given.across, window.pad_mode, output_padding.width)};
}

struct Pixel {
  std::size_t batch, row, column;
};

template <class Visit>
void visit_pixels(std::size_t batches, Size2 size, Visit visit) {
  for (std::size_t batch = 0; batch < batches; ++batch) {
    for (std::size_t row = 0; row < size.height; ++row) {
      for (std::size_t column = 0; column < size.width; ++column) visit(Pixel{batch, row, column});
    }
  }
}

// Calls visit(tap, input pixel) for each tap of an output pixel that lies on the input, in
// row-major order.
template <class Visit>
void visit_taps(const WindowAxes& axes, Pixel out, Visit visit) {
  const auto height = static_cast<std::size_t>(axes.down.kernel);
  const auto width = static_cast<std::size_t>(axes.across.kernel);
  for (std::size_t i = 0; i < height; ++i) {
    const std::int64_t row = axes.down.position(out.row, i);
    if (!axes.down.in_input(row)) continue;
    for (std::size_t j = 0; j < width; ++j) {
      const std::int64_t column = axes.across.position(out.column, j);
      if (!axes.across.in_input(column)) continue;
      visit(i * width + j,
            Pixel{out.batch, static_cast<std::size_t>(row), static_cast<std::size_t>(column)});
    }
  }
}

}  // namespace qk::detail::reference
