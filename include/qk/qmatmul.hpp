/// @file
/// Batched matrix product of two quantized tensors, neither of which is packed beforehand.
#pragma once

#include <cstddef>

#include "qk/core/workspace.hpp"
#include "qk/elementwise/binary.hpp"
#include "qk/isa.hpp"
#include "qk/matmul/matmul.hpp"

namespace qk {

/// The quantization of `qmatmul`'s operands and result.
struct MatmulParams {
  ChannelQuantization a{};  ///< Per tensor or per row.
  ChannelQuantization b{};  ///< Per tensor or per column.
  Quantization y{};         ///< For 8-bit output.
  Activation activation{};
  float gain = 1.0F;  ///< Multiplies the real result, as attention's 1 / sqrt(depth) does.
  Rounding rounding = Rounding::ort;
  const ChannelFixedPoint* multipliers = nullptr;  ///< By column, in place of the three scales.
  /// Whether `a` holds values for each of a's matrices in turn, before any broadcasting: one each,
  /// or one for each row. A single scale or zero point still serves all.
  bool a_per_matrix = false;
  bool b_per_matrix = false;  ///< Likewise `b`, by column.
};

namespace detail {
inline namespace QK_BUILD {

inline Fault matmul_depth(const Dims& a, const Dims& b, size_t& depth) {
  if (a.size() > max_rank) return unsupported("a", "rank is above qk::max_rank");
  if (b.size() > max_rank) return unsupported("b", "rank is above qk::max_rank");
  if (a.size() < 2) return invalid("a", "rank is %, and must be at least 2", a.size());
  if (b.size() < 2) return invalid("b", "rank is %, and must be at least 2", b.size());
  depth = a[a.size() - 1];
  if (b[b.size() - 2] != depth)
    return invalid("b", "has % rows, and a has % columns", b[b.size() - 2], depth);
  if (depth > deepest_matmul)
    return unsupported("a", "has % columns, and more than 33,025 could overflow int32", depth);
  return {};
}

// Before its batch axes are stretched to those of a result of this rank.
inline void count_matrices(MatmulOperand& operand, size_t rank) {
  const Strided& view = operand.view;
  operand.matrices = 1;
  for (size_t axis = view.rank - 2; axis-- > 0 && view.rank <= rank;) {
    operand.matrix_steps[axis + rank - view.rank] = view.shape[axis] == 1 ? 0 : operand.matrices;
    operand.matrices = capped_product(operand.matrices, view.shape[axis]);
  }
}

// Stretches the batch axes of a and b over y's.
inline Fault broadcast_batches(Matmul& call) {
  const Strided& y = call.y;
  if (y.rank < 2) return invalid("y", "rank is %, and must be at least 2", y.rank);
  if (y.shape[y.rank - 2] != call.a.lines || y.shape[y.rank - 1] != call.b.lines) {
    return invalid("y", "its matrices are % by %, and a has % rows and b % columns",
                   y.shape[y.rank - 2], y.shape[y.rank - 1], call.a.lines, call.b.lines);
  }
  Strided* const views[] = {&call.a.view, &call.b.view};
  Strided batches[] = {call.a.view, call.b.view, y};
  for (Strided& batch : batches) batch.rank -= 2;
  QK_TRY(broadcast_operands(batches[0], batches[1], batches[2]));
  for (size_t i = 0; i < 2; ++i) {
    for (size_t axis = views[i]->rank - 2; axis < views[i]->rank; ++axis) {
      batches[i].shape[batches[i].rank] = views[i]->shape[axis];
      batches[i].strides[batches[i].rank++] = views[i]->strides[axis];
    }
    *views[i] = batches[i];
  }
  return {};
}

inline Fault check_operand_quantization(const char* name, const MatmulOperand& operand,
                                        AllowedScales allowed) {
  const ChannelQuantization& all = *operand.quantization;
  const Type type = operand.view.type;
  if (operand.matrices == 1) return check_channels(name, all, type, operand.lines, allowed);
  const size_t by_line = capped_product(operand.matrices, operand.lines);
  for (const size_t count : {all.scale.size(), all.zero_point.size()}) {
    if (count == 1 || count == operand.matrices || count == by_line) continue;
    return invalid(name, "has % scales or zero points, and its % matrices need 1, % or %", count,
                   operand.matrices, operand.matrices, by_line);
  }
  QK_TRY(check_scales(name, all.scale, all.scale.size(), allowed));
  return check_channels(name, {1.0F, all.zero_point}, type, all.zero_point.size());
}

inline Fault check_matmul_output(const Matmul& call, const Context& context) {
  const Strided& y = call.y;
  const size_t last = y.rank - 1;
  if (y.elements != 0 && y.shape[last] > 1 && y.strides[last] != size_of(y.type))
    return unsupported("y", "its last axis has stride %, and must have 1",
                       y.strides[last] / size_of(y.type));
  QK_TRY(check_writable("y", y));
  QK_TRY(check_apart(y, call.a.view));
  QK_TRY(check_apart(y, call.b.view));
  for (const Strided* view : {&call.a.view, &call.b.view, &y})
    QK_TRY(check_workspace_apart(context.workspace, *view));
  QK_TRY(check_parameters_apart("a", *call.a.quantization, y, context.workspace));
  return check_parameters_apart("b", *call.b.quantization, y, context.workspace);
}

inline Fault begin_matmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                          const MatmulParams& params, const Context& context, Matmul& call) {
  QK_TRY(check_8_bit("a", a.data.type));
  QK_TRY(check_8_bit("b", b.data.type));
  QK_TRY(matmul_depth(a.shape, b.shape, call.depth));
  QK_TRY(resolve("a", a, call.a.view));
  QK_TRY(resolve("b", b, call.b.view));
  QK_TRY(resolve("y", y, call.y));
  call.a.quantization = &params.a;
  call.b.quantization = &params.b;
  call.a.lines = a.shape[a.shape.size() - 2];
  call.b.lines = b.shape[b.shape.size() - 1];
  call.a.matrices = call.b.matrices = 1;
  if (params.a_per_matrix) count_matrices(call.a, call.y.rank);
  if (params.b_per_matrix) count_matrices(call.b, call.y.rank);
  QK_TRY(broadcast_batches(call));
  QK_TRY(check_operand_quantization("a", call.a, AllowedScales::positive));
  QK_TRY(check_operand_quantization("b", call.b, AllowedScales::finite));
  QK_TRY(check_matmul_output(call, context));
  const Type type = call.y.type;
  QK_TRY(check_factors("gain", params.gain, 1, 1.0F, type));
  QK_TRY(begin_stage("y", type, params.y, params.activation, params.rounding, call.stage));
  QK_TRY(check_multipliers(params.multipliers, call.b.lines, params.rounding, type));
  if (is_fixed_point(params.rounding, type)) {
    QK_TRY(check_neutral("gain", params.gain, 1.0F));
    if (params.a.scale.size() > greater<size_t>(call.a.matrices, 1))
      return unsupported("a", "a scale per row has no place in a fixed-point rounding");
  }
  call.rounding = params.rounding;
  call.multipliers = params.multipliers;
  call.gain = params.gain;
  call.isa = active_isa();
  return {};
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// The bytes of `Context::workspace` that `qmatmul` needs. Also enough for smaller operands and
/// fewer workers.
/// @snippet products.cpp matmul_workspace_size
inline Result<std::size_t> matmul_workspace_size(const Dims& a_shape, const Dims& b_shape,
                                                 std::size_t concurrency = 1) {
  std::size_t depth = 0;
  QK_TRY(detail::matmul_depth(a_shape, b_shape, depth));
  return detail::workspace_size(detail::matmul_scratch(depth).total, concurrency);
}

/// a `[..., M, K]` times b `[..., K, N]` gives y `[..., M, N]`, and the leading axes broadcast. a
/// and b are int8 or uint8 with any strides, so a transposed operand needs no copy. y is 8-bit,
/// float32, or the int32 sums, and its last axis has stride 1. K is at most 33,025.
/// @snippet products.cpp qmatmul
inline Status qmatmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                      const MatmulParams& params, const Context& context = {}) {
  using namespace detail;
  Matmul call{};
  QK_TRY(begin_matmul(a, b, y, params, context, call));
  if (call.y.elements == 0) return {};
  const size_t bytes_each = matmul_scratch(call.depth).total;
  Block workspace;
  QK_TRY(workspace.acquire("workspace", capped_product(bytes_each, concurrency_of(context)),
                           context.workspace));
  run_matmul(call, {&context, workspace.at(), bytes_each});
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
