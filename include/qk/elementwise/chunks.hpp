// Element-wise operators over any strides and broadcasts. Kernels see contiguous arrays only: the
// tensors are cut into chunks, and an operand that is not contiguous over a chunk goes through a
// buffer. A broadcast operand fills its buffer once, and chunk after chunk finds it there.
#pragma once

#include <cstring>

#include "qk/core/parallel.hpp"
#include "qk/core/strided.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct Plane {
  Byte* data;
  size_t row_stride;
  size_t column_stride;
};

template <size_t size>
inline void copy_elements(Plane to, Plane from, size_t rows, size_t columns) {
  if (columns >= 8 && to.column_stride == size && from.column_stride == size) {
    for (size_t row = 0; row < rows; ++row) {
      std::memcpy(to.data + row * to.row_stride, from.data + row * from.row_stride, columns * size);
    }
    return;
  }
  if (size == 1 && columns >= 8 && to.column_stride == 1 && from.column_stride == 0) {
    for (size_t row = 0; row < rows; ++row) {
      std::memset(to.data + row * to.row_stride, from.data[row * from.row_stride], columns);
    }
    return;
  }
  if (rows > columns) {  // The longer loop goes inside.
    return copy_elements<size>({to.data, to.column_stride, to.row_stride},
                               {from.data, from.column_stride, from.row_stride}, columns, rows);
  }
  for (size_t row = 0; row < rows; ++row) {
    Byte* out = to.data + row * to.row_stride;
    const Byte* in = from.data + row * from.row_stride;
    for (size_t i = 0; i < columns; ++i, out += to.column_stride, in += from.column_stride) {
      std::memcpy(out, in, size);
    }
  }
}

// Part of one operand.
struct Chunk {
  Plane plane;
  size_t size;  // Of an element.
  size_t rows;
  size_t columns;

  [[nodiscard]] QK_INLINE size_t count() const { return rows * columns; }
  [[nodiscard]] QK_INLINE bool contiguous() const {
    return (columns == 1 || plane.column_stride == size) &&
           (rows == 1 || plane.row_stride == columns * size);
  }
};

inline constexpr size_t buffer_bytes = 4096;

template <size_t bytes = buffer_bytes>
class ChunkBuffer {
 public:
  QK_INLINE const Byte* read(const Chunk& chunk) {
    if (chunk.contiguous()) return chunk.plane.data;
    fill(chunk);
    return data_;
  }

  // Returns whether the buffer changed.
  bool fill(const Chunk& chunk) {
    if (chunk.plane.data == source_ && chunk.count() <= count_) return false;
    source_ = chunk.plane.data;
    count_ = chunk.count();
    copy(packed(chunk), chunk.plane, chunk);
    return true;
  }

  // Write a chunk's results to target(), then call flush().
  QK_INLINE Byte* target(const Chunk& chunk) {
    return chunk.contiguous() ? chunk.plane.data : data_;
  }
  QK_INLINE void flush(const Chunk& chunk) {
    if (!chunk.contiguous()) copy(chunk.plane, packed(chunk), chunk);
  }

  template <class T>
  QK_INLINE T* as() {
    return reinterpret_cast<T*>(data_);
  }

 private:
  QK_INLINE Plane packed(const Chunk& chunk) {
    return {data_, chunk.columns * chunk.size, chunk.size};
  }

  static void copy(Plane to, Plane from, const Chunk& chunk) {
    if (chunk.size == 1) return copy_elements<1>(to, from, chunk.rows, chunk.columns);
    copy_elements<4>(to, from, chunk.rows, chunk.columns);
  }

  alignas(cache_line) Byte data_[bytes];
  const Byte* source_ = nullptr;
  size_t count_ = 0;
};

// Views of one shape, not empty, walked in the first one's memory order.
template <size_t operands>
class Chunks {
 public:
  // Chunks have at most `capacity` elements, unless no operand needs a buffer.
  Chunks(const Strided* const (&views)[operands], size_t capacity, bool always_buffered = false) {
    merge_axes(views);
    bool contiguous_rows = !always_buffered;
    for (size_t i = 0; i < operands; ++i) {
      data_[i] = views[i]->data;
      sizes_[i] = size_of(views[i]->type);
      contiguous_rows = contiguous_rows && strides_[0][i] == sizes_[i];
    }
    constexpr size_t long_chunk = 16384;
    const bool unbuffered = contiguous_rows && (shape_[0] > capacity / 2 || shape_[1] == 1);
    steps_[0] = lesser(shape_[0], unbuffered ? long_chunk : capacity);
    steps_[1] = unbuffered ? 1 : capacity / steps_[0];
    for (size_t axis = 0; axis < rank_; ++axis) {
      if (axis >= 2) steps_[axis] = 1;
      counts_[axis] = divide_up(shape_[axis], steps_[axis]);
      count_ *= counts_[axis];
    }
  }

  [[nodiscard]] size_t count() const { return count_; }

  void get(size_t index, Chunk (&chunks)[operands]) const {
    size_t first[max_rank] = {};
    for (size_t axis = 0; axis < rank_; ++axis) {
      const size_t rest = index < counts_[axis] ? 0 : index / counts_[axis];
      first[axis] = (index - rest * counts_[axis]) * steps_[axis];
      index = rest;
    }
    const size_t columns = lesser(steps_[0], shape_[0] - first[0]);
    const size_t rows = lesser(steps_[1], shape_[1] - first[1]);
    for (size_t i = 0; i < operands; ++i) {
      Byte* data = data_[i];
      for (size_t axis = 0; axis < rank_; ++axis) data += first[axis] * strides_[axis][i];
      chunks[i] = {{data, strides_[1][i], strides_[0][i]}, sizes_[i], rows, columns};
    }
  }

 private:
  // Orders the axes from the fastest, and joins those that every operand steps through as one.
  void merge_axes(const Strided* const (&views)[operands]) {
    const Strided& lead = *views[0];
    size_t order[max_rank];
    size_t used = 0;
    for (size_t axis = lead.rank; axis-- > 0;) {
      if (lead.shape[axis] == 1) continue;
      size_t at = used++;
      for (; at > 0 && lead.strides[order[at - 1]] > lead.strides[axis]; --at)
        order[at] = order[at - 1];
      order[at] = axis;
    }
    for (size_t at = 0; at < used; ++at) {
      const size_t axis = order[at];
      bool joins = rank_ != 0;
      for (size_t i = 0; i < operands && joins; ++i) {
        joins = views[i]->strides[axis] == strides_[rank_ - 1][i] * shape_[rank_ - 1];
      }
      if (joins) {
        shape_[rank_ - 1] *= lead.shape[axis];
        continue;
      }
      for (size_t i = 0; i < operands; ++i) strides_[rank_][i] = views[i]->strides[axis];
      shape_[rank_++] = lead.shape[axis];
    }
    for (; rank_ < 2; ++rank_) {
      shape_[rank_] = 1;
      for (size_t& stride : strides_[rank_]) stride = 0;
    }
  }

  size_t rank_ = 0;
  size_t count_ = 1;
  size_t shape_[max_rank];
  size_t steps_[max_rank];
  size_t counts_[max_rank];
  size_t strides_[max_rank][operands];
  Byte* data_[operands];
  size_t sizes_[operands];
};

// Calls kernel(x, y, count) on contiguous pieces.
template <class Kernel>
void map_unary(const Strided& x, const Strided& y, const Context& context, const Kernel& kernel) {
  if (y.elements == 0) return;
  const Chunks<2> chunks({&y, &x}, buffer_bytes / greater(size_of(x.type), size_of(y.type)));
  run_ranges(context, chunks.count(), y.elements / 4, [&](Range range, size_t /*worker*/) {
    ChunkBuffer<> buffers[2];
    Chunk parts[2];
    for (size_t index = range.begin; index < range.end; ++index) {
      chunks.get(index, parts);
      kernel(buffers[1].read(parts[1]), buffers[0].target(parts[0]), parts[0].count());
      buffers[0].flush(parts[0]);
    }
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
