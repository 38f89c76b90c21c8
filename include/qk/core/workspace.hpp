// The size of a call's scratch memory, and keeping what a call writes apart from what it reads.
#pragma once

#include "qk/core/block.hpp"
#include "qk/core/quantization.hpp"
#include "qk/core/strided.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline Result<size_t> workspace_size(size_t bytes_each, size_t concurrency) {
  const size_t bytes = capped_product(bytes_each, greater<size_t>(concurrency, 1));
  if (bytes >= too_large) return invalid("concurrency", "the workspace's size overflows");
  return Block::size_for(bytes);
}

QK_INLINE Fault check_workspace_apart(const Memory& workspace, const Strided& view) {
  if (workspace.data == nullptr ||
      !spans_meet(workspace.data, workspace.size, view.data, view.extent)) {
    return {};
  }
  return invalid("workspace", "overlaps a tensor");
}

// Whether an element of the view lies in these bytes, which may well lie in a gap between its rows.
QK_NOINLINE bool touches(const Strided& view, const void* data, size_t size) {
  const Strided bytes{
      static_cast<Byte*>(const_cast<void*>(data)), Type::uint8, 1, {size}, {1}, size, size};
  return overlap(view, bytes);
}

// Scales and zero points are read while y and the workspace are written.
inline Fault check_parameters_apart(const char* name, const ChannelQuantization& parameters,
                                    const Strided& y, const Memory& workspace) {
  const auto is_written = [&](const void* data, size_t count) {
    return touches(y, data, 4 * count) ||
           (workspace.data != nullptr &&
            spans_meet(workspace.data, workspace.size, data, 4 * count));
  };
  if (is_written(parameters.scale.data(), parameters.scale.size()) ||
      is_written(parameters.zero_point.data(), parameters.zero_point.size())) {
    return invalid(name, "its scales or zero points overlap y or the workspace");
  }
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
