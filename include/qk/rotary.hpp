/// @file
/// Rotary position embeddings, and their tables.
#pragma once

#include <cstddef>

#include "qk/core/checks.hpp"
#include "qk/core/parallel.hpp"
#include "qk/core/quiet_floats.hpp"
#include "qk/core/row_cursor.hpp"
#include "qk/isa.hpp"
#include "qk/rotary/angles.hpp"
#include "qk/rotary/rotary_kernels.hpp"

namespace qk {

/// Which two of a head's first 2n elements make pair i.
enum class RotaryPairing {
  halves,      ///< i and n + i, as in GPT-NeoX and in Hugging Face's Llama.
  neighbours,  ///< 2i and 2i + 1, as in GPT-J and in GGUF's Llama.
};

/// The tables of `rotary_embedding`, and each token's row in them.
struct RotaryParams {
  /// float32 `[positions, n]`. A head's elements after the first 2n are copied.
  ConstMatrix cosines{};
  ConstMatrix sines{};  ///< Likewise.
  RotaryPairing pairing = RotaryPairing::halves;
  int token_axis = -2;  ///< A token's position is `first_position` plus its index along this axis.
  std::size_t first_position = 0;
  ConstTensor positions{};  ///< In place of those two. int32, and broadcasts to x's other axes.
};

/// How fast each pair turns.
struct RotaryFrequencies {
  /// At least 1. Pair i of n turns by `base^(-i / n)` radians for each position.
  float base = 10000.0F;
  /// In place of that, n frequencies from 0 to 1024, for the schemes that stretch a context.
  const float* each = nullptr;
};

inline namespace QK_BUILD {

/// Turns each pair `(a, b)` to `(a cos - b sin, b cos + a sin)`. x and y are float32 of one shape,
/// such as `[heads, tokens, head size]`, and y may be x itself. The last axis is a head, and is
/// contiguous.
/// @snippet transformers.cpp rotary_embedding
inline Status rotary_embedding(const ConstTensor& x, const Tensor& y, const RotaryParams& params,
                               const Context& context = {});

/// Fills float32 tables `[positions, n]`, from position 0 on, without the C library.
/// @snippet transformers.cpp rotary_embedding
inline Status rotary_tables(const Matrix& cosines, const Matrix& sines,
                            const RotaryFrequencies& frequencies = {}, const Context& context = {});

/// Writes the `pairs` frequencies of a base, for a scheme to stretch. The C library's would differ
/// between systems.
/// @snippet transformers.cpp rotary_frequencies
inline Status rotary_frequencies(float base, float* frequencies, std::size_t pairs);

}  // namespace QK_BUILD

namespace detail {
inline namespace QK_BUILD {

struct RotaryViews {
  Strided x;
  Strided y;
  Strided cosines;
  Strided sines;
  Strided positions;  // Or zeros.
  size_t token_axis;
};

inline Fault resolve_rotary_tables(const ConstMatrix& cosines, const ConstMatrix& sines,
                                   RotaryViews& views) {
  QK_TRY(check_float32("cosines", cosines.data.type));
  QK_TRY(check_float32("sines", sines.data.type));
  if (sines.rows != cosines.rows || sines.columns != cosines.columns) {
    return invalid("sines", "is % by %, and the cosines are % by %", sines.rows, sines.columns,
                   cosines.rows, cosines.columns);
  }
  QK_TRY(resolve("cosines", as_image(cosines), views.cosines));
  return resolve("sines", as_image(sines), views.sines);
}

inline Fault resolve_rotary_positions(const RotaryParams& params, RotaryViews& views) {
  const size_t rows = params.cosines.rows;
  if (is_present(params.positions)) {
    QK_TRY(resolve_row_numbers("positions", params.positions, views.x, signed_size(rows) - 1,
                               views.positions));
    return check_apart(views.y, views.positions);
  }
  QK_TRY(resolve_axis(params.token_axis, views.x.rank, views.token_axis));
  if (views.token_axis == views.x.rank - 1)
    return invalid("axis", "% is the head's, and cannot be the tokens'", params.token_axis);
  const size_t tokens = views.x.shape[views.token_axis];
  if (params.first_position <= rows && tokens <= rows - params.first_position) return {};
  return invalid("cosines", "has % rows, too few for % tokens from position %", rows, tokens,
                 params.first_position);
}

inline void turn_rows(const RotaryViews& views, const RotaryParams& params, Range rows,
                      RotaryKernels::Kernel kernel) {
  constexpr size_t together = 16;
  const QuietFloats quiet;
  const size_t pairs = params.cosines.columns;
  const size_t rest = 4 * (views.x.shape[views.x.rank - 1] - 2 * pairs);
  RowCursor<3> at({&views.x, &views.y, &views.positions}, rows.begin);
  RotaryHead heads[together];
  for (size_t row = rows.begin; row < rows.end; row += together) {
    const size_t count = lesser(together, rows.end - row);
    for (size_t i = 0; i < count; ++i, at.advance()) {
      const size_t position = views.positions.data != nullptr
                                  ? static_cast<size_t>(read_int32(at.row(2)))
                                  : params.first_position + at.index(views.token_axis);
      heads[i] = {at.row(0), at.row(1),
                  views.cosines.data + position * views.cosines.strides[width_axis],
                  views.sines.data + position * views.sines.strides[width_axis]};
      if (rest != 0 && heads[i].x != heads[i].y)
        std::memcpy(heads[i].y + 8 * pairs, heads[i].x + 8 * pairs, rest);
    }
    kernel(heads, count, pairs);
  }
}

inline Fault check_frequencies(const RotaryFrequencies& frequencies, const RotaryViews& views) {
  const size_t pairs = views.cosines.shape[channel_axis];
  if (frequencies.each == nullptr) {
    const bool good = bits_of(frequencies.base) - bits_of(1.0F) <= bits_of(FLT_MAX) - bits_of(1.0F);
    return good ? Fault{} : invalid("base", "must be finite, and at least 1");
  }
  Strided each{};
  QK_TRY(resolve("frequencies", ConstTensor{frequencies.each, {pairs}}, each));
  if (overlap(each, views.cosines) || overlap(each, views.sines))
    return invalid("frequencies", "overlap a table");
  for (size_t i = 0; i < pairs; ++i) {
    if (bits_of(frequencies.each[i]) > bits_of(1024.0F))
      return invalid("frequencies", "element % is not from 0 to 1024", i);
  }
  return {};
}

inline double frequency_of(double base_logarithm, size_t pair, size_t pairs) {
  const double step = exact_divide(base_logarithm, -static_cast<double>(pairs));
  return power_of_two(exact_multiply(step, static_cast<double>(pair)));
}

inline void fill_rotary_rows(const RotaryViews& views, const RotaryFrequencies& given, Range rows) {
  constexpr size_t together = 64;
  const QuietFloats quiet;
  const size_t pairs = views.cosines.shape[channel_axis];
  const double logarithm = binary_logarithm(given.base);
  double frequencies[together];
  for (size_t first = 0; first < pairs; first += together) {
    const size_t count = lesser(together, pairs - first);
    for (size_t i = 0; i < count; ++i) {
      frequencies[i] =
          given.each != nullptr ? given.each[first + i] : frequency_of(logarithm, first + i, pairs);
    }
    for (size_t row = rows.begin; row < rows.end; ++row) {
      for (size_t i = 0; i < count; ++i) {
        const UnitPoint point = point_at(exact_multiply(static_cast<double>(row), frequencies[i]));
        const float values[] = {static_cast<float>(point.cosine), static_cast<float>(point.sine)};
        std::memcpy(address_in(views.cosines, {0, 0, row}) + 4 * (first + i), &values[0], 4);
        std::memcpy(address_in(views.sines, {0, 0, row}) + 4 * (first + i), &values[1], 4);
      }
    }
  }
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Status rotary_embedding(const ConstTensor& x, const Tensor& y, const RotaryParams& params,
                               const Context& context) {
  using namespace detail;
  QK_TRY(check_float32("x", x.data.type));
  QK_TRY(check_float32("y", y.data.type));
  if (params.pairing != RotaryPairing::halves && params.pairing != RotaryPairing::neighbours)
    return invalid("pairing", "% is unknown", params.pairing);
  RotaryViews views{};
  QK_TRY(resolve_unary(x, y, views.x, views.y));
  QK_TRY(check_last_axis("x", views.x));
  QK_TRY(check_last_axis("y", views.y));
  QK_TRY(resolve_rotary_tables(params.cosines, params.sines, views));
  const size_t head = views.x.shape[views.x.rank - 1];
  if (views.x.elements != 0 && (params.cosines.columns == 0 || params.cosines.columns > head / 2)) {
    return invalid("cosines", "has % columns, and a head of % takes from 1 to %",
                   params.cosines.columns, head, head / 2);
  }
  QK_TRY(resolve_rotary_positions(params, views));
  QK_TRY(check_apart(views.y, views.cosines));
  QK_TRY(check_apart(views.y, views.sines));
  if (views.y.elements == 0) return {};
  const RotaryKernels& kernels = *rotary_kernels_for(active_isa());
  const auto kernel = params.pairing == RotaryPairing::halves ? kernels.halves : kernels.neighbours;
  run_ranges(context, views.y.elements / head, views.y.elements / 3,
             [&](Range own, size_t /*worker*/) { turn_rows(views, params, own, kernel); });
  return {};
}

inline Status rotary_tables(const Matrix& cosines, const Matrix& sines,
                            const RotaryFrequencies& frequencies, const Context& context) {
  using namespace detail;
  RotaryViews views{};
  QK_TRY(resolve_rotary_tables(cosines, sines, views));
  if (overlap(views.sines, views.cosines)) return invalid("sines", "overlaps the cosines");
  QK_TRY(check_frequencies(frequencies, views));
  if (views.cosines.elements == 0) return {};
  run_ranges(context, cosines.rows, capped_product(views.cosines.elements, 40),
             [&](Range own, size_t /*worker*/) { fill_rotary_rows(views, frequencies, own); });
  return {};
}

inline Status rotary_frequencies(float base, float* frequencies, std::size_t pairs) {
  using namespace detail;
  Strided out{};
  QK_TRY(check_frequencies({base}, {}));
  QK_TRY(resolve("frequencies", ConstTensor{frequencies, {pairs}}, out));
  const QuietFloats quiet;
  for (size_t i = 0; i < pairs; ++i) {
    const auto frequency = static_cast<float>(frequency_of(binary_logarithm(base), i, pairs));
    std::memcpy(out.data + 4 * i, &frequency, 4);
  }
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
