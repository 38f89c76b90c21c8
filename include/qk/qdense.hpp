// A fully connected layer: y = stage(x * weights).
#pragma once

#include <cstddef>

#include "qk/layer/call.hpp"
#include "qk/layer/product_algorithms.hpp"
#include "qk/output_stage.hpp"
#include "qk/weights.hpp"

namespace qk {

// n counts output channels and k input channels. The second letter is contiguous.
enum class DenseLayout { nk, kn };

struct DenseDesc {
  std::size_t output_channels = 0;
  std::size_t input_channels = 0;
  ChannelQuantization quantization{};  // Of the weights, by output channel.
  DenseLayout layout = DenseLayout::nk;
};

struct DenseExtras {
  // Replaces the stage's input quantization, per tensor or per row. Not with an int32 bias.
  const ChannelQuantization* input = nullptr;
  ConstMatrix residual{};  // For a stage with a residual add. It may be y itself.
};

namespace detail {
inline namespace QK_BUILD {

inline Fault choose_dense(Algorithm forced, const DenseDesc& desc, const PackOptions& options,
                          PackChoice& choice) {
  if (desc.layout != DenseLayout::nk && desc.layout != DenseLayout::kn) {
    return invalid("layout", "is unknown");
  }
  QK_TRY(
      make_shape(Operator::dense, desc.output_channels, desc.input_channels, 1, {}, choice.shape));
  choice.isa = active_isa();
  return choose_product(forced, options.compact, options.typical_rows, choice);
}

// pack_dense with a chosen algorithm, for tests and benchmarks.
inline Result<PackedWeights> pack_dense_as(Algorithm algorithm, ConstPointer weights,
                                           const DenseDesc& desc, const PackOptions& options = {}) {
  PackChoice choice{};
  QK_TRY(choose_dense(algorithm, desc, options, choice));
  const WeightSource source = desc.layout == DenseLayout::nk
                                  ? WeightSource{weights, 0, desc.input_channels, 0, 1}
                                  : WeightSource{weights, 0, 1, 0, desc.output_channels};
  Block block;
  QK_TRY(pack_layer(source, desc.quantization, choice, options.memory, block));
  return PackedWeights(static_cast<Block&&>(block));
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Result<std::size_t> packed_dense_size(const DenseDesc& desc,
                                             const PackOptions& options = {}) {
  detail::PackChoice choice{};
  QK_TRY(detail::choose_dense(detail::Algorithm::automatic, desc, options, choice));
  return detail::packed_size(choice);
}

// `weights` is int8 or uint8, and is not needed afterwards.
inline Result<PackedWeights> pack_dense(ConstPointer weights, const DenseDesc& desc,
                                        const PackOptions& options = {}) {
  return detail::pack_dense_as(detail::Algorithm::automatic, weights, desc, options);
}

// Also enough for fewer rows and fewer workers.
inline Result<std::size_t> dense_workspace_size(const PackedWeights& weights, std::size_t /*rows*/,
                                                std::size_t concurrency = 1) {
  QK_TRY(detail::check_packed_for(weights.detail_layer(), detail::Operator::dense));
  std::size_t size = 0;
  QK_TRY(detail::workspace_size(weights.detail_layer()->plan.scratch_bytes, concurrency, size));
  return size;
}

// x is [rows, input channels] and y is [rows, output channels].
inline Status qdense(const ConstMatrix& x, const PackedWeights& weights, const OutputStage& stage,
                     const Matrix& y, const Context& context = {}, const DenseExtras& extras = {}) {
  detail::LayerCall call;
  call.layer = weights.detail_layer();
  call.stage = stage.detail_stage();
  call.dynamic_input = extras.input;
  call.context = &context;
  call.gather = detail::gather_rows;
  call.placement = {{1, 1, 1, 0, 1, 1}, {1, 1, 1, 0, x.rows, x.rows}};
  QK_TRY(detail::check_packed_for(call.layer, detail::Operator::dense));
  detail::Block workspace;
  QK_TRY(detail::begin_call(detail::as_image(x), detail::as_image(y),
                            detail::as_image(extras.residual), call, workspace));
  if (call.y.elements != 0) detail::run_product(call);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
