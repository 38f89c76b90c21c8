// Softmax from 8-bit codes to 8-bit codes.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/isa.hpp"
#include "qk/softmax/softmax.hpp"

namespace qk {

struct SoftmaxParams {
  Quantization x{};
  Quantization y{};
  int axis = -1;  // Negative counts from the end.
  Rounding rounding = Rounding::ort;
};

inline namespace QK_BUILD {

// Any mix of int8 and uint8. y may be x itself.
inline Status qsoftmax(const ConstTensor& x, const Tensor& y, const SoftmaxParams& params,
                       const Context& context = {}) {
  using namespace detail;
  QK_TRY(check_unary({params.x, params.y, {}, params.rounding}, x.data.type, y.data.type));
  if (params.rounding != Rounding::ort)
    return unsupported("rounding", "softmax has no fixed-point form");
  SoftmaxCall call{};
  QK_TRY(resolve_unary(x, y, call.x, call.y));
  size_t axis = 0;
  QK_TRY(resolve_axis(params.axis, call.x.rank, axis));
  if (call.y.elements == 0) return {};
  const size_t rows = call.y.elements / call.y.shape[axis];
  move_axis_last(call.x, axis);
  move_axis_last(call.y, axis);
  std::int32_t exponentials[256];
  fill_exponentials(params.x.scale, exponentials);
  call.y_scale = params.y.scale;
  call.row = {exponentials, flip_of(x.data.type), 0, 0.0F, output_codes(y.data.type, params.y, {})};
  const SoftmaxKernels& kernels = *softmax_kernels_for(active_isa());
  run_ranges(context, rows, 2 * call.y.elements, [&](Range own, size_t /*worker*/) {
    for (size_t row = own.begin; row < own.end; ++row) softmax_row(call, kernels, row);
  });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
