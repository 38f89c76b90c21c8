// The primitives of portable.hpp in plain C++, for CPUs that have no vectors that xsimd can use
// exactly. A register is four values side by side, so that every kernel and packed layout stays as
// it is on the other paths.
//
// Few are forced inline, since each is many instructions and the kernels unroll their loops.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/exact_float.hpp"
#include "qk/core/sizes.hpp"

namespace qk::detail {
inline namespace QK_BUILD {
namespace portable {

template <class T>
struct Lanes {
  static constexpr size_t count = 16 / sizeof(T);
  T at[count];
};
using Ints = Lanes<std::uint32_t>;
using Floats = Lanes<float>;

inline constexpr size_t lanes = 4;
inline constexpr bool has_masks = false;
inline constexpr bool has_byte_products = false;
inline constexpr bool has_word_dots = false;
inline constexpr bool has_word_tables = false;

// Applies `step` to each pair of elements, read as T.
template <class T, class Step>
QK_INLINE Ints pairwise(Ints a, Ints b, Step step) {
  auto left = bits_as<Lanes<T>>(a);
  const auto right = bits_as<Lanes<T>>(b);
  for (size_t i = 0; i < left.count; ++i)
    left.at[i] = static_cast<T>(step(left.at[i], right.at[i]));
  return bits_as<Ints>(left);
}

QK_INLINE std::int32_t signed_lane(Ints v, size_t i) { return static_cast<std::int32_t>(v.at[i]); }

// Memory.

QK_INLINE Ints load(const void* from) {
  Ints v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
QK_INLINE void store(void* to, Ints v) { std::memcpy(to, &v, sizeof v); }
QK_INLINE Floats as_floats(Ints v) { return bits_as<Floats>(v); }
QK_INLINE Ints as_ints(Floats v) { return bits_as<Ints>(v); }
QK_INLINE Floats load_floats(const void* from) { return as_floats(load(from)); }
QK_INLINE void store(void* to, Floats v) { store(to, as_ints(v)); }
inline void store_rows(Byte* to, size_t /*stride*/, Ints v) { store(to, v); }
inline Ints load_rows(const Byte* from, size_t /*stride*/) { return load(from); }
inline Ints load_rows_at(const Byte* from, const std::uint32_t* places) {
  return load(from + places[0]);
}
template <class Scalar>
inline Ints load_low(const void* from) {
  Ints v{};
  std::memcpy(&v, from, sizeof(Scalar));
  return v;
}
inline Ints load_half_rows(const Byte* from, size_t /*stride*/) {
  return load_low<std::int64_t>(from);
}
inline void store_half_rows(Byte* to, size_t /*stride*/, Ints v) { std::memcpy(to, &v, 8); }

template <class To, class From>
QK_INLINE Ints load_widened(const void* from) {
  Lanes<To> wide;
  for (size_t i = 0; i < wide.count; ++i) wide.at[i] = To{static_cast<const From*>(from)[i]};
  return bits_as<Ints>(wide);
}
inline Ints load_u8_as16(const void* from) { return load_widened<std::int16_t, Byte>(from); }
inline Ints load_s8_as16(const void* from) { return load_widened<std::int16_t, std::int8_t>(from); }
inline Ints load_u8_as32(const void* from) { return load_widened<std::int32_t, Byte>(from); }
inline Ints load_s8_as32(const void* from) { return load_widened<std::int32_t, std::int8_t>(from); }

QK_INLINE Ints splat32(std::int32_t value) {
  const auto bits = static_cast<std::uint32_t>(value);
  return {{bits, bits, bits, bits}};
}
inline Ints splat16(std::int32_t v) {
  return splat32(static_cast<std::int32_t>(static_cast<std::uint16_t>(v) * 0x00010001U));
}
inline Ints splat8(Byte value) { return splat32(static_cast<std::int32_t>(value * 0x01010101U)); }
QK_INLINE Floats splat(float value) { return {{value, value, value, value}}; }
QK_INLINE Ints splat_from(const void* from) { return splat32(read_int32(from)); }
QK_INLINE Ints in_register(Ints v) { return v; }

// Integer arithmetic.

#define QK_PAIRWISE(name, Element, value)                                                \
  inline Ints name(Ints first, Ints second) {                                            \
    return pairwise<Element>(first, second, [](Element a, Element b) { return value; }); \
  }
QK_PAIRWISE(add32, std::uint32_t, (a + b))
QK_PAIRWISE(sub32, std::uint32_t, (a - b))
QK_PAIRWISE(mul32, std::uint32_t, (a * b))
QK_PAIRWISE(min32, std::int32_t, lesser(a, b))
QK_PAIRWISE(max32, std::int32_t, greater(a, b))
QK_PAIRWISE(bit_and, std::uint32_t, (a & b))
QK_PAIRWISE(bit_xor, std::uint32_t, (a ^ b))
QK_PAIRWISE(bit_or, std::uint32_t, (a | b))
QK_PAIRWISE(shift_left_by, std::uint32_t, (a << b))
QK_PAIRWISE(shift_right_by, std::int32_t, (a >> b))
QK_PAIRWISE(add16, std::int16_t, (a + b))
QK_PAIRWISE(sub16, std::int16_t, (a - b))
QK_PAIRWISE(mul16, std::int16_t, (a * b))
QK_PAIRWISE(mul16_high, std::int16_t, (a * b >> 16))
QK_PAIRWISE(add16_saturating, std::int16_t, clamped(a + b, -32768, 32767))
QK_PAIRWISE(min_u16, std::uint16_t, lesser(a, b))
QK_PAIRWISE(min_u8, Byte, lesser(a, b))
QK_PAIRWISE(max_u8, Byte, greater(a, b))
#undef QK_PAIRWISE

inline Ints shift_left32(Ints v, int bits) { return shift_left_by(v, splat32(bits)); }
inline Ints shift_right32(Ints v, int bits) { return shift_right_by(v, splat32(bits)); }
inline Ints shift_left16(Ints v, int bits) { return mul16(v, splat16(1 << bits)); }
inline Ints high_bytes(Ints v) { return bit_and(shift_right32(v, 8), splat16(0xFF)); }
inline bool any_negative32(Ints v) { return (v.at[0] | v.at[1] | v.at[2] | v.at[3]) >> 31U != 0; }
inline std::int32_t sum32(Ints v) {
  return static_cast<std::int32_t>(v.at[0] + v.at[1] + v.at[2] + v.at[3]);
}
inline Byte largest_u8(Ints v) {
  const auto bytes = bits_as<Lanes<Byte>>(v);
  Byte largest = 0;
  for (const Byte byte : bytes.at) largest = greater(largest, byte);
  return largest;
}

using PairSums = Ints;
QK_INLINE PairSums as_pair_sums(Ints totals) { return totals; }
QK_INLINE Ints total(PairSums sums) { return sums; }
QK_INLINE std::uint32_t dot_of_pairs(std::uint32_t a, std::uint32_t b) {
  const std::int32_t low = static_cast<std::int16_t>(a) * static_cast<std::int16_t>(b);
  const std::int32_t high =
      (static_cast<std::int32_t>(a) >> 16) * (static_cast<std::int32_t>(b) >> 16);
  return static_cast<std::uint32_t>(low) + static_cast<std::uint32_t>(high);
}
inline Ints add_dot16(Ints sum, Ints a, Ints b) {
  return {{sum.at[0] + dot_of_pairs(a.at[0], b.at[0]), sum.at[1] + dot_of_pairs(a.at[1], b.at[1]),
           sum.at[2] + dot_of_pairs(a.at[2], b.at[2]), sum.at[3] + dot_of_pairs(a.at[3], b.at[3])}};
}
inline Ints dot16(Ints a, Ints b) { return add_dot16({}, a, b); }
inline Ints add_dot16_at(Ints sum, Ints a, const void* b) { return add_dot16(sum, a, load(b)); }

// Moving elements.

inline Ints even_lanes(Ints a, Ints b) { return {{a.at[0], a.at[2], b.at[0], b.at[2]}}; }
inline Ints odd_lanes(Ints a, Ints b) { return {{a.at[1], a.at[3], b.at[1], b.at[3]}}; }
template <size_t distance>
inline Ints swap_lanes(Ints v) {
  return {{v.at[distance], v.at[1 ^ distance], v.at[2 ^ distance], v.at[3 ^ distance]}};
}

template <class T>
inline Ints zip(Ints a, Ints b, size_t half) {
  const auto first = bits_as<Lanes<T>>(a);
  const auto second = bits_as<Lanes<T>>(b);
  constexpr size_t pairs = Lanes<T>::count / 2;
  Lanes<T> zipped;
  for (size_t i = 0; i < pairs; ++i) {
    zipped.at[2 * i] = first.at[half * pairs + i];
    zipped.at[2 * i + 1] = second.at[half * pairs + i];
  }
  return bits_as<Ints>(zipped);
}
inline Ints zip_low8(Ints a, Ints b) { return zip<Byte>(a, b, 0); }
inline Ints zip_high8(Ints a, Ints b) { return zip<Byte>(a, b, 1); }
inline Ints zip_low16(Ints a, Ints b) { return zip<std::uint16_t>(a, b, 0); }
inline Ints zip_high16(Ints a, Ints b) { return zip<std::uint16_t>(a, b, 1); }
inline Ints zip_low32(Ints a, Ints b) { return {{a.at[0], b.at[0], a.at[1], b.at[1]}}; }
inline Ints zip_high32(Ints a, Ints b) { return {{a.at[2], b.at[2], a.at[3], b.at[3]}}; }
inline Ints lanes_twice(Ints v, size_t half) {
  return half == 0 ? zip_low32(v, v) : zip_high32(v, v);
}

inline Ints look_up(const Byte* table, Ints v) {
  auto bytes = bits_as<Lanes<Byte>>(v);
  for (Byte& byte : bytes.at) byte = table[byte];
  return bits_as<Ints>(bytes);
}
inline Ints shuffle8(Ints v, Ints order) {
  Byte choices[17] = {};
  store(choices, v);
  return look_up(choices, min_u8(order, splat8(16)));
}

struct Spreader {
  bool is_signed;
};
inline Spreader spreader(bool is_signed) { return {is_signed}; }
inline Ints spread(Ints bytes, size_t quarter, const Spreader& how) {
  return shift_left32(load_u8_as32(&bytes.at[quarter]), how.is_signed ? 24 : 0);
}

template <class To, class From>
inline Ints pack(Ints a, Ints b, From low, From high) {
  const auto first = bits_as<Lanes<From>>(a);
  const auto second = bits_as<Lanes<From>>(b);
  Lanes<To> narrow;
  for (size_t i = 0; i < first.count; ++i) {
    narrow.at[i] = static_cast<To>(clamped(first.at[i], low, high));
    narrow.at[first.count + i] = static_cast<To>(clamped(second.at[i], low, high));
  }
  return bits_as<Ints>(narrow);
}
inline Ints pack_s16(Ints a, Ints b) {
  return pack<std::int16_t, std::int32_t>(a, b, -32768, 32767);
}
inline Ints pack_u8(Ints a, Ints b) { return pack<Byte, std::int16_t>(a, b, 0, 255); }
inline Ints pack_high16(Ints a, Ints b) {
  return pack_s16(shift_right32(a, 16), shift_right32(b, 16));
}
inline Ints pack_high_u8(const Ints (&v)[4]) {
  return pack_u8(pack_high16(v[0], v[1]), pack_high16(v[2], v[3]));
}
QK_INLINE Ints unscramble(Ints v) { return v; }
QK_INLINE Ints scramble(Ints v) { return v; }
QK_INLINE Ints close_up_threes(Ints v) { return v; }

// Floats.

inline Floats to_floats(Ints v) {
  Floats result;
  for (size_t i = 0; i < lanes; ++i) result.at[i] = static_cast<float>(signed_lane(v, i));
  return result;
}
inline Floats add(Floats a, Floats b) {
  for (size_t i = 0; i < lanes; ++i) a.at[i] = exact_add(a.at[i], b.at[i]);
  return a;
}
inline Floats sub(Floats a, Floats b) {
  for (size_t i = 0; i < lanes; ++i) a.at[i] = opaque(opaque(a.at[i]) - opaque(b.at[i]));
  return a;
}
inline Floats mul(Floats a, Floats b) {
  for (size_t i = 0; i < lanes; ++i) a.at[i] = exact_multiply(a.at[i], b.at[i]);
  return a;
}
inline Floats div(Floats a, Floats b) {
  for (size_t i = 0; i < lanes; ++i) a.at[i] = exact_divide(a.at[i], b.at[i]);
  return a;
}

// It chooses among bits, because -ffast-math would take this for a minimum, and ignore NaN.
inline Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
  Ints chosen = as_ints(otherwise);
  for (size_t i = 0; i < lanes; ++i) {
    if (!is_nan(a.at[i]) && !is_nan(b.at[i]) && a.at[i] < b.at[i])
      chosen.at[i] = bits_of(then.at[i]);
  }
  return as_floats(chosen);
}
inline Floats clamp(Floats v, Floats low, Floats high) {
  return if_less(high, v, high, if_less(v, low, low, v));
}
inline Floats min_or_second(Floats a, Floats b) { return if_less(a, b, a, b); }
inline Floats max_or_second(Floats a, Floats b) { return if_less(b, a, a, b); }
inline Floats same_nan(Floats v) {
  Ints bits;
  for (size_t i = 0; i < lanes; ++i) bits.at[i] = is_nan(v.at[i]) ? ~0U : bits_of(v.at[i]);
  return as_floats(bits);
}

// Even where the CPU has one, the larger tiles that this asks for would not fit its registers.
inline constexpr bool has_true_fma = false;
inline Floats add_product(Floats sum, Floats a, Floats b) {
  for (size_t i = 0; i < lanes; ++i) {
#if defined(__FP_FAST_FMAF) && !defined(__clang__)  // Clang's -ffast-math may split it.
    sum.at[i] = opaque(__builtin_fmaf(opaque(a.at[i]), opaque(b.at[i]), opaque(sum.at[i])));
#else
    sum.at[i] = exact_fma(a.at[i], b.at[i], sum.at[i]);
#endif
  }
  return sum;
}
inline Floats fma(Floats a, Floats b, Floats c) { return add_product(c, a, b); }

inline Ints round_to_ints(Floats v) {
  Lanes<std::int32_t> result;
  for (size_t i = 0; i < lanes; ++i)
    result.at[i] = is_nan(v.at[i]) ? INT32_MIN : round_to_even(v.at[i]);
  return bits_as<Ints>(result);
}
inline Ints round_small_to_ints(Floats v) { return round_to_ints(v); }
// Unused lanes may hold anything, and C++ does not define a conversion beyond int32.
inline Ints to_near_ints(Floats v) {
  Lanes<std::int32_t> result;
  for (size_t i = 0; i < lanes; ++i) {
    const bool fits = magnitude_bits(v.at[i]) < bits_as<std::uint32_t>(0x1p31F);
    result.at[i] = fits ? static_cast<std::int32_t>(v.at[i]) : INT32_MIN;
  }
  return bits_as<Ints>(result);
}

}  // namespace portable
}  // namespace QK_BUILD
}  // namespace qk::detail
