// Softmax on floats.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "qk/masked_softmax.hpp"
#include "qk/reference/elements.hpp"
#include "qk/reference/float_math.hpp"
#include "qk/reference/row_sum.hpp"

namespace qk::detail::reference {

inline bool is_visible(const Dims& shape, const Index& index, const MaskedSoftmaxParams& params) {
  const std::size_t last = index.rank - 1;
  const std::size_t key = index.at[last];
  if (params.causal && key + shape[last - 1] > index.at[last - 1] + shape[last]) return false;
  if (params.key_counts.data.address == nullptr) return true;
  const std::size_t offset = offset_in(params.key_counts, index_of_row(index));
  return key < static_cast<std::size_t>(read_code(params.key_counts.data, offset));
}

inline void masked_softmax(const ConstTensor& x, const Tensor& y,
                           const MaskedSoftmaxParams& params = {}) {
  const std::size_t last = x.shape.size() - 1;
  visit_indices(x.shape, [&](Index index) {
    std::size_t& i = index.at[last];
    if (i != 0) return;
    std::vector<float> terms;
    float largest = -largest_float;
    for (; i < x.shape[last] && is_visible(x.shape, index, params); ++i) {
      float logit = f32(read_as<float>(x.data.address, offset_in(x, index)) * params.scale);
      if (params.mask.data.address != nullptr)
        logit =
            f32(logit + read_as<float>(params.mask.data.address, offset_in(params.mask, index)));
      terms.push_back(logit);
      largest = (std::max)(largest, logit);
    }
    for (float& term : terms)
      term = f32(term - largest) < -64.0F ? 0.0F : exp_value(f32(term - largest));
    const double sum = row_sum(terms);
    const float factor = sum == 0.0 ? 0.0F : static_cast<float>(1.0 / sum);
    for (i = 0; i < x.shape[last]; ++i)
      write_as(y.data.address, offset_in(y, index),
               i < terms.size() ? same_nan(terms[i] * factor) : 0.0F);
  });
}

}  // namespace qk::detail::reference
