/// @file
/// Quantizing activations and weights row by row, in ways that survive outliers.
#pragma once

#include <cstddef>

#include "qk/isa.hpp"
#include "qk/norm/row_codes.hpp"
#include "qk/norm/row_quantization.hpp"

namespace qk {

/// How `quantize_weights` reads and rotates the weights.
struct QuantizeWeightsParams {
  int axis = 0;  ///< Of the output channels: 0 for weights `[n, k]`, and 1 for `[k, n]`.
  std::size_t rotation = 0;  ///< Along k, as the layer's input has it in `RowQuantization`.
};

inline namespace QK_BUILD {

/// From float32 x to int8 or uint8 y, both `[rows, columns]`, with a scale for each row. Neither
/// symmetric nor rotated, it is `quantize_dynamic_rows`. It refuses NaN, and magnitudes of 2^120 or
/// more, so that no rotation or range can overflow.
/// @snippet conversions.cpp quantize_rows
inline Status quantize_rows(const ConstMatrix& x, const Matrix& y, const RowQuantization& rows,
                            const Context& context = {});

/// Symmetric codes for `pack_dense`, from float32 weights `[n, k]` or `[k, n]`, with the limit of
/// `quantize_rows`. y is `[n, k]` for either, and `scales` receives n values. The zero point is 0,
/// or 128 if y is uint8.
/// @snippet conversions.cpp quantize_weights
inline Status quantize_weights(const ConstMatrix& weights, const Matrix& y, float* scales,
                               const QuantizeWeightsParams& params = {},
                               const Context& context = {});

/// The rotation of `quantize_rows` alone, with the same limit. x and y are float32
/// `[rows, columns]`, and y may be x itself. `rotation` is a power of two from 16 to 1,024 that
/// divides the columns. It is its own inverse.
/// @snippet conversions.cpp rotate_rows
inline Status rotate_rows(const ConstMatrix& x, const Matrix& y, std::size_t rotation,
                          const Context& context = {});

}  // namespace QK_BUILD

namespace detail {
inline namespace QK_BUILD {

// Nothing may be written before every row is known to be good.
inline Fault check_magnitudes(const char* name, const Strided& x, Isa isa, const Context& context) {
  constexpr size_t most_parts = 64;
  constexpr std::int32_t limit = (127 + 120) << 23;
  const size_t rows = x.elements != 0 ? x.shape[width_axis] : 0;
  const size_t columns = x.shape[channel_axis];
  const RowCodeKernels& kernels = *row_code_kernels_for(isa);
  const auto is_bad = [&](Range range) {
    const FloatRows all = part_of(x, range, {0, columns});
    const size_t together = all.stride == 4 * columns ? all.rows : 1;
    RowExtremes found{};
    for (size_t row = 0; row < all.rows; row += together)
      kernels.widen({all.row(row), 0, 1, together * columns}, &found);
    return greater(found.below, found.above) >= limit;
  };
  const size_t parts = lesser(lesser(most_parts, rows), useful_workers(context, x.elements / 8));
  bool bad[most_parts];
  run_tasks(context, parts, parts, [&](size_t part, size_t /*worker*/) {
    bad[part] = is_bad(share_of(rows, parts, part));
  });
  for (size_t part = 0; part < parts; ++part) {
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): each task has written its part.
    if (!bad[part]) continue;
    size_t row = share_of(rows, parts, part).begin;
    while (!is_bad({row, row + 1})) ++row;
    return invalid(name, "row % holds NaN, or a magnitude of 2^120 or more", row);
  }
  return {};
}

// With `transposed`, y's rows are x's columns.
inline Fault quantize_matrix(const char* name, const ConstMatrix& x, bool transposed,
                             const Matrix& y, const RowQuantization& request,
                             const Context& context) {
  QK_TRY(check_float32(name, x.data.type));
  QK_TRY(check_8_bit("y", y.data.type));
  const size_t rows = transposed ? x.columns : x.rows;
  const size_t columns = transposed ? x.rows : x.columns;
  if (y.rows != rows || y.columns != columns)
    return invalid("y", "is % by %, and must be % by %", y.rows, y.columns, rows, columns);
  Strided in{};
  Strided out{};
  QK_TRY(resolve(name, as_image(x), in));
  QK_TRY(resolve("y", as_image(y), out));
  QK_TRY(check_apart(out, in));
  QK_TRY(check_row_quantization(request, rows, columns, {&in, &out}));
  const Isa isa = active_isa();
  QK_TRY(check_magnitudes(name, in, isa, context));
  const RowEncoder encoder(request, out, isa);
  // Transposing is faster for several short pieces, which share their cache lines.
  const size_t width =
      transposed ? greater(request.rotation, piece_columns / most_swept_rows) : piece_columns;
  sweep_rows(context, rows, columns, width, [&](Range own, PieceBuffer& buffer) {
    encoder.encode(own, width, buffer, [&](Range piece, bool /*again*/) {
      if (!transposed) return part_of(in, own, piece);
      const FloatRows from = part_of(in, piece, own);
      const FloatRows to = buffer.rows(own.size(), piece.size());
      for (size_t k = 0; k < from.rows; ++k) {
        for (size_t n = 0; n < from.columns; ++n)
          std::memcpy(to.row(n) + 4 * k, from.row(k) + 4 * n, 4);
      }
      return to;
    });
  });
  return {};
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Status quantize_rows(const ConstMatrix& x, const Matrix& y, const RowQuantization& rows,
                            const Context& context) {
  return detail::quantize_matrix("x", x, false, y, rows, context);
}

inline Status quantize_weights(const ConstMatrix& weights, const Matrix& y, float* scales,
                               const QuantizeWeightsParams& params, const Context& context) {
  std::size_t axis = 0;
  QK_TRY(detail::resolve_axis(params.axis, 2, axis));
  return detail::quantize_matrix("weights", weights, axis == 1, y,
                                 {scales, nullptr, true, params.rotation}, context);
}

inline Status rotate_rows(const ConstMatrix& x, const Matrix& y, std::size_t rotation,
                          const Context& context) {
  using namespace detail;
  QK_TRY(check_float32("x", x.data.type));
  QK_TRY(check_float32("y", y.data.type));
  if (y.rows != x.rows || y.columns != x.columns)
    return invalid("y", "is % by %, and must be % by %", y.rows, y.columns, x.rows, x.columns);
  if (rotation == 0) return invalid("rotation", "is 0, and must be a power of two from 16 to 1024");
  QK_TRY(check_rotation(rotation, x.columns));
  Strided in{};
  Strided out{};
  QK_TRY(resolve("x", as_image(x), in));
  QK_TRY(resolve("y", as_image(y), out));
  QK_TRY(check_apart_or_same(out, in));
  if (out.elements == 0) return {};
  const Isa isa = active_isa();
  QK_TRY(check_magnitudes("x", in, isa, context));
  run_ranges(context, x.rows, in.elements, [&](Range rows, size_t /*worker*/) {
    const QuietFloats quiet;
    row_code_kernels_for(isa)->rotate(
        part_of(in, rows, {0, x.columns}), rotation,
        static_cast<float>(inverse_root(static_cast<double>(rotation))),
        part_of(out, rows, {0, x.columns}));
  });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
