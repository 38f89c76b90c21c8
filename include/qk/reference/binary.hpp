// Add, subtract and multiply.
#pragma once

#include <cmath>
#include <cstdint>
#include <utility>

#include "qk/qadd.hpp"
#include "qk/reference/arithmetic.hpp"
#include "qk/reference/elements.hpp"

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
  const float c = f32(static_cast<float>(y.zero_point) - std::fma(ra, za, f32(rb * zb)));
  const float partial = std::fma(static_cast<float>(b.code), rb, c);
  return round_to_code(std::fma(static_cast<float>(a.code), ra, partial), 0, range);
}

inline void qadd(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                 const BinaryParams& params) {
  const CodeRange range = allowed_codes(y.data.type, params.y, params.activation);
  const bool swapped = count_of(a.shape) == 1 && count_of(b.shape) > 1;
  visit_indices(y.shape, [&](const Index& index) {
    Addend first{read_code(a.data, offset_in(a, index)), params.a};
    Addend second{read_code(b.data, offset_in(b, index)), params.b};
    if (swapped) std::swap(first, second);
    write_code(y.data, offset_in(y, index), add_codes(first, second, params.y, range));
  });
}

inline void qsub(const ConstTensor& a, const ConstTensor& b, const Tensor& y, BinaryParams params) {
  params.b.scale = -params.b.scale;
  reference::qadd(a, b, y, params);
}

inline void qmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                 const BinaryParams& params) {
  const CodeRange range = allowed_codes(y.data.type, params.y, params.activation);
  const float multiplier = limited(f32(params.a.scale * params.b.scale) / params.y.scale);
  visit_indices(y.shape, [&](const Index& index) {
    const std::int32_t product = (read_code(a.data, offset_in(a, index)) - params.a.zero_point) *
                                 (read_code(b.data, offset_in(b, index)) - params.b.zero_point);
    const float value =
        f32(static_cast<float>(product) * multiplier) + static_cast<float>(params.y.zero_point);
    write_code(y.data, offset_in(y, index), round_to_code(value, 0, range));
  });
}

}  // namespace qk::detail::reference
