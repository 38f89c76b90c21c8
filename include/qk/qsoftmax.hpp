/// @file
/// Softmax from 8-bit codes to 8-bit codes.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/isa.hpp"
#include "qk/softmax/softmax.hpp"

namespace qk {

/// The quantization and the axis of `qsoftmax`.
struct SoftmaxParams {
  Quantization x{};
  Quantization y{};                   ///< Usually a scale of 1/256, with the lowest code as zero.
  int axis = -1;                      ///< Negative counts from the end.
  Rounding rounding = Rounding::ort;  ///< Any other is unsupported.
};

inline namespace QK_BUILD {

/// Softmax along `params.axis`. x and y have one shape, any strides, and any mix of int8 and uint8.
/// y may be x itself. Probabilities below half of y's scale round to zero, as most of a long row's
/// do.
/// @snippet elementwise.cpp qsoftmax
inline Status qsoftmax(const ConstTensor& x, const Tensor& y, const SoftmaxParams& params,
                       const Context& context = {}) {
  using namespace detail;
  QK_TRY(check_unary({params.x, params.y, {}, params.rounding}, x.data.type, y.data.type));
  if (params.rounding != Rounding::ort)
    return unsupported("rounding", "softmax has no fixed-point form");
  Strided in{};
  Strided out{};
  QK_TRY(resolve_unary(x, y, in, out));
  size_t axis = 0;
  QK_TRY(resolve_axis(params.axis, in.rank, axis));
  if (out.elements == 0) return {};
  SoftmaxConstants constants;
  fill_exponentials(params.x.scale, constants.exponentials);
  constants.x_flip = flip_of(in.type);
  constants.y_scale = params.y.scale;
  constants.codes = output_codes(out.type, params.y, {});
  SoftmaxRun(in, out, axis, constants, active_isa()).run(context);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
