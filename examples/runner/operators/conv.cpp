// Float convolution: one matrix product for each position in the kernel.
#include "operators/float_loops.hpp"
#include "operators/operators.hpp"
#include "operators/window.hpp"

namespace runner {
namespace {

struct Convolution {
  Window window;
  Index groups, inputs, outputs;  // Channels of one group.
  Tensor x, w, y;
  Tensor columns;  // [channels, window.output]: one group's pixels under one kernel position.
};

void convolve(const Convolution& conv, const qk::Context& context) {
  const Index taps = product(conv.window.kernel);
  const Index area = product(conv.window.input);
  const Index pixels = product(conv.window.output);
  auto* columns = conv.columns.data<float>();
  for (Index tap = 0; tap < taps; ++tap) {
    const Shape sources = conv.window.sources(tap);
    for (Index group = 0; group < conv.x.shape[0] * conv.groups; ++group) {
      for (Index channel = 0; channel < conv.inputs; ++channel) {
        const float* plane = conv.x.data<float>() + (group * conv.inputs + channel) * area;
        for (Index i = 0; i < pixels; ++i)
          columns[channel * pixels + i] = sources[i] < 0 ? 0 : plane[sources[i]];
      }
      const float* w =
          conv.w.data<float>() + group % conv.groups * conv.outputs * conv.inputs * taps;
      multiply_add({conv.outputs, conv.inputs, pixels, w + tap, conv.inputs * taps, taps, columns,
                    pixels, conv.y.data<float>() + group * conv.outputs * pixels},
                   context);
    }
  }
}

void convolve_transposed(const Convolution& conv, const qk::Context& context) {
  const Index taps = product(conv.window.kernel);
  const Index area = product(conv.window.input);
  const Index pixels = product(conv.window.output);
  auto* columns = conv.columns.data<float>();
  for (Index tap = 0; tap < taps; ++tap) {
    const Shape targets = conv.window.sources(tap);
    for (Index group = 0; group < conv.x.shape[0] * conv.groups; ++group) {
      const float* w =
          conv.w.data<float>() + group % conv.groups * conv.outputs * conv.inputs * taps;
      std::fill_n(columns, conv.columns.size(), 0.0F);
      multiply_add({conv.outputs, conv.inputs, pixels, w + tap, taps, conv.outputs * taps,
                    conv.x.data<float>() + group * conv.inputs * pixels, pixels, columns},
                   context);
      for (Index channel = 0; channel < conv.outputs; ++channel) {
        float* plane = conv.y.data<float>() + (group * conv.outputs + channel) * area;
        for (Index i = 0; i < pixels; ++i) {
          if (targets[i] >= 0) plane[targets[i]] += columns[channel * pixels + i];
        }
      }
    }
  }
}

void prepare_conv(Site& site) {
  const bool transposed = site.node.op == "ConvTranspose";
  const Tensor x = site.packed(site.input(0, DType::f32));
  const Tensor w = site.packed(site.input(1, DType::f32));
  const Window window = window_of(site.node);
  const Index groups = site.node.get_int("group", 1);
  require(groups > 0 && w.size() > 0 && w.shape[0] % groups == 0 &&
              x.shape[1] == (transposed ? w.shape[0] : w.shape[1] * groups),
          "the weights' shape ", w.shape, " with group ", groups, " does not fit the input ",
          x.shape);
  const Index channels = transposed ? w.shape[1] * groups : w.shape[0];
  Shape shape = transposed ? window.input : window.output;
  shape.insert(shape.begin(), {x.shape[0], channels});
  const Tensor y = site.output(DType::f32, shape);
  const Convolution conv{window,
                         groups,
                         x.shape[1] / groups,
                         channels / groups,
                         x,
                         w,
                         y,
                         site.temporary(DType::f32, {w.shape[1], product(window.output)})};
  Shape bias_shape(x.rank() - 1, 1);
  bias_shape[0] = channels;
  site.run_copy(y, site.has(2) ? site.reshaped(site.input(2, DType::f32), bias_shape) : scalar(0));
  site.run([=](const qk::Context& context) {
    (transposed ? convolve_transposed : convolve)(conv, context);
  });
  if (site.node.op == "ConvInteger") finish_as_int32(site, product(w.shape, 1));
}

}  // namespace

Operators conv_operators() {
  return {{"Conv", prepare_conv}, {"ConvInteger", prepare_conv}, {"ConvTranspose", prepare_conv}};
}

}  // namespace runner
