// Linear and cubic Resize, one axis at a time. Codes are blended in fixed point, and rounded once.
#include <cmath>

#include "kernels/kernels.hpp"
#include "operators/loops.hpp"
#include "operators/operators.hpp"
#include "operators/resize.hpp"

namespace runner {
namespace {

constexpr int fraction_bits = 20;  // Of weights and of blends. Leaves room to overshoot 8 times.
constexpr std::int32_t one = 1 << fraction_bits;

// Two input indices and their weights. An index of -1 stands for the extrapolation value.
template <class T>
struct TapPair {
  Index index[2] = {-1, -1};
  T weight[2] = {};
};

// Entry k * axis.output + i holds taps 2k and 2k + 1 of output index i.
template <class T>
std::vector<TapPair<T>> tap_pairs(const ResizeAxis& axis) {
  const double stretch = axis.antialias ? std::min(axis.scale, 1.0) : 1;
  const double reach = (axis.cubic ? 2 : 1) / stretch;
  std::vector<double> weights(2 * static_cast<std::size_t>(std::ceil(reach)));
  std::vector<TapPair<T>> pairs(weights.size() / 2 * axis.output);
  for (Index i = 0; i < axis.output; ++i) {
    const double at = axis.source(i);
    if (std::isnan(at)) continue;
    const auto first = static_cast<Index>(std::floor(at - reach)) + 1;
    double total = 0;
    for (Index tap = 0; tap < count(weights); ++tap) {
      const double d = std::abs(static_cast<double>(first + tap) - at) * stretch;
      const bool outside = first + tap < 0 || first + tap >= axis.input;
      total += weights[tap] = d >= reach * stretch || (outside && axis.exclude_outside) ? 0
                              : !axis.cubic                                             ? 1 - d
                              : d <= 1 ? ((axis.cubic_a + 2) * d - (axis.cubic_a + 3)) * d * d + 1
                                       : (((d - 5) * d + 8) * d - 4) * axis.cubic_a;
    }
    // Integer weights are the steps of a rounded running sum, so they add up to exactly one.
    double sum = 0;
    const auto rounded = [&] { return std::round(sum / total * one); };
    for (Index tap = 0; total != 0 && tap < count(weights); ++tap) {
      TapPair<T>& pair = pairs[tap / 2 * axis.output + i];
      const double before = rounded();
      sum += weights[tap];
      pair.index[tap % 2] = std::clamp<Index>(first + tap, 0, axis.input - 1);
      pair.weight[tap % 2] =
          static_cast<T>(std::is_integral_v<T> ? rounded() - before : weights[tap] / total);
    }
  }
  return pairs;
}

template <class From, class T>
T weigh(From a, From b, const TapPair<T>& pair) {
  if constexpr (!std::is_same_v<From, std::int32_t>) return a * pair.weight[0] + b * pair.weight[1];
  // Only the low half is kept, so the shift need not be signed, which AVX2 lacks.
  else
    return static_cast<T>(wrapping(Index{a} * pair.weight[0] + Index{b} * pair.weight[1]) >>
                          fraction_bits);
}

// From a packed [outer, input, inner] to [outer, output, inner], in pieces of rows of `inner`.
template <class From, class T>
void blend(Site& site, const Tensor& x, const Tensor& y, Index inner, const ResizeAxis& axis) {
  const T zero = static_cast<T>(sizeof(From) == 1 ? site.node.fusion.a.zero_point[0] * one : 0);
  const Tensor fill =
      nearest_scalar(site.node.get_float("extrapolation_value", 0), site.input(0).type);
  const T outside = to_vector<T>(fill)[0] * (std::is_integral_v<T> ? one : 1);
  // Adds one pair of taps to `rows` rows from `row` on, or for the first pair, writes them.
  const auto add_pair = [=, input = axis.input, output = axis.output](
                            bool first, const TapPair<T>* pairs, const From* from, T* __restrict to,
                            Index row, Index rows, Index width) {
    from += row / output * input * inner;
    for (Index at = row % output; rows > 0; --rows, to += width) {
      const TapPair<T> pair = pairs[at];
      if (pair.index[0] < 0) std::fill_n(to, width, outside);
      for (Index i = 0; pair.index[0] >= 0 && i < width; ++i)
        to[i] = (first ? -zero : to[i]) +
                weigh(from[pair.index[0] * inner + i], from[pair.index[1] * inner + i], pair);
      if (++at == output) at = 0, from += input * inner;
    }
  };
  const auto table = lazily([=] { return tap_pairs<T>(axis); });
  site.run([=, fusion = site.node.fusion](const qk::Context& context) {
    if (y.size() == 0) return;
    constexpr Index piece = 4096;
    const auto& pairs = table();
    const Index rows = y.size() / inner, height = std::max<Index>(piece / inner, 1);
    const Index across = (inner + piece - 1) / piece;
    run_tasks(context, (rows + height - 1) / height * across, y.size(), [&](Index task) {
      const Index row = task / across * height, column = task % across * piece;
      const Index down = std::min(height, rows - row), width = std::min(piece, inner - column);
      T blends[piece];
      T* to = is_8bit(y.type) ? blends : y.data<T>() + row * inner + column;
      const auto add_all = [&](Index length) {
        add_pair(true, pairs.data(), x.data<From>() + column, to, row, down, length);
        for (Index k = axis.output; k < count(pairs); k += axis.output)
          add_pair(false, &pairs[k], x.data<From>() + column, to, row, down, length);
      };
      vectorized([&] { width == 1 ? add_all(1) : add_all(width); });
      if constexpr (std::is_integral_v<T>) {
        if (to == blends)
          requantize_row(blends, down * width, one, fusion, y, row * inner + column);
      }
    });
  });
}

}  // namespace

bool blends_in_fixed_point(const Node& node) {
  // Other cubics can overshoot by more than there is room for: at most 1.5 times for each axis.
  const float a = node.get_float("cubic_coeff_a", 0);
  return node.get_text("mode", "") == "linear" || (a >= -1 && a <= 0 && node.input(0)->rank() <= 5);
}

Tensor interpolate(Site& site, Tensor x, DType type) {
  const std::vector<ResizeAxis> axes = resize_axes(site.node);
  Shape shape;
  for (const ResizeAxis& axis : axes) shape.push_back(axis.output);
  // A change of layout is cheapest on the smaller side.
  const Shape order =
      checked_size(shape) > x.size() ? site.preferred_order(shape) : memory_order(x);
  // The fastest axis cannot use vectors, so it gets its turn when the tensor is smallest.
  Shape places;
  for (Index place = 0; place < x.rank(); ++place) {
    if (axes[order[place]].output < x.shape[order[place]]) places.push_back(place);
  }
  for (Index place = x.rank() - 1; place >= 0; --place) {
    if (!contains(places, place) && !axes[order[place]].is_kept()) places.push_back(place);
  }
  if (places.empty()) places = {0};
  x = site.packed(x, order);
  for (const Index place : places) {
    shape = x.shape;
    shape[order[place]] = axes[order[place]].output;
    const Tensor from = permuted(x, order);
    x = site.temporary(is_8bit(type) && place != places.back() ? DType::s32 : type, shape, order);
    const auto plan = from.type == DType::f32   ? blend<float, float>
                      : from.type == DType::f64 ? blend<double, double>
                      : from.type == DType::u8  ? blend<std::uint8_t, std::int32_t>
                      : from.type == DType::s8  ? blend<std::int8_t, std::int32_t>
                                                : blend<std::int32_t, std::int32_t>;
    plan(site, from, permuted(x, order), product(from.shape, place + 1), axes[order[place]]);
  }
  return x;
}

}  // namespace runner
