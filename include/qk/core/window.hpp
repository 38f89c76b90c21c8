/// @file
/// The sliding window of a convolution or a pool.
#pragma once

#include <cstddef>

namespace qk {

/// A size in two dimensions.
struct Size2 {
  std::size_t height = 0;
  std::size_t width = 0;
};

/// Pixels around an image, in the order of ONNX's `pads`.
struct Padding {
  std::size_t top = 0;
  std::size_t left = 0;
  std::size_t bottom = 0;
  std::size_t right = 0;
};

/// Where a window's padding comes from.
enum class PadMode {
  given,       ///< `Window::padding`.
  same_upper,  ///< Enough for `ceil(input / stride)` outputs; an odd pixel goes at the end.
  same_lower,  ///< Likewise, but an odd pixel goes at the start.
};

/// Along each axis it gives `(input + padding - (kernel - 1) * dilation - 1) / stride + 1` outputs,
/// rounded down.
struct Window {
  Size2 kernel{1, 1};
  Size2 stride{1, 1};
  Size2 dilation{1, 1};
  Padding padding{};  ///< Padding holds real zero, and never wins a max pool.
  PadMode pad_mode = PadMode::given;
};

}  // namespace qk
