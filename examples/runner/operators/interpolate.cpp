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

struct Filter {
  bool cubic, antialias, exclude_outside;
  double a;
};

// Two input indices and their weights. An index of -1 stands for the extrapolation value.
template <class T>
struct TapPair {
  Index index[2] = {-1, -1};
  T weight[2] = {};
};

// Entry k * axis.output + i holds taps 2k and 2k + 1 of output index i.
template <class T>
std::vector<TapPair<T>> tap_pairs(const Filter& filter, const ResizeAxis& axis) {
  const double stretch = filter.antialias ? std::min(axis.scale, 1.0) : 1;
  const double reach = (filter.cubic ? 2 : 1) / stretch;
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
      total += weights[tap] = d >= reach * stretch || (outside && filter.exclude_outside) ? 0
                              : !filter.cubic                                             ? 1 - d
                              : d <= 1 ? ((filter.a + 2) * d - (filter.a + 3)) * d * d + 1
                                       : (((d - 5) * d + 8) * d - 4) * filter.a;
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

// From [outer, input, inner] to [outer, output, inner]. A row is `inner` elements of the result.
template <class From, class T>
struct Pass {
  Index input, output, inner;
  T start, outside;

  static T weigh(From a, From b, T a_weight, T b_weight) {
    if constexpr (std::is_same_v<From, std::int32_t>) {
      // Only the low half is kept, so the shift need not be signed, which AVX2 lacks.
      const auto sum = static_cast<std::uint64_t>(Index{a} * a_weight + Index{b} * b_weight);
      return static_cast<T>(sum >> fraction_bits);
    } else {
      return a * a_weight + b * b_weight;
    }
  }

  // Adds one pair of taps to `rows` rows, from `row` on.
  template <bool first>
  void add(const TapPair<T>* pairs, const From* x, T* y, Index row, Index rows,
           Index columns) const {
    x += row / output * input * inner;
    for (Index at = row % output; rows > 0; --rows, y += columns) {
      const TapPair<T> pair = pairs[at];
      if (pair.index[0] < 0) {
        std::fill_n(y, columns, outside);
      } else {
        const From* a = x + pair.index[0] * inner;
        const From* b = x + pair.index[1] * inner;
        for (Index i = 0; i < columns; ++i)
          y[i] = (first ? start : y[i]) + weigh(a[i], b[i], pair.weight[0], pair.weight[1]);
      }
      if (++at == output) at = 0, x += input * inner;
    }
  }
};

// `x` and `y` are packed, and differ along `place`. An 8-bit y is written a piece at a time.
template <class From, class T>
void blend(Site& site, const Tensor& x, const Tensor& y, Index place, const ResizeAxis& axis) {
  const Node& node = site.node;
  const Filter filter{node.get_text("mode", "") == "cubic", node.get_int("antialias") != 0,
                      node.get_int("exclude_outside") != 0,
                      node.get_float("cubic_coeff_a", -0.75F)};
  const float outside = node.get_float("extrapolation_value", 0);
  const Pass<From, T> pass{
      axis.input, axis.output, product(x.shape, place + 1),
      static_cast<T>(sizeof(From) == 1 ? -node.fusion.a.zero_point[0] * one : 0),
      static_cast<T>(std::is_integral_v<T>
                         ? to_vector<float>(nearest_scalar(outside, node.input(0)->type))[0] * one
                         : outside)};
  const auto table = lazily([=] { return tap_pairs<T>(filter, axis); });
  site.run([=, fusion = node.fusion](const qk::Context& context) {
    if (y.size() == 0) return;
    constexpr Index piece = 4096;
    const auto& pairs = table();
    const Index rows = y.size() / pass.inner, height = std::max<Index>(piece / pass.inner, 1);
    const Index across = (pass.inner + piece - 1) / piece;
    run_tasks(context, (rows + height - 1) / height * across, y.size(), [&](Index task) {
      const Index row = task / across * height, column = task % across * piece;
      const Index down = std::min(height, rows - row), width = std::min(piece, pass.inner - column);
      const Index offset = row * pass.inner + column;
      T blends[piece];
      T* to = is_8bit(y.type) ? blends : y.data<T>() + offset;
      const auto add_all = [&, own = pass, from = x.data<From>() + column](Index columns) {
        Pass<From, T>{own}.template add<true>(pairs.data(), from, to, row, down, columns);
        for (Index k = own.output; k < count(pairs); k += own.output)
          Pass<From, T>{own}.template add<false>(&pairs[k], from, to, row, down, columns);
      };
      vectorized([&] { width == 1 ? add_all(1) : add_all(width); });
      if constexpr (std::is_integral_v<T>) {
        if (to == blends) requantize_row(blends, down * width, one, fusion, y, offset);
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
    const bool last_chance = place == 0 && places.empty();
    if (!contains(places, place) && (!axes[order[place]].is_kept() || last_chance))
      places.push_back(place);
  }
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
    plan(site, from, permuted(x, order), place, axes[order[place]]);
  }
  return x;
}

}  // namespace runner
