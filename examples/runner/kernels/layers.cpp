// Dense layers, convolutions and matrix products: exact sums, and an output stage.
#include "common/cached_packing.hpp"
#include "operators/bridge.hpp"
#include "qk/float_step.hpp"
#include "qk/qconv.hpp"
#include "qk/qconv_transpose.hpp"
#include "qk/qdense.hpp"
#include "qk/qmatmul.hpp"

namespace runner {
namespace {

// Operand i of a MatMul, or of a Gemm with its transpose applied.
Tensor matrix_operand(Site& site, Index i) {
  const Tensor& x = site.input(i);
  const bool transposed = x.rank() > 1 && site.node.is_set(i == 0 ? "transA" : "transB");
  return transposed ? permuted(x, with_axis_last(x.rank(), x.rank() - 2)) : x;
}

// Constant parameters, unless the node has inputs that replace them at run time.
struct RuntimeQuant {
  Quant fixed;
  Tensor scale, zero_point;

  RuntimeQuant(Site& site, Quant constant, Index scale_slot) : fixed(std::move(constant)) {
    if (site.has(scale_slot)) scale = site.input(scale_slot);
    if (site.has(scale_slot + 1)) zero_point = site.cast(site.input(scale_slot + 1), DType::s32);
  }
  [[nodiscard]] bool is_dynamic() const { return scale || zero_point; }
  [[nodiscard]] qk::ChannelQuantization read() const {
    qk::ChannelQuantization result = channels(fixed);
    if (scale) result.scale = values_of<float>(scale);
    if (zero_point) result.zero_point = values_of<std::int32_t>(zero_point);
    return result;
  }
};

struct Layer {
  std::shared_ptr<const qk::PackedWeights> weights;
  qk::OutputStage stage;
  RuntimeQuant input;
};

// `pack` is qk's function for `desc`.
template <class Pack, class Desc>
auto cached_weights(Site& site, Pack pack, const Tensor& weights, const Desc& desc,
                    const qk::PackOptions& options) {
  return common::pack_layer(site.options.cache, pack, qk_tensor(weights).data,
                            unsigned_size(weights.size()), desc, options);
}

std::shared_ptr<const Layer> make_layer(Site& site,
                                        std::shared_ptr<const qk::PackedWeights> weights) {
  const Fusion& fusion = site.node.fusion;
  const qk::Type type = qk_type(site.node.output()->type);
  qk::StageOptions options{fusion.rounding};
  if (!fusion.gain.empty()) options.gain = fusion.gain;
  if (!fusion.shift.empty()) options.shift = fusion.shift;
  if (!fusion.slope.empty()) options.slope = fusion.slope;

  qk::LookupTable table{
      type, type, {}, whole(fusion.residual ? fusion.residual->result : fusion.y)};
  std::copy(fusion.table.begin(), fusion.table.end(), table.bytes);
  if (!fusion.table.empty()) options.table = &table;

  qk::ResidualAdd add;
  if (const auto& residual = fusion.residual) {
    add = {whole(residual->addend), whole(residual->sum), activation(residual->clamp),
           residual->addend_first};
    options.residual = &add;
  }
  if (fusion.step.function != qk::FloatFunction::identity ||
      fusion.step.combine != qk::FloatCombine::none)
    options.float_step = qk::stage_step(fusion.step);

  qk::OutputStage stage = checked(qk::output_stage(
      type, *weights, channels(fusion.a), whole(fusion.y),
      fusion.bias.empty() ? qk::Bias{} : fusion.bias,
      fusion.clamp.is_open() ? qk::Activation{} : activation(fusion.clamp), options));
  site.algorithm = weights->algorithm();
  return std::make_shared<const Layer>(
      Layer{std::move(weights), std::move(stage), {site, fusion.a, slot::x_scale}});
}

void prepare_convolution(Site& site) {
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
  const qk::ConvTransposeDesc spreading{desc, transposed ? qk_size(extra, 0) : qk::Size2{}};
  const auto layer = make_layer(
      site, transposed ? cached_weights(site, qk::pack_conv_transpose, weights, spreading, options)
                       : cached_weights(site, qk::pack_conv, weights, desc, options));

  site.workspace = checked(qk::conv_workspace_size(*layer->weights, x.shape[0],
                                                   options.typical_input, site.options.threads));
  site.run([=](const Context& context) {
    const qk::ChannelQuantization input = layer->input.read();
    const qk::ConvExtras extras{layer->input.is_dynamic() ? &input : nullptr, qk_image(residual)};
    const qk::Image from = qk_image(x), to = qk_image(y);
    check(transposed ? qk::qconv_transpose(from, *layer->weights, layer->stage, to, context, extras)
                     : qk::qconv(from, *layer->weights, layer->stage, to, context, extras));
  });
}

}  // namespace

const Kernel Kernel::conv("qconv", StepKind::integer, prepare_convolution);
const Kernel Kernel::conv_transpose("qconv_transpose", StepKind::integer, prepare_convolution);

const Kernel Kernel::dense("qdense", StepKind::integer, [](Site& site) {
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
  const auto layer = make_layer(site, cached_weights(site, qk::pack_dense, weights, desc, options));

  site.workspace = checked(
      qk::dense_workspace_size(*layer->weights, options.typical_rows, site.options.threads));
  site.run([=](const Context& context) {
    const qk::ChannelQuantization input = layer->input.read();
    check(qk::qdense(qk_matrix(x), *layer->weights, layer->stage, qk_matrix(y), context,
                     {layer->input.is_dynamic() ? &input : nullptr, qk_matrix(residual)}));
  });
});

const Kernel Kernel::matmul("qmatmul", StepKind::integer, [](Site& site) {
  const Fusion& fusion = site.node.fusion;
  Tensor a = matrix_operand(site, slot::x);
  Tensor b = matrix_operand(site, slot::weights);
  Shape shape = site.node.output()->shape;
  if (b.rank() == 1) {
    b = try_reshape(b, {b.size(), 1});
    shape.push_back(1);
  }
  if (a.rank() == 1) {
    a = with_rank(a, 2);
    shape.insert(shape.end() - 1, 1);
  }
  const Tensor y = try_reshape(declared_output(site), shape);
  const RuntimeQuant a_quant(site, fusion.a, slot::x_scale);
  const RuntimeQuant b_quant(site, fusion.b, slot::weights_scale);
  qk::MatmulParams fixed{{}, {}, whole(fusion.y)};
  fixed.rounding = fusion.rounding;
  if (!fusion.clamp.is_open()) fixed.activation = activation(fusion.clamp);
  if (!fusion.gain.empty()) fixed.gain = fusion.gain[0];

  site.workspace = checked(qk::matmul_workspace_size(a.shape, b.shape, site.options.threads));
  site.run([=](const Context& context) {
    qk::MatmulParams params = fixed;
    params.a = a_quant.read();
    params.b = b_quant.read();
    check(qk::qmatmul(qk_tensor(a), qk_tensor(b), qk_tensor(y), params, context));
  });
});

}  // namespace runner
