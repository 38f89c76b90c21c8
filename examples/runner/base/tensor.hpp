// A tensor is a strided view of a shared buffer. Its shape is always the one that ONNX gives it:
// NHWC is only a choice of strides, so a Transpose costs nothing and cancels against it.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/types.hpp"

namespace runner {

struct Buffer {
  char* data = nullptr;  // Null until the buffer gets storage or a place in the arena.
  Index size = 0;
  std::string storage;  // A string, so that protobuf's bytes move here without a copy.
  std::function<std::string()> source;  // Makes the bytes of a deferred tensor.
  // The file's bytes, if it had 4-bit elements. They become a byte each only if they are `loaded`.
  std::optional<std::string> nibbles;

  void own(std::string bytes) {
    storage = std::move(bytes);
    storage.reserve(32);  // Short strings lie inside the object, where they may be misaligned.
    data = storage.data();
  }
};

struct Tensor {
  DType type = DType::f32;
  Shape shape;
  Shape strides;  // In elements, never negative.
  Index offset = 0;
  std::shared_ptr<Buffer> buffer;

  explicit operator bool() const { return buffer != nullptr; }
  [[nodiscard]] bool has_data() const { return buffer && buffer->data != nullptr; }
  [[nodiscard]] bool is_4bit() const { return buffer && buffer->nibbles; }
  [[nodiscard]] Index rank() const { return count(shape); }
  [[nodiscard]] Index size() const { return product(shape); }
  template <class T = char>
  [[nodiscard]] T* data() const {
    return reinterpret_cast<T*>(buffer->data + offset * size_of(type));
  }
};

// An `order` lists the axes from the slowest to the fastest in memory. Empty means ONNX's order.
Tensor placeholder(DType type, const Shape& shape, const Shape& order = {});
Tensor zeros(DType type, const Shape& shape, const Shape& order = {});
Tensor from_bytes(DType type, const Shape& shape, std::string bytes);
// A deferred tensor has no data until `loaded` is called, so that its shape can be refused first.
Tensor deferred(DType type, const Shape& shape, std::function<std::string()> source);
Tensor loaded(const Tensor& tensor);  // Packed. Takes any tensor that has data, too.
Shape memory_order(const Tensor& tensor);
bool is_packed(const Tensor& tensor, const Shape& order = {});

// Views.
Tensor permuted(const Tensor& tensor, const Shape& order);
Tensor sliced(Tensor tensor, Index axis, Index start, Index length, Index step = 1);
Tensor with_rank(Tensor tensor, Index rank);  // Adds leading axes of length 1.
Tensor broadcast(const Tensor& tensor, const Shape& shape);
Tensor try_reshape(const Tensor& tensor, const Shape& shape);  // Null if it would need a copy.

// Copies as ONNX's Cast converts, and broadcasts `from`.
void copy(const Tensor& to, const Tensor& from);
Tensor converted(const Tensor& tensor, DType type, const Shape& order = {});  // A packed copy.

inline std::string to_bytes(const Tensor& tensor) {
  return std::move(converted(tensor, tensor.type).buffer->storage);
}

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  const Tensor packed = converted(tensor, dtype_of<T>);
  return {packed.data<T>(), packed.data<T>() + packed.size()};
}

template <class T>
Tensor from_vector(const std::vector<T>& values, const Shape& shape) {
  const char* bytes = reinterpret_cast<const char*>(values.data());
  return from_bytes(dtype_of<T>, shape, {bytes, bytes + values.size() * sizeof(T)});
}

inline Tensor scalar(double value, DType type = DType::f32) {
  return converted(from_vector<double>({value}, {}), type);
}

}  // namespace runner
