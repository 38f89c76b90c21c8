// Powers, cosines and sines in double, whose bits do not depend on the C library. Each is a plain
// series, good to about 15 digits.
#pragma once

#include <cstdint>

#include "qk/core/exact_float.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline constexpr double log_of_two = 0.6931471805599453;

// For magnitudes below 2^51.
QK_INLINE double nearest_whole(double value) {
  return exact_add(exact_add(value, 0x1.8p52), -0x1.8p52);
}

// Of a positive, normal value m 2^e. The series is that of 2 atanh((m - 1) / (m + 1)).
inline double binary_logarithm(double value) {
  const auto bits = bits_as<std::uint64_t>(value);
  const auto mantissa = bits_as<double>((bits << 12U >> 12U) | (std::uint64_t{1023} << 52U));
  const double ratio = exact_divide(exact_add(mantissa, -1.0), exact_add(mantissa, 1.0));
  const double square = exact_multiply(ratio, ratio);
  double sum = 0.0;
  for (int odd = 35; odd > 0; odd -= 2)
    sum = exact_add(exact_multiply(sum, square), exact_divide(2.0, static_cast<double>(odd)));
  return exact_add(static_cast<double>(static_cast<int>(bits >> 52U) - 1023),
                   exact_divide(exact_multiply(sum, ratio), log_of_two));
}

// For exponents within +-1000.
inline double power_of_two(double exponent) {
  const double whole = nearest_whole(exponent);
  const double rest = exact_multiply(exact_add(exponent, -whole), log_of_two);
  double sum = 1.0;
  for (int term = 14; term > 0; --term)
    sum = exact_add(1.0, exact_divide(exact_multiply(sum, rest), static_cast<double>(term)));
  const auto biased = static_cast<std::uint64_t>(static_cast<std::int64_t>(whole) + 1023);
  return exact_multiply(sum, bits_as<double>(biased << 52U));
}

struct UnitPoint {
  double cosine;
  double sine;
};

// For an angle in radians, of a magnitude below 2^50.
inline UnitPoint point_at(double angle) {
  constexpr double quarter_turn = 1.5707963267948966;
  // 1 / (n (n - 1)), for n from 15 down to 2.
  constexpr double steps[] = {1.0 / 210, 1.0 / 182, 1.0 / 156, 1.0 / 132, 1.0 / 110,
                              1.0 / 90,  1.0 / 72,  1.0 / 56,  1.0 / 42,  1.0 / 30,
                              1.0 / 20,  1.0 / 12,  1.0 / 6,   1.0 / 2};
  const double quarters = exact_divide(angle, quarter_turn);
  const double whole = nearest_whole(quarters);
  const double rest = exact_multiply(exact_add(quarters, -whole), quarter_turn);
  const double square = exact_multiply(rest, -rest);
  UnitPoint point{1.0, 1.0};
  for (size_t i = 0; i < 14; i += 2) {
    point.sine = exact_add(1.0, exact_multiply(point.sine, exact_multiply(square, steps[i])));
    point.cosine =
        exact_add(1.0, exact_multiply(point.cosine, exact_multiply(square, steps[i + 1])));
  }
  point.sine = exact_multiply(point.sine, rest);
  for (auto turns = static_cast<std::uint64_t>(static_cast<std::int64_t>(whole)) % 4; turns != 0;
       --turns)
    point = {exact_multiply(point.sine, -1.0), point.cosine};
  return point;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
