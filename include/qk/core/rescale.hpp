// The arithmetic that turns a fixed-point multiplier and a rounding into a kernel's constants.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "qk/core/checks.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Every fixed-point rounding of x times a multiplier is
//
//   (clamp(x, limit) * lift * multiplier + addend) >> 32 >> right
//
// with one 64-bit addend for negative x and one for the rest. Two roundings in a row are no
// exception: floor(floor(u / a + b) / c + d) = floor((u + a * b + a * c * d) / (a * c)).
struct Rescale {
  enum Field : size_t {
    multiplier,
    right,
    addend_low,
    addend_high,
    negative_addend_low,
    negative_addend_high,
    lift,   // A power of two, and 1 for multipliers below a half. It has the scale's sign.
    limit,  // Keeps x * lift inside int32. What it changes saturates anyway.
    fields
  };
  std::int32_t of[fields];
};

// What any of some Rescales need.
struct RescaleNeeds {
  bool lift;
  bool sign;
  bool doubles;   // Only the lift and the addend are used. That holds twice the multiplier, as a
                  // double.
  bool all_bits;  // Of the product: x may reach 2^29, or an addend is no int32 times 2^30.
};

// Field f of channel c is at data[f * stride + c].
struct RescalePlanes {
  const std::int32_t* data;
  size_t stride;
};

inline constexpr std::int64_t largest_in_quarters = (1 << 29) - 1;

// Up to here, a Rescale of the difference of two codes is exact, and two of them add up in int32.
inline constexpr std::int32_t largest_exact_shift = 21;

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

QK_INLINE bool is_tflite(Rounding rounding) {
  return rounding == Rounding::tflite || rounding == Rounding::tflite_single;
}

// Whether the high half of 4 * x * multiplier has all that the rounding looks at.
QK_INLINE bool takes_quarters(RescaleNeeds needs) {
  return !needs.lift && !needs.doubles && !needs.all_bits;
}

QK_INLINE double wide_ratio(double a, double b) { return exact_divide(a, b); }

// a * |b| / y. TFLite keeps the product exact, and TVM rounds it to float32.
QK_INLINE double ratio_of_product(float a, float b, float y, Rounding rounding) {
  b = bits_as<float>(magnitude_bits(b));
  return wide_ratio(
      is_tflite(rounding) ? exact_multiply<double>(a, b) : limit_magnitude(exact_multiply(a, b)),
      y);
}

inline FixedPoint fixed_point_of(double value) {
  const auto bits = bits_as<std::uint64_t>(opaque(value));
  const auto halves = static_cast<std::uint32_t>(bits >> 21U) | 0x80000000U;
  const std::uint32_t rounded = halves / 2 + halves % 2;
  const std::uint32_t carry = rounded >> 31U;
  const auto shift = static_cast<std::int32_t>((bits >> 52U & 0x7FFU) + carry) - 1022;
  if (shift < -31) return {0, 0};
  return {static_cast<std::int32_t>(rounded >> carry), shift};
}

QK_INLINE bool is_one(FixedPoint fixed) { return fixed.multiplier == 1 << 30 && fixed.shift == 1; }

// Huge values are limited, and tiny ones are zero.
inline double value_of(FixedPoint fixed) {
  if (fixed.shift < -31) return 0.0;
  const int exponent = lesser(fixed.shift, 64) - 31 + 1023;
  return fixed.multiplier * bits_as<double>(static_cast<std::uint64_t>(exponent) << 52U);
}

QK_INLINE void set_addend(Rescale& rescale, Rescale::Field low, std::uint64_t addend) {
  rescale.of[low] = bits_as<std::int32_t>(static_cast<std::uint32_t>(addend));
  rescale.of[low + 1] = bits_as<std::int32_t>(static_cast<std::uint32_t>(addend >> 32U));
}

QK_NOINLINE Rescale rescale_by(FixedPoint fixed, Rounding rounding, RescaleNeeds& needs) {
  if (fixed.multiplier == 0 || fixed.shift < -31) return {};
  const std::int32_t left = clamped(fixed.shift, -1, 29) + 1;
  const std::int32_t right = greater(-fixed.shift - 1, 0);
  const bool twice = rounding == Rounding::tflite && fixed.shift < 0;
  const std::uint64_t addend = (std::uint64_t{1} << (31 + right)) + (twice ? 1U << 30U : 0);
  // One unit less, in the rounding that sends ties away from zero.
  const std::uint32_t less = twice ? 1U << 31U : rounding == Rounding::tvm_nearest ? 1 : 0;
  Rescale rescale{{fixed.multiplier, right, 0, 0, 0, 0, 1 << left, INT32_MAX >> left}};
  set_addend(rescale, Rescale::addend_low, addend);
  set_addend(rescale, Rescale::negative_addend_low, addend - less);
  needs.lift = needs.lift || left != 0;
  needs.sign = needs.sign || less != 0;
  needs.all_bits = needs.all_bits || less == 1 || right > 28;
  return rescale;
}

// For results that saturate to codes, where tvm_nearest can do without its sign. A tie is an odd
// multiple of half the multiplier's odd part, so with more than 9 significant bits, none lies among
// the codes. Otherwise one unit more moves the ties away from zero, and the results that matter by
// at most 2^-22. That changes no others if they are further apart.
inline Rescale rescale_to_codes(FixedPoint fixed, Rounding rounding, RescaleNeeds& needs) {
  const auto ends_in_zeros = [&](std::int32_t bits) {
    return bits <= 30 && (fixed.multiplier & ((1 << bits) - 1)) == 0;
  };
  if (rounding != Rounding::tvm_nearest || fixed.multiplier == 0)
    return rescale_by(fixed, rounding, needs);
  if (!ends_in_zeros(22)) return rescale_by(fixed, Rounding::tvm_upward, needs);
  return ends_in_zeros(10 - clamped(fixed.shift, -31, 0))
             ? rescale_by({fixed.multiplier + 1, fixed.shift}, Rounding::tvm_upward, needs)
             : rescale_by(fixed, rounding, needs);
}

// The product as a double, with ties away from zero.
QK_INLINE Rescale rescale_in_double(double multiplier, RescaleNeeds& needs) {
  Rescale rescale{{0, 0, 0, 0, 0, 0, 1, INT32_MAX}};
  set_addend(rescale, Rescale::addend_low, bits_as<std::uint64_t>(exact_multiply(multiplier, 2.0)));
  needs.doubles = true;
  return rescale;
}

// Kernels multiply integers faster than doubles. So this looks for a fixed-point multiplier that,
// with ties upward, gives the results of rescale_in_double up to `steps` in magnitude. Both grow
// with the sum, so it is enough that they reach each step at the same one.
inline bool find_equal_fixed_point(double ratio, std::int32_t steps, FixedPoint& found) {
  found = fixed_point_of(ratio);
  if (bits_as<std::uint64_t>(ratio) == 0) return true;
  if (found.shift >= 0 || found.shift < -21) return false;
  const double inverse = exact_divide(1.0, ratio);
  std::int64_t lowest = greater(found.multiplier - 1, 1 << 30);
  std::int64_t highest = lesser<std::int64_t>(std::int64_t{found.multiplier} + 1, INT32_MAX);
  for (std::int32_t step = 0; step < steps && lowest <= highest; ++step) {
    const double tie = step + 0.5;
    const double sum = tie * inverse;
    auto first = static_cast<std::int64_t>(sum);
    // The candidates are within 2^-29 of the ratio, so only ties near a whole sum tell them apart.
    const double above = sum - static_cast<double>(first);
    if (lesser(above, 1.0 - above) > sum * 0x1p-28) continue;
    while (exact_multiply(static_cast<double>(first), ratio) < tie) ++first;
    // No product may be the tie itself, which would go the wrong way for one of the signs.
    const std::int64_t tie_product = std::int64_t{2 * step + 1} << (30 - found.shift);
    while (lowest <= highest && lowest * first <= tie_product) ++lowest;
    while (lowest <= highest && highest * (first - 1) >= tie_product) --highest;
  }
  found.multiplier = static_cast<std::int32_t>(highest);
  return lowest <= highest;
}

// The conventions have no negative multiplier, so a negative weight scale negates the sum instead.
QK_INLINE Rescale with_sign_of(float scale, Rescale rescale, RescaleNeeds& needs) {
  if (!is_negative(scale)) return rescale;
  rescale.of[Rescale::lift] = -rescale.of[Rescale::lift];
  needs.lift = true;
  return rescale;
}

QK_INLINE void put_rescale(const Rescale& rescale, std::int32_t* first, size_t stride) {
  for (size_t field = 0; field < Rescale::fields; ++field)
    first[field * stride] = rescale.of[field];
}

QK_INLINE FixedPoint of_channel(const ChannelFixedPoint& given, size_t channel) {
  return {given.multiplier[channel], given.shift[channel]};
}

QK_INLINE bool is_per_tensor(const ChannelFixedPoint* given) {
  return given == nullptr || (given->multiplier.size() == 1 && given->shift.size() == 1);
}

inline Fault check_fixed_point(const char* name, FixedPoint given, Rounding rounding) {
  if (rounding == Rounding::ort) return invalid(name, "ort rounding has no fixed-point multiplier");
  if (given.multiplier == 0 || given.multiplier >= 1 << 30) return {};
  return invalid(name, "a Q31 multiplier must be 0, or from 2^30 to 2^31 - 1, and one is %",
                 given.multiplier);
}

inline Fault check_multipliers(const ChannelFixedPoint* given, size_t channels, Rounding rounding,
                               Type y) {
  if (given == nullptr) return {};
  if (!is_8_bit(y)) return invalid("multipliers", "apply to 8-bit output only");
  for (const size_t count : {given->multiplier.size(), given->shift.size()}) {
    if (count != 1 && count != channels) {
      return invalid("multipliers",
                     "has % multipliers or shifts, and needs 1, or % for the channels", count,
                     channels);
    }
  }
  for (size_t i = 0; i < given->multiplier.size(); ++i) {
    QK_TRY(check_fixed_point("multipliers", {given->multiplier[i], 0}, rounding));
  }
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
