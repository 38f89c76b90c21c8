/// @file
/// Any function of one value, through a table of 256 codes.
#pragma once

#include <cmath>
#include <cstdint>

#include "qk/core/checks.hpp"
#include "qk/core/lookup_table.hpp"
#include "qk/elementwise/lookup_kernels.hpp"
#include "qk/elementwise/walk.hpp"
#include "qk/isa.hpp"

namespace qk {
inline namespace QK_BUILD {

/// `1 / (1 + exp(-x))`, for `lookup_table`.
/// @snippet elementwise.cpp sigmoid
inline double sigmoid(double x) { return 1.0 / (1.0 + std::exp(-detail::greater(x, -700.0))); }
/// The hyperbolic tangent, for `lookup_table`.
/// @snippet elementwise.cpp sigmoid
inline double tanh(double x) { return std::tanh(x); }
/// `x * clamp(x + 3, 0, 6) / 6`, for `lookup_table`.
/// @snippet elementwise.cpp sigmoid
inline double hard_swish(double x) { return x * detail::clamped(x + 3.0, 0.0, 6.0) / 6.0; }
/// `x * (1 + erf(x / sqrt(2))) / 2`, for `lookup_table`.
/// @snippet elementwise.cpp sigmoid
inline double gelu(double x) { return 0.5 * x * (1.0 + std::erf(x * 0.70710678118654752)); }
/// GELU's approximation with tanh, as in GPT-2, for `lookup_table`.
/// @snippet elementwise.cpp sigmoid
inline double gelu_tanh(double x) {
  return 0.5 * x * (1.0 + std::tanh(0.79788456080286536 * (x + 0.044715 * x * x * x)));
}

/// Tabulates `quantize(function(dequantize(code)))`. Both types are int8 or uint8. `function` takes
/// and returns a double, and its result is rounded to float first.
/// @snippet elementwise.cpp qlookup
template <class Function>
Result<LookupTable> lookup_table(Type x_type, Type y_type, const UnaryParams& params,
                                 Function&& function) {
  using namespace detail;
  QK_TRY(check_unary(params, x_type, y_type));
  if (params.multiplier != nullptr) return invalid("multiplier", "does not apply to a table");
  const InputCodes in = input_codes(x_type, params.x.zero_point);
  const OutputCodes out = output_codes(y_type, params.y, params.activation, params.rounding);
  LookupTable table{x_type, y_type, {}, params.y};
  for (std::int32_t byte = 0; byte < 256; ++byte) {
    const float x = exact_multiply(static_cast<float>((byte ^ in.flip) - in.zero), params.x.scale);
    const float y = opaque(static_cast<float>(opaque<double>(function(static_cast<double>(x)))));
    table.bytes[byte] =
        encode(is_nan(y) ? -512 : round_as(params.rounding, exact_divide(y, params.y.scale)), out);
  }
  return table;
}

/// Replaces each code by its entry in the table. x and y have the table's types and one shape, and
/// y may be x itself.
/// @snippet elementwise.cpp qlookup
inline Status qlookup(const ConstTensor& x, const LookupTable& table, const Tensor& y,
                      const Context& context = {}) {
  using namespace detail;
  QK_TRY(check_8_bit("x", x.data.type));
  QK_TRY(check_8_bit("y", y.data.type));
  if (x.data.type != table.x_type) return invalid("x", "type differs from the table's");
  if (y.data.type != table.y_type) return invalid("y", "type differs from the table's");
  Strided in{};
  Strided out{};
  QK_TRY(resolve_unary(x, y, in, out));
  const Isa isa = active_isa();
  const LookupKernels& kernels = *lookup_kernels_for(isa);
  map_unary(in, out, isa, context, [&](const Byte* from, Byte* to, size_t count) {
    kernels.look_up(table.bytes, from, to, count);
  });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
