// A user's own xsimd code, which must not land in one of qk's target regions or meet its names.
#pragma once

#include <xsimd/xsimd.hpp>

inline float sum_of_squares(const float* values) {
  const auto batch = xsimd::batch<float>::load_unaligned(values);
  return xsimd::reduce_add(batch * batch);
}
