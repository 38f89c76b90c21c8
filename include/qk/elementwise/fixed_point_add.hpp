// The constants of an add in the fixed-point roundings, for qadd and for a layer's residual.
#pragma once

#include "qk/core/rescale.hpp"
#include "qk/elementwise/fixed_point_add_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// TFLite brings both operands to a scale that is this many bits finer, and rescales their sum.
inline constexpr std::int32_t tflite_add_bits = 20;

inline BinaryFixedPoint add_multipliers(const BinaryParams& params) {
  const double common =
      is_tflite(params.rounding) ? 2.0 * greater(params.a.scale, params.b.scale) : params.y.scale;
  return {fixed_point_of(wide_ratio(params.a.scale, common)),
          fixed_point_of(wide_ratio(params.b.scale, common)),
          fixed_point_of(
              wide_ratio(common, exact_multiply<double>(params.y.scale, 1 << tflite_add_bits)))};
}

// `name` is the argument that has the scales.
inline Fault prepare_fixed_point_add(const char* name, const BinaryParams& params, bool subtract,
                                     Type type, FixedPointAdd& add) {
  const Rounding rounding = params.rounding;
  const bool given = params.multipliers != nullptr;
  const BinaryFixedPoint multipliers = given ? *params.multipliers : add_multipliers(params);
  add.subtract = subtract;
  add.rescales_sum = is_tflite(rounding);
  add.codes = output_codes(type, params.y, params.activation, rounding);
  if (add.rescales_sum) QK_TRY(check_fixed_point("multipliers", multipliers.y, rounding));
  RescaleNeeds needs{};
  add.sum = rescale_by(multipliers.y, rounding, needs);
  const bool lifts_sum = needs.lift;
  const std::int32_t bits = add.rescales_sum ? tflite_add_bits : 0;
  const double last = add.rescales_sum ? value_of(multipliers.y) : 1.0;

  // In units of 2^-16. The integer steps stray by less than 3 * last from one exact rounding, the
  // five roundings of floats (slopes, constant, products and two sums) by a unit for each unit of
  // the ratios, and their conversion by one. One more makes up for truncating the margin.
  double margin = 2.125 + (add.rescales_sum ? 3.0 * 65536.0 * last : 0.0);
  for (size_t side = 0; side < 2; ++side) {
    const FixedPoint own = side == 0 ? multipliers.a : multipliers.b;
    QK_TRY(check_fixed_point("multipliers", own, rounding));
    if (own.shift > (add.rescales_sum ? 0 : largest_exact_shift)) {
      return given ? unsupported("multipliers",
                                 "an operand's shift of % is above 0 for TFLite, or 21 for TVM",
                                 own.shift)
                   : unsupported(name, "an operand's scale is 2^21 times the sum's or more");
    }
    const double ratio = lesser(value_of(own) * (1 << bits) * last, 64.0);
    margin += 5.0 * ratio;
    add.addends[side] = {(side == 0 ? params.a : params.b).zero_point,
                         static_cast<Byte>(bits + greater(own.shift + 1, 0)),
                         rescale_by(own, rounding, needs),
                         static_cast<float>(ratio * (subtract && side == 1 ? -65536.0 : 65536.0))};
  }
  // An addend is at most 255 * 2^21 with its lift, and their sum no more.
  add.in_quarters = add.rescales_sum && !lifts_sum && !needs.all_bits;
  add.margin = margin < 256.0 ? static_cast<std::int32_t>(margin) : 0;
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
