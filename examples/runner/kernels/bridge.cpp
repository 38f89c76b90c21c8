#include "kernels/bridge.hpp"

namespace runner {

qk::Type qk_type(DType type) {
  if (is_8bit(type)) return type == DType::u8 ? qk::Type::uint8 : qk::Type::int8;
  return type == DType::s32 ? qk::Type::int32 : qk::Type::float32;
}

qk::Tensor qk_tensor(const Tensor& tensor) {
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

Tensor matrix_operand(Site& site, Index i) {
  const Tensor& x = site.input(i);
  const bool transposed = x.rank() > 1 && site.node.get_int(i == 0 ? "transA" : "transB") != 0;
  return transposed ? permuted(x, with_axis_last(x.rank(), x.rank() - 2)) : x;
}

RuntimeQuant::RuntimeQuant(Site& site, Quant fixed, Index scale_slot) : fixed_(std::move(fixed)) {
  if (site.has(scale_slot)) scale_ = site.input(scale_slot);
  if (site.has(scale_slot + 1)) zero_point_ = site.cast(site.input(scale_slot + 1), DType::s32);
}

qk::ChannelQuantization RuntimeQuant::read() const {
  qk::ChannelQuantization result = channels(fixed_);
  if (scale_) result.scale = *scale_.data<float>();
  if (zero_point_) result.zero_point = *zero_point_.data<std::int32_t>();
  return result;
}

}  // namespace runner
