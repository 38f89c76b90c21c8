/// @file
/// Choosing indices along each axis: padding, tiling, flips, and resizing by nearest neighbours.
#pragma once

#include <cstdint>

#include "qk/elementwise/remap.hpp"

namespace qk {

/// Where each element of `remap`'s y comes from.
struct RemapParams {
  /// For each index along an axis of y, the index of x that it takes, or -1 for the fill. An axis
  /// without a list has one length in x and y.
  const std::int32_t* sources[max_rank] = {};
  const void* fill = nullptr;  ///< One element. Null gives zero bytes.
};

inline namespace QK_BUILD {

/// Fills y with the elements of x that the lists choose. x has y's type and rank, and lies apart
/// from it. Both may have any strides.
/// @snippet elementwise.cpp remap
inline Status remap(const ConstTensor& x, const Tensor& y, const RemapParams& params,
                    const Context& context = {}) {
  using namespace detail;
  Strided in{};
  Strided out{};
  QK_TRY(resolve("x", x, in));
  QK_TRY(resolve("y", y, out));
  if (in.type != out.type) return invalid("y", "type differs from x's");
  if (in.rank != out.rank) return invalid("y", "has rank %, and x has %", out.rank, in.rank);
  QK_TRY(check_writable("y", out));
  QK_TRY(check_apart(out, in));
  QK_TRY(check_sources(params.sources, in, out));
  if (out.elements != 0) Remapping(in, out, params.sources, params.fill).run(context);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
