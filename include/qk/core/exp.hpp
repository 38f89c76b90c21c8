// An exponential whose bits do not depend on the C library.
#pragma once

#include "qk/core/exact_float.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// e^-x for x >= 0, to about 12 digits: a Taylor series at x / 256, squared eight times.
inline double exp_negative(double x) {
  if (x > 64.0) return 0.0;
  const double reduced = exact_multiply(x, -1.0 / 256);
  double value = 1.0;
  for (int term = 14; term > 0; --term) {
    value = exact_add(1.0, exact_divide(exact_multiply(value, reduced), static_cast<double>(term)));
  }
  for (int i = 0; i < 8; ++i) value = exact_multiply(value, value);
  return value;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
