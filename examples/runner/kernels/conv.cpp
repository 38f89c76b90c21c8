#include "kernels/kernels.hpp"
#include "kernels/layer.hpp"
#include "qk/qconv.hpp"
#include "qk/qconv_transpose.hpp"

namespace runner {
namespace {

// The tensors are packed, with the channels last in their shapes.
struct Images {
  Tensor x, y, residual;
};

void run_layer(Site& site, qk::PackedWeights weights, const Images& images, qk::Size2 size,
               bool transposed) {
  const auto layer = make_layer(site, std::move(weights));
  site.workspace = checked(
      qk::conv_workspace_size(layer->weights, images.x.shape[0], size, site.options.threads));
  site.run([=](const qk::Context& context) {
    const qk::ChannelQuantization input = layer->input.read();
    const qk::ConvExtras extras{layer->input.is_dynamic() ? &input : nullptr,
                                qk_image(images.residual)};
    const qk::Image x = qk_image(images.x);
    const qk::Image y = qk_image(images.y);
    check(transposed ? qk::qconv_transpose(x, layer->weights, layer->stage, y, context, extras)
                     : qk::qconv(x, layer->weights, layer->stage, y, context, extras));
  });
}

}  // namespace

void prepare_conv_kernel(Site& site) {
  const Images images{input_with_axis_last(site, slot::x), output_with_axis_last(site),
                      input_with_axis_last(site, slot::residual)};
  const Tensor weights = site.packed(site.input(slot::weights));
  const bool transposed = site.node.kernel == Kernel::conv_transpose;
  Window window = window_of(site.node);
  Shape extra;  // Only a transposed convolution has negative padding: it is output padding.
  for (Index& pad : window.pads_end) pad += extra.emplace_back(std::max<Index>(-pad, 0));

  const qk::ConvDesc desc{unsigned_size(images.y.shape.back()),
                          unsigned_size(images.x.shape.back()),
                          qk_window(window),
                          channels(site.node.fusion.b),
                          unsigned_size(site.node.get_int("group", 1)),
                          transposed ? qk::ConvLayout::iohw : qk::ConvLayout::oihw};
  const qk::PackOptions options{
      {}, site.options.compact, qk_size(transposed ? window.output : window.input)};
  const qk::Pointer data = qk_tensor(weights).data;
  run_layer(site,
            checked(transposed ? qk::pack_conv_transpose(data, {desc, qk_size(extra, 0)}, options)
                               : qk::pack_conv(data, desc, options)),
            images, options.typical_input, transposed);
}

// A depthwise 1x1 convolution by ones, over a signal made of all the other axes.
void prepare_channelwise_kernel(Site& site) {
  const Index axis = site.node.fusion.channel_axis;
  const Shape& shape = site.input(slot::x).shape;
  const Shape signal{1, product(shape) / shape[axis], shape[axis]};
  const auto flat = [&](const Tensor& tensor) {
    return tensor ? try_reshape(tensor, signal) : tensor;
  };
  const Images images{flat(input_with_axis_last(site, slot::x, axis)),
                      flat(output_with_axis_last(site, axis)),
                      flat(input_with_axis_last(site, slot::residual, axis))};
  const std::vector<std::int8_t> ones(shape[axis], 1);
  const qk::ConvDesc desc{ones.size(), ones.size(), {}, {}, ones.size()};
  run_layer(site, checked(qk::pack_conv(ones.data(), desc)), images, qk_size({signal[1]}), false);
}

}  // namespace runner
