/// @file
/// Convolution of floats, for the layers that a quantized model leaves in float.
#pragma once

#include <cstddef>

#include "qk/core/checks.hpp"
#include "qk/float_product/narrow_groups.hpp"
#include "qk/isa.hpp"

namespace qk {

/// `y = activation(sum + bias)`
struct FloatConvParams {
  Window window{};
  std::size_t groups = 1;       ///< x's channels for a depthwise convolution.
  const float* bias = nullptr;  ///< One for each output channel, or none.
  Activation activation{};
};

inline namespace QK_BUILD {

/// The bytes of `Context::workspace` that `float_conv` needs, for images and weights of any size.
/// @snippet products.cpp float_conv
inline Result<std::size_t> float_conv_workspace_size(std::size_t concurrency = 1);

/// Convolves float32 x `[batch, height, width, channels]` into y, which has x's batch and the size
/// that the window gives. The weights are
/// `[kernel height, kernel width, channels of x / groups, channels of y]`, without gaps, and are
/// not packed ahead. Each sum is one chain of fused multiply-adds, in the weights' order.
/// @snippet products.cpp float_conv
inline Status float_conv(const ConstImage& x, const float* weights, const Image& y,
                         const FloatConvParams& params, const Context& context = {});

inline Result<std::size_t> float_conv_workspace_size(std::size_t concurrency) {
  return detail::workspace_size(sizeof(detail::FloatScratch), concurrency);
}

inline Status float_conv(const ConstImage& x, const float* weights, const Image& y,
                         const FloatConvParams& params, const Context& context) {
  using namespace detail;
  FloatConv conv{};
  QK_TRY(check_float("x", x.data.type));
  QK_TRY(check_float("y", y.data.type));
  QK_TRY(resolve("x", x, conv.x));
  QK_TRY(resolve("y", y, conv.y));
  if (params.groups == 0 || x.channels % params.groups != 0 || y.channels % params.groups != 0) {
    return invalid("groups", "% does not divide both x's % channels and y's %", params.groups,
                   x.channels, y.channels);
  }
  QK_TRY(check_window(params.window));
  QK_TRY(place(params.window, {x.height, x.width}, false, conv.placement));
  const Size2 size = output_size(conv.placement);
  if (y.batch != x.batch) return invalid("y", "has a batch of %, and x of %", y.batch, x.batch);
  if (y.height != size.height || y.width != size.width) {
    return invalid("y", "is % by %, and the window gives % by %", y.height, y.width, size.height,
                   size.width);
  }
  const Size2 kernel = params.window.kernel;
  const Dims shape{kernel.height, kernel.width, x.channels / params.groups, y.channels};
  Strided bias{};
  QK_TRY(resolve("weights", ConstTensor{weights, shape}, conv.weights));
  QK_TRY(resolve_bias(params.bias, y.channels, bias));
  QK_TRY(check_activation(params.activation));
  QK_TRY(check_output_apart(conv.y, {&conv.x, &conv.weights, &bias}, context));
  if (conv.y.elements == 0) return {};
  conv.groups = params.groups;
  conv.finish = float_finish(1.0F, params.bias, params.activation);
  const FloatKernels& kernels = *float_kernels_for(active_isa());
  if (x.channels == params.groups && y.channels == params.groups) {
    depthwise_floats(kernels, conv, context);
    return {};
  }
  const NarrowGroups narrow(kernels, conv);
  return narrow.applies() ? narrow.run(context) : convolve_floats(kernels, conv, context);
}

}  // namespace QK_BUILD
}  // namespace qk
