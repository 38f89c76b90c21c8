/// @file
/// Convolution of NHWC images: 1-D or 2-D, strided, dilated, grouped or depthwise.
#pragma once

#include <cstddef>

#include "qk/conv/ribbons/ribbons.hpp"
#include "qk/conv/taps.hpp"
#include "qk/conv/winograd/winograd.hpp"
#include "qk/conv_desc.hpp"
#include "qk/layer/product_algorithms.hpp"

namespace qk {

namespace detail {
inline namespace QK_BUILD {

inline AlgorithmTable conv_algorithms() {
  static constexpr const Algorithm* rows[] = {&dots_algorithm,
                                              &words_algorithm,
                                              &widening_algorithm,
                                              &few_rows_algorithm,
                                              &chains_algorithm,
                                              &both_forms_algorithm,
                                              &taps_algorithm,
                                              &winograd2_algorithm,
                                              &winograd4_algorithm,
                                              &depthwise_quads_algorithm,
                                              &depthwise_pairs_algorithm,
                                              &grouped_quads_algorithm,
                                              &grouped_pairs_algorithm,
                                              &quads_in_threes_algorithm,
                                              &pairs_in_threes_algorithm};
  return table_of(rows);
}

// pack_conv with the algorithm of this name, for tests and benchmarks. Null leaves the choice.
inline Result<PackedWeights> pack_conv_as(const char* algorithm, ConstPointer weights,
                                          const ConvDesc& desc, const PackOptions& options = {}) {
  LayerRequest request{};
  request.forced = algorithm;
  QK_TRY(conv_request(Operator::conv, desc, options, request));
  Block block;
  QK_TRY(pack_layer(conv_algorithms(), request, conv_source(weights, request.shape, desc.layout),
                    desc.quantization, options.memory, block));
  return PackedWeights(static_cast<Block&&>(block));
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// The bytes of `PackOptions::memory` that `pack_conv` needs, with these options and the active
/// instruction set.
/// @snippet layers.cpp pack_conv
inline Result<std::size_t> packed_conv_size(const ConvDesc& desc, const PackOptions& options = {}) {
  detail::LayerRequest request{};
  QK_TRY(detail::conv_request(detail::Operator::conv, desc, options, request));
  return detail::packed_size(detail::conv_algorithms(), request);
}

/// Packs a convolution's weights, which are int8 or uint8 in `desc.layout`, without gaps, and are
/// not needed afterwards. With more than 33,025 for each output channel, it refuses those whose sum
/// could leave int32.
/// @snippet layers.cpp pack_conv
inline Result<PackedWeights> pack_conv(ConstPointer weights, const ConvDesc& desc,
                                       const PackOptions& options = {}) {
  return detail::pack_conv_as(nullptr, weights, desc, options);
}

/// Convolves x `[batch, height, width, input channels]`, of int8 or uint8. y has the stage's type,
/// x's batch, the size that `conv_output_size` gives, and the weights' output channels.
/// @snippet layers.cpp qconv
inline Status qconv(const ConstImage& x, const PackedWeights& weights, const OutputStage& stage,
                    const Image& y, const Context& context = {}, const ConvExtras& extras = {}) {
  return detail::convolve(detail::Operator::conv, detail::conv_algorithms(), x, weights, stage, y,
                          context, extras);
}

}  // namespace QK_BUILD
}  // namespace qk
