#include "operators/bridge.hpp"

namespace runner {

qk::Type qk_type(DType type) {
  if (size_of(type) == 1) return type == DType::s8 ? qk::Type::int8 : qk::Type::uint8;
  return type == DType::s32 ? qk::Type::int32 : qk::Type::float32;
}

qk::Tensor qk_tensor(const Tensor& tensor) {
  if (!tensor) return {};
  return {{tensor.data(), qk_type(tensor.type)}, tensor.shape, tensor.strides};
}

qk::Matrix qk_matrix(const Tensor& tensor) {
  if (!tensor) return {};
  return {{tensor.data(), qk_type(tensor.type)},
          unsigned_size(product(tensor.shape, 0, tensor.rank() - 1)),
          unsigned_size(tensor.shape.back())};
}

qk::Image qk_image(const Tensor& tensor) {
  if (!tensor) return {};
  const Shape& shape = tensor.shape;
  return {{tensor.data(), qk_type(tensor.type)},
          unsigned_size(shape[0]),
          unsigned_size(tensor.rank() == 4 ? shape[1] : 1),
          unsigned_size(shape[tensor.rank() - 2]),
          unsigned_size(shape.back())};
}

qk::Size2 qk_size(const Shape& spatial, Index height_if_1d) {
  return {unsigned_size(spatial.size() == 2 ? spatial[0] : height_if_1d),
          unsigned_size(spatial.back())};
}

qk::Window qk_window(const Window& window) {
  const qk::Size2 begin = qk_size(window.pads_begin, 0);
  const qk::Size2 end = qk_size(window.pads_end, 0);
  return {qk_size(window.kernel),
          qk_size(window.strides),
          qk_size(window.dilations),
          {begin.height, begin.width, end.height, end.width}};
}

Tensor declared_output(Site& site, const Shape& order) {
  return site.output(site.node.output()->type, site.node.output()->shape, order);
}

Tensor input_with_axis_last(Site& site, Index i, Index axis) {
  if (!site.has(i)) return {};
  const Shape order = with_axis_last(site.input(i).rank(), axis);
  return permuted(site.packed(site.input(i), order), order);
}

Tensor output_with_axis_last(Site& site, Index axis) {
  const Shape order = with_axis_last(site.node.output()->rank(), axis);
  return permuted(declared_output(site, order), order);
}

}  // namespace runner
