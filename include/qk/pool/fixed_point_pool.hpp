// The constants of the pools in the fixed-point roundings.
#pragma once

#include "qk/core/rescale.hpp"
#include "qk/pool/fixed_point_pool_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline void prepare_fixed_point_maximum(FixedPoint multiplier, Rounding rounding,
                                        PoolFactors& factors) {
  factors.fixed_point.rescale = rescale_by(multiplier, rounding, factors.fixed_point.needs);
  factors.fixed_point.offset = -factors.x.zero;
}

// Both conventions divide a sum of codes, and not of steps above the zero point.
inline Fault prepare_fixed_point_average(FixedPoint multiplier, Rounding rounding, size_t taps,
                                         PoolFactors& factors) {
  const bool same_codes = factors.same_steps && factors.x.flip == factors.codes.flip;
  if (is_tflite(rounding) && !same_codes) {
    return unsupported("y", "TFLite's average pool keeps x's type, scale and zero point");
  }
  const double largest_tap = same_codes ? 255.0 : 255.0 * value_of(multiplier) + 256.0;
  if (multiplier.shift > largest_exact_shift || largest_tap * static_cast<double>(taps) >= 0x1p31) {
    return unsupported("x", "a sum of % pixels could leave int32 at this ratio of scales", taps);
  }
  const std::int32_t zero_point = factors.codes.zero - factors.codes.flip;
  FixedPointPool& pool = factors.fixed_point;
  pool.rescale = rescale_by(multiplier, rounding, pool.needs);
  pool.needs.doubles = true;
  pool.truncates = !is_tflite(rounding);
  pool.rescales_taps = !is_one(multiplier);
  pool.offset_per_tap = zero_point - (pool.rescales_taps ? 0 : factors.x.zero);
  pool.offset_per_padding = is_tflite(rounding) ? zero_point : 0;
  pool.offset_if_empty = zero_point;
  factors.codes.zero = factors.codes.flip;
  return {};
}

// For a window with `inside` taps on the input, and `counted` in the divisor.
inline void set_fixed_point_count(FixedPointPool& pool, size_t inside, size_t counted) {
  // The kernel's sum wraps, so only the total has to fit.
  const std::int64_t offset = static_cast<std::int64_t>(inside) * pool.offset_per_tap +
                              static_cast<std::int64_t>(counted - inside) * pool.offset_per_padding;
  pool.offset = counted == 0 ? pool.offset_if_empty
                             : bits_as<std::int32_t>(static_cast<std::uint32_t>(offset));
  // A little too large, so that no whole quotient falls short. Others are 1 / counted from one.
  const double share = wide_ratio(1.0 + 0x1p-40, static_cast<double>(greater<size_t>(counted, 1)));
  pool.divisor = rescale_in_double(pool.truncates ? share / 2 : share, pool.needs);
}

inline Fault prepare_fixed_point_mean(FixedPoint multiplier, Rounding rounding, size_t pixels,
                                      PoolFactors& factors) {
  if (!is_tflite(rounding)) {
    QK_TRY(prepare_fixed_point_average(multiplier, rounding, pixels, factors));
    set_fixed_point_count(factors.fixed_point, pixels, pixels);
    return {};
  }
  // TFLite's MEAN folds the division into the multiplier, and drops the remainder.
  std::int32_t bits = 0;
  while (pixels >> (bits + 1) != 0 && multiplier.shift - bits > -31) ++bits;
  const std::uint64_t share = (static_cast<std::uint64_t>(multiplier.multiplier) << bits) / pixels;
  factors.fixed_point.rescale =
      rescale_by({static_cast<std::int32_t>(share), multiplier.shift - bits}, rounding,
                 factors.fixed_point.needs);
  factors.fixed_point.offset = -static_cast<std::int32_t>(pixels) * factors.x.zero;
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
