// The shape of a dense, convolution or transposed convolution layer.
#pragma once

#include <cstddef>

#include "qk/qconv.hpp"
#include "qk/qdense.hpp"
#include "support/array.hpp"

namespace qk::test {

enum class Kind { dense, conv, transposed };

// A dense layer's rows are its batch.
struct Geometry {
  Kind kind = Kind::dense;
  std::size_t batch = 1;
  Size2 input{1, 1};
  std::size_t input_channels = 1;
  std::size_t output_channels = 1;
  Window window{};
  std::size_t groups = 1;
  Size2 output_padding{};
  ConvLayout conv_layout = ConvLayout::oihw;
  DenseLayout dense_layout = DenseLayout::nk;

  [[nodiscard]] std::size_t depth() const {
    return window.kernel.height * window.kernel.width * input_channels / groups;
  }
  [[nodiscard]] Shape x_shape() const;
  [[nodiscard]] Shape y_shape() const;
};

Geometry dense(std::size_t rows, std::size_t inputs, std::size_t outputs);
Geometry conv(Size2 input, std::size_t inputs, std::size_t outputs, Window window,
              std::size_t groups = 1);
Geometry transposed(Size2 input, std::size_t inputs, std::size_t outputs, Window window,
                    std::size_t groups = 1);
// With half the kernel as padding on each side.
Window square(std::size_t kernel, std::size_t stride = 1);

}  // namespace qk::test
