// Reductions. The reduced axes are moved last, so that each result comes from one row.
#include <cmath>
#include <numeric>

#include "operators/float_loops.hpp"
#include "operators/operators.hpp"

namespace runner {
namespace {

template <class Result, class Function>
void reduce(Site& site, const Shape& axes, Function function) {
  const bool ranks_codes = site.node.op == "ArgMax" && is_8bit(site.input(0).type);
  const Tensor input =
      ranks_codes ? site.cast(site.input(0), DType::f32) : site.input(0, DType::f32);
  Shape order;
  Shape shape;
  for (Index axis = 0; axis < input.rank(); ++axis) {
    const bool kept = !contains(axes, axis);
    if (kept) order.push_back(axis);
    if (kept || site.node.get_int("keepdims", 1) != 0)
      shape.push_back(kept ? input.shape[axis] : 1);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  const Tensor x = site.packed(permuted(input, order));
  const Tensor y = site.output(dtype_of<Result>, shape);
  const Index length = product(x.shape, x.rank() - count(axes));
  site.run([=](const qk::Context&) {
    for (Index i = 0; i < y.size(); ++i)
      y.data<Result>()[i] = function(x.data<float>() + i * length, length);
  });
}

template <float (*function)(const float*, Index)>
void prepare_reduce(Site& site) {
  require(site.has(0), "input 0 is missing");
  reduce<float>(site, reduced_axes(site.node), function);
}

float mean(const float* row, Index length) { return sum(row, length) / static_cast<float>(length); }

float largest(const float* row, Index length) {
  return length > 0 ? *std::max_element(row, row + length)
                    : -std::numeric_limits<float>::infinity();
}

float norm(const float* row, Index length) {
  return static_cast<float>(std::sqrt(std::inner_product(row, row + length, row, 0.0)));
}

void prepare_arg_max(Site& site) {
  const Index axis = normal_axis(site.node.get_int("axis"), site.input(0).rank());
  const bool last = site.node.get_int("select_last_index") != 0;
  reduce<Index>(site, {axis}, [last](const float* row, Index length) {
    Index best = 0;
    for (Index i = 1; i < length; ++i) {
      if (row[i] > row[best] || (last && row[i] == row[best])) best = i;
    }
    return best;
  });
}

}  // namespace

Shape reduced_axes(const Node& node) {
  const Index rank = node.input(0)->rank();
  Shape axes = iota(rank);
  if (node.op == "GlobalAveragePool") return {axes.begin() + std::min<Index>(rank, 2), axes.end()};
  const Shape listed = node.get_list("axes", 1);
  if (!listed.empty() || node.get_int("noop_with_empty_axes") != 0) axes = listed;
  for (Index& axis : axes) axis = normal_axis(axis, rank);
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Operators reduce_operators() {
  return {{"ArgMax", prepare_arg_max},
          {"GlobalAveragePool", prepare_reduce<mean>},
          {"ReduceL2", prepare_reduce<norm>, Role::compute, {1}},
          {"ReduceMax", prepare_reduce<largest>, Role::compute, {1}},
          {"ReduceMean", prepare_reduce<mean>, Role::compute, {1}},
          {"ReduceSum", prepare_reduce<sum>, Role::compute, {1}}};
}

}  // namespace runner
