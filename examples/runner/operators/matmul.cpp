// Float matrix products.
#include "operators/float_loops.hpp"
#include "operators/operators.hpp"

namespace runner {
namespace {

const float* matrix_at(const Tensor& tensor, Index batch) {
  const float* matrix = tensor.data<float>();
  for (Index axis = tensor.rank() - 3; axis >= 0; batch /= tensor.shape[axis--]) {
    matrix += batch % tensor.shape[axis] * tensor.strides[axis];
  }
  return matrix;
}

// Both operands have rank 2 or more.
Tensor multiply_matrices(Site& site, Tensor a, Tensor b) {
  const Index rows = a.shape[a.rank() - 2], depth = a.shape.back(), columns = b.shape.back();
  require(b.shape[b.rank() - 2] == depth, "the shapes ", a.shape, " and ", b.shape,
          " do not multiply");
  if (b.strides.back() != 1) b = site.packed(b);
  const Shape batch =
      broadcast_shapes({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const auto batched = [&](Index height, Index width) {
    Shape shape = batch;
    shape.insert(shape.end(), {height, width});
    return shape;
  };
  a = broadcast(a, batched(rows, depth));
  b = broadcast(b, batched(depth, columns));
  Tensor y = site.temporary(DType::f32, batched(rows, columns));
  site.run([=](const qk::Context& context) {
    std::fill_n(y.data<float>(), y.size(), 0.0F);
    for (Index i = 0; i < product(batch); ++i) {
      multiply_add(
          {rows, depth, columns, matrix_at(a, i), a.strides[batch.size()], a.strides.back(),
           matrix_at(b, i), b.strides[batch.size()], y.data<float>() + i * rows * columns},
          context);
    }
  });
  return y;
}

void prepare_matmul(Site& site) {
  const Tensor& a = site.input(0, DType::f32);
  const Tensor& b = site.input(1, DType::f32);
  require(a.rank() > 0 && b.rank() > 0, "an operand is a scalar");
  const Tensor y = multiply_matrices(site, a.rank() == 1 ? with_rank(a, 2) : a,
                                     b.rank() == 1 ? try_reshape(b, {b.size(), 1}) : b);
  Shape shape = y.shape;
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  site.outputs = {try_reshape(y, shape)};
  if (site.node.op == "MatMulInteger") finish_as_int32(site, a.shape.back());
}

void prepare_gemm(Site& site) {
  const auto operand = [&](Index i, const char* key) {
    const Tensor& matrix = site.input(i, DType::f32);
    require(matrix.rank() == 2, "input ", i, " has the shape ", matrix.shape, ", not rank 2");
    return site.node.get_int(key) != 0 ? permuted(matrix, {1, 0}) : matrix;
  };
  const Tensor y = multiply_matrices(site, operand(0, "transA"), operand(1, "transB"));
  const Tensor c = broadcast(site.has(2) ? site.input(2, DType::f32) : scalar(0), y.shape);
  const float alpha = site.node.get_float("alpha", 1);
  const float beta = site.node.get_float("beta", 1);
  site.outputs = {y};
  site.run([=](const qk::Context&) {
    auto* result = y.data<float>();
    for (Index row = 0; row < y.shape[0]; ++row) {
      const float* addend = c.data<float>() + row * c.strides[0];
      for (Index i = 0; i < y.shape[1]; ++i, ++result)
        *result = alpha * *result + beta * addend[i * c.strides[1]];
    }
  });
}

}  // namespace

void finish_as_int32(Site& site, Index depth) {
  site.run([depth, why = site.node.why_float](const qk::Context&) {
    require(depth * 255 * 255 < (1 << 24), "sums of ", depth,
            " products need an integer kernel, but ", why);
  });
  site.outputs = {site.cast(site.outputs[0], DType::s32)};
}

Operators matmul_operators() {
  return {{"Gemm", prepare_gemm}, {"MatMul", prepare_matmul}, {"MatMulInteger", prepare_matmul}};
}

}  // namespace runner
