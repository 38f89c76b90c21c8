// Softmax along one axis. Exponentials are integers, so their sum is the same in any order.
#pragma once

#include "qk/core/exp.hpp"
#include "qk/elementwise/chunks.hpp"
#include "qk/softmax/softmax_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct SoftmaxCall {
  Strided x;  // The axis of the softmax comes last.
  Strided y;
  float y_scale;
  SoftmaxRow row;
};

// table[d] is 2^23 * e^(-d * scale), rounded.
inline void fill_exponentials(float scale, std::int32_t (&table)[256]) {
  const double ratio = exp_negative(scale);
  double value = 0x1p23;
  for (std::int32_t& entry : table) {
    entry = static_cast<std::int32_t>(exact_add(value, 0.5));
    value = value < 0.25 ? 0.0 : exact_multiply(value, ratio);
  }
}

inline void move_axis_last(Strided& view, size_t axis) {
  for (; axis + 1 < view.rank; ++axis) {
    for (size_t* values : {view.shape, view.strides}) {
      const size_t moved = values[axis];
      values[axis] = values[axis + 1];
      values[axis + 1] = moved;
    }
  }
}

inline void softmax_row(const SoftmaxCall& call, const SoftmaxKernels& kernels, size_t index) {
  const size_t last = call.x.rank - 1;
  const size_t length = call.x.shape[last];
  Byte* const x = entry_address(call.x, last, index);
  Byte* const y = entry_address(call.y, last, index);
  const auto piece = [&](Byte* data, const Strided& view, size_t first) {
    return Chunk{{data + first * view.strides[last], 0, view.strides[last]},
                 1,
                 1,
                 lesser(buffer_bytes, length - first)};
  };
  ChunkBuffer<> in;
  ChunkBuffer<> out;
  SoftmaxRow row = call.row;
  for (size_t first = 0; first < length; first += buffer_bytes) {
    const Chunk from = piece(x, call.x, first);
    row.largest = greater(row.largest, kernels.largest(in.read(from), from.count(), row.flip));
  }
  std::int64_t sum = 0;
  for (size_t first = 0; first < length; first += buffer_bytes) {
    const Chunk from = piece(x, call.x, first);
    sum += kernels.sum(row, in.read(from), from.count());
  }
  row.multiplier = scale_ratio(1.0F, exact_multiply(static_cast<float>(sum), call.y_scale));
  for (size_t first = 0; first < length; first += buffer_bytes) {
    const Chunk to = piece(y, call.y, first);
    kernels.normalize(row, in.read(piece(x, call.x, first)), out.target(to), to.count());
    out.flush(to);
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
