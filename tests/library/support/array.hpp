// A tensor that owns its guarded memory.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <vector>

#include "qk/core/status.hpp"
#include "qk/core/views.hpp"
#include "support/buffer.hpp"

namespace qk::test {

using Shape = std::vector<std::size_t>;
using Values = std::vector<double>;  // Holds every element type exactly.

inline constexpr Type u8 = Type::uint8;
inline constexpr Type s8 = Type::int8;
inline constexpr Type s32 = Type::int32;
inline constexpr Type f32 = Type::float32;
inline constexpr Type byte_types[] = {u8, s8};

inline bool is_byte(Type type) { return type == u8 || type == s8; }
inline int lowest_code(Type type) { return type == s8 ? -128 : 0; }
inline int middle_code(Type type) { return lowest_code(type) + 128; }
inline int highest_code(Type type) { return lowest_code(type) + 255; }

class Array {
 public:
  Array() = default;
  // No strides means packed. The memory spans the first element to the last, and no more.
  Array(Type type, Shape shape, Shape strides = {}, Edge edge = Edge::end);
  // The same layout and bytes, gaps included, in memory of its own.
  [[nodiscard]] Array clone() const;

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Buffer& buffer() const { return buffer_; }

  [[nodiscard]] Pointer pointer() const { return {buffer_.data(), type_}; }
  [[nodiscard]] Tensor tensor() const { return {pointer(), shape_, strides_}; }
  [[nodiscard]] Matrix matrix() const;
  [[nodiscard]] Image image() const;

  // Elements are numbered in row-major order, whatever the strides.
  void fill(const std::function<double(std::size_t)>& value_of);
  [[nodiscard]] Values values() const;

 private:
  [[nodiscard]] std::size_t stride(std::size_t axis) const;

  Type type_ = u8;
  Shape shape_;
  Shape strides_;
  Buffer buffer_;
};

// The values repeat if there are too few.
Array array_of(Type type, const Shape& shape, const Values& values);

// Compares the gaps between rows too, and checks the margins.
testing::AssertionResult same_bytes(const Array& actual, const Array& expected);

testing::AssertionResult succeeded(const Status& status);

// Runs the library on y and the reference on a copy of y as it was, and compares them.
testing::AssertionResult agree(const Array& y, const std::function<Status(const Array&)>& library,
                               const std::function<void(const Array&)>& specification);

}  // namespace qk::test
