// The primitives of wide_multiply.hpp for NEON.
#pragma once

#include "qk/simd/neon.hpp"

namespace qk::detail {
inline namespace QK_BUILD {
namespace neon {

struct Longs {
  int64x2_t first;
  int64x2_t second;
};

QK_INLINE Longs longs_of(Ints low, Ints high) {
  return {vreinterpretq_s64_s32(vzip1q_s32(low, high)),
          vreinterpretq_s64_s32(vzip2q_s32(low, high))};
}

QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c) {
  return vuzp2q_s32(vreinterpretq_s32_s64(vmlal_s32(c.first, vget_low_s32(a), vget_low_s32(b))),
                    vreinterpretq_s32_s64(vmlal_high_s32(c.second, a, b)));
}

using WideFactors = Ints;
QK_INLINE WideFactors wide_factors(Ints b) { return b; }
QK_INLINE Ints multiply_high(Ints a, WideFactors b) {
  return multiply_high(a, b, longs_of(splat32(0), splat32(0)));
}

QK_INLINE Ints multiply_high(Ints a, Ints b, const Longs& c, const Longs& negative_c) {
  return vbslq_s32(vcltzq_s32(a), multiply_high(a, b, negative_c), multiply_high(a, b, c));
}

QK_INLINE Ints shift_right_by(Ints v, Ints bits) { return vshlq_s32(v, vnegq_s32(bits)); }

// The conversion and the narrowing both saturate.
QK_INLINE int32x2_t multiply_truncated(int32x2_t a, int64x2_t b) {
  return vqmovn_s64(
      vcvtq_s64_f64(vmulq_f64(vcvtq_f64_s64(vmovl_s32(a)), vreinterpretq_f64_s64(b))));
}

QK_INLINE Ints multiply_truncated(Ints a, const Longs& b) {
  const Ints products = vcombine_s32(multiply_truncated(vget_low_s32(a), b.first),
                                     multiply_truncated(vget_high_s32(a), b.second));
  return vminq_s32(vmaxq_s32(products, splat32(-(1 << 30))), splat32(1 << 30));
}

}  // namespace neon
}  // namespace QK_BUILD
}  // namespace qk::detail
