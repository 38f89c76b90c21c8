// What qadd and qmul share: broadcasting, checks and the walk.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/elementwise/walk.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct BinaryViews {
  Strided a;
  Strided b;
  Strided y;
};

// The length of a view along `axis` of a result that has `rank` axes.
QK_INLINE size_t aligned_length(const Strided& view, size_t axis, size_t rank) {
  return axis + view.rank >= rank ? view.shape[axis + view.rank - rank] : 1;
}

// Stretches a and b over y, which must have exactly their broadcast shape.
inline Fault broadcast_operands(Strided& a, Strided& b, const Strided& y) {
  const size_t rank = greater(a.rank, b.rank);
  size_t misfit = rank;
  for (size_t axis = 0; axis < rank; ++axis) {
    const size_t a_length = aligned_length(a, axis, rank);
    const size_t b_length = aligned_length(b, axis, rank);
    if (a_length != b_length && a_length != 1 && b_length != 1) {
      return invalid(
          "b", "does not broadcast with a: on axis % of the result, it has length % and a has %",
          axis, b_length, a_length);
    }
    if (y.rank == rank && y.shape[axis] != (a_length == 1 ? b_length : a_length))
      misfit = lesser(misfit, axis);
  }
  if (y.rank != rank)
    return invalid("y", "has % axes to broadcast, and a and b give %", y.rank, rank);
  if (misfit != rank) {
    return invalid("y", "axis % has length %, where a has % and b has %", misfit, y.shape[misfit],
                   aligned_length(a, misfit, rank), aligned_length(b, misfit, rank));
  }
  stretch(a, y);
  stretch(b, y);
  return {};
}

inline Fault resolve_binary(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                            const BinaryParams& params, BinaryViews& views) {
  QK_TRY(check_quantization("a", params.a, a.data.type));
  QK_TRY(check_quantization("b", params.b, b.data.type));
  QK_TRY(check_quantization("y", params.y, y.data.type));
  QK_TRY(check_activation(params.activation));
  QK_TRY(check_rounding(params.rounding));
  QK_TRY(resolve("a", a, views.a));
  QK_TRY(resolve("b", b, views.b));
  QK_TRY(resolve("y", y, views.y));
  QK_TRY(broadcast_operands(views.a, views.b, views.y));
  QK_TRY(check_writable("y", views.y));
  QK_TRY(check_apart_or_same(views.y, views.a));
  return check_apart_or_same(views.y, views.b);
}

// Calls kernel(a, b, y, count) on contiguous arrays.
template <class Kernel>
void map_binary(const Strided& a, const Strided& b, const Strided& y, Isa isa,
                const Context& context, const Kernel& kernel) {
  if (y.elements == 0) return;
  const Walk<3> walk({&y, &a, &b}, isa);
  run_ranges(context, walk.chunks(), y.elements / 3, [&](Range range, size_t /*worker*/) {
    walk.run(range, [&](const Chunk<3>& chunk) {
      for_each_array(chunk, [&](size_t row, size_t count) {
        kernel(chunk.row(1, row), chunk.row(2, row), chunk.row(0, row), count);
      });
    });
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
