// LayerNorm and RMSNorm. A few rows at a time go through every sweep while they are in the cache:
//
//   x + residual -> mean -> squares -> normalize -> rotate -> range -> codes
//        |                                 |
//       sum                             floats
//
// What the caller does not ask for waits in a buffer. That holds one piece, so each sweep of a
// longer row computes it again.
#pragma once

#include "qk/norm/statistics.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Those that a call lacks are zeros.
struct NormViews {
  Strided x;
  Strided residual;
  Strided sum;
  Strided floats;  // y itself, if that is float.
  Strided codes;
};

QK_INLINE bool is_present(const ConstMatrix& matrix) {
  return matrix.data.address != nullptr || matrix.rows != 0 || matrix.columns != 0;
}

inline Fault resolve_like(const char* name, const ConstMatrix& matrix, const ConstMatrix& x,
                          Strided& view) {
  if (matrix.rows != x.rows || matrix.columns != x.columns) {
    return invalid(name, "is % by %, and x is % by %", matrix.rows, matrix.columns, x.rows,
                   x.columns);
  }
  return resolve(name, as_image(matrix), view);
}

inline Fault resolve_norm_views(const ConstMatrix& x, const Matrix& y, const NormParams& params,
                                const NormExtras& extras, NormViews& views) {
  QK_TRY(check_real_type("x", x.data.type, params.x));
  QK_TRY(resolve("x", as_image(x), views.x));
  QK_TRY(extras.rows != nullptr ? check_8_bit("y", y.data.type)
                                : check_real_type("y", y.data.type, params.y));
  QK_TRY(resolve_like("y", y, x, y.data.type == Type::float32 ? views.floats : views.codes));
  if (is_present(extras.residual)) {
    QK_TRY(check_real_type("residual", extras.residual.data.type, params.residual));
    QK_TRY(resolve_like("residual", extras.residual, x, views.residual));
  }
  if (is_present(extras.sum)) {
    QK_TRY(check_float32("sum", extras.sum.data.type));
    QK_TRY(resolve_like("sum", extras.sum, x, views.sum));
  }
  if (!is_present(extras.floats)) return {};
  if (y.data.type == Type::float32) return invalid("floats", "is given, but y is float itself");
  QK_TRY(check_float32("floats", extras.floats.data.type));
  return resolve_like("floats", extras.floats, x, views.floats);
}

inline Fault check_norm_writes(const NormViews& views, const NormParams& params,
                               const RowQuantization* request) {
  const size_t columns = views.x.shape[channel_axis];
  Strided gain;
  Strided shift;
  QK_TRY(resolve_norm_factors("gain", params.gain, columns, gain));
  QK_TRY(resolve_norm_factors("shift", params.shift, columns, shift));
  const Strided* const outputs[] = {&views.sum, &views.floats, &views.codes};
  const char* const names[] = {"sum", views.codes.rank != 0 ? "floats" : "y", "y"};
  for (size_t i = 0; i < 3; ++i) {
    const Strided& output = *outputs[i];
    if (output.elements == 0) continue;
    if (check_apart_or_same(output, views.x) || check_apart_or_same(output, views.residual) ||
        overlap(output, gain) || overlap(output, shift)) {
      return invalid(names[i], "overlaps an input");
    }
    for (size_t earlier = 0; earlier < i; ++earlier) {
      if (overlap(output, *outputs[earlier])) return invalid(names[i], "overlaps another output");
    }
  }
  if (request == nullptr) return {};
  return check_row_quantization(
      *request, views.x.shape[width_axis], columns,
      {&views.x, &views.residual, &views.sum, &views.floats, &views.codes, &gain, &shift});
}

// Some rows on their way.
class NormSweeps {
 public:
  QK_INLINE NormSweeps(const NormKernels& kernels, const NormViews& views, const NormParams& params,
                       Range rows, PieceBuffer& buffer)
      : kernels_(kernels), views_(views), params_(params), rows_(rows), buffer_(buffer) {}

  QK_INLINE void measure(bool centres, const Averager& averager) {
    const size_t columns = views_.x.shape[channel_axis];
    double sums[most_swept_rows] = {};
    double squares[most_swept_rows] = {};
    for (size_t first = 0; first < columns && centres; first += piece_columns)
      kernels_.sum_rows(reals(piece_at(first, columns), false), nullptr, sums);
    for (size_t i = 0; i < rows_.size(); ++i) means_[i] = averager.mean(sums[i]);
    for (size_t first = 0; first < columns; first += piece_columns)
      kernels_.sum_rows(reals(piece_at(first, columns), centres), means_, squares);
    for (size_t i = 0; i < rows_.size(); ++i) inverses_[i] = averager.inverse_deviation(squares[i]);
  }

  // Writing the caller's floats may have overwritten x, so a second time reads them.
  [[nodiscard]] FloatRows results(Range piece, bool again) const {
    const FloatRows out = kept_in(views_.floats, piece);
    if (again && views_.floats.elements != 0) return out;
    const auto factors = [&](const PerChannel<float>& all) {
      return NormFactors{all.data() + (all.size() > 1 ? piece.begin : 0), all.size() > 1, 0};
    };
    kernels_.normalize_rows(reals(piece, true),
                            {means_, inverses_, factors(params_.gain), factors(params_.shift)},
                            out);
    return out;
  }

 private:
  [[nodiscard]] QK_INLINE FloatRows kept_in(const Strided& view, Range piece) const {
    return view.elements != 0 ? part_of(view, rows_, piece)
                              : buffer_.rows(rows_.size(), piece.size());
  }

  [[nodiscard]] QK_INLINE FloatRows reals(Range piece, bool again) const {
    const FloatRows x = part_of(views_.x, rows_, piece);
    const bool adds = views_.residual.elements != 0;
    const bool has_sum = views_.sum.elements != 0;
    if (views_.x.type == Type::float32 && !adds && !has_sum) return x;
    const FloatRows out = kept_in(views_.sum, piece);
    if (again && (has_sum || views_.x.shape[channel_axis] <= piece_columns)) return out;
    const RealRows residual = real_rows(adds ? part_of(views_.residual, rows_, piece) : x,
                                        views_.residual.type, params_.residual);
    kernels_.to_reals(real_rows(x, views_.x.type, params_.x), adds ? &residual : nullptr, out);
    return out;
  }

  const NormKernels& kernels_;
  const NormViews& views_;
  const NormParams& params_;
  Range rows_;
  PieceBuffer& buffer_;
  float means_[most_swept_rows] = {};
  float inverses_[most_swept_rows] = {};
};

// Without `centres`, the mean counts as zero.
inline Fault normalize_matrix(bool centres, const ConstMatrix& x, const Matrix& y,
                              const NormParams& params, const NormExtras& extras, Isa isa,
                              const Context& context) {
  NormViews views{};
  QK_TRY(check_epsilon(params.epsilon));
  QK_TRY(resolve_norm_views(x, y, params, extras, views));
  QK_TRY(check_norm_writes(views, params, extras.rows));
  if (views.x.elements == 0 && extras.rows == nullptr) return {};
  const NormKernels& kernels = *norm_kernels_for(isa);
  const RowCodeKernels& code_kernels = *row_code_kernels_for(isa);
  const Averager averager(x.columns, params.epsilon);
  const RowEncoder encoder(extras.rows != nullptr ? *extras.rows : RowQuantization{}, views.codes,
                           isa);
  const OutputCodes codes = output_codes(y.data.type, params.y, {});
  sweep_rows(context, x.rows, x.columns, piece_columns, [&](Range rows, PieceBuffer& buffer) {
    NormSweeps sweeps(kernels, views, params, rows, buffer);
    sweeps.measure(centres, averager);
    if (extras.rows != nullptr) {
      return encoder.encode(rows, piece_columns, buffer,
                            [&](Range piece, bool again) { return sweeps.results(piece, again); });
    }
    for (size_t first = 0; first < x.columns; first += piece_columns) {
      const Range piece = piece_at(first, x.columns);
      const FloatRows results = sweeps.results(piece, false);
      if (views.codes.elements != 0)
        encode_rows(code_kernels, results, params.y.scale, codes,
                    part_of(views.codes, rows, piece));
    }
  });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
