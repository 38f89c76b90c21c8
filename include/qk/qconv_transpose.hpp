/// @file
/// Transposed convolution of NHWC images, as ONNX's ConvTranspose defines it.
#pragma once

#include <cstddef>

#include "qk/conv/ribbons/ribbons.hpp"
#include "qk/conv/transposed/transposed.hpp"
#include "qk/conv_desc.hpp"
#include "qk/layer/product_algorithms.hpp"

namespace qk {

/// Along each axis, `output = (input - 1) * stride + (kernel - 1) * dilation + 1 + output_padding`,
/// less the window's padding. `same_upper` and `same_lower` give `input * stride`.
struct ConvTransposeDesc {
  ConvDesc conv{};  ///< ONNX's weights have the layout `iohw`.
  Size2 output_padding{};
};

namespace detail {
inline namespace QK_BUILD {

inline AlgorithmTable transposed_algorithms() {
  static constexpr const Algorithm* rows[] = {&by_phases<dots_algorithm>,
                                              &by_phases<words_algorithm>,
                                              &by_phases<widening_algorithm>,
                                              &by_phases<depthwise_quads_algorithm>,
                                              &by_phases<depthwise_pairs_algorithm>,
                                              &by_phases<grouped_quads_algorithm>,
                                              &by_phases<grouped_pairs_algorithm>};
  return table_of(rows);
}

inline Fault transposed_request(const ConvTransposeDesc& desc, const PackOptions& options,
                                LayerRequest& request) {
  QK_TRY(conv_request(Operator::conv_transpose, desc.conv, options, request));
  if ((desc.output_padding.height | desc.output_padding.width) >= too_large)
    return invalid("output_padding", "overflows; it cannot be negative");
  const Size2 stride = desc.conv.window.stride;
  if (stride.height * stride.width > 65536)
    return unsupported("window", "the strides are % and %, whose product is above 65,536",
                       stride.height, stride.width);
  request.shape.output_padding = desc.output_padding;
  return {};
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// The bytes of `PackOptions::memory` that `pack_conv_transpose` needs, with these options and the
/// active instruction set.
/// @snippet layers.cpp qconv_transpose
inline Result<std::size_t> packed_conv_transpose_size(const ConvTransposeDesc& desc,
                                                      const PackOptions& options = {}) {
  detail::LayerRequest request{};
  QK_TRY(detail::transposed_request(desc, options, request));
  return detail::packed_size(detail::transposed_algorithms(), request);
}

/// Packs a transposed convolution's weights, which are int8 or uint8 in `desc.conv.layout`, without
/// gaps, and are not needed afterwards. The product of the strides is at most 65,536.
/// @snippet layers.cpp qconv_transpose
inline Result<PackedWeights> pack_conv_transpose(ConstPointer weights,
                                                 const ConvTransposeDesc& desc,
                                                 const PackOptions& options = {}) {
  using namespace detail;
  LayerRequest request{};
  QK_TRY(transposed_request(desc, options, request));
  WeightSource source = conv_source(weights, request.shape, desc.conv.layout);
  source.place_of_tap = place_among_phases;
  Block block;
  QK_TRY(pack_layer(transposed_algorithms(), request, source, desc.conv.quantization,
                    options.memory, block));
  return PackedWeights(static_cast<Block&&>(block));
}

/// Runs a transposed convolution on x `[batch, height, width, input channels]`, of int8 or uint8. y
/// has the stage's type, x's batch, the size that `conv_output_size` gives, and the weights' output
/// channels.
/// @snippet layers.cpp qconv_transpose
inline Status qconv_transpose(const ConstImage& x, const PackedWeights& weights,
                              const OutputStage& stage, const Image& y, const Context& context = {},
                              const ConvExtras& extras = {}) {
  return detail::convolve(detail::Operator::conv_transpose, detail::transposed_algorithms(), x,
                          weights, stage, y, context, extras);
}

}  // namespace QK_BUILD
}  // namespace qk
