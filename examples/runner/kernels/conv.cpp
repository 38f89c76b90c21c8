#include "kernels/kernels.hpp"
#include "kernels/layer.hpp"
#include "qk/qconv.hpp"
#include "qk/qconv_transpose.hpp"

namespace runner {

void prepare_conv_kernel(Site& site) {
  const Tensor x = input_with_axis_last(site, slot::x);
  const Tensor y = output_with_axis_last(site);
  const Tensor residual = input_with_axis_last(site, slot::residual);
  const Tensor weights = site.packed(site.input(slot::weights));
  const bool transposed = site.node.kernel == Kernel::conv_transpose;
  Window window = window_of(site.node);
  Shape extra;  // Only a transposed convolution has negative padding: it is output padding.
  for (Index& pad : window.pads_end) pad += extra.emplace_back(std::max<Index>(-pad, 0));

  const qk::ConvDesc desc{unsigned_size(y.shape.back()),
                          unsigned_size(x.shape.back()),
                          qk_window(window),
                          channels(site.node.fusion.b),
                          unsigned_size(site.node.get_int("group", 1)),
                          transposed ? qk::ConvLayout::iohw : qk::ConvLayout::oihw};
  const qk::PackOptions options{
      {}, site.options.compact, qk_size(transposed ? window.output : window.input)};
  const qk::Pointer data = qk_tensor(weights).data;
  const auto layer = make_layer(
      site, checked(transposed ? qk::pack_conv_transpose(data, {desc, qk_size(extra, 0)}, options)
                               : qk::pack_conv(data, desc, options)));

  site.workspace = checked(qk::conv_workspace_size(layer->weights, x.shape[0],
                                                   options.typical_input, site.options.threads));
  site.run([=](const qk::Context& context) {
    const qk::ChannelQuantization input = layer->input.read();
    const qk::ConvExtras extras{layer->input.is_dynamic() ? &input : nullptr, qk_image(residual)};
    const qk::Image from = qk_image(x), to = qk_image(y);
    check(transposed ? qk::qconv_transpose(from, layer->weights, layer->stage, to, context, extras)
                     : qk::qconv(from, layer->weights, layer->stage, to, context, extras));
  });
}

}  // namespace runner
