// The left operand of a product: rows of 8-bit codes. They are a matrix in the caller's memory, or
// else a function copies them on demand, as the windows of a convolution are.
#pragma once

#include <cstdint>

#include "qk/product/row_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// A piece of several rows: `length` values from `depth` on, in `count` rows from `row` on.
struct RowPiece {
  size_t row;
  size_t count;
  size_t depth;
  size_t length;
};

// Where a piece comes from. It repeats for `lines` lines, `line_depth` deeper each time.
struct PieceSource {
  const Byte* first;
  size_t step;
  size_t lines = 1;
  size_t line_step = 0;
  size_t line_depth = 0;
};

// Rows in scratch memory, with `value_bytes` to a value, and the kernel that copies codes to them.
struct RowSink {
  void (*kernel)(const Runs&);
  Byte* rows;
  size_t row_stride;  // In bytes.
  size_t value_bytes;
  InputCodes codes;
  Byte padding;  // Each byte of a value that is real zero.
  const Byte* readable_end;

  // It may write past the end of the piece, so all that lies deeper in its rows must come later.
  QK_INLINE void copy(const RowPiece& piece, const PieceSource& source) const {
    kernel({source.first, source.step, rows + piece.row * row_stride + piece.depth * value_bytes,
            row_stride, piece.count, piece.length, source.lines, source.line_step,
            source.line_depth * value_bytes, codes, readable_end});
  }

  QK_INLINE void pad(const RowPiece& piece) const {
    for (size_t row = piece.row; row < piece.row + piece.count; ++row)
      fill(rows + row * row_stride + piece.depth * value_bytes, padding,
           piece.length * value_bytes);
  }
};

// The zero point of the codes that meet `channel` in `row`. At most one of the steps is not 0.
struct RowZeroPoints {
  const std::int32_t* values;
  size_t row_step;
  size_t channel_step;  // It changes only from one group to the next.
  Type type;

  [[nodiscard]] QK_INLINE InputCodes at(size_t row, size_t channel) const {
    return input_codes(type, values[row * row_step + channel * channel_step]);
  }
};

struct RowSource {
  size_t count;
  RowZeroPoints zero_points;
  // Without `gather`. The depths of the groups lie side by side in each row.
  const Byte* matrix;
  size_t stride;
  // Fills the sink's rows, from its first on.
  void (*gather)(const void* state, size_t group, Range rows, const RowSink&);
  const void* state;
  // Reading past a short run is faster than stopping, but only the tensor's own elements may be
  // read. So this is their end if they have no gaps, and otherwise null.
  const Byte* readable_end;

  QK_INLINE void copy(size_t group, Range rows, size_t depth, const RowSink& sink) const {
    if (depth == 0) return;
    if (gather != nullptr) return gather(state, group, rows, sink);
    sink.copy({0, rows.size(), 0, depth}, {matrix + rows.begin * stride + group * depth, stride});
  }
};

// An odd number of cache lines spreads rows that are read together over the cache's sets.
QK_INLINE constexpr size_t spread_stride(size_t count, size_t element_size) {
  return (divide_up(count * element_size, cache_line) | 1) * cache_line / element_size;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
