// The one order in which floats along a row are added.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "qk/reference/arithmetic.hpp"

namespace qk::detail::reference {

// As f32, for double.
inline double rounded_double(double value) {
  const volatile double rounded = value;
  return rounded;
}

inline double row_sum(const std::vector<float>& terms) {
  double total = 0.0;
  for (std::size_t first = 0; first < terms.size(); first += 1024) {
    std::array<float, 32> partial{};
    for (std::size_t i = first; i < (std::min)(first + 1024, terms.size()); ++i)
      partial[i % 32] = f32(partial[i % 32] + terms[i]);
    for (std::size_t half = 16; half != 0; half /= 2) {
      for (std::size_t i = 0; i < half; ++i) partial[i] = f32(partial[i] + partial[i + half]);
    }
    total += partial[0];
  }
  return total;
}

}  // namespace qk::detail::reference
