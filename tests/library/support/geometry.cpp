#include "support/geometry.hpp"

#include "qk/reference/geometry.hpp"

namespace qk::test {

Shape Geometry::x_shape() const {
  if (kind == Kind::dense) return {batch, input_channels};
  return {batch, input.height, input.width, input_channels};
}

Shape Geometry::y_shape() const {
  if (kind == Kind::dense) return {batch, output_channels};
  const Size2 output =
      kind == Kind::conv
          ? detail::reference::sliding_axes(window, input).output()
          : detail::reference::transposed_axes(window, input, output_padding).output();
  return {batch, output.height, output.width, output_channels};
}

Geometry dense(std::size_t rows, std::size_t inputs, std::size_t outputs) {
  return {Kind::dense, rows, {1, 1}, inputs, outputs};
}

Geometry conv(Size2 input, std::size_t inputs, std::size_t outputs, Window window,
              std::size_t groups) {
  return {Kind::conv, 1, input, inputs, outputs, window, groups};
}

Geometry transposed(Size2 input, std::size_t inputs, std::size_t outputs, Window window,
                    std::size_t groups) {
  Geometry geometry = conv(input, inputs, outputs, window, groups);
  geometry.kind = Kind::transposed;
  geometry.conv_layout = ConvLayout::iohw;
  return geometry;
}

Window square(std::size_t kernel, std::size_t stride) {
  const std::size_t half = kernel / 2;
  return {{kernel, kernel}, {stride, stride}, {1, 1}, {half, half, half, half}};
}

}  // namespace qk::test
