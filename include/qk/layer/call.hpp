// Checking the arguments of a layer's call, and handing it to the layer's algorithm.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/core/workspace.hpp"
#include "qk/layer/algorithm.hpp"
#include "qk/layer/layer_stage.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE Fault check_packed_for(const PackedLayer* layer, Operator op) {
  QK_TRY(check_packed(layer));
  return layer->shape.op == op ? Fault{} : invalid("weights", "were packed for another operator");
}

// As the caller gave them. A matrix is an image of one line of pixels.
struct LayerArguments {
  const PackedLayer& layer;
  const LayerStage* stage;
  const ConstImage& x;
  const Image& y;
  const ConstImage& residual;
  const ChannelQuantization* input;  // Or null.
  const Context& context;
};

QK_INLINE Fault check_shapes(const LayerArguments& given, Size2 output) {
  const LayerShape& shape = given.layer.shape;
  const bool dense = shape.op == Operator::dense;
  if (QK_RARELY(given.x.channels != shape.inputs)) {
    return invalid(
        "x",
        dense ? "has % columns, and the weights take %" : "has % channels, and the weights take %",
        given.x.channels, shape.inputs);
  }
  if (QK_RARELY(given.y.channels != shape.outputs)) {
    return invalid(
        "y",
        dense ? "has % columns, and the weights give %" : "has % channels, and the weights give %",
        given.y.channels, shape.outputs);
  }
  if (QK_RARELY(given.y.batch != given.x.batch))
    return invalid("y", "has a batch of %, and x of %", given.y.batch, given.x.batch);
  if (given.y.height == output.height && given.y.width == output.width) return {};
  if (dense) return invalid("y", "has % rows, and x has %", given.y.width, output.width);
  return invalid("y", "is % by % pixels, and x's size gives % by %", given.y.height, given.y.width,
                 output.height, output.width);
}

QK_INLINE Fault check_input_quantization(const LayerArguments& given) {
  const LayerStage& stage = *given.stage;
  const Type type = given.x.data.type;
  if (given.input == nullptr) {
    if (stage.dynamic) return invalid("input", "is missing, and the stage is dynamic");
    QK_TRY(check_zero_point("x", stage.lowest_input_zero_point, type));
    return check_zero_point("x", stage.highest_input_zero_point, type);
  }
  if (stage.has_int32_bias)
    return invalid("input", "cannot change for a stage with an int32 bias, which is at its scale");
  if (stage.stage.fixed_point.rescale != nullptr)
    return unsupported("input", "cannot change for 8-bit output in a fixed-point rounding");
  const bool per_row = given.layer.shape.op == Operator::dense;
  return check_channels("input", *given.input, type, per_row ? given.x.width : 1);
}

QK_NOINLINE Fault take_residual(const LayerArguments& given, const Strided& y, Output& output) {
  if (!given.stage->stage.has_residual)
    return invalid("residual", "is given, but the stage has no residual add");
  Strided residual{};
  QK_TRY(resolve("residual", given.residual, residual));
  for (size_t axis = 0; axis < y.rank; ++axis) {
    if (residual.shape[axis] == y.shape[axis]) continue;
    if (given.residual.data.address == nullptr)
      return invalid("residual", "is missing, and the stage takes one");
    const size_t missing_axes = given.layer.shape.op == Operator::dense ? 2 : 0;
    return invalid("residual", "has % along axis %, and y has %", residual.shape[axis],
                   axis - missing_axes, y.shape[axis]);
  }
  QK_TRY(y.type == Type::float32 ? check_float32("residual", residual.type)
                                 : check_8_bit("residual", residual.type));
  QK_TRY(check_zero_point("residual", given.stage->residual_zero_point, residual.type));
  QK_TRY(check_workspace_apart(given.context.workspace, residual));
  output.residual = grid_of(residual);
  output.residual_signed = residual.type == Type::int8;
  output.evenly_spaced = output.evenly_spaced && is_one_line(residual);
  return check_apart_or_same(y, residual);
}

// What a call writes must leave alone what it, or a later call, still reads.
QK_INLINE Fault check_writes(const LayerArguments& given, const Strided& x, const Strided& y) {
  const Memory& workspace = given.context.workspace;
  const auto holds_prepared = [&](const void* data, size_t size) {
    return spans_meet(data, size, &given.layer, given.layer.bytes) ||
           spans_meet(data, size, given.stage, given.stage->bytes);
  };
  if (holds_prepared(y.data, y.extent) && (touches(y, &given.layer, given.layer.bytes) ||
                                           touches(y, given.stage, given.stage->bytes))) {
    return invalid("y", "overlaps the packed weights or the stage");
  }
  if (given.input != nullptr) QK_TRY(check_parameters_apart("input", *given.input, y, workspace));
  if (workspace.data == nullptr) return {};
  QK_TRY(check_workspace_apart(workspace, x));
  QK_TRY(check_workspace_apart(workspace, y));
  return holds_prepared(workspace.data, workspace.size)
             ? invalid("workspace", "overlaps the packed weights or the stage")
             : Fault{};
}

// `call` comes with its placement. Unless it is empty, it is then ready but for its `gather`.
QK_INLINE Fault begin_call(const LayerArguments& given, LayerCall& call, Block& workspace) {
  call.workers = {&given.context, nullptr, given.layer.plan.scratch_bytes};
  if (QK_RARELY(given.stage == nullptr)) return invalid("stage", "is empty");
  if (QK_RARELY(given.stage->fingerprint != given.layer.fingerprint ||
                given.stage->channels != given.layer.shape.outputs))
    return invalid("stage", "was made for other weights");
  QK_TRY(check_8_bit("x", given.x.data.type));
  QK_TRY(check_shapes(given, output_size(call.placement)));
  if (QK_RARELY(given.y.data.type != given.stage->stage.type))
    return invalid("y", "type differs from the stage's");
  Strided y;
  QK_TRY(resolve("x", given.x, call.x));
  QK_TRY(resolve("y", given.y, y));
  if (given.layer.shape.op != Operator::dense)
    QK_TRY(check_writable("y", y));  // A matrix is by now.
  QK_TRY(check_apart(y, call.x));
  QK_TRY(check_input_quantization(given));

  // Field by field, since copying whole structs would take a tenth of the shortest calls.
  const ChannelQuantization* input = given.input;
  Output& output = call.output;
  call.layer = view_of(given.layer);
  call.zero_points.values =
      input != nullptr ? input->zero_point.data() : given.stage->input_zero_points;
  call.zero_points.row_step = input != nullptr && input->zero_point.size() > 1 ? 1 : 0;
  call.zero_points.channel_step = input == nullptr ? 1 : 0;
  call.zero_points.type = call.x.type;
  output.stage =
      given.stage->isa == given.layer.isa ? &given.stage->stage : &given.stage->for_other_sets;
  output.isa = given.layer.isa;
  output.input_scales.values = input != nullptr ? input->scale.data() : nullptr;
  output.input_scales.by_row = input != nullptr && input->scale.size() > 1;
  output.height = given.y.height;
  output.width = given.y.width;
  output.evenly_spaced = is_one_line(y);
  output.y = grid_of(y);
  output.residual = {nullptr, 0, 0, 0};
  output.residual_signed = false;
  if (given.stage->stage.has_residual || given.residual.data.address != nullptr)
    QK_TRY(take_residual(given, y, output));
  if (y.elements == 0) return {};

  QK_TRY(check_writes(given, call.x, y));
  QK_TRY(workspace.acquire("workspace",
                           capped_product(call.workers.bytes_each, concurrency_of(given.context)),
                           given.context.workspace));
  call.workers.scratch = workspace.at();
  return {};
}

QK_INLINE void run_layer(AlgorithmTable table, const PackedLayer& layer, const LayerCall& call) {
  if (call.workers.scratch != nullptr) table.rows[layer.algorithm_row]->run(call);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
