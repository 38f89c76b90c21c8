// Activations by table.
#pragma once

#include <cstdint>

#include "qk/qlookup.hpp"
#include "qk/reference/arithmetic.hpp"
#include "qk/reference/elements.hpp"

namespace qk::detail::reference {

template <class Function>
LookupTable lookup_table(Type x_type, Type y_type, const UnaryParams& params, Function function) {
  LookupTable table{x_type, y_type, {}, params.y};
  const CodeRange inputs = codes_of(x_type);
  const CodeRange range = allowed_codes(y_type, params.y, params.activation, params.rounding);
  for (std::int32_t code = inputs.lowest; code <= inputs.highest; ++code) {
    const double real = function(static_cast<double>(dequantize_value(code, params.x)));
    table.bytes[static_cast<std::uint8_t>(code)] = static_cast<std::uint8_t>(
        quantize_value(static_cast<float>(real), params.y, range, params.rounding));
  }
  return table;
}

inline void qlookup(const ConstTensor& x, const LookupTable& table, const Tensor& y) {
  visit_indices(y.shape, [&](const Index& index) {
    const auto byte = read_as<std::uint8_t>(x.data.address, offset_in(x, index));
    write_as(y.data.address, offset_in(y, index), table.bytes[byte]);
  });
}

}  // namespace qk::detail::reference
