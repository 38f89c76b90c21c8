// Convolution of NHWC images: 1-D or 2-D, strided, dilated, grouped or depthwise.
#pragma once

#include <cstddef>

#include "qk/conv_desc.hpp"
#include "qk/drivers/depthwise.hpp"
#include "qk/drivers/gemm.hpp"
#include "qk/drivers/winograd.hpp"

namespace qk {

namespace detail {
inline namespace QK_BUILD {

inline bool applies(Algorithm algorithm, const LayerShape& shape) {
  if (algorithm == Algorithm::depthwise) return shape.group_inputs == 1;
  return algorithm == Algorithm::gemm || winograd_applies(shape);
}

inline Algorithm choose_algorithm(const LayerShape& shape, const PackOptions& options) {
  // With many outputs for each input, a matrix product shares its widened windows among them.
  if (shape.group_inputs == 1 && shape.group_outputs < panel_width / 2) return Algorithm::depthwise;
  if (options.compact || !winograd_applies(shape)) return Algorithm::gemm;
  Placement placement;
  Size2 output{};
  if (!place(shape.window, options.typical_input, false, placement))
    output = output_size(placement);
  if (output.height == 0 || output.width == 0) {
    // Networks halve their images as they double their channels.
    output.height = output.width = clamped<size_t>(3584 / shape.inputs, 7, 56);
  }
  output = {lesser<size_t>(output.height, 1024), lesser<size_t>(output.width, 1024)};
  const size_t direct = 9 * (output.height * output.width + 4);
  const size_t small_tiles = winograd_cost(shape, output, 2);
  const size_t large_tiles = winograd_cost(shape, output, 4);
  if (direct <= lesser(small_tiles, large_tiles)) return Algorithm::gemm;
  return large_tiles < small_tiles ? Algorithm::winograd4 : Algorithm::winograd2;
}

inline Packer conv_packer(Algorithm algorithm, const LayerShape& shape,
                          const PackOptions& options) {
  if (algorithm == Algorithm::depthwise) return depthwise_packer(shape);
  if (algorithm == Algorithm::gemm) return gemm_packer(shape, options.compact);
  return winograd_packer(shape, algorithm);
}

struct ConvChoice {
  LayerShape shape;
  Packer first;
  Packer fallback;  // For weights beyond the first's bound.
};

inline Fault choose_conv(Algorithm forced, const ConvDesc& desc, const PackOptions& options,
                         ConvChoice& choice) {
  QK_TRY(conv_shape(Operator::conv, desc, choice.shape));
  const bool automatic = forced == Algorithm::automatic;
  const Algorithm algorithm = automatic ? choose_algorithm(choice.shape, options) : forced;
  if (!applies(algorithm, choice.shape)) return unsupported("algorithm", "does not fit this layer");
  choice.first = choice.fallback = conv_packer(algorithm, choice.shape, options);
  if (automatic && choice.first.magnitude_limit != any_magnitude) {
    choice.fallback = gemm_packer(choice.shape, options.compact);
  }
  return {};
}

// pack_conv with a chosen algorithm, for tests and benchmarks.
inline Result<PackedWeights> pack_conv_as(Algorithm algorithm, ConstPointer weights,
                                          const ConvDesc& desc, const PackOptions& options = {}) {
  ConvChoice choice;
  QK_TRY(choose_conv(algorithm, desc, options, choice));
  Block block;
  QK_TRY(pack_layer(conv_source(weights, choice.shape, desc.layout), choice.shape,
                    desc.quantization, active_isa(), choice.first, choice.fallback, options.memory,
                    block));
  return PackedWeights(static_cast<Block&&>(block));
}

inline void run_conv(const LayerCall& call) {
  const Algorithm algorithm = call.layer->plan.algorithm;
  if (algorithm == Algorithm::gemm) return run_gemm(call, call.layer->data);
  if (algorithm == Algorithm::depthwise) return DepthwiseRun(call).run();
  WinogradRun(call).run();
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Result<std::size_t> packed_conv_size(const ConvDesc& desc, const PackOptions& options = {}) {
  detail::ConvChoice choice;
  QK_TRY(detail::choose_conv(detail::Algorithm::automatic, desc, options, choice));
  return detail::packed_size(choice.shape, choice.first, choice.fallback);
}

// `weights` is int8 or uint8, and is not needed afterwards.
inline Result<PackedWeights> pack_conv(ConstPointer weights, const ConvDesc& desc,
                                       const PackOptions& options = {}) {
  return detail::pack_conv_as(detail::Algorithm::automatic, weights, desc, options);
}

// y has x's batch, the size that conv_output_size gives, and the weights' output channels.
inline Status qconv(const ConstImage& x, const PackedWeights& weights, const OutputStage& stage,
                    const Image& y, const Context& context = {}, const ConvExtras& extras = {}) {
  detail::LayerCall call;
  detail::Block workspace;
  QK_TRY(detail::begin_conv(detail::Operator::conv, x, weights, stage, y, context, extras, call,
                            workspace));
  if (call.y.elements != 0) detail::run_conv(call);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
