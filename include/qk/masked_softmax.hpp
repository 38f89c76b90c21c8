/// @file
/// Softmax on floats, along the last axis, with the masks of attention.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/core/parallel.hpp"
#include "qk/core/quiet_floats.hpp"
#include "qk/core/row_cursor.hpp"
#include "qk/isa.hpp"
#include "qk/softmax/masked_kernels.hpp"

namespace qk {

/// Any of the masks may be combined. A hidden element is never read, and its result is zero.
struct MaskedSoftmaxParams {
  float scale = 1.0F;
  /// The last two axes are queries and keys. The last query sees every key, and each query before
  /// it sees one fewer.
  bool causal = false;
  /// How many elements of each row are not padding. int32, and broadcasts to x's other axes.
  ConstTensor key_counts{};
  ConstTensor mask{};  ///< Added after the scale. float32, and broadcasts to x.
};

inline namespace QK_BUILD {

/// `y = softmax(x * scale + mask)` along the last axis, which is contiguous. x and y are float32 of
/// one shape, and y may be x itself. A row with nothing visible, or nothing but -infinity, gives
/// zeros.
/// @snippet transformers.cpp masked_softmax
inline Status masked_softmax(const ConstTensor& x, const Tensor& y,
                             const MaskedSoftmaxParams& params = {}, const Context& context = {});

}  // namespace QK_BUILD

namespace detail {
inline namespace QK_BUILD {

// The masks that a call lacks are zeros.
struct MaskedViews {
  Strided x;
  Strided y;
  Strided mask;
  Strided key_counts;
};

inline Fault resolve_masks(const MaskedSoftmaxParams& params, MaskedViews& views) {
  const Strided& x = views.x;
  if (params.causal && x.rank < 2) return invalid("causal", "needs two axes, and x has %", x.rank);
  if (is_present(params.key_counts)) {
    QK_TRY(resolve_row_numbers("key_counts", params.key_counts, x, signed_size(x.shape[x.rank - 1]),
                               views.key_counts));
    QK_TRY(check_apart(views.y, views.key_counts));
  }
  if (!is_present(params.mask)) return {};
  QK_TRY(check_float32("mask", params.mask.data.type));
  QK_TRY(resolve("mask", params.mask, views.mask));
  QK_TRY(broadcast_over("mask", views.mask, x));
  if (views.mask.strides[x.rank - 1] != 0) QK_TRY(check_last_axis("mask", views.mask));
  return check_apart(views.y, views.mask);
}

inline void softmax_rows(const MaskedViews& views, const MaskedSoftmaxParams& params, Range rows,
                         const MaskedSoftmaxKernels& kernels) {
  const QuietFloats quiet;
  const size_t last = views.x.rank - 1;
  const size_t columns = views.x.shape[last];
  const size_t together = clamped<size_t>(2 * piece_columns / columns, 1, most_swept_rows);
  RowCursor<4> at({&views.x, &views.mask, &views.y, &views.key_counts}, rows.begin);
  MaskedRows some{{}, 0, columns, params.scale, views.mask.strides[last] == 0};
  for (size_t row = rows.begin; row < rows.end; row += together) {
    some.count = lesser(together, rows.end - row);
    for (size_t i = 0; i < some.count; ++i, at.advance()) {
      size_t visible = columns;
      if (params.causal)
        visible -= lesser(columns, views.x.shape[last - 1] - 1 - at.index(last - 1));
      if (views.key_counts.data != nullptr)
        visible = lesser(visible, static_cast<size_t>(read_int32(at.row(3))));
      some.rows[i] = {at.row(0), at.row(1), at.row(2), visible};
    }
    kernels.softmax(some);
  }
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Status masked_softmax(const ConstTensor& x, const Tensor& y,
                             const MaskedSoftmaxParams& params, const Context& context) {
  using namespace detail;
  QK_TRY(check_float32("x", x.data.type));
  QK_TRY(check_float32("y", y.data.type));
  if (!is_finite(params.scale)) return invalid("scale", "is NaN or infinite");
  MaskedViews views{};
  QK_TRY(resolve_unary(x, y, views.x, views.y));
  QK_TRY(check_last_axis("x", views.x));
  QK_TRY(check_last_axis("y", views.y));
  QK_TRY(resolve_masks(params, views));
  const size_t elements = views.y.elements;
  if (elements == 0) return {};
  const MaskedSoftmaxKernels& kernels = *masked_softmax_kernels_for(active_isa());
  const size_t rows = elements / views.y.shape[views.y.rank - 1];
  run_ranges(context, rows, elements + 32 * rows,
             [&](Range own, size_t /*worker*/) { softmax_rows(views, params, own, kernels); });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
