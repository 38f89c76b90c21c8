// Matrix products of floats, and of integers, which are exact until they wrap.
#include "base/rows.hpp"
#include "kernels/bridge.hpp"
#include "operators/float_loops.hpp"
#include "operators/operators.hpp"

namespace runner {
namespace {

template <class T>
const T* matrix_at(const Tensor& tensor, Index batch) {
  const T* matrix = tensor.data<T>();
  for (Index axis = tensor.rank() - 3; axis >= 0; batch /= tensor.shape[axis--]) {
    matrix += batch % tensor.shape[axis] * tensor.strides[axis];
  }
  return matrix;
}

// The three tensors have the same batch axes.
template <class T>
void multiply_batches(const Tensor& a, const Tensor& b, const Tensor& y,
                      const qk::Context& context) {
  const Index last = y.rank() - 1, rows = y.shape[last - 1], columns = y.shape[last];
  std::fill_n(y.data<T>(), y.size(), 0);
  for (Index i = 0; i * rows * columns < y.size(); ++i) {
    multiply_add<T>(
        {rows, a.shape[last], columns, matrix_at<T>(a, i), a.strides[last - 1], a.strides[last],
         matrix_at<T>(b, i), b.strides[last - 1], y.data<T>() + i * rows * columns},
        context);
  }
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
  Tensor y = site.temporary(a.type, batched(rows, columns));
  const auto run = a.type == DType::f32   ? multiply_batches<float>
                   : a.type == DType::s32 ? multiply_batches<std::uint32_t>
                                          : multiply_batches<std::uint64_t>;
  site.run([=](const qk::Context& context) { run(a, b, y, context); });
  return y;
}

// As NumPy's matmul: a vector on either side loses its axis.
Tensor matrix_product(Site& site, const Tensor& a, const Tensor& b) {
  require(a.rank() > 0 && b.rank() > 0, "an operand is a scalar");
  const Tensor y = multiply_matrices(site, a.rank() == 1 ? with_rank(a, 2) : a,
                                     b.rank() == 1 ? try_reshape(b, {b.size(), 1}) : b);
  Shape shape = y.shape;
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  return try_reshape(y, shape);
}

void prepare_matmul(Site& site) {
  const Tensor a = factor(site, 0);
  site.outputs = {matrix_product(site, a, factor(site, 1))};
}

void prepare_gemm(Site& site) {
  for (const Index i : {0, 1}) {
    const Shape& shape = site.input(i, DType::f32).shape;
    require(shape.size() == 2 || (i == 0 && site.node.opset >= 29), "input ", i, " has the shape ",
            shape, ", not rank 2");
  }
  const Tensor y = matrix_product(site, matrix_operand(site, 0), matrix_operand(site, 1));
  const float alpha = site.node.get_float("alpha", 1);
  const float beta = site.node.get_float("beta", 1);
  const Tensor c = broadcast(site.has(2) ? site.input(2, DType::f32) : scalar(0), y.shape);
  site.outputs = {y};
  site.run([=](const qk::Context&) {
    for (Rows rows{&y, &c}; rows.next();) {
      // With a beta of 0, C may hold anything, such as NaN.
      for (Index i = 0; i < rows.length(); ++i)
        rows.at<float>(0, i) =
            alpha * rows.at<float>(0, i) + (beta == 0 ? 0 : beta * rows.at<float>(1, i));
    }
  });
}

}  // namespace

Tensor factor(Site& site, Index i) {
  // These two were given floats that hold the codes less their zero points.
  if (site.node.sums_integers()) return site.cast(site.input(i), DType::s32);
  const DType type = site.input(0).type;
  const bool integers = site.node.op == "MatMul" && (type == DType::s32 || type == DType::s64);
  return site.input(i, integers ? type : DType::f32);
}

Operators matmul_operators() {
  return {{"Gemm", prepare_gemm, "alpha:float beta:float transA:int transB:int"},
          {"MatMul", prepare_matmul},
          {"MatMulInteger", prepare_matmul}};
}

}  // namespace runner
