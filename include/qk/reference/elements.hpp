// Finding, reading and writing one element of a view.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qk/core/views.hpp"

namespace qk::detail::reference {

template <class T>
T read_as(const void* address, std::size_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(address) + offset * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void write_as(void* address, std::size_t offset, T value) {
  std::memcpy(static_cast<char*>(address) + offset * sizeof(T), &value, sizeof(T));
}

inline std::int32_t read_code(ConstPointer data, std::size_t offset) {
  if (data.type == Type::uint8) return read_as<std::uint8_t>(data.address, offset);
  if (data.type == Type::int8) return read_as<std::int8_t>(data.address, offset);
  return read_as<std::int32_t>(data.address, offset);
}

inline void write_code(Pointer data, std::size_t offset, std::int32_t code) {
  if (data.type == Type::int32) return write_as(data.address, offset, code);
  write_as(data.address, offset, static_cast<std::uint8_t>(code));
}

inline std::size_t offset_in(const ConstMatrix& matrix, std::size_t row, std::size_t column) {
  return row * (matrix.row_stride != 0 ? matrix.row_stride : matrix.columns) + column;
}

// Of a pixel's first channel.
inline std::size_t offset_in(const ConstImage& image, std::size_t batch, std::size_t row,
                             std::size_t column) {
  const std::size_t pixel = image.pixel_stride != 0 ? image.pixel_stride : image.channels;
  const std::size_t line = image.row_stride != 0 ? image.row_stride : image.width * pixel;
  const std::size_t plane = image.batch_stride != 0 ? image.batch_stride : image.height * line;
  return batch * plane + row * line + column * pixel;
}

struct Index {
  std::size_t rank = 0;
  std::array<std::size_t, max_rank> at{};
};

// Broadcasts: axes line up from the last, and one of size 1 ignores its index.
inline std::size_t offset_in(const ConstTensor& tensor, const Index& index) {
  const std::size_t rank = tensor.shape.size();
  std::size_t offset = 0;
  std::size_t packed_stride = 1;
  for (std::size_t axis = rank; axis-- > 0;) {
    const std::size_t stride = tensor.strides.size() != 0 ? tensor.strides[axis] : packed_stride;
    if (tensor.shape[axis] != 1) offset += index.at[index.rank - rank + axis] * stride;
    packed_stride *= tensor.shape[axis];
  }
  return offset;
}

// Without its last axis.
inline Index index_of_row(Index index) {
  if (index.rank != 0) --index.rank;
  return index;
}

inline std::size_t count_of(const Dims& shape) {
  std::size_t count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) count *= shape[axis];
  return count;
}

template <class Visit>
void visit_indices(const Dims& shape, Visit visit) {
  const std::size_t rank = (std::min)(shape.size(), max_rank);
  Index index{rank};
  for (std::size_t left = count_of(shape); left > 0; --left) {
    visit(index);
    for (std::size_t axis = rank; axis-- > 0;) {
      if (++index.at[axis] < shape[axis]) break;
      index.at[axis] = 0;
    }
  }
}

inline std::size_t axis_from_front(int axis, std::size_t rank) {
  return static_cast<std::size_t>(axis < 0 ? axis + static_cast<int>(rank) : axis);
}

// A per-tensor operator may name an axis that does not exist, as a scalar's default does.
inline std::size_t channel_of(const Index& index, int axis) {
  const std::size_t from_front = axis_from_front(axis, index.rank);
  return from_front < index.rank ? index.at[from_front] : 0;
}

}  // namespace qk::detail::reference
