/// @file
/// A function of one 8-bit code, tabulated.
#pragma once

#include <cstdint>

#include "qk/core/quantization.hpp"
#include "qk/core/views.hpp"

namespace qk {

/// What `lookup_table` makes, for `qlookup` or an output stage.
struct LookupTable {
  Type x_type = Type::uint8;
  Type y_type = Type::uint8;
  std::uint8_t bytes[256] = {};  ///< y's byte for each of x's bytes.
  Quantization y{};              ///< Read only by a residual add that follows the table.
};

}  // namespace qk
