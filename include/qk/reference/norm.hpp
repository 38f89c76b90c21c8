// Layer, RMS and group normalization.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include "qk/norm/params.hpp"
#include "qk/reference/quantize_rows.hpp"
#include "qk/reference/row_sum.hpp"

namespace qk::detail::reference {

inline float read_real(ConstPointer data, std::size_t offset, Quantization quantization) {
  if (data.type == Type::float32) return read_as<float>(data.address, offset);
  return dequantize_value(read_code(data, offset), quantization);
}

inline void write_real(Pointer data, std::size_t offset, float value, Quantization quantization) {
  if (data.type == Type::float32) return write_as(data.address, offset, same_nan(value));
  write_code(data, offset, quantize_value(value, quantization, codes_of(data.type), Rounding::ort));
}

// Brings some rows together to a mean of 0, if it `centres`, and to a mean square of 1.
inline void standardize(std::vector<float>* rows, std::size_t count, bool centres, float epsilon) {
  if (rows[0].empty()) return;
  const double share = rounded_double(1.0 / static_cast<double>(count * rows[0].size()));
  double sum = 0.0;
  for (std::size_t i = 0; i < count && centres; ++i) sum += row_sum(rows[i]);
  const float mean = f32(static_cast<float>(sum * share));
  double squares = 0.0;
  for (std::size_t i = 0; i < count; ++i) {
    std::vector<float> terms;
    for (float& value : rows[i]) {
      value = f32(value - mean);
      terms.push_back(f32(value * value));
    }
    squares += row_sum(terms);
  }
  const auto inverse =
      static_cast<float>(1.0 / std::sqrt(rounded_double(squares * share) + epsilon));
  for (std::size_t i = 0; i < count; ++i) {
    for (float& value : rows[i]) value = f32(value * inverse);
  }
}

inline float with_gain_and_shift(float value, const NormParams& params, std::size_t channel) {
  return f32(f32(value * params.gain[channel]) + params.shift[channel]);
}

inline void normalize_each_row(bool centres, const ConstMatrix& x, const Matrix& y,
                               const NormParams& params, const NormExtras& extras) {
  std::vector<float> values(x.columns);
  for (std::size_t row = 0; row < x.rows; ++row) {
    const auto write_to = [&](const Matrix& out) {
      for (std::size_t i = 0; i < out.columns; ++i)
        write_real(out.data, offset_in(out, row, i), values[i], params.y);
    };
    for (std::size_t i = 0; i < x.columns; ++i) {
      values[i] = read_real(x.data, offset_in(x, row, i), params.x);
      if (extras.residual.columns == 0) continue;
      values[i] = f32(values[i] + read_real(extras.residual.data,
                                            offset_in(extras.residual, row, i), params.residual));
    }
    write_to(extras.sum);
    standardize(&values, 1, centres, params.epsilon);
    for (std::size_t i = 0; i < x.columns; ++i)
      values[i] = with_gain_and_shift(values[i], params, i);
    write_to(extras.floats);
    if (extras.rows != nullptr) {
      write_row_codes(values, y, row, *extras.rows);
    } else {
      write_to(y);
    }
  }
}

inline void layer_norm(const ConstMatrix& x, const Matrix& y, const NormParams& params,
                       const NormExtras& extras = {}) {
  normalize_each_row(true, x, y, params, extras);
}

inline void rms_norm(const ConstMatrix& x, const Matrix& y, const NormParams& params,
                     const NormExtras& extras = {}) {
  normalize_each_row(false, x, y, params, extras);
}

inline void group_norm(const ConstTensor& x, const Tensor& y, ChannelGroups groups,
                       const NormParams& params) {
  const std::size_t axis = axis_from_front(groups.axis, x.shape.size());
  const std::size_t channels = x.shape[axis];
  std::vector<std::vector<float>> planes(x.shape[0] * channels);
  visit_indices(x.shape, [&](const Index& index) {
    planes[index.at[0] * channels + index.at[axis]].push_back(
        read_real(x.data, offset_in(x, index), params.x));
  });
  const std::size_t together = groups.count != 0 ? channels / groups.count : 1;
  for (std::size_t first = 0; first < planes.size(); first += together)
    standardize(&planes[first], together, true, params.epsilon);
  std::vector<std::size_t> written(planes.size());
  visit_indices(y.shape, [&](const Index& index) {
    const std::size_t plane = index.at[0] * channels + index.at[axis];
    write_real(y.data, offset_in(y, index),
               with_gain_and_shift(planes[plane][written[plane]++], params, index.at[axis]),
               params.y);
  });
}

}  // namespace qk::detail::reference
