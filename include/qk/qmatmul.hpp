// Batched matrix product of two quantized tensors, neither of which is packed beforehand.
#pragma once

#include <cstddef>

#include "qk/elementwise/binary.hpp"
#include "qk/isa.hpp"
#include "qk/layer/call.hpp"
#include "qk/matmul/matmul.hpp"

namespace qk {

struct MatmulParams {
  ChannelQuantization a{};  // Per tensor or per row.
  ChannelQuantization b{};  // Per tensor or per column.
  Quantization y{};         // For 8-bit output.
  Activation activation{};
  float gain = 1.0F;  // Multiplies the real result, as attention's 1 / sqrt(depth) does.
  Rounding rounding = Rounding::ort;
  const ChannelFixedPoint* multipliers = nullptr;  // By column, in place of the three scales.
};

namespace detail {
inline namespace QK_BUILD {

inline Fault matmul_depth(const Dims& a, const Dims& b, size_t& depth) {
  if (a.size() > max_rank) return unsupported("a", "rank is above qk::max_rank");
  if (b.size() > max_rank) return unsupported("b", "rank is above qk::max_rank");
  if (a.size() < 2) return invalid("a", "rank must be at least 2");
  if (b.size() < 2) return invalid("b", "rank must be at least 2");
  depth = a[a.size() - 1];
  if (b[b.size() - 2] != depth) return invalid("b", "its rows differ in number from a's columns");
  if (depth > deepest_matmul) return unsupported("a", "a depth above 33,025 could overflow int32");
  return {};
}

// Stretches the batch axes of a and b over y's.
inline Fault broadcast_batches(MatmulRun& run) {
  Strided* const views[] = {&run.a, &run.b, &run.y};
  if (run.y.rank < 2 || run.y.shape[run.y.rank - 2] != run.a.shape[run.a.rank - 2] ||
      run.y.shape[run.y.rank - 1] != run.b.shape[run.b.rank - 1]) {
    return invalid("y", "its last two axes must be a's rows and b's columns");
  }
  Strided batches[] = {run.a, run.b, run.y};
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

inline Fault begin_matmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                          const MatmulParams& params, const Context& context, MatmulRun& run) {
  QK_TRY(check_8_bit("a", a.data.type));
  QK_TRY(check_8_bit("b", b.data.type));
  QK_TRY(matmul_depth(a.shape, b.shape, run.depth));
  QK_TRY(resolve("a", a, run.a));
  QK_TRY(resolve("b", b, run.b));
  QK_TRY(resolve("y", y, run.y));
  QK_TRY(broadcast_batches(run));
  const size_t last = run.y.rank - 1;
  if (run.y.elements != 0 && run.y.shape[last] > 1 && run.y.strides[last] != size_of(run.y.type)) {
    return unsupported("y", "its last axis must have stride 1");
  }
  QK_TRY(check_writable("y", run.y));
  QK_TRY(check_apart(run.y, run.a));
  QK_TRY(check_apart(run.y, run.b));
  for (const Strided* view : {&run.a, &run.b, &run.y}) {
    QK_TRY(check_workspace_apart(context.workspace, *view));
  }
  QK_TRY(check_channels("a", params.a, run.a.type, run.y.shape[last - 1]));
  QK_TRY(check_channels("b", params.b, run.b.type, run.y.shape[last], AllowedScales::finite));
  QK_TRY(check_factors("gain", params.gain, 1, 1.0F, run.y.type));
  QK_TRY(begin_rule("y", run.y.type, params.y, params.activation, params.rounding, run.rule));
  QK_TRY(check_multipliers(params.multipliers, run.y.shape[last], params.rounding, run.y.type));
  if (is_fixed_point(params.rounding, run.y.type)) {
    QK_TRY(check_neutral("gain", params.gain, 1.0F));
    if (params.a.scale.size() > 1)
      return unsupported("a", "a scale per row has no place in a fixed-point rounding");
  }
  run.rounding = params.rounding;
  run.given_multipliers = params.multipliers;
  run.a_quantization = &params.a;
  run.b_quantization = &params.b;
  run.gain = params.gain;
  run.isa = active_isa();
  run.at = matmul_scratch(run.depth);
  return {};
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

// Also enough for smaller operands and fewer workers.
inline Result<std::size_t> matmul_workspace_size(const Dims& a_shape, const Dims& b_shape,
                                                 std::size_t concurrency = 1) {
  std::size_t depth = 0;
  QK_TRY(detail::matmul_depth(a_shape, b_shape, depth));
  std::size_t size = 0;
  QK_TRY(detail::workspace_size(detail::matmul_scratch(depth).total, concurrency, size));
  return size;
}

// a [..., M, K] times b [..., K, N] gives y [..., M, N], and the leading axes broadcast. a and b
// are int8 or uint8 with any strides, so a transposed operand needs no copy. y is 8-bit, float32,
// or the int32 sums.
inline Status qmatmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                      const MatmulParams& params, const Context& context = {}) {
  using namespace detail;
  MatmulRun run{};
  QK_TRY(begin_matmul(a, b, y, params, context, run));
  if (run.y.elements == 0) return {};
  Block workspace;
  QK_TRY(workspace.acquire("workspace", capped_product(run.at.total, concurrency_of(context)),
                           context.workspace));
  run.run(context, workspace.at());
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
