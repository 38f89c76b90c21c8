/// @file
/// Views of the caller's tensors. They own nothing, and all strides count elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "qk/core/config.hpp"

namespace qk {

/// The type of a tensor's elements.
enum class Type { uint8, int8, int32, float32 };

namespace detail {
inline namespace QK_RELEASE {
template <class T>
struct TypeOf;
template <>
struct TypeOf<std::uint8_t> : std::integral_constant<Type, Type::uint8> {};
template <>
struct TypeOf<std::int8_t> : std::integral_constant<Type, Type::int8> {};
template <>
struct TypeOf<std::int32_t> : std::integral_constant<Type, Type::int32> {};
template <>
struct TypeOf<float> : std::integral_constant<Type, Type::float32> {};

// Whether a container's elements die with it, as a vector's do and a span's do not. Only such a
// container passes its own constness on to them.
template <class Container, class = void>
inline constexpr bool owns_elements = false;
template <class Container>
inline constexpr bool owns_elements<
    Container,
    std::enable_if_t<!std::is_same_v<decltype(std::declval<Container&>().data()),
                                     decltype(std::declval<const Container&>().data())>>> = true;

template <class Container>
using IfOwner = std::enable_if_t<owns_elements<Container>, int>;
template <class Container>
using IfView = std::enable_if_t<!owns_elements<Container>, int>;
}  // namespace QK_RELEASE
}  // namespace detail

/// The `Type` of `std::uint8_t`, `std::int8_t`, `std::int32_t` or `float`.
template <class T>
inline constexpr Type type_of = detail::TypeOf<std::remove_const_t<T>>::value;

/// An address and its element type.
template <class Void>
struct BasicPointer {
  Void* address = nullptr;
  Type type = Type::uint8;

  QK_INLINE BasicPointer() = default;
  /// For an engine that knows types only at run time.
  QK_INLINE BasicPointer(Void* untyped QK_VIEWED, Type element) : address(untyped), type(element) {}
  /// From a typed pointer.
  template <class T, class = std::enable_if_t<std::is_convertible_v<T*, Void*>>>
  QK_INLINE BasicPointer(T* typed QK_VIEWED) : address(typed), type(type_of<T>) {}
  /// From a `Pointer` to a `ConstPointer`.
  template <class Other, class = std::enable_if_t<std::is_convertible_v<Other*, Void*>>>
  QK_INLINE BasicPointer(BasicPointer<Other> other) : address(other.address), type(other.type) {}
};
/// For an output.
using Pointer = BasicPointer<void>;
/// For an input.
using ConstPointer = BasicPointer<const void>;

/// A row-major matrix.
template <class Void>
struct BasicMatrix {
  BasicPointer<Void> data{};
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t row_stride = 0;  ///< 0 means `columns`.

  /// From a `Matrix` to a `ConstMatrix`.
  template <class Other, class = std::enable_if_t<std::is_convertible_v<Void*, Other*>>>
  QK_INLINE operator BasicMatrix<Other>() const {
    return {data, rows, columns, row_stride};
  }
};
/// For an output.
using Matrix = BasicMatrix<void>;
/// For an input.
using ConstMatrix = BasicMatrix<const void>;

/// A batch of NHWC images. A 1-D signal has height 1.
template <class Void>
struct BasicImage {
  BasicPointer<Void> data{};
  std::size_t batch = 0;
  std::size_t height = 0;
  std::size_t width = 0;
  std::size_t channels = 0;
  std::size_t pixel_stride = 0;  ///< 0 means `channels`.
  std::size_t row_stride = 0;    ///< 0 means `width` times the pixel stride.
  std::size_t batch_stride = 0;  ///< 0 means `height` times the row stride.

  /// From an `Image` to a `ConstImage`.
  template <class Other, class = std::enable_if_t<std::is_convertible_v<Void*, Other*>>>
  QK_INLINE operator BasicImage<Other>() const {
    return {data, batch, height, width, channels, pixel_stride, row_stride, batch_stride};
  }
};
/// For an output.
using Image = BasicImage<void>;
/// For an input.
using ConstImage = BasicImage<const void>;

/// The most axes that a tensor may have.
inline constexpr std::size_t max_rank = 8;

/// A shape or its strides. More than `max_rank` values make the call that takes them fail.
/// @snippet basics.cpp Dims
class Dims {
 public:
  QK_INLINE Dims() = default;
  /// As in `{2, 3, 4}`.
  QK_INLINE Dims(std::initializer_list<std::size_t> values) {
    for (const std::size_t value : values) push_back(value);
  }
  /// Copies any container of integers.
  template <class Container, class = typename Container::value_type>
  QK_INLINE Dims(const Container& values) {
    for (const auto value : values) push_back(static_cast<std::size_t>(value));
  }

  /// Adds a last axis.
  QK_INLINE void push_back(std::size_t value) {
    if (size_ < max_rank) values_[size_] = value;
    ++size_;
  }
  /// The rank.
  [[nodiscard]] QK_INLINE std::size_t size() const { return size_; }
  /// The value for an axis.
  QK_INLINE std::size_t operator[](std::size_t axis) const { return values_[axis]; }

 private:
  std::size_t size_ = 0;
  std::size_t values_[max_rank] = {};
};

/// A tensor of any rank up to `max_rank`. An empty shape is a scalar.
template <class Void>
struct BasicTensor {
  BasicPointer<Void> data{};
  Dims shape{};
  Dims strides{};  ///< Empty means packed, last axis fastest. Inputs may have strides of 0.

  /// From a `Tensor` to a `ConstTensor`.
  template <class Other, class = std::enable_if_t<std::is_convertible_v<Void*, Other*>>>
  QK_INLINE operator BasicTensor<Other>() const {
    return {data, shape, strides};
  }
};
/// For an output.
using Tensor = BasicTensor<void>;
/// For an input.
using ConstTensor = BasicTensor<const void>;

}  // namespace qk
