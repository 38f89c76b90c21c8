// Convolution of NHWC images: 1-D or 2-D, strided, dilated, grouped or depthwise.
#pragma once

#include <cstddef>

#include "qk/conv/depthwise/depthwise.hpp"
#include "qk/conv/direct_3x3/direct_3x3.hpp"
#include "qk/conv/winograd/winograd.hpp"
#include "qk/conv_desc.hpp"
#include "qk/layer/product_algorithms.hpp"

namespace qk {

namespace detail {
inline namespace QK_BUILD {

// Empty if there is no usable hint.
inline Size2 typical_output(const LayerShape& shape, Size2 typical_input) {
  Placement placement;
  if (place(shape.window, typical_input, false, placement)) return {};
  return {lesser<size_t>(placement.vertical.outputs, 1024),
          lesser<size_t>(placement.horizontal.outputs, 1024)};
}

// Among the algorithms that take weights with zero points. `choice` comes with its shape and set.
inline Fault choose_for_any_weights(Algorithm forced, const PackOptions& options,
                                    PackChoice& choice) {
  const LayerShape& shape = choice.shape;
  const bool automatic = forced == Algorithm::automatic;
  // With many outputs for each input, a matrix product shares its windows among them.
  if (shape.group_inputs == 1 &&
      (automatic ? shape.group_outputs < panel_width / 2 : forced == Algorithm::depthwise)) {
    choice.first = depthwise_packer(shape, quad_kernels_for(choice.isa) != nullptr);
    choice.fallback = depthwise_packer(shape, false);
    return {};
  }
  if (is_winograd(forced) && winograd_applies(shape)) {
    choice.first = choice.fallback = winograd_packer(shape, forced);
    return {};
  }
  const Size2 output = typical_output(shape, options.typical_input);
  QK_TRY(choose_product(forced, options.compact, output.height * output.width, choice));
  if (automatic && !options.compact && winograd_applies(shape)) {
    const Algorithm best = best_for_3x3(shape, choice.isa, output, choice.first.plan.algorithm);
    if (is_winograd(best)) choice.first = winograd_packer(shape, best);
  }
  return {};
}

inline Fault choose_conv(Algorithm forced, const ConvDesc& desc, const PackOptions& options,
                         PackChoice& choice) {
  QK_TRY(conv_shape(Operator::conv, desc, choice.shape));
  choice.isa = active_isa();
  const LayerShape& shape = choice.shape;
  const bool direct = direct_3x3_applies(shape, choice.isa);
  if (direct && forced == Algorithm::direct3x3) {
    choice.first = choice.fallback = direct_3x3_packer(shape, choice.isa);
    return {};
  }
  QK_TRY(choose_for_any_weights(forced, options, choice));
  if (direct && forced == Algorithm::automatic && direct_3x3_pays(shape, choice.isa)) {
    // A fallback must take any weights. Winograd does, for groups this shallow.
    if (is_winograd(choice.first.plan.algorithm)) choice.fallback = choice.first;
    choice.first = direct_3x3_packer(shape, choice.isa);
  }
  return {};
}

// pack_conv with a chosen algorithm, for tests and benchmarks.
inline Result<PackedWeights> pack_conv_as(Algorithm algorithm, ConstPointer weights,
                                          const ConvDesc& desc, const PackOptions& options = {}) {
  PackChoice choice{};
  QK_TRY(choose_conv(algorithm, desc, options, choice));
  Block block;
  QK_TRY(pack_layer(conv_source(weights, choice.shape, desc.layout), desc.quantization, choice,
                    options.memory, block));
  return PackedWeights(static_cast<Block&&>(block));
}

inline void run_conv(const LayerCall& call) {
  const Algorithm algorithm = call.layer->plan.algorithm;
  if (algorithm == Algorithm::depthwise) return DepthwiseRun(call).run();
  if (algorithm == Algorithm::direct3x3) return Direct3x3Run(call).run();
  if (is_winograd(algorithm)) return WinogradRun(call).run();
  run_product(call);
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Result<std::size_t> packed_conv_size(const ConvDesc& desc, const PackOptions& options = {}) {
  detail::PackChoice choice{};
  QK_TRY(detail::choose_conv(detail::Algorithm::automatic, desc, options, choice));
  return detail::packed_size(choice);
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
