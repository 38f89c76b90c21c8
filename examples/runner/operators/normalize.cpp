// Float operators that normalize rows.
#include <cmath>

#include "operators/float_loops.hpp"
#include "operators/operators.hpp"

namespace runner {
namespace {

void prepare_softmax(Site& site) {
  const Tensor& input = site.input(0, DType::f32);
  const Shape shape = softmax_shape(site.node);
  const Tensor x = site.packed(site.reshaped(input, shape), {0, 2, 1});
  const Tensor y = site.temporary(DType::f32, shape, {0, 2, 1});
  const bool logarithm = site.node.op == "LogSoftmax";
  site.run([=](const qk::Context&) {
    for (Index at = 0; at < y.size(); at += shape[1]) {
      softmax_row(x.data<float>() + at, y.data<float>() + at, shape[1], logarithm);
    }
  });
  site.outputs = {site.reshaped(y, input.shape)};
}

void prepare_layer_normalization(Site& site) {
  const Tensor x = site.packed(site.input(0, DType::f32));
  const Index axis = normal_axis(site.node.get_int("axis", -1), x.rank());
  const Index length = product(x.shape, axis);
  const Index rows = product(x.shape, 0, axis);
  const auto per_row = [&](const Tensor& operand) {
    const Tensor matrix = site.reshaped(broadcast(operand, x.shape), {rows, length});
    return matrix.strides[0] == 0 && rows > 0
               ? broadcast(site.packed(sliced(matrix, 0, 0, 1)), matrix.shape)
               : site.packed(matrix);
  };
  const Tensor gains = per_row(site.input(1, DType::f32));
  const Tensor shifts = per_row(site.has(2) ? site.input(2, DType::f32) : scalar(0));
  const float epsilon = site.node.get_float("epsilon", 1e-5F);
  const Tensor y = site.output(DType::f32, x.shape);
  Shape row_shape = x.shape;
  std::fill(row_shape.begin() + axis, row_shape.end(), 1);
  const Tensor means = site.output(DType::f32, row_shape);
  const Tensor factors = site.output(DType::f32, row_shape);
  site.run([=](const qk::Context&) {
    for (Index row = 0; row < rows; ++row) {
      const float* from = x.data<float>() + row * length;
      const float* gain = gains.data<float>() + row * gains.strides[0];
      const float* shift = shifts.data<float>() + row * shifts.strides[0];
      float* to = y.data<float>() + row * length;
      const float mean = sum(from, length) / static_cast<float>(length);
      for (Index i = 0; i < length; ++i) to[i] = (from[i] - mean) * (from[i] - mean);
      const float factor = 1 / std::sqrt(sum(to, length) / static_cast<float>(length) + epsilon);
      for (Index i = 0; i < length; ++i) to[i] = (from[i] - mean) * factor * gain[i] + shift[i];
      means.data<float>()[row] = mean;
      factors.data<float>()[row] = factor;
    }
  });
}

}  // namespace

Shape softmax_shape(const Node& node) {
  const Shape& shape = node.input(0)->shape;
  // Before opset 13, the axis and all after it count as one.
  const bool flattens = node.opset < 13;
  const Index axis = normal_axis(node.get_int("axis", flattens ? 1 : -1), count(shape));
  const Index end = flattens ? count(shape) : axis + 1;
  return {product(shape, 0, axis), product(shape, axis, end), product(shape, end)};
}

Operators normalize_operators() {
  return {
      {"LayerNormalization", prepare_layer_normalization, "axis:int epsilon:float stash_type:1"},
      {"LogSoftmax", prepare_softmax, "axis:int"},
      {"Softmax", prepare_softmax, "axis:int"}};
}

}  // namespace runner
