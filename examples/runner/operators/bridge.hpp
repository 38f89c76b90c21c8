// From the runner's types to qk's. Views are made at run time, when tensors have addresses.
#pragma once

#include "operators/operators.hpp"
#include "operators/window.hpp"
#include "qk/conv_desc.hpp"

namespace runner {

inline void check(const qk::Status& status) { require(status.ok(), status.message()); }

template <class T>
T checked(qk::Result<T> result) {
  check(result.status());
  return *std::move(result);
}

inline std::size_t unsigned_size(Index size) { return static_cast<std::size_t>(size); }
inline qk::Quantization whole(const Quant& q) { return {q.scale[0], q.zero_point[0]}; }
inline qk::ChannelQuantization channels(const Quant& q) { return {q.scale, q.zero_point}; }
inline qk::Activation activation(const Clamp& clamp) { return {clamp.min, clamp.max}; }

template <class T>
qk::PerChannel<T> values_of(const Tensor& packed) {
  return {packed.data<T>(), unsigned_size(packed.size())};
}

qk::Type qk_type(DType type);
qk::Tensor qk_tensor(const Tensor& tensor);
qk::Matrix qk_matrix(const Tensor& tensor);  // Of a packed tensor: the last axis is the columns.
qk::Image qk_image(const Tensor& tensor);    // Of a packed NHWC or NWC tensor, in that shape.
qk::Size2 qk_size(const Shape& spatial, Index height_if_1d = 1);
qk::Window qk_window(const Window& window);

// The node's output, with the type and shape that the rewrites gave it.
Tensor declared_output(Site& site, const Shape& order = {});
// Input i, or the output, with `axis` last, both in memory and in the shape.
Tensor input_with_axis_last(Site& site, Index i, Index axis = 1);
Tensor output_with_axis_last(Site& site, Index axis = 1);

}  // namespace runner
