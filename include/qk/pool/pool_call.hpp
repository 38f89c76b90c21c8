// The checks and the constants that all pools share.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/core/placement.hpp"
#include "qk/core/strided.hpp"
#include "qk/pool/fixed_point_pool.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

enum class PoolKind { maximum, average };

struct PoolCall {
  Strided x;
  Strided y;
  PoolFactors factors;
  FixedPoint multiplier;  // In a fixed-point rounding.
};

inline Fault begin_pool(const ConstImage& x, const Image& y, const UnaryParams& params,
                        Size2 output, PoolCall& call) {
  QK_TRY(check_unary(params, x.data.type, y.data.type));
  if (params.multiplier != nullptr)
    QK_TRY(check_fixed_point("multiplier", *params.multiplier, params.rounding));
  if (y.batch != x.batch) return invalid("y", "has % images, and x has %", y.batch, x.batch);
  if (y.height != output.height || y.width != output.width) {
    return invalid("y", "is % by % pixels, and the pool gives % by %", y.height, y.width,
                   output.height, output.width);
  }
  if (y.channels != x.channels) {
    return invalid("y", "has % channels, and x has %", y.channels, x.channels);
  }
  QK_TRY(resolve("x", x, call.x));
  QK_TRY(resolve("y", y, call.y));
  QK_TRY(check_writable("y", call.y));
  QK_TRY(check_apart(call.y, call.x));
  PoolFactors& factors = call.factors;
  factors.x = input_codes(x.data.type, params.x.zero_point);
  factors.x_scale = params.x.scale;
  factors.y_scale = params.y.scale;
  factors.multiplier = scale_ratio(params.x.scale, params.y.scale);
  factors.total_of_zeros = factors.x.zero;
  factors.codes = output_codes(y.data.type, params.y, params.activation, params.rounding);
  factors.same_steps = is_one(factors.multiplier) && factors.x.zero == factors.codes.zero;
  if (params.rounding == Rounding::ort) return {};
  call.multiplier = params.multiplier != nullptr
                        ? *params.multiplier
                        : fixed_point_of(wide_ratio(params.x.scale, params.y.scale));
  factors.same_steps = is_one(call.multiplier) && factors.x.zero == factors.codes.zero;
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
