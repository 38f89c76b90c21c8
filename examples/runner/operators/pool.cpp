// Float pooling.
#include <cmath>

#include "kernels/kernels.hpp"
#include "operators/operators.hpp"
#include "operators/window.hpp"

namespace runner {
namespace {

void pool(const Window& window, const Tensor& x, const Tensor& y, bool maximum,
          bool count_padding) {
  const Index area = product(window.input);
  const Index pixels = product(window.output);
  auto* results = y.data<float>();
  copy(y, scalar(maximum ? -HUGE_VAL : 0));
  std::vector<float> counts(pixels);
  for (Index tap = 0; tap < product(window.kernel); ++tap) {
    const Shape sources = window.sources(tap);
    for (Index i = 0; i < pixels; ++i) {
      if (sources[i] >= (count_padding ? Window::in_padding : 0)) ++counts[i];
    }
    for (Index plane = 0; plane < product(x.shape, 0, 2); ++plane) {
      const float* from = x.data<float>() + plane * area;
      float* to = results + plane * pixels;
      for (Index i = 0; i < pixels; ++i) {
        if (sources[i] >= 0)
          to[i] = maximum ? std::max(to[i], from[sources[i]]) : to[i] + from[sources[i]];
      }
    }
  }
  for (Index i = 0; !maximum && i < y.size(); ++i) results[i] /= std::max(counts[i % pixels], 1.0F);
}

void prepare_pool(Site& site) {
  const bool maximum = site.node.op != "AveragePool";
  const Tensor& input =
      maximum && is_8bit(site.input(0).type) ? site.input(0) : site.input(0, DType::f32);
  const Window window = window_of(site.node);
  Shape shape = window.output;
  shape.insert(shape.begin(), {input.shape[0], input.shape[1]});
  if (is_8bit(input.type) && input.rank() <= 4) return prepare_max_pool_kernel(site, shape);

  const Tensor x = site.cast(site.packed(input), DType::f32);
  const Tensor y = site.temporary(DType::f32, shape);
  const bool count_padding = site.node.get_int("count_include_pad") != 0;
  site.run([=](const qk::Context&) { pool(window, x, y, maximum, count_padding); });
  site.outputs = {site.cast(y, input.type)};
}

}  // namespace

Operators pool_operators() {
  return {
      {"AveragePool", prepare_pool}, {"GlobalMaxPool", prepare_pool}, {"MaxPool", prepare_pool}};
}

}  // namespace runner
