// qk's own exponential, and the functions made of it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "qk/reference/arithmetic.hpp"

namespace qk::detail::reference {

// The float operators write every NaN with all its bits set.
inline float same_nan(float value) {
  const std::uint32_t all = 0xFFFFFFFFU;
  if (std::isnan(value)) std::memcpy(&value, &all, sizeof value);
  return value;
}

inline float horner(float x, std::initializer_list<float> highest_first) {
  float sum = 0.0F;
  for (const float coefficient : highest_first) sum = fused(sum, x, coefficient);
  return sum;
}

inline float exp_value(float x) {
  if (std::isnan(x)) return x;
  x = std::clamp(x, -87.3F, 89.0F);
  const float n = f32(fused(x, 1.44269502F, 12583038.0F)) - 12583038.0F;
  if (n < -125.0F) return 0.0F;
  const float r = fused(n, 1.90465421e-9F, fused(n, -0.693147182F, x));
  const float twice =
      horner(r, {0.0165805686F, 0.0837962031F, 0.333352745F, 0.999982953F, 1.9999994F, 2.0F});
  return f32(twice * std::ldexp(1.0F, static_cast<int>(n) - 1));
}

inline float tanh_value(float x) {
  x = limited(x, 8.05323601F);
  const float u = f32(x * x);
  const float p = horner(u, {1.43329499e-8F, 2.12993291e-5F, 0.00353707513F, 0.134158567F, 1.0F});
  const float q = horner(u, {8.17185764e-7F, 0.000335376681F, 0.0260344781F, 0.467491835F, 1.0F});
  return f32(f32(p * x) / q);
}

inline float erf_value(float x) {
  x = limited(x, 3.64717436F);
  const float u = f32(x * x);
  const float p = horner(u, {2.28262161e-6F, 0.00027597908F, 0.00303594884F, 0.0504971705F,
                             0.172391698F, 1.12837923F});
  const float q =
      horner(u, {4.0044757e-5F, 0.00100015639F, 0.01349271F, 0.106783926F, 0.486112833F, 1.0F});
  return f32(f32(p * x) / q);
}

inline float sigmoid_value(float x) {
  const float e = exp_value(-std::abs(x));
  return f32((x < 0.0F ? e : 1.0F) / f32(e + 1.0F));
}

inline float silu_value(float x) { return f32((std::max)(x, -88.0F) * sigmoid_value(x)); }

inline float gelu_value(float x) {
  const float half = f32((std::max)(x, -88.0F) * 0.5F);
  return fused(erf_value(x * 0.707106769F), half, half);
}

inline float gelu_tanh_value(float x) {
  const float half = f32((std::max)(x, -88.0F) * 0.5F);
  return fused(tanh_value(x * fused(f32(x * x), 0.0356774069F, 0.797884583F)), half, half);
}

}  // namespace qk::detail::reference
