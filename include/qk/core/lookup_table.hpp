// A function of one 8-bit code, tabulated. qlookup.hpp makes and applies these.
#pragma once

#include <cstdint>

#include "qk/core/quantization.hpp"
#include "qk/core/views.hpp"

namespace qk {

struct LookupTable {
  Type x_type = Type::uint8;
  Type y_type = Type::uint8;
  std::uint8_t bytes[256] = {};  // y's byte for each of x's bytes.
  Quantization y{};              // Read only by a residual add that follows the table.
};

}  // namespace qk
