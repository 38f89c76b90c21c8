// Checking the arguments of a layer's call, and finding its scratch memory.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/core/parallel.hpp"
#include "qk/layer/layer.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE Fault check_packed(const PackedLayer* layer) {
  return layer == nullptr ? invalid("weights", "are empty") : Fault{};
}

QK_INLINE Fault check_packed_for(const PackedLayer* layer, Operator op) {
  QK_TRY(check_packed(layer));
  return layer->shape.op == op ? Fault{} : invalid("weights", "were packed for another operator");
}

inline Fault workspace_size(size_t scratch_bytes, size_t concurrency, size_t& size) {
  const size_t bytes = capped_product(scratch_bytes, greater<size_t>(concurrency, 1));
  if (bytes >= too_large) return invalid("concurrency", "the workspace's size overflows");
  size = Block::size_for(bytes);
  return {};
}

QK_INLINE Fault check_workspace_apart(const Memory& workspace, const Strided& view) {
  if (workspace.data == nullptr ||
      !spans_meet(workspace.data, workspace.size, view.data, view.extent)) {
    return {};
  }
  return invalid("workspace", "overlaps a tensor");
}

QK_INLINE bool holds_weights(const Memory& memory, const PackedLayer& layer) {
  return memory.data != nullptr &&
         spans_meet(memory.data, memory.size, &layer, layer.total_bytes - Block::size_for(0));
}

QK_INLINE Fault check_input_quantization(const LayerCall& call) {
  const PreparedStage& stage = *call.stage;
  if (call.dynamic_input == nullptr) {
    QK_TRY(check_zero_point("x", stage.lowest_input_zero_point, call.x.type));
    return check_zero_point("x", stage.highest_input_zero_point, call.x.type);
  }
  if (stage.has_int32_bias) {
    return invalid("input", "cannot change for a stage with an int32 bias, which is at its scale");
  }
  if (stage.rule.fixed.rescale != nullptr) {
    return unsupported("input", "cannot change for 8-bit output in a fixed-point rounding");
  }
  const bool per_row = call.layer->shape.op == Operator::dense;
  return check_channels("input", *call.dynamic_input, call.x.type,
                        per_row ? call.x.shape[width_axis] : 1);
}

inline Fault check_residual(const ConstImage& residual, LayerCall& call) {
  if (!call.stage->rule.has_residual)
    return invalid("residual", "is given, but the stage has no residual add");
  QK_TRY(resolve("residual", residual, call.residual));
  if (!same_shape(call.residual, call.y))
    return invalid("residual", "is missing, or not y's shape");
  QK_TRY(check_8_bit("residual", call.residual.type));
  QK_TRY(check_zero_point("residual", call.stage->residual_zero_point, call.residual.type));
  QK_TRY(check_workspace_apart(call.context->workspace, call.residual));
  return check_apart_or_same(call.y, call.residual);
}

// `call` comes with its layer, stage, dynamic input, context and placement.
QK_INLINE Fault begin_call(const ConstImage& x, const Image& y, const ConstImage& residual,
                           LayerCall& call, Block& workspace) {
  const LayerShape& shape = call.layer->shape;
  if (call.stage == nullptr) return invalid("stage", "is empty");
  if (call.stage->fingerprint != call.layer->fingerprint) {
    return invalid("stage", "was made for other weights");
  }
  QK_TRY(check_8_bit("x", x.data.type));
  if (x.channels != shape.inputs) {
    return invalid("x", "its columns or channels differ from the weights' input channels");
  }
  if (y.channels != shape.outputs) {
    return invalid("y", "its columns or channels differ from the weights' output channels");
  }
  const Size2 size = output_size(call.placement);
  if (y.batch != x.batch || y.height != size.height || y.width != size.width) {
    return invalid("y", "its shape is not the one that follows from x's");
  }
  if (y.data.type != call.stage->rule.type) return invalid("y", "type differs from the stage's");
  QK_TRY(resolve("x", x, call.x));
  QK_TRY(resolve("y", y, call.y));
  if (shape.op != Operator::dense) QK_TRY(check_writable("y", call.y));  // A matrix is by now.
  QK_TRY(check_apart(call.y, call.x));
  QK_TRY(check_input_quantization(call));
  if (call.stage->rule.has_residual || residual.data.address != nullptr)
    QK_TRY(check_residual(residual, call));
  if (call.y.elements == 0) return {};

  const Memory& given = call.context->workspace;
  QK_TRY(check_workspace_apart(given, call.x));
  QK_TRY(check_workspace_apart(given, call.y));
  if (holds_weights(given, *call.layer) ||
      (given.data != nullptr &&
       spans_meet(given.data, given.size, call.stage, call.stage->bytes))) {
    return invalid("workspace", "overlaps the packed weights or the stage");
  }
  QK_TRY(workspace.acquire(
      "workspace", capped_product(call.layer->plan.scratch_bytes, concurrency_of(*call.context)),
      given));
  call.scratch = workspace.at();
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
