#include "kernels/kernels.hpp"
#include "kernels/layer.hpp"
#include "qk/qdense.hpp"

namespace runner {

void prepare_dense_kernel(Site& site) {
  const Tensor x = site.packed(matrix_operand(site, slot::x));
  const Tensor residual = input_with_axis_last(site, slot::residual, site.node.fusion.channel_axis);
  const Tensor y = output_with_axis_last(site, site.node.fusion.channel_axis);

  Tensor weights = matrix_operand(site, slot::weights);
  weights = try_reshape(weights, {weights.shape.end() - 2, weights.shape.end()});
  const bool transposed = is_packed(weights, {1, 0});
  if (!transposed) weights = site.packed(weights);
  const qk::DenseDesc desc{unsigned_size(weights.shape[1]), unsigned_size(weights.shape[0]),
                           channels(site.node.fusion.b),
                           transposed ? qk::DenseLayout::nk : qk::DenseLayout::kn};
  qk::PackOptions options;
  options.compact = site.options.compact;
  options.typical_rows = product(x.shape, 0, x.rank() - 1);
  const auto layer =
      make_layer(site, checked(qk::pack_dense(qk_tensor(weights).data, desc, options)));

  site.workspace =
      checked(qk::dense_workspace_size(layer->weights, options.typical_rows, site.options.threads));
  site.run([=](const qk::Context& context) {
    const qk::ChannelQuantization input = layer->input.read();
    check(qk::qdense(qk_matrix(x), layer->weights, layer->stage, qk_matrix(y), context,
                     {layer->input.is_dynamic() ? &input : nullptr, qk_matrix(residual)}));
  });
}

}  // namespace runner
