/// @file
/// Batched matrix product of floats, with the same bytes on every CPU.
#pragma once

#include <cstddef>

#include "qk/elementwise/binary.hpp"
#include "qk/float_product/float_product.hpp"
#include "qk/isa.hpp"

namespace qk {

/// `y = activation(sum * scale + bias)`
struct FloatMatmulParams {
  float scale = 1.0F;
  const float* bias = nullptr;  ///< One for each column, or none.
  Activation activation{};
};

inline namespace QK_BUILD {

/// The bytes of `Context::workspace` that `float_matmul` needs, for operands of any size.
/// @snippet products.cpp float_matmul
inline Result<std::size_t> float_matmul_workspace_size(std::size_t concurrency = 1);

/// a `[..., M, K]` times b `[..., K, N]` gives y `[..., M, N]`, all float32, and the leading axes
/// broadcast. a and b may have any strides, so a transposed operand needs no copy. y's last axis
/// has stride 1. Each sum is one chain of fused multiply-adds along K.
/// @snippet products.cpp float_matmul
inline Status float_matmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                           const FloatMatmulParams& params = {}, const Context& context = {});

}  // namespace QK_BUILD

namespace detail {
inline namespace QK_BUILD {

// The last two axes.
QK_INLINE Plane matrices_of(const Strided& view) {
  const size_t last = view.rank - 1;
  return {view.data, view.strides[last - 1], view.shape[last] == 1 ? 4 : view.strides[last]};
}

inline Fault resolve_matrices(const char* name, const ConstTensor& tensor, Strided& view) {
  QK_TRY(check_float(name, tensor.data.type));
  QK_TRY(resolve(name, tensor, view));
  return view.rank < 2 ? invalid(name, "rank is %, and must be at least 2", view.rank) : Fault{};
}

// Matrices of a that follow each other and meet the same b are one taller matrix, so b is packed
// once. The views have lost the axes of their matrices.
inline void join_matrices(BinaryViews& views, const FloatProduct& product, FloatBatch& batch) {
  for (size_t axis = views.y.rank; axis-- > 0; views.y.rank = axis) {
    const bool joins = views.b.strides[axis] == 0 &&
                       views.a.strides[axis] == batch.rows * product.a.row_stride &&
                       views.y.strides[axis] == batch.rows * product.y.row_stride;
    if (views.y.shape[axis] != 1 && !joins) return;
    batch.rows *= views.y.shape[axis];
    batch.count /= views.y.shape[axis];
  }
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Result<std::size_t> float_matmul_workspace_size(std::size_t concurrency) {
  return detail::workspace_size(sizeof(detail::FloatScratch), concurrency);
}

inline Status float_matmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                           const FloatMatmulParams& params, const Context& context) {
  using namespace detail;
  BinaryViews views{};
  QK_TRY(resolve_matrices("a", a, views.a));
  QK_TRY(resolve_matrices("b", b, views.b));
  QK_TRY(resolve_matrices("y", y, views.y));
  const auto from_end = [](const Dims& shape, size_t place) { return shape[shape.size() - place]; };
  FloatBatch batch{0, from_end(a.shape, 2), from_end(a.shape, 1), from_end(b.shape, 1)};
  if (from_end(b.shape, 2) != batch.depth)
    return invalid("b", "has % rows, and a has % columns", from_end(b.shape, 2), batch.depth);
  if (from_end(y.shape, 2) != batch.rows || from_end(y.shape, 1) != batch.width) {
    return invalid("y", "its matrices are % by %, and a has % rows and b % columns",
                   from_end(y.shape, 2), from_end(y.shape, 1), batch.rows, batch.width);
  }
  Strided bias{};
  QK_TRY(resolve_bias(params.bias, batch.width, bias));
  QK_TRY(check_scale("scale", params.scale, AllowedScales::finite));
  QK_TRY(check_activation(params.activation));
  QK_TRY(check_contiguous_rows("y", views.y));
  QK_TRY(check_output_apart(views.y, {&views.a, &views.b, &bias}, context));

  FloatProduct first{};
  first.a = matrices_of(views.a);
  first.b = matrices_of(views.b);
  first.y = matrices_of(views.y);
  first.depth = batch.depth;
  first.finish = float_finish(params.scale, params.bias, params.activation);
  for (Strided* view : {&views.a, &views.b, &views.y}) view->rank -= 2;
  QK_TRY(broadcast_operands(views.a, views.b, views.y));
  if (views.y.elements == 0) return {};
  batch.count = views.y.elements / (batch.rows * batch.width);
  join_matrices(views, first, batch);

  const FloatKernels& kernels = *float_kernels_for(active_isa());
  return split_float_products(kernels, batch, context,
                              [&](size_t index, Range rows, Range columns, Byte* scratch) {
                                FloatProduct product = first;
                                if (batch.depth != 0) {
                                  product.a.data = entry_address(views.a, views.y.rank, index);
                                  product.b.data = entry_address(views.b, views.y.rank, index);
                                }
                                product.y.data = entry_address(views.y, views.y.rank, index);
                                FloatWorker(kernels, product, scratch).multiply(rows, columns);
                              });
}

}  // namespace QK_BUILD
}  // namespace qk
