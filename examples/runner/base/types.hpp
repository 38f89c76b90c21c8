// Element types and shapes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace runner {

using Index = std::int64_t;
using Shape = std::vector<Index>;  // Also strides, and lists of axes.
using Floats = std::vector<float>;

inline constexpr Index max_rank = 8;
inline constexpr Index max_elements = Index{1} << 30;

// The numbers are ONNX's.
enum class DType : Index { f32 = 1, u8 = 2, s8 = 3, s32 = 6, s64 = 7, boolean = 9, f64 = 11 };

template <class T>
inline constexpr DType dtype_of = std::is_same_v<T, float>          ? DType::f32
                                  : std::is_same_v<T, double>       ? DType::f64
                                  : std::is_same_v<T, std::uint8_t> ? DType::u8
                                  : std::is_same_v<T, std::int8_t>  ? DType::s8
                                  : std::is_same_v<T, std::int32_t> ? DType::s32
                                  : std::is_same_v<T, bool>         ? DType::boolean
                                                                    : DType::s64;

// Calls `function` with a zero of the C++ type that holds `type`.
template <class Function>
void with_type(DType type, const Function& function) {
  const auto offer = [&](auto... zero) {
    ((dtype_of<decltype(zero)> == type ? function(zero) : void()), ...);
  };
  offer(0.0F, 0.0, std::uint8_t{0}, std::int8_t{0}, std::int32_t{0}, Index{0}, false);
}

inline bool is_8bit(DType type) { return type == DType::u8 || type == DType::s8; }
inline bool is_float(DType type) { return type == DType::f32 || type == DType::f64; }
inline int lowest_code(DType type) { return type == DType::s8 ? -128 : 0; }
inline Index size_of(DType type) {
  Index size = 0;
  with_type(type, [&](auto zero) { size = sizeof zero; });
  return size;
}

DType dtype_from_onnx(Index code);  // Refuses the others by name.

template <class Container>
Index count(const Container& container) {
  return static_cast<Index>(container.size());
}

template <class Container, class Predicate>
bool all_of(const Container& container, const Predicate& predicate) {
  return std::all_of(container.begin(), container.end(), predicate);
}

inline bool contains(const Shape& list, Index value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

inline Index product(const Shape& shape, Index begin = 0, Index end = max_rank) {
  Index result = 1;
  for (Index axis = begin; axis < std::min(end, count(shape)); ++axis) result *= shape[axis];
  return result;
}

Index checked_size(const Shape& shape);  // Refuses shapes beyond the limits.
Index normal_axis(Index axis, Index rank);
Shape broadcast_shapes(const Shape& a, const Shape& b);
Shape iota(Index size);
Shape with_axis_last(Index rank, Index axis);     // {0, 2, 3, 1} for axis 1 of 4.
Shape channel_shape(Index rank, Index channels);  // {channels, 1, 1}, which broadcasts to rank 4.

std::string text(DType type);

}  // namespace runner
