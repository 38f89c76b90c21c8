// What all normalizations share: their checks, and the steps from sums to constants.
#pragma once

#include "qk/norm/norm_kernels.hpp"
#include "qk/norm/params.hpp"
#include "qk/norm/row_codes.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline Fault check_real_type(const char* name, Type type, Quantization quantization) {
  if (type == Type::float32) return {};
  if (!is_8_bit(type)) return invalid(name, "type must be float32, int8 or uint8");
  return check_quantization(name, quantization, type);
}

// Gives the array's view, for the checks of overlaps.
inline Fault resolve_norm_factors(const char* name, const PerChannel<float>& values,
                                  size_t channels, Strided& view) {
  if (values.size() != 1 && values.size() != channels)
    return invalid(name, "has % values, and needs 1 or %", values.size(), channels);
  const size_t length = values.size();
  const size_t stride = 1;
  return measure(name, values.data(), 1, &length, &stride, view);
}

inline Fault check_epsilon(float epsilon) {
  return is_finite(epsilon) && !is_negative(epsilon)
             ? Fault{}
             : invalid("epsilon", "must be finite, and not negative");
}

// For sums of `count` values.
class Averager {
 public:
  Averager(size_t count, float epsilon)
      : share_(exact_divide(1.0, static_cast<double>(greater<size_t>(count, 1)))),
        epsilon_(epsilon) {}

  [[nodiscard]] QK_INLINE float mean(double sum) const {
    return static_cast<float>(exact_multiply(sum, share_));
  }
  [[nodiscard]] QK_INLINE float inverse_deviation(double squares) const {
    return static_cast<float>(inverse_root(exact_add(exact_multiply(squares, share_), epsilon_)));
  }

 private:
  double share_;
  double epsilon_;
};

QK_INLINE RealRows real_rows(const FloatRows& rows, Type type, Quantization quantization) {
  return {rows.data, rows.stride, type, quantization};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
