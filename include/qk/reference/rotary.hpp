// Rotary position embeddings.
#pragma once

#include <cstddef>
#include <vector>

#include "qk/reference/elements.hpp"
#include "qk/reference/float_math.hpp"
#include "qk/rotary.hpp"

namespace qk::detail::reference {

inline void rotary_embedding(const ConstTensor& x, const Tensor& y, const RotaryParams& params) {
  const std::size_t last = x.shape.size() - 1;
  const std::size_t pairs = params.cosines.columns;
  const bool halves = params.pairing == RotaryPairing::halves;
  std::vector<float> head(x.shape[last]);
  visit_indices(x.shape, [&](Index index) {
    std::size_t& i = index.at[last];
    if (i != 0) return;
    const std::size_t position =
        params.positions.data.address != nullptr
            ? static_cast<std::size_t>(read_code(params.positions.data,
                                                 offset_in(params.positions, index_of_row(index))))
            : params.first_position + channel_of(index, params.token_axis);
    for (i = 0; i < head.size(); ++i) head[i] = read_as<float>(x.data.address, offset_in(x, index));
    for (std::size_t pair = 0; pair < pairs; ++pair) {
      const auto entry = [&](const ConstMatrix& table) {
        return read_as<float>(table.data.address, offset_in(table, position, pair));
      };
      float& a = head[halves ? pair : 2 * pair];
      float& b = head[halves ? pairs + pair : 2 * pair + 1];
      const float turned = f32(a * entry(params.cosines)) - f32(b * entry(params.sines));
      b = same_nan(f32(b * entry(params.cosines)) + f32(a * entry(params.sines)));
      a = same_nan(turned);
    }
    for (i = 0; i < head.size(); ++i) write_as(y.data.address, offset_in(y, index), head[i]);
  });
}

}  // namespace qk::detail::reference
