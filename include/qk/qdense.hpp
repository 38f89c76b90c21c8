/// @file
/// A fully connected layer: `y = stage(x * weights)`.
#pragma once

#include <cstddef>

#include "qk/layer/call.hpp"
#include "qk/layer/pack.hpp"
#include "qk/layer/product_algorithms.hpp"
#include "qk/output_stage.hpp"
#include "qk/weights.hpp"

namespace qk {

/// The order of a dense layer's weights. n counts output channels and k input channels, and the
/// second letter is contiguous.
enum class DenseLayout { nk, kn };

/// A dense layer's shape and weights.
struct DenseDesc {
  std::size_t output_channels = 0;
  std::size_t input_channels = 0;
  ChannelQuantization quantization{};  ///< Of the weights, by output channel.
  DenseLayout layout = DenseLayout::nk;
};

/// What may change with each call of `qdense`.
struct DenseExtras {
  /// Replaces the stage's input quantization, per tensor or per row. Not with an int32 bias.
  const ChannelQuantization* input = nullptr;
  /// For a stage with a residual add, or with a float step that combines. It has y's shape, and may
  /// be y itself.
  ConstMatrix residual{};
};

namespace detail {
inline namespace QK_BUILD {

inline AlgorithmTable dense_algorithms() {
  static constexpr const Algorithm* rows[] = {&dots_algorithm,     &words_algorithm,
                                              &widening_algorithm, &few_rows_algorithm,
                                              &chains_algorithm,   &both_forms_algorithm};
  return table_of(rows);
}

inline Fault dense_request(const DenseDesc& desc, const PackOptions& options,
                           LayerRequest& request) {
  constexpr size_t usual_rows = 64;
  if (desc.layout != DenseLayout::nk && desc.layout != DenseLayout::kn)
    return invalid("layout", "% is unknown", desc.layout);
  request.isa = active_isa();
  request.compact = options.compact;
  request.hint = {options.typical_rows, 0};
  request.has_hint = options.typical_rows != 0;
  request.typical_output = {
      1, request.has_hint ? lesser<size_t>(options.typical_rows, 4096) : usual_rows};
  return make_shape(Operator::dense, desc.output_channels, desc.input_channels, 1, {},
                    request.shape);
}

// pack_dense with the algorithm of this name, for tests and benchmarks. Null leaves the choice.
inline Result<PackedWeights> pack_dense_as(const char* algorithm, ConstPointer weights,
                                           const DenseDesc& desc, const PackOptions& options = {}) {
  LayerRequest request{};
  request.forced = algorithm;
  QK_TRY(dense_request(desc, options, request));
  const WeightSource source = desc.layout == DenseLayout::nk
                                  ? WeightSource{weights, 0, desc.input_channels, 0, 1}
                                  : WeightSource{weights, 0, 1, 0, desc.output_channels};
  Block block;
  QK_TRY(pack_layer(dense_algorithms(), request, source, desc.quantization, options.memory, block));
  return PackedWeights(static_cast<Block&&>(block));
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// The bytes of `PackOptions::memory` that `pack_dense` needs, with these options and the active
/// instruction set.
/// @snippet layers.cpp pack_dense
inline Result<std::size_t> packed_dense_size(const DenseDesc& desc,
                                             const PackOptions& options = {}) {
  detail::LayerRequest request{};
  QK_TRY(detail::dense_request(desc, options, request));
  return detail::packed_size(detail::dense_algorithms(), request);
}

/// Packs a dense layer's weights, which are int8 or uint8 in `desc.layout`, without gaps, and are
/// not needed afterwards. With more than 33,025 input channels, it refuses those whose sum could
/// leave int32.
/// @snippet layers.cpp pack_dense
inline Result<PackedWeights> pack_dense(ConstPointer weights, const DenseDesc& desc,
                                        const PackOptions& options = {}) {
  return detail::pack_dense_as(nullptr, weights, desc, options);
}

/// The bytes of `Context::workspace` that `qdense` needs. Also enough for fewer rows and workers.
/// @snippet layers.cpp qdense
inline Result<std::size_t> dense_workspace_size(const PackedWeights& weights, std::size_t /*rows*/,
                                                std::size_t concurrency = 1) {
  QK_TRY(detail::check_packed_for(weights.detail_layer(), detail::Operator::dense));
  return detail::workspace_size(weights.detail_layer()->plan.scratch_bytes, concurrency);
}

/// Multiplies x `[rows, input channels]`, of int8 or uint8, by the weights. y is
/// `[rows, output channels]`, of the stage's type.
/// @snippet layers.cpp qdense
inline Status qdense(const ConstMatrix& x, const PackedWeights& weights, const OutputStage& stage,
                     const Matrix& y, const Context& context = {}, const DenseExtras& extras = {}) {
  using namespace detail;
  const PackedLayer* layer = weights.detail_layer();
  QK_TRY(check_packed_for(layer, Operator::dense));
  LayerCall call;
  call.placement = {{1, 1, 1, 0, 1, 1}, {1, 1, 1, 0, x.rows, x.rows}};
  call.gather = nullptr;
  Block workspace;
  QK_TRY(begin_call({*layer, stage.detail_stage(), as_image(x), as_image(y),
                     as_image(extras.residual), extras.input, context},
                    call, workspace));
  run_layer(dense_algorithms(), *layer, call);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
