// Writing rows of floats as codes, for the norms and for quantize_rows.
#pragma once

#include <cmath>

#include "qk/core/checks.hpp"
#include "qk/core/parallel.hpp"
#include "qk/core/quiet_floats.hpp"
#include "qk/core/strided.hpp"
#include "qk/elementwise/strided_copy.hpp"
#include "qk/norm/row_code_kernels.hpp"
#include "qk/norm/row_quantization.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Floats between two kernels: one piece of a long row, or a few short rows.
struct PieceBuffer {
  alignas(cache_line) Byte bytes[4 * piece_columns];

  QK_INLINE FloatRows rows(size_t count, size_t columns) {
    return {bytes, 4 * columns, count, columns};
  }
};

// How many rows of this length share a buffer.
QK_INLINE size_t rows_per_sweep(size_t columns) {
  return clamped<size_t>(piece_columns / greater<size_t>(columns, 1), 1, most_swept_rows);
}

QK_INLINE Range piece_at(size_t first, size_t columns, size_t width = piece_columns) {
  return {first, lesser(first + width, columns)};
}

// Part of a matrix, whose view is an image of one line.
QK_INLINE FloatRows part_of(const Strided& matrix, Range rows, Range columns) {
  const size_t stride = matrix.strides[width_axis];
  return {matrix.data + rows.begin * stride + columns.begin * size_of(matrix.type), stride,
          rows.size(), columns.size()};
}

inline double inverse_root(double value) {
  return exact_divide(1.0, opaque(std::sqrt(opaque(value))));
}

inline Fault check_rotation(size_t rotation, size_t columns) {
  if (rotation == 0) return {};
  if (rotation < 16 || rotation > piece_columns || (rotation & (rotation - 1)) != 0)
    return invalid("rotation", "is %, and must be 0 or a power of two from 16 to 1024", rotation);
  if (columns % rotation == 0) return {};
  return invalid("rotation", "% does not divide the % columns", rotation, columns);
}

// `others` are all that the call reads or writes besides.
inline Fault check_row_quantization(const RowQuantization& request, size_t rows, size_t columns,
                                    std::initializer_list<const Strided*> others) {
  QK_TRY(check_rotation(request.rotation, columns));
  Strided scales{};
  Strided zero_points{};
  QK_TRY(resolve("scales", ConstTensor{request.scales, {rows}}, scales));
  if (!request.symmetric || request.zero_points != nullptr)
    QK_TRY(resolve("zero_points", ConstTensor{request.zero_points, {rows}}, zero_points));
  if (overlap(zero_points, scales)) return invalid("zero_points", "overlaps the scales");
  for (const Strided* other : others) {
    if (overlap(scales, *other)) return invalid("scales", "overlaps another argument");
    if (overlap(zero_points, *other)) return invalid("zero_points", "overlaps another argument");
  }
  return {};
}

// Codes of one quantization, for at most a buffer of floats.
inline void encode_rows(const RowCodeKernels& kernels, const FloatRows& x, float scale,
                        const OutputCodes& codes, const FloatRows& y) {
  constexpr size_t long_row = 256;  // Worth a call of the kernel for itself.
  if (x.rows == 1 || x.columns >= long_row || x.stride != 4 * x.columns) {
    for (size_t row = 0; row < x.rows; ++row)
      kernels.encode(x.row(row), x.columns, scale, codes, y.row(row));
    return;
  }
  if (y.stride == y.columns)
    return kernels.encode(x.data, x.rows * x.columns, scale, codes, y.data);
  Byte packed[piece_columns];
  kernels.encode(x.data, x.rows * x.columns, scale, codes, packed);
  copy_elements<1>({y.data, y.stride, 1}, {packed, x.columns, 1}, x.rows, x.columns);
}

// Codes with a quantization for each row.
class RowEncoder {
 public:
  RowEncoder(const RowQuantization& request, const Strided& y, Isa isa)
      : request_(request),
        y_(y),
        kernels_(*row_code_kernels_for(isa)),
        rotation_factor_(request.rotation != 0 ? static_cast<float>(inverse_root(
                                                     static_cast<double>(request.rotation)))
                                               : 1.0F) {}

  // floats(columns, again) gives a piece of these rows, and may use the buffer. A row of several
  // pieces, of `width` columns each, is asked for twice.
  template <class Source>
  QK_INLINE void encode(Range rows, size_t width, PieceBuffer& buffer, const Source& floats) const {
    const size_t columns = y_.shape[channel_axis];
    RowExtremes extremes[most_swept_rows] = {};
    FloatRows piece{};
    for (size_t first = 0; first < columns; first += width) {
      piece = rotated(floats(piece_at(first, columns, width), false), buffer);
      kernels_.widen(piece, extremes);
    }
    Quantization chosen[most_swept_rows];
    for (size_t i = 0; i < rows.size(); ++i) chosen[i] = choose(extremes[i], rows.begin + i);
    for (size_t first = 0; first < columns; first += width) {
      if (columns > width) piece = rotated(floats(piece_at(first, columns, width), true), buffer);
      const FloatRows out = part_of(y_, rows, piece_at(first, columns, width));
      for (size_t i = 0; i < rows.size(); ++i) {
        if (is_zero(chosen[i].scale)) {
          fill(out.row(i), flip_of(y_.type), out.columns);
          continue;
        }
        kernels_.encode(piece.row(i), piece.columns, chosen[i].scale,
                        {chosen[i].zero_point, flip_of(y_.type), 0, 255}, out.row(i));
      }
    }
  }

 private:
  QK_INLINE FloatRows rotated(const FloatRows& piece, PieceBuffer& buffer) const {
    if (request_.rotation == 0) return piece;
    const FloatRows out = buffer.rows(piece.rows, piece.columns);
    kernels_.rotate(piece, request_.rotation, rotation_factor_, out);
    return out;
  }

  // Records the row's quantization, and returns it for unsigned codes. There a scale of 0 stands
  // for a row that is not finite.
  [[nodiscard]] QK_INLINE Quantization choose(RowExtremes extremes, size_t row) const {
    const auto below = bits_as<float>(extremes.below);
    const float span = request_.symmetric ? bits_as<float>(greater(extremes.below, extremes.above))
                                          : exact_add(bits_as<float>(extremes.above), below);
    const float share = exact_divide(span, request_.symmetric ? 127.0F : 255.0F);
    Quantization chosen{is_zero_or_subnormal(share) ? 1.0F : share, 128};
    // A NaN goes out as bits, since -ffast-math may do anything with a constant one.
    const std::uint32_t scale_bits = is_finite(span) ? bits_of(chosen.scale) : ~0U;
    if (!is_finite(span)) {
      chosen.scale = 0.0F;
    } else if (!request_.symmetric) {
      chosen.zero_point = lesser(round_to_even(exact_divide(below, chosen.scale)), 255);
    }
    const std::int32_t zero_point = chosen.zero_point - flip_of(y_.type);
    std::memcpy(request_.scales + row, &scale_bits, 4);
    if (request_.zero_points != nullptr) std::memcpy(request_.zero_points + row, &zero_point, 4);
    return chosen;
  }

  RowQuantization request_;
  const Strided& y_;
  const RowCodeKernels& kernels_;
  float rotation_factor_;
};

// Calls body(rows, buffer) for as many rows at a time as have room for `width` columns each.
template <class Body>
void sweep_rows(const Context& context, size_t rows, size_t columns, size_t width,
                const Body& body) {
  const size_t together = rows_per_sweep(lesser(columns, width));
  run_ranges(context, rows, capped_product(rows, columns / 2 + 32),
             [&](Range own, size_t /*worker*/) {
               const QuietFloats quiet;
               PieceBuffer buffer;
               for (size_t row = own.begin; row < own.end; row += together)
                 body(Range{row, lesser(row + together, own.end)}, buffer);
             });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
