// Matrix products of floats, and of integers, which are exact until they wrap.
#include "operators/loops.hpp"
#include "qk/float_matmul.hpp"

namespace runner {
namespace {

// T is unsigned, and stands for the signed type of its size.
template <class T>
void multiply_integers(const Tensor& a, const Tensor& b, const Tensor& y, const Context& context) {
  if (y.size() == 0) return;
  const Index depth = a.shape.back(), columns = y.shape.back(), step = b.strides[b.rank() - 2];
  // The walk is over the first element of each row of y and a, and of each matrix of b.
  const auto first = [](const Tensor& x, Index from_end) {
    return sliced(x, x.rank() - from_end, 0, 1);
  };
  const Tensor sums = first(y, 1), left = first(a, 1), right = first(first(b, 1), 2);
  for (Rows rows{&sums, &left, &right}; rows.next();) {
    run_tasks(context, rows.length(), rows.length() * depth * columns, [&](Index i) {
      vectorized([=, to = &rows.at<T>(0, i), x = &rows.at<T>(1, i), w = &rows.at<T>(2, i),
                  stride = a.strides.back()] {
        std::fill_n(to, columns, 0);
        for (Index k = 0; k < depth; ++k) {
          const auto plus = [value = x[k * stride]](T sum, T weight) {
            return sum + value * weight;
          };
          std::transform(to, to + columns, w + k * step, to, plus);
        }
      });
    });
  }
}

// alpha times NumPy's matmul, in which a vector on either side loses its axis.
Tensor matrix_product(Site& site, const Tensor& left, const Tensor& right) {
  require(left.rank() > 0 && right.rank() > 0, "an operand is a scalar");
  Tensor a = left.rank() == 1 ? with_rank(left, 2) : left;
  Tensor b = right.rank() == 1 ? try_reshape(right, {right.size(), 1}) : right;
  const Index rows = a.shape[a.rank() - 2], depth = a.shape.back(), columns = b.shape.back();
  require(b.shape[b.rank() - 2] == depth, "the shapes ", a.shape, " and ", b.shape,
          " do not multiply");
  if (b.strides.back() != 1 && (b.has_data() || !is_float(b.type))) b = site.packed(b);
  Shape shape =
      broadcast_shapes({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  shape.insert(shape.end(), {rows, columns});
  Tensor y = site.temporary(a.type, shape);
  site.workspace = checked(qk::float_matmul_workspace_size(site.options.threads));
  site.run([=](const Context& context) { multiply_matrices(a, b, y, context); });
  if (left.rank() == 1) shape.erase(shape.end() - 2);
  if (right.rank() == 1) shape.pop_back();
  y = try_reshape(y, shape);
  const float alpha = site.node.get_float("alpha", 1);
  return alpha == 1 ? y : arithmetic(site, "Mul", y, scalar(alpha));
}

void prepare_matmul(Site& site) {
  Tensor operands[] = {factor(site, 0), factor(site, 1)};
  // FusedMatMul may move an operand's first axis behind its batch axes, and then transpose it.
  for (const Index i : {0, 1}) {
    Shape order = iota(operands[i].rank());
    if (order.size() > 2 && site.node.is_set(i == 0 ? "transBatchA" : "transBatchB"))
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (order.size() > 1 && site.node.is_set(i == 0 ? "transA" : "transB"))
      std::reverse(order.end() - 2, order.end());
    operands[i] = permuted(operands[i], order);
  }
  site.outputs = {matrix_product(site, operands[0], operands[1])};
}

void prepare_gemm(Site& site) {
  for (const Index i : {0, 1}) {
    const Shape& shape = site.input(i, DType::f32).shape;
    require(shape.size() == 2 || (i == 0 && site.node.opset >= 29), "input ", i, " has the shape ",
            shape, ", not rank 2");
  }
  prepare_matmul(site);
  if (!site.has(2)) return;
  Tensor c = site.input(2, DType::f32);
  broadcast(c, site.outputs[0].shape);
  const float beta = site.node.get_float("beta", 1);
  if (beta == 0) return;  // C may then hold anything, such as NaN.
  if (beta != 1) c = arithmetic(site, "Mul", c, scalar(beta));
  site.outputs = {arithmetic(site, "Add", site.outputs[0], c)};
}

}  // namespace

void multiply_matrices(const Tensor& a, const Tensor& b, const Tensor& y, const Context& context) {
  if (y.type == DType::f32)
    return check(qk::float_matmul(qk_tensor(a), qk_tensor(b), qk_tensor(y), {}, context));
  (y.type == DType::s32 ? multiply_integers<std::uint32_t>
                        : multiply_integers<std::uint64_t>)(a, b, y, context);
}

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
          {"MatMulInteger", prepare_matmul},
          {"com.microsoft.FusedMatMul", prepare_matmul,
           "alpha:float transA:int transB:int transBatchA:int transBatchB:int"}};
}

}  // namespace runner
