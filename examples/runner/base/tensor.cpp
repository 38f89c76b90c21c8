#include "base/tensor.hpp"

#include "base/error.hpp"

namespace runner {

Tensor placeholder(DType type, const Shape& shape, const Shape& order) {
  Tensor tensor{type, shape, Shape(shape.size()), 0, std::make_shared<Buffer>()};
  tensor.buffer->size = checked_size(shape) * size_of(type);
  Index stride = 1;
  for (Index place = tensor.rank() - 1; place >= 0; --place) {
    const Index axis = order.empty() ? place : order[place];
    tensor.strides[axis] = stride;
    stride *= shape[axis];
  }
  return tensor;
}

Tensor zeros(DType type, const Shape& shape, const Shape& order) {
  Tensor tensor = placeholder(type, shape, order);
  tensor.buffer->own(std::string(tensor.buffer->size, '\0'));
  return tensor;
}

Tensor from_bytes(DType type, const Shape& shape, std::string bytes) {
  Tensor tensor = placeholder(type, shape);
  require(count(bytes) == tensor.buffer->size, "the size of ", type, shape, " is ",
          tensor.buffer->size, " bytes, but the data has ", bytes.size());
  if (type == DType::boolean) {
    for (char& byte : bytes) byte = static_cast<char>(byte != 0);
  }
  tensor.buffer->own(std::move(bytes));
  return tensor;
}

Tensor deferred(DType type, const Shape& shape, std::function<std::string()> source) {
  Tensor tensor = placeholder(type, shape);
  tensor.buffer->source = std::move(source);
  return tensor;
}

Tensor loaded(const Tensor& tensor) {
  if (Buffer& buffer = *tensor.buffer; buffer.source) {
    buffer.own(std::move(from_bytes(tensor.type, tensor.shape, buffer.source()).buffer->storage));
    buffer.source = nullptr;
  }
  return is_packed(tensor) ? tensor : converted(tensor, tensor.type);
}

Shape memory_order(const Tensor& tensor) {
  Shape order = iota(tensor.rank());
  std::sort(order.begin(), order.end(), [&](Index a, Index b) {
    return std::pair(-tensor.strides[a], a) < std::pair(-tensor.strides[b], b);
  });
  return order;
}

bool is_packed(const Tensor& tensor, const Shape& order) {
  Index stride = 1;
  for (Index place = tensor.rank() - 1; place >= 0; --place) {
    const Index axis = order.empty() ? place : order[place];
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return tensor.size() == 0;
    stride *= tensor.shape[axis];
  }
  return true;
}

Tensor permuted(const Tensor& tensor, const Shape& order) {
  Tensor view = tensor;
  for (Index axis = 0; axis < count(order); ++axis) {
    view.shape[axis] = tensor.shape[order[axis]];
    view.strides[axis] = tensor.strides[order[axis]];
  }
  return view;
}

Tensor sliced(Tensor tensor, Index axis, Index start, Index length, Index step) {
  tensor.shape[axis] = length;
  if (tensor.size() > 0) tensor.offset += start * tensor.strides[axis];
  if (length > 1) tensor.strides[axis] *= step;
  return tensor;
}

Tensor with_rank(Tensor tensor, Index rank) {
  tensor.strides.insert(tensor.strides.begin(), rank - tensor.rank(), tensor.size());
  tensor.shape.insert(tensor.shape.begin(), rank - tensor.rank(), 1);
  return tensor;
}

Tensor broadcast(const Tensor& tensor, const Shape& shape) {
  checked_size(shape);
  require(broadcast_shapes(tensor.shape, shape) == shape, "the shape ", tensor.shape,
          " does not broadcast to ", shape);
  Tensor view = with_rank(tensor, count(shape));
  for (Index axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != shape[axis]) view.strides[axis] = 0;
  }
  view.shape = shape;
  return view;
}

Tensor try_reshape(const Tensor& tensor, const Shape& shape) {
  require(checked_size(shape) == tensor.size(), "cannot reshape ", tensor.shape, " to ", shape);
  Tensor view{tensor.type, shape, Shape(shape.size()), tensor.offset, tensor.buffer};
  if (tensor.size() == 0) return view;
  // From the fastest axis up, each new axis takes its length out of a run of evenly spaced
  // elements. A run grows by old axes for as long as they continue it.
  Index old_axis = tensor.rank();
  Index run = 1;
  Index stride = 1;
  for (Index axis = view.rank() - 1; axis >= 0; --axis) {
    while (run % shape[axis] != 0) {
      if (tensor.shape[--old_axis] == 1) continue;
      if (run == 1) stride = tensor.strides[old_axis];
      if (tensor.strides[old_axis] != stride * run) return {};
      run *= tensor.shape[old_axis];
    }
    view.strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return view;
}

Tensor converted(const Tensor& tensor, DType type, const Shape& order) {
  Tensor result = zeros(type, tensor.shape, order);
  copy(result, tensor);
  return result;
}

}  // namespace runner
