/// @file
/// Moving elements from any strides to any others: changes of layout, concatenation, broadcasts.
#pragma once

#include "qk/core/row_cursor.hpp"
#include "qk/elementwise/copy_planes.hpp"
#include "qk/isa.hpp"

namespace qk {
inline namespace QK_BUILD {

/// Copies x, which has y's type, broadcasts to y's shape, and lies apart from it. Both may have any
/// strides.
/// @snippet elementwise.cpp copy
inline Status copy(const ConstTensor& x, const Tensor& y, const Context& context = {}) {
  using namespace detail;
  Strided in{};
  Strided out{};
  QK_TRY(resolve("x", x, in));
  QK_TRY(resolve("y", y, out));
  if (in.type != out.type) return invalid("y", "type differs from x's");
  QK_TRY(broadcast_over("x", in, out));
  QK_TRY(check_writable("y", out));
  QK_TRY(check_apart(out, in));
  copy_by_planes(in, out, active_isa(), context);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
