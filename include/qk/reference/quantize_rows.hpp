// Codes with a scale for each row.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "qk/quantize_rows.hpp"
#include "qk/reference/elements.hpp"
#include "qk/reference/float_math.hpp"

namespace qk::detail::reference {

inline void rotate_row(std::vector<float>& row, std::size_t block) {
  if (block == 0) return;
  const auto factor = static_cast<float>(1.0 / std::sqrt(static_cast<double>(block)));
  for (float& value : row) value = f32(value * factor);
  for (std::size_t distance = 1; distance < block; distance *= 2) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if ((i & distance) != 0) continue;
      const float a = row[i];
      const float b = row[i + distance];
      row[i] = f32(a + b);
      row[i + distance] = f32(a - b);
    }
  }
}

inline void write_row_codes(std::vector<float> values, const Matrix& y, std::size_t row,
                            const RowQuantization& request) {
  rotate_row(values, request.rotation);
  float lowest = 0.0F;
  float highest = 0.0F;
  bool finite = true;
  for (const float value : values) {
    lowest = (std::min)(lowest, value);
    highest = (std::max)(highest, value);
    finite = finite && std::isfinite(value);
  }
  const float span = request.symmetric ? (std::max)(highest, -lowest) : f32(highest - lowest);
  const CodeRange all = codes_of(y.data.type);
  Quantization found{f32(span / (request.symmetric ? 127.0F : 255.0F)), all.lowest + 128};
  if (found.scale < (std::numeric_limits<float>::min)()) found.scale = 1.0F;
  if (!finite || !std::isfinite(span)) {
    found.scale = same_nan(std::numeric_limits<float>::quiet_NaN());
  } else if (!request.symmetric) {
    found.zero_point = round_to_code(-lowest / found.scale, all.lowest, all);
  }
  write_as(request.scales, row, found.scale);
  if (request.zero_points != nullptr) write_as(request.zero_points, row, found.zero_point);
  for (std::size_t i = 0; i < values.size(); ++i)
    write_code(y.data, offset_in(y, row, i), quantize_value(values[i], found, all, Rounding::ort));
}

inline void quantize_rows(const ConstMatrix& x, const Matrix& y, const RowQuantization& rows) {
  std::vector<float> values(x.columns);
  for (std::size_t row = 0; row < x.rows; ++row) {
    for (std::size_t i = 0; i < x.columns; ++i)
      values[i] = read_as<float>(x.data.address, offset_in(x, row, i));
    write_row_codes(values, y, row, rows);
  }
}

inline void rotate_rows(const ConstMatrix& x, const Matrix& y, std::size_t rotation) {
  std::vector<float> values(x.columns);
  for (std::size_t row = 0; row < x.rows; ++row) {
    for (std::size_t i = 0; i < x.columns; ++i)
      values[i] = read_as<float>(x.data.address, offset_in(x, row, i));
    rotate_row(values, rotation);
    for (std::size_t i = 0; i < x.columns; ++i)
      write_as(y.data.address, offset_in(y, row, i), values[i]);
  }
}

inline void quantize_weights(const ConstMatrix& weights, const Matrix& y, float* scales,
                             const QuantizeWeightsParams& params = {}) {
  const bool transposed = axis_from_front(params.axis, 2) == 1;
  std::vector<float> values(y.columns);
  for (std::size_t n = 0; n < y.rows; ++n) {
    for (std::size_t k = 0; k < y.columns; ++k) {
      values[k] = read_as<float>(weights.data.address,
                                 transposed ? offset_in(weights, k, n) : offset_in(weights, n, k));
    }
    write_row_codes(values, y, n, {scales, nullptr, true, params.rotation});
  }
}

}  // namespace qk::detail::reference
