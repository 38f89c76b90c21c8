#include "base/types.hpp"

#include <array>
#include <numeric>

#include "base/error.hpp"

namespace runner {

DType dtype_from_onnx(Index code) {
  const auto type = static_cast<DType>(code);
  require(size_of(type) != 0, "the element type ", type,
          " is not supported: quantized tensors must be 8-bit, or 4-bit constants, and real ones "
          "float32");
  return type;
}

Index checked_size(const Shape& shape) {
  require(count(shape) <= max_rank, "rank ", count(shape), " is above the limit of ", max_rank);
  Index size = 1;
  for (const Index length : shape) {
    require(length >= 0, "the shape ", shape, " has a negative dimension");
    require(length <= max_elements / size, "the shape ", shape, " is above the size limit of ",
            max_elements, " elements");
    size *= std::max<Index>(length, 1);
  }
  return product(shape);
}

Index normal_axis(Index axis, Index rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (Index axis = 0; axis < count(b); ++axis) {
    Index& length = result[count(a) - count(b) + axis];
    if (length == 1) length = b[axis];
    require(b[axis] == length || b[axis] == 1, "the shapes ", a, " and ", b, " do not broadcast");
  }
  return result;
}

Shape iota(Index size) {
  Shape values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Shape with_axis_last(Index rank, Index axis) {
  Shape order = iota(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

Shape channel_shape(Index rank, Index channels) {
  Shape shape(rank - 1, 1);
  shape[0] = channels;
  return shape;
}

std::string text(DType type) {
  const auto code = static_cast<Index>(type);
  static constexpr std::array names{
      "undefined",      "float32",  "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "float64",  "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
      "uint2",          "int2"};
  return code >= 0 && code < count(names) ? names[code] : join("number ", code);
}

}  // namespace runner
