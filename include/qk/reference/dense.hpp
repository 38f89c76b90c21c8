// Dense layers and matrix products.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qk/qdense.hpp"
#include "qk/qmatmul.hpp"
#include "qk/reference/dot.hpp"
#include "qk/reference/stage.hpp"

namespace qk::detail::reference {

inline void multiply_rows(LayerKind kind, const ConstMatrix& x, ConstPointer weights,
                          const DenseDesc& desc, const Stage& stage, const Matrix& y,
                          const DenseExtras& extras = {}) {
  const std::size_t channels = desc.output_channels;
  const std::size_t depth = desc.input_channels;
  Centered filters(channels * depth);
  for (std::size_t n = 0; n < channels; ++n) {
    for (std::size_t k = 0; k < depth; ++k) {
      const std::size_t at = desc.layout == DenseLayout::nk ? n * depth + k : k * channels + n;
      filters[n * depth + k] = centered(weights, at, desc.quantization.zero_point[n]);
    }
  }

  const ChannelQuantization& input = extras.input != nullptr ? *extras.input : stage.input;
  Centered row(depth);
  for (std::size_t m = 0; m < x.rows; ++m) {
    for (std::size_t k = 0; k < depth; ++k) {
      row[k] = centered(x.data, offset_in(x, m, k), input.zero_point[m]);
    }
    for (std::size_t n = 0; n < channels; ++n) {
      const std::int32_t residual =
          takes_residual(stage) ? read_code(extras.residual.data, offset_in(extras.residual, m, n))
                                : 0;
      ChannelStage(stage, kind, y.data.type, n, input.scale[m], desc.quantization.scale[n])
          .write(dot_product(row.data(), filters.data() + n * depth, depth), residual, y.data,
                 offset_in(y, m, n));
    }
  }
}

inline void qdense(const ConstMatrix& x, ConstPointer weights, const DenseDesc& desc,
                   const Stage& stage, const Matrix& y, const DenseExtras& extras = {}) {
  multiply_rows(LayerKind::dense, x, weights, desc, stage, y, extras);
}

// The matrix of `tensor` at the batch position in `index`, copied as bytes in row-major order.
inline std::vector<std::uint8_t> copy_matrix(const ConstTensor& tensor, Index index) {
  const std::size_t rank = tensor.shape.size();
  std::vector<std::uint8_t> bytes;
  std::size_t& row = index.at[index.rank - 2];
  std::size_t& column = index.at[index.rank - 1];
  for (row = 0; row < tensor.shape[rank - 2]; ++row) {
    for (column = 0; column < tensor.shape[rank - 1]; ++column) {
      bytes.push_back(read_as<std::uint8_t>(tensor.data.address, offset_in(tensor, index)));
    }
  }
  return bytes;
}

// The values of the matrix of `tensor` at the batch position in `index`, if each has its own.
template <class T>
PerChannel<T> of_matrix(const PerChannel<T>& all, bool per_matrix, const ConstTensor& tensor,
                        const Index& index) {
  if (!per_matrix || all.size() == 1) return all;
  const std::size_t rank = tensor.shape.size();
  std::size_t matrices = 1;
  std::size_t own = 0;
  for (std::size_t axis = 0; axis < rank - 2; ++axis) {
    const std::size_t length = tensor.shape[axis];
    own = own * length + (length == 1 ? 0 : index.at[index.rank - rank + axis]);
    matrices *= length;
  }
  return {all.data() + own * (all.size() / matrices), all.size() / matrices};
}

// A dense layer for each batch position, with b as its weights.
inline void qmatmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                    const MatmulParams& params) {
  const std::size_t rank = y.shape.size();
  const std::size_t rows = y.shape[rank - 2];
  const std::size_t columns = y.shape[rank - 1];
  const std::size_t depth = a.shape[a.shape.size() - 1];
  const std::size_t row_stride = y.strides.size() != 0 ? y.strides[rank - 2] : columns;
  const std::size_t element = y.data.type == Type::int8 || y.data.type == Type::uint8 ? 1 : 4;
  Stage stage{params.a, params.y, {}, params.activation};
  stage.options.gain = params.gain;
  stage.options.rounding = params.rounding;
  stage.options.multipliers = params.multipliers;

  visit_indices(y.shape, [&](const Index& index) {
    if (index.at[rank - 2] != 0 || index.at[rank - 1] != 0) return;
    const std::vector<std::uint8_t> left = copy_matrix(a, index);
    const std::vector<std::uint8_t> right = copy_matrix(b, index);
    stage.input = {of_matrix(params.a.scale, params.a_per_matrix, a, index),
                   of_matrix(params.a.zero_point, params.a_per_matrix, a, index)};
    const ChannelQuantization of_b{of_matrix(params.b.scale, params.b_per_matrix, b, index),
                                   of_matrix(params.b.zero_point, params.b_per_matrix, b, index)};
    void* result = static_cast<char*>(y.data.address) + offset_in(y, index) * element;
    multiply_rows(LayerKind::matmul, {{left.data(), a.data.type}, rows, depth},
                  {right.data(), b.data.type}, {columns, depth, of_b, DenseLayout::kn}, stage,
                  {{result, y.data.type}, rows, columns, row_stride});
  });
}

}  // namespace qk::detail::reference
