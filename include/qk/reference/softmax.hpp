// Softmax. Its exponentials are integers, so that their sum does not depend on the order.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qk/core/exp.hpp"
#include "qk/qsoftmax.hpp"
#include "qk/reference/arithmetic.hpp"
#include "qk/reference/elements.hpp"

namespace qk::detail::reference {

// Entry d is 2^23 * exp(-scale * d), for a code that is d below the largest.
inline std::array<std::int32_t, 256> softmax_terms(float scale) {
  const double ratio = exp_negative(static_cast<double>(scale));
  std::array<std::int32_t, 256> terms{};
  volatile double power = 0x1p23;
  for (std::int32_t& term : terms) {
    term = static_cast<std::int32_t>(std::floor(power + 0.5));
    power = power * ratio;
    if (power < 0.25) break;
  }
  return terms;
}

inline void qsoftmax(const ConstTensor& x, const Tensor& y, const SoftmaxParams& params) {
  const std::array<std::int32_t, 256> terms = softmax_terms(params.x.scale);
  const std::size_t axis = axis_from_front(params.axis, x.shape.size());
  std::vector<std::int32_t> line(x.shape[axis]);
  visit_indices(x.shape, [&](Index index) {
    std::size_t& i = index.at[axis];
    if (i != 0) return;
    for (i = 0; i < line.size(); ++i) line[i] = read_code(x.data, offset_in(x, index));
    const std::int32_t largest = *std::max_element(line.begin(), line.end());
    std::int64_t sum = 0;
    for (std::int32_t& value : line) {
      value = terms[static_cast<std::uint8_t>(largest - value)];
      sum += value;
    }
    const float multiplier = limited(1.0F / f32(static_cast<float>(sum) * params.y.scale));
    for (i = 0; i < line.size(); ++i) {
      write_code(y.data, offset_in(y, index),
                 round_to_code(static_cast<float>(line[i]) * multiplier, params.y.zero_point,
                               codes_of(y.data.type)));
    }
  });
}

}  // namespace qk::detail::reference
