// Reductions. The reduced axes are moved last, so that each result comes from one row.
#include <cmath>
#include <numeric>

#include "operators/loops.hpp"

namespace runner {
namespace {

// In a fixed number of lanes, for the same bits on every CPU. Halving keeps the error small.
float sum(const float* values, Index size) {
  if (size > 4096) return sum(values, size / 2) + sum(values + size / 2, size - size / 2);
  constexpr Index lanes = 32;
  float parts[lanes] = {};
  const Index whole = size / lanes * lanes;
  for (Index i = 0; i < whole; i += lanes)
    std::transform(parts, parts + lanes, values + i, parts, std::plus<>{});
  for (Index half = lanes / 2; half > 0; half /= 2)
    std::transform(parts, parts + half, parts + half, parts, std::plus<>{});
  return std::accumulate(values + whole, values + size, parts[0]);
}

// `function` takes a row of any type and its length.
template <class Function>
Tensor reduce(Site& site, const Tensor& input, const Shape& axes, Function function) {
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
  const Index length = product(x.shape, x.rank() - count(axes));
  Tensor y;
  with_type(x.type, [&](auto zero) {
    using T = decltype(zero);
    using Result = decltype(function(&zero, 0));
    y = site.temporary(dtype_of<Result>, shape);
    site.run([=](const Context& context) {
      run_tasks(context, y.size(), x.size(),
                [&, from = x.data<T>(), to = y.data<Result>()](Index i) {
                  to[i] = function(from + i * length, length);
                });
    });
  });
  return y;
}

template <const auto& function>
void prepare_reduce(Site& site) {
  const Tensor& x = site.input(0);
  site.outputs = {reduce(site, x, reduced_axes(site.node), function)};
}

constexpr auto sum_of = [](const auto* row, Index length) {
  using T = std::decay_t<decltype(*row)>;
  if constexpr (std::is_same_v<T, float>)
    return sum(row, length);
  else
    return static_cast<T>(std::accumulate(row, row + length, wrapping(T{0}), std::plus<>{}));
};

constexpr auto product_of = [](const auto* row, Index length) {
  using T = std::decay_t<decltype(*row)>;
  return static_cast<T>(std::accumulate(row, row + length, wrapping(T{1}), std::multiplies<>{}));
};

// Of the magnitudes, or of the squares.
template <bool squares>
constexpr auto size_of_row = [](const auto* row, Index length) {
  using T = std::decay_t<decltype(*row)>;
  std::conditional_t<std::is_integral_v<T>, std::uint64_t, double> total = 0;
  for (Index i = 0; i < length; ++i) {
    const decltype(total) value = wrapping(row[i]);
    total += squares ? value * value : static_cast<double>(row[i]) < 0 ? 0 - value : value;
  }
  return static_cast<T>(total);
};

constexpr auto mean_of = [](const auto* row, Index length) {
  using T = std::decay_t<decltype(*row)>;
  if constexpr (std::is_floating_point_v<T>) {
    return sum_of(row, length) / static_cast<T>(length);
  } else {
    // Toward zero. Quotients and remainders are summed apart, so that neither overflows.
    Index whole = 0, rest = 0;
    for (Index i = 0; i < length; ++i) whole += row[i] / length, rest += row[i] % length;
    if (length > 0) whole += rest / length, rest %= length;
    return static_cast<T>(whole > 0 && rest < 0 ? whole - 1 : whole + (whole < 0 && rest > 0));
  }
};

// The largest or the smallest value. A NaN wins.
template <bool largest>
constexpr auto extreme = [](const auto* row, Index length) {
  using Limits = std::numeric_limits<std::decay_t<decltype(*row)>>;
  auto best = largest ? Limits::lowest() : Limits::max();
  if constexpr (Limits::has_infinity) best = largest ? -Limits::infinity() : Limits::infinity();
  for (Index i = 0; i < length; ++i) {
    if ((largest ? row[i] > best : row[i] < best) || std::isnan(row[i])) best = row[i];
  }
  return best;
};

void prepare_norm(Site& site) {
  const Tensor& x = site.input(0);
  const Tensor y = reduce(site, x, reduced_axes(site.node), [](const auto* row, Index length) {
    const auto square = [](double a, double b) { return a * b; };
    return std::sqrt(std::inner_product(row, row + length, row, 0.0, std::plus<>{}, square));
  });
  site.outputs = {saturating_cast(site, y, x.type, std::trunc)};
}

void prepare_arg_extreme(Site& site) {
  const Tensor& x = site.input(0);
  const Index axis = normal_axis(site.node.get_int("axis"), x.rank());
  require(x.shape[axis] > 0 || sliced(x, axis, 0, 1).size() == 0, "axis ", axis, " is empty");
  const bool last = site.node.is_set("select_last_index");
  const bool largest = site.node.op == "ArgMax";
  site.outputs = {reduce(site, x, {axis}, [=](const auto* row, Index length) {
    Index best = 0;
    for (Index i = 1; i < length; ++i) {
      if ((largest ? row[i] > row[best] : row[i] < row[best]) || (last && row[i] == row[best]))
        best = i;
    }
    return best;
  })};
}

void prepare_cumulative_sum(Site& site) {
  const Shape axes = site.node.get_list("axis", 1);
  require(axes.size() == 1, "the axis must be one number");
  const Index axis = normal_axis(axes[0], site.input(0).rank());
  const Shape order = with_axis_last(site.input(0).rank(), axis);
  const Tensor x = site.packed(site.input(0), order), y = site.output(x.type, x.shape, order);
  const bool exclusive = site.node.is_set("exclusive"), reverse = site.node.is_set("reverse");
  with_type(x.type, [&](auto zero) {
    using T = decltype(zero);
    site.run([=, size = x.size(), length = x.shape[axis]](const Context&) {
      auto total = wrapping(zero);
      for (Index i = 0; i < size; ++i) {
        const Index at = reverse ? size - 1 - i : i;
        const auto before = i % length == 0 ? 0 : total;
        total = before + wrapping(x.data<T>()[at]);
        y.data<T>()[at] = static_cast<T>(exclusive ? before : total);
      }
    });
  });
}

}  // namespace

Tensor row_means(Site& site, const Tensor& x, Index axis) {
  const Shape axes = iota(x.rank());
  return reduce(site, x, {axes.begin() + axis, axes.end()}, mean_of);
}

Shape reduced_axes(const Node& node) {
  const Index rank = node.input(0)->rank();
  Shape axes = iota(rank);
  if (node.op == "GlobalAveragePool") return {axes.begin() + std::min<Index>(rank, 2), axes.end()};
  const Shape listed = node.get_list("axes", 1);
  if (!listed.empty() || node.is_set("noop_with_empty_axes")) axes = listed;
  for (Index& axis : axes) axis = normal_axis(axis, rank);
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Operators reduce_operators() {
  const char* one_axis = "axis:int keepdims:0|1 select_last_index:0|1";
  const char* axes = "axes:ints@1 keepdims:0|1 noop_with_empty_axes:0|1";
  return {{"ArgMax", prepare_arg_extreme, one_axis},
          {"ArgMin", prepare_arg_extreme, one_axis},
          {"CumSum", prepare_cumulative_sum, "exclusive:0|1 reverse:0|1", Role::compute, {1}},
          {"GlobalAveragePool", prepare_reduce<mean_of>},
          {"ReduceL1", prepare_reduce<size_of_row<false>>, axes, Role::compute, {1}},
          {"ReduceL2", prepare_norm, axes, Role::compute, {1}},
          {"ReduceMax", prepare_reduce<extreme<true>>, axes, Role::compute, {1}},
          {"ReduceMean", prepare_reduce<mean_of>, axes, Role::compute, {1}},
          {"ReduceMin", prepare_reduce<extreme<false>>, axes, Role::compute, {1}},
          {"ReduceProd", prepare_reduce<product_of>, axes, Role::compute, {1}},
          {"ReduceSum", prepare_reduce<sum_of>, axes, Role::compute, {1}},
          {"ReduceSumSquare", prepare_reduce<size_of_row<true>>, axes, Role::compute, {1}}};
}

}  // namespace runner
