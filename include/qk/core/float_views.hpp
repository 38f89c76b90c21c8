// Checks of views that the float products and attention share.
#pragma once

#include <initializer_list>

#include "qk/core/workspace.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE Fault check_float(const char* name, Type type) {
  return type == Type::float32 ? Fault{} : invalid(name, "type must be float32");
}

// What a call writes, which is y and the workspace, is apart from what it reads.
inline Fault check_output_apart(const Strided& y, std::initializer_list<const Strided*> inputs,
                                const Context& context) {
  QK_TRY(check_writable("y", y));
  for (const Strided* input : inputs) {
    QK_TRY(check_apart(y, *input));
    QK_TRY(check_workspace_apart(context.workspace, *input));
  }
  return check_workspace_apart(context.workspace, y);
}

QK_INLINE Fault check_contiguous_rows(const char* name, const Strided& view) {
  const size_t last = view.rank - 1;
  const size_t size = size_of(view.type);
  if (view.elements == 0 || view.shape[last] == 1 || view.strides[last] == size) return {};
  return unsupported(name, "its last axis has stride %, and must have 1",
                     view.strides[last] / size);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
