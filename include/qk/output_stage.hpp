/// @file
/// What happens to a layer's exact sums: bias, scaling, activation, rounding, and fused operators.
#pragma once

#include <cstddef>

#include "qk/layer/make_stage.hpp"
#include "qk/output/options.hpp"
#include "qk/weights.hpp"

namespace qk {

/// What `output_stage` makes. Immutable and move-only, and good only for the weights that it was
/// made for.
class OutputStage {
 public:
  QK_INLINE OutputStage() = default;
  QK_INLINE explicit OutputStage(detail::Block block)
      : block_(static_cast<detail::Block&&>(block)) {}
  QK_INLINE OutputStage(OutputStage&&) noexcept = default;
  QK_INLINE OutputStage& operator=(OutputStage&&) noexcept = default;
  QK_INLINE ~OutputStage() = default;

  // Not public API. Null if empty.
  [[nodiscard]] QK_INLINE const detail::LayerStage* detail_stage() const {
    return block_.at<const detail::LayerStage>();
  }

 private:
  detail::Block block_;
};

inline namespace QK_BUILD {

/// The bytes of `StageOptions::memory` that `output_stage` needs. Pass the same options, since a
/// fixed-point rounding takes more.
/// @snippet layers.cpp output_stage
inline std::size_t output_stage_size(const PackedWeights& weights,
                                     const StageOptions& options = {}) {
  return detail::Block::size_for(
      detail::stage_offsets(weights.output_channels(), options.rounding).total);
}

/// Prepares a layer's output of `type`. `input` is per tensor, or per input channel for a depthwise
/// convolution. Everything is copied.
///
/// - int8 or uint8 is requantized to `output`.
/// - float32 is in real units, and `output` is ignored. A float step replaces table and residual.
/// - int32 is the sums plus an int32 bias, and nothing else.
///
/// @snippet layers.cpp output_stage
inline Result<OutputStage> output_stage(Type type, const PackedWeights& weights,
                                        const ChannelQuantization& input, Quantization output,
                                        Bias bias, Activation activation,
                                        const StageOptions& options) {
  detail::Block block;
  QK_TRY(detail::make_layer_stage<true>(
      {weights.detail_layer(), type, input, output, bias, activation, options}, block));
  return OutputStage(static_cast<detail::Block&&>(block));
}

/// The same with the default options, whose code is then not compiled.
/// @snippet layers.cpp output_stage
inline Result<OutputStage> output_stage(Type type, const PackedWeights& weights,
                                        const ChannelQuantization& input, Quantization output,
                                        Bias bias = {}, Activation activation = {}) {
  detail::Block block;
  QK_TRY(detail::make_layer_stage<false>(
      {weights.detail_layer(), type, input, output, bias, activation, {}}, block));
  return OutputStage(static_cast<detail::Block&&>(block));
}

/// The first form, for `type_of<Out>`.
/// @snippet layers.cpp output_stage
template <class Out>
Result<OutputStage> output_stage(const PackedWeights& weights, const ChannelQuantization& input,
                                 Quantization output, Bias bias, Activation activation,
                                 const StageOptions& options) {
  return output_stage(type_of<Out>, weights, input, output, bias, activation, options);
}

/// The second form, for `type_of<Out>`.
/// @snippet layers.cpp output_stage
template <class Out>
Result<OutputStage> output_stage(const PackedWeights& weights, const ChannelQuantization& input,
                                 Quantization output, Bias bias = {}, Activation activation = {}) {
  detail::Block block;
  QK_TRY((detail::make_layer_stage<false, type_of<Out> == Type::float32>(
      {weights.detail_layer(), type_of<Out>, input, output, bias, activation, {}}, block)));
  return OutputStage(static_cast<detail::Block&&>(block));
}

}  // namespace QK_BUILD
}  // namespace qk
