#include "kernels/layer.hpp"

namespace runner {

std::shared_ptr<const Layer> make_layer(Site& site, qk::PackedWeights weights) {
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

  qk::OutputStage stage = checked(qk::output_stage(
      type, weights, channels(fusion.a), whole(fusion.y),
      fusion.bias.empty() ? qk::Bias{} : fusion.bias,
      fusion.clamp.is_open() ? qk::Activation{} : activation(fusion.clamp), options));
  site.algorithm = weights.algorithm();
  return std::make_shared<const Layer>(
      Layer{std::move(weights), std::move(stage), {site, fusion.a, slot::x_scale}});
}

}  // namespace runner
