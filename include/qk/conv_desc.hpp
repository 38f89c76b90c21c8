/// @file
/// What ordinary and transposed convolutions share: their description, and their size queries.
#pragma once

#include <cstddef>

#include "qk/conv/transposed/placement.hpp"
#include "qk/conv/windows.hpp"
#include "qk/layer/call.hpp"
#include "qk/layer/pack.hpp"
#include "qk/output_stage.hpp"
#include "qk/weights.hpp"

namespace qk {

/// The order of a convolution's weights, with O output and I input channels over G groups, and a
/// kernel of H by W.
enum class ConvLayout {
  oihw,  ///< `[O][I/G][H][W]`, as in ONNX and PyTorch.
  ohwi,  ///< `[O][H][W][I/G]`, as in TFLite.
  hwio,  ///< `[H][W][I/G][O]`, which for a depthwise convolution is TFLite's 1HWC.
  iohw,  ///< `[I][O/G][H][W]`, as in ONNX's ConvTranspose.
};

/// A convolution's shape and weights. `groups` divides both counts of channels.
struct ConvDesc {
  std::size_t output_channels = 0;
  std::size_t input_channels = 0;
  Window window{};
  ChannelQuantization quantization{};  ///< Of the weights, by output channel.
  std::size_t groups = 1;              ///< `input_channels` for a depthwise convolution.
  ConvLayout layout = ConvLayout::oihw;
};

/// What may change with each call of `qconv` or `qconv_transpose`.
struct ConvExtras {
  /// Replaces the stage's input quantization, per tensor. Not with an int32 bias.
  const ChannelQuantization* input = nullptr;
  /// For a stage with a residual add, or with a float step that combines. It has y's shape, and may
  /// be y itself.
  ConstImage residual{};
};

namespace detail {
inline namespace QK_BUILD {

inline Fault conv_request(Operator op, const ConvDesc& desc, const PackOptions& options,
                          LayerRequest& request) {
  if (desc.layout < ConvLayout::oihw || desc.layout > ConvLayout::iohw)
    return invalid("layout", "% is unknown", desc.layout);
  QK_TRY(make_shape(op, desc.output_channels, desc.input_channels, desc.groups, desc.window,
                    request.shape));
  request.isa = active_isa();
  request.compact = options.compact;
  request.hint = options.typical_input;
  // Each phase of a transposed convolution has about as many outputs as there are inputs.
  Size2 output = options.typical_input;
  if (Placement placement; op == Operator::conv)
    output = place(desc.window, options.typical_input, false, placement) ? Size2{}
                                                                         : output_size(placement);
  request.has_hint = output.height != 0 && output.width != 0;
  // Networks halve their images as they double their channels.
  const size_t guess = clamped<size_t>(3584 / greater<size_t>(desc.input_channels, 1), 7, 56);
  request.typical_output = request.has_hint ? Size2{lesser<size_t>(output.height, 1024),
                                                    lesser<size_t>(output.width, 1024)}
                                            : Size2{guess, guess};
  return {};
}

inline WeightSource conv_source(ConstPointer weights, const LayerShape& shape, ConvLayout layout) {
  const size_t taps = shape.window.kernel.height * shape.window.kernel.width;
  const size_t group = shape.group_outputs * shape.depth;
  if (layout == ConvLayout::oihw) return {weights, group, shape.depth, 1, taps};
  if (layout == ConvLayout::ohwi) return {weights, group, shape.depth, shape.group_inputs, 1};
  if (layout == ConvLayout::iohw) return {weights, group, taps, 1, shape.group_outputs * taps};
  return {weights, shape.group_outputs, 1, shape.group_inputs * shape.outputs, shape.outputs};
}

inline Fault place_layer(const PackedLayer* layer, Size2 input, Placement& placement) {
  QK_TRY(check_packed(layer));
  if (layer->shape.op == Operator::conv_transpose) {
    return place_transposed(layer->shape, input, placement);
  }
  QK_TRY(check_packed_for(layer, Operator::conv));
  return place(layer->shape.window, input, false, placement);
}

inline Fault convolve(Operator op, AlgorithmTable algorithms, const ConstImage& x,
                      const PackedWeights& weights, const OutputStage& stage, const Image& y,
                      const Context& context, const ConvExtras& extras) {
  const PackedLayer* layer = weights.detail_layer();
  LayerCall call;
  Block workspace;
  QK_TRY(check_packed_for(layer, op));
  QK_TRY(place_layer(layer, {x.height, x.width}, call.placement));
  QK_TRY(begin_call({*layer, stage.detail_stage(), x, y, extras.residual, extras.input, context},
                    call, workspace));
  choose_rows(call);
  run_layer(algorithms, *layer, call);
  return {};
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// The height and width of y, for an ordinary or a transposed convolution of an image of this size.
/// @snippet layers.cpp qconv
inline Result<Size2> conv_output_size(const PackedWeights& weights, Size2 input) {
  detail::Placement placement{};
  QK_TRY(detail::place_layer(weights.detail_layer(), input, placement));
  return detail::output_size(placement);
}

/// The bytes of `Context::workspace` that `qconv` or `qconv_transpose` needs. Also enough for
/// smaller images, smaller batches and fewer workers.
/// @snippet layers.cpp qconv
inline Result<std::size_t> conv_workspace_size(const PackedWeights& weights, std::size_t /*batch*/,
                                               Size2 input, std::size_t concurrency = 1) {
  detail::Placement placement{};
  QK_TRY(detail::place_layer(weights.detail_layer(), input, placement));
  return detail::workspace_size(weights.detail_layer()->plan.scratch_bytes, concurrency);
}

}  // namespace QK_BUILD
}  // namespace qk
