// Moving elements.
#pragma once

#include <cstdint>

#include "qk/reference/elements.hpp"
#include "qk/remap.hpp"

namespace qk::detail::reference {

inline void move_element(const void* from, std::size_t offset, const Tensor& y,
                         const Index& index) {
  if (y.data.type == Type::uint8 || y.data.type == Type::int8)
    return write_as(y.data.address, offset_in(y, index), read_as<std::uint8_t>(from, offset));
  write_as(y.data.address, offset_in(y, index), read_as<std::uint32_t>(from, offset));
}

inline void copy(const ConstTensor& x, const Tensor& y) {
  visit_indices(y.shape, [&](const Index& index) {
    move_element(x.data.address, offset_in(x, index), y, index);
  });
}

inline void remap(const ConstTensor& x, const Tensor& y, const RemapParams& params) {
  const std::uint32_t zero = 0;
  visit_indices(y.shape, [&](const Index& index) {
    Index source = index;
    for (std::size_t axis = 0; axis < index.rank; ++axis) {
      if (params.sources[axis] == nullptr) continue;
      const std::int32_t chosen = params.sources[axis][index.at[axis]];
      if (chosen < 0)
        return move_element(params.fill != nullptr ? params.fill : &zero, 0, y, index);
      source.at[axis] = static_cast<std::size_t>(chosen);
    }
    move_element(x.data.address, offset_in(x, source), y, index);
  });
}

}  // namespace qk::detail::reference
