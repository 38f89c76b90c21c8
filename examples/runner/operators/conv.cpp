// Convolution of floats or of integers: one matrix product for each position in the kernel.
#include "operators/float_loops.hpp"
#include "operators/operators.hpp"
#include "operators/window.hpp"

namespace runner {
namespace {

// Per channel, `columns` holds the pixels of window.output under one position of the kernel.
template <class T>
void convolve(const Window& window, Index groups, bool transposed, const Tensor& x, const Tensor& w,
              const Tensor& y, const Tensor& columns, const qk::Context& context) {
  const Index taps = product(window.kernel);
  const Index area = product(window.input);
  const Index pixels = product(window.output);
  const Index inputs = x.shape[1] / groups;
  const Index outputs = y.shape[1] / groups;
  auto* column = columns.data<T>();
  for (Index tap = 0; tap < taps; ++tap) {
    const Shape under = window.sources(tap);
    for (Index group = 0; group < x.shape[0] * groups; ++group) {
      const T* from = x.data<T>() + group * inputs * (transposed ? pixels : area);
      const T* filter = w.data<T>() + group % groups * outputs * inputs * taps + tap;
      T* to = y.data<T>() + group * outputs * (transposed ? area : pixels);
      if (transposed) {
        std::fill_n(column, columns.size(), 0);
        multiply_add<T>(
            {outputs, inputs, pixels, filter, taps, outputs * taps, from, pixels, column}, context);
        for (Index c = 0; c < outputs; ++c) {
          for (Index i = 0; i < pixels; ++i) {
            if (under[i] >= 0) to[c * area + under[i]] += column[c * pixels + i];
          }
        }
      } else {
        for (Index c = 0; c < inputs; ++c) {
          for (Index i = 0; i < pixels; ++i)
            column[c * pixels + i] = under[i] < 0 ? 0 : from[c * area + under[i]];
        }
        multiply_add<T>({outputs, inputs, pixels, filter, inputs * taps, taps, column, pixels, to},
                        context);
      }
    }
  }
}

void prepare_conv(Site& site) {
  const bool transposed = site.node.op == "ConvTranspose";
  const Tensor x = site.packed(factor(site, 0));
  const Tensor w = site.packed(factor(site, 1));
  const Window window = window_of(site.node);
  const Index groups = site.node.get_int("group", 1);
  require(groups > 0 && w.size() > 0 && w.shape[0] % groups == 0 &&
              x.shape[1] == (transposed ? w.shape[0] : w.shape[1] * groups),
          "the weights' shape ", w.shape, " with group ", groups, " does not fit the input ",
          x.shape);
  const Index channels = transposed ? w.shape[1] * groups : w.shape[0];
  Shape shape = transposed ? window.input : window.output;
  shape.insert(shape.begin(), {x.shape[0], channels});
  const Tensor y = site.output(x.type, shape);
  const Tensor columns = site.temporary(x.type, {w.shape[1], product(window.output)});
  const Shape bias_shape = channel_shape(x.rank(), channels);
  site.run_copy(y, site.has(2) ? site.reshaped(site.input(2, DType::f32), bias_shape) : scalar(0));
  const auto run = x.type == DType::f32 ? convolve<float> : convolve<std::uint32_t>;
  site.run([=](const qk::Context& context) {
    if (y.size() > 0) run(window, groups, transposed, x, w, y, columns, context);
  });
}

}  // namespace

Operators conv_operators() {
  const std::string shared = join(window_attributes, " group:int");
  return {{"Conv", prepare_conv, shared},
          {"ConvInteger", prepare_conv, shared},
          {"ConvTranspose", prepare_conv, shared + " output_padding:ints output_shape:ints"}};
}

}  // namespace runner
