// Transposed convolution of NHWC images, as ONNX's ConvTranspose defines it.
#pragma once

#include <cstddef>

#include "qk/conv/transposed/transposed.hpp"
#include "qk/conv_desc.hpp"

namespace qk {

// Along each axis, output = (input - 1) * stride + (kernel - 1) * dilation + 1 + output_padding,
// less the window's padding. The same_* modes give input * stride.
struct ConvTransposeDesc {
  ConvDesc conv{};
  Size2 output_padding{};
};

namespace detail {
inline namespace QK_BUILD {

inline Fault choose_transposed(const ConvTransposeDesc& desc, bool compact, PackChoice& choice) {
  LayerShape& shape = choice.shape;
  QK_TRY(conv_shape(Operator::conv_transpose, desc.conv, shape));
  if ((desc.output_padding.height | desc.output_padding.width) >= too_large) {
    return invalid("output_padding", "overflows; it cannot be negative");
  }
  if (shape.window.stride.height * shape.window.stride.width > 65536) {
    return unsupported("window", "the product of the strides is above 65,536");
  }
  shape.output_padding = desc.output_padding;
  choice.isa = active_isa();
  choice.first = choice.fallback = transposed_packer(shape, choice.isa, compact);
  return {};
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Result<std::size_t> packed_conv_transpose_size(const ConvTransposeDesc& desc,
                                                      const PackOptions& options = {}) {
  detail::PackChoice choice{};
  QK_TRY(detail::choose_transposed(desc, options.compact, choice));
  return detail::packed_size(choice);
}

// `weights` is int8 or uint8, and is not needed afterwards.
inline Result<PackedWeights> pack_conv_transpose(ConstPointer weights,
                                                 const ConvTransposeDesc& desc,
                                                 const PackOptions& options = {}) {
  detail::PackChoice choice{};
  QK_TRY(detail::choose_transposed(desc, options.compact, choice));
  detail::Block block;
  QK_TRY(detail::pack_layer(detail::conv_source(weights, choice.shape, desc.conv.layout),
                            desc.conv.quantization, choice, options.memory, block));
  return PackedWeights(static_cast<detail::Block&&>(block));
}

inline Status qconv_transpose(const ConstImage& x, const PackedWeights& weights,
                              const OutputStage& stage, const Image& y, const Context& context = {},
                              const ConvExtras& extras = {}) {
  detail::LayerCall call;
  detail::Block workspace;
  QK_TRY(detail::begin_conv(detail::Operator::conv_transpose, x, weights, stage, y, context, extras,
                            call, workspace));
  if (call.y.elements != 0) detail::run_transposed(call);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
