// Add, subtract and multiply.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "qk/qadd.hpp"
#include "qk/reference/arithmetic.hpp"
#include "qk/reference/elements.hpp"
#include "qk/reference/fixed_point.hpp"

namespace qk::detail::reference {

struct Addend {
  std::int32_t code;
  Quantization quantization;  // A negative scale subtracts.
};

// The order of the two decides the last bit.
inline std::int32_t add_codes(Addend a, Addend b, Quantization y, CodeRange range) {
  const float ra = limited(a.quantization.scale / y.scale, 0x1p60F);
  const float rb = limited(b.quantization.scale / y.scale, 0x1p60F);
  const auto za = static_cast<float>(a.quantization.zero_point);
  const auto zb = static_cast<float>(b.quantization.zero_point);
  const float c = f32(static_cast<float>(y.zero_point) - fused(ra, za, f32(rb * zb)));
  const float partial = fused(static_cast<float>(b.code), rb, c);
  return round_to_code(fused(static_cast<float>(a.code), ra, partial), 0, range);
}

inline std::int64_t add_in_steps(std::int32_t a, std::int32_t b, int sign,
                                 const BinaryParams& params) {
  const Rounding rounding = params.rounding;
  const std::int64_t finer = of_tflite(rounding) ? power_of_two(20) : 1;
  const double common =
      of_tflite(rounding) ? 2.0 * (std::max)(params.a.scale, params.b.scale) : params.y.scale;
  const BinaryFixedPoint by =
      params.multipliers != nullptr
          ? *params.multipliers
          : BinaryFixedPoint{to_fixed_point(params.a.scale / common),
                             to_fixed_point(params.b.scale / common),
                             to_fixed_point(common / (0x1p20 * params.y.scale))};
  const std::int64_t sum = times(finer * (a - params.a.zero_point), by.a, rounding) +
                           sign * times(finer * (b - params.b.zero_point), by.b, rounding);
  return of_tflite(rounding) ? times(sum, by.y, rounding) : sum;
}

// a + sign * b. Only ort minds whether they are `swapped`.
inline std::int32_t signed_sum(std::int32_t a, std::int32_t b, int sign, bool swapped,
                               const BinaryParams& params, CodeRange range) {
  if (params.rounding != Rounding::ort) {
    return saturated(add_in_steps(a, b, sign, params) + params.y.zero_point, range);
  }
  Addend first{a, params.a};
  Addend second{b, {static_cast<float>(sign) * params.b.scale, params.b.zero_point}};
  if (swapped) std::swap(first, second);
  return add_codes(first, second, params.y, range);
}

inline void add_with_sign(const ConstTensor& a, const ConstTensor& b, const Tensor& y, int sign,
                          const BinaryParams& params) {
  const CodeRange range = allowed_codes(y.data.type, params.y, params.activation, params.rounding);
  const bool swapped = count_of(a.shape) == 1 && count_of(b.shape) > 1;
  visit_indices(y.shape, [&](const Index& index) {
    write_code(y.data, offset_in(y, index),
               signed_sum(read_code(a.data, offset_in(a, index)),
                          read_code(b.data, offset_in(b, index)), sign, swapped, params, range));
  });
}

inline void qadd(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                 const BinaryParams& params) {
  add_with_sign(a, b, y, 1, params);
}

inline void qsub(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                 const BinaryParams& params) {
  add_with_sign(a, b, y, -1, params);
}

inline void qmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                 const BinaryParams& params) {
  const CodeRange range = allowed_codes(y.data.type, params.y, params.activation, params.rounding);
  const float multiplier = limited(f32(params.a.scale * params.b.scale) / params.y.scale);
  const FixedPoint by = params.multipliers != nullptr
                            ? params.multipliers->y
                            : to_fixed_point(product_ratio(params.a.scale, params.b.scale,
                                                           params.y.scale, params.rounding));
  visit_indices(y.shape, [&](const Index& index) {
    const std::int32_t product = (read_code(a.data, offset_in(a, index)) - params.a.zero_point) *
                                 (read_code(b.data, offset_in(b, index)) - params.b.zero_point);
    const float value =
        f32(static_cast<float>(product) * multiplier) + static_cast<float>(params.y.zero_point);
    write_code(y.data, offset_in(y, index),
               params.rounding == Rounding::ort
                   ? round_to_code(value, 0, range)
                   : saturated(times(product, by, params.rounding) + params.y.zero_point, range));
  });
}

}  // namespace qk::detail::reference
