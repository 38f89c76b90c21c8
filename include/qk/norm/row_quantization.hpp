/// @file
/// The request for codes with a scale for each row.
#pragma once

#include <cstddef>
#include <cstdint>

namespace qk {

/// How `quantize_rows` or a norm gives each row its own scale.
struct RowQuantization {
  float* scales = nullptr;              ///< Receives one for each row.
  std::int32_t* zero_points = nullptr;  ///< Likewise. It may be null if `symmetric`.
  /// The scale is the row's largest magnitude over 127, and the zero point 0, or 128 for uint8.
  bool symmetric = false;
  /// First multiplies each block of this many columns by a Hadamard matrix, which spreads outliers.
  /// 0 for none, or a power of two from 16 to 1024 that divides the row. Weights need the same.
  std::size_t rotation = 0;
};

}  // namespace qk
