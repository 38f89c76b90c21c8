// The sum of two arrays of codes.
#pragma once

#include "qk/core/exact_float.hpp"
#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// y = even(fma(a, a_ratio, fma(b, b_ratio, constant))), on codes as their types have them.
struct AddFactors {
  float a_ratio;
  float b_ratio;
  float constant;
  bool exact_in_double;  // So an instruction set without FMA can use doubles.
  bool moderate;         // No result can leave int32, and no ratio is near underflow.
  OutputCodes codes;
};

struct AddOperands {
  const Byte* a;
  const Byte* b;
  bool a_signed;
  bool b_signed;
};

struct AddKernels {
  void (*add)(const AddFactors&, const AddOperands&, Byte* y, size_t count);
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// The value of the lowest set bit, of which the float is a multiple.
inline double granule_of(float value) {
  const std::uint32_t bits = magnitude_bits(value);
  if (bits == 0) return FLT_MAX;
  const std::uint32_t without = (bits & 0x7FFFFFU) == 0 ? 0 : bits & (bits - 1);
  return exact_add<double>(bits_as<float>(bits), -bits_as<float>(without));
}

inline AddFactors add_factors(Quantization a, Quantization b, bool negate_a, bool negate_b,
                              Type type, Quantization y, Activation activation) {
  constexpr float largest_ratio = 0x1p60F;  // Keeps every step finite.
  const float a_size = limit_magnitude(exact_divide(a.scale, y.scale), largest_ratio);
  const float b_size = limit_magnitude(exact_divide(b.scale, y.scale), largest_ratio);
  AddFactors factors{};
  factors.a_ratio = negate_a ? -a_size : a_size;
  factors.b_ratio = negate_b ? -b_size : b_size;
  const float b_zero = exact_multiply(factors.b_ratio, static_cast<float>(b.zero_point));
  const float zeros = exact_fma(factors.a_ratio, static_cast<float>(a.zero_point), b_zero);
  factors.constant = exact_add(static_cast<float>(y.zero_point), -zeros);

  const double bound = 512.0 * (static_cast<double>(a_size) + b_size) + 256.0;
  const double granule =
      lesser(lesser(granule_of(a_size), granule_of(b_size)), granule_of(factors.constant));
  factors.exact_in_double = bound < 0x1p52 * granule;
  factors.moderate = bound < 0x1p30 && lesser(a_size, b_size) > 0x1p-100F;
  factors.codes = output_codes(type, y, activation);
  factors.codes.zero = factors.codes.flip;  // The constant holds the zero point.
  return factors;
}

QK_NOINLINE void add_one_by_one(const AddFactors& factors, const AddOperands& in, Byte* y,
                                size_t count) {
  const auto code = [](Byte byte, bool is_signed) {
    return static_cast<float>(is_signed ? (byte ^ 0x80) - 128 : byte);
  };
  for (size_t i = 0; i < count; ++i) {
    const float b = exact_fma(code(in.b[i], in.b_signed), factors.b_ratio, factors.constant);
    const float sum = exact_fma(code(in.a[i], in.a_signed), factors.a_ratio, b);
    y[i] = encode(round_to_even(sum), factors.codes);
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail

#define QK_KERNEL_FILE "qk/elementwise/add_kernels.inl"
#define QK_KERNEL_SETS QK_FULL_SETS
#define QK_KERNEL_TYPE AddKernels
#define QK_KERNEL_TABLE add_kernels
#define QK_KERNEL_FINDER add_kernels_for
#include "qk/simd/each_isa.inl"
