// Resize. Linear and cubic modes blend an axis at a time: codes in fixed point, rounded once.

#include <cmath>

#include "operators/loops.hpp"
#include "qk/requantize.hpp"

namespace runner {
namespace {

struct ResizeAxis {
  Index input, output;
  std::string mode;  // The coordinate_transformation_mode.
  bool cubic, antialias, exclude_outside;
  double cubic_a;
  double scale = 1;
  double start = 0, end = 1;  // The region of interest.
  double precision = 1e-14;   // Of the scale, relative.

  [[nodiscard]] bool is_kept() const { return scale == 1 && start == 0 && end == 1; }
  // Where output index i lies in the input. NaN if it is to be extrapolated.
  [[nodiscard]] double source(Index i) const {
    const auto x = static_cast<double>(i);
    const auto from = static_cast<double>(input);
    const auto to = static_cast<double>(output);
    const double centred = (x + 0.5) / scale - 0.5;
    if (is_kept()) return x;
    if (mode == "half_pixel") return centred;
    if (mode == "half_pixel_symmetric") return centred + (from - to / scale) / 2;
    if (mode == "pytorch_half_pixel") return to > 1 ? centred : 0;
    if (mode == "tf_half_pixel_for_nn") return centred + 0.5;
    if (mode == "asymmetric") return x / scale;
    if (mode == "align_corners") return to > 1 ? x * (from - 1) / (to - 1) : 0;
    const double span = (end - start) * (from - 1);
    const double at = start * (from - 1) + (to > 1 ? x * span / (to - 1) : span / 2);
    return at >= 0 && at <= from - 1 ? at : std::nan("");
  }
};

std::vector<double> numbers(const Node& node, Index i) {
  if (node.input(i) == nullptr) return {};
  require(node.input(i)->size() <= 2 * max_rank, "input ", i, " has too many values");
  return to_vector<double>(node.input(i)->constant);
}

std::vector<ResizeAxis> resize_axes(const Node& node) {
  const Shape& shape = node.input(0)->shape;
  const std::string mode = node.get_text("coordinate_transformation_mode",
                                         node.opset < 11 ? "asymmetric" : "half_pixel");
  std::vector<ResizeAxis> all;
  for (const Index length : shape) {
    all.push_back({length, length, mode, node.get_text("mode", "") == "cubic",
                   node.is_set("antialias"), node.is_set("exclude_outside"),
                   node.get_float("cubic_coeff_a", -0.75F)});
  }
  const Shape listed = node.get_ints("axes", iota(count(shape)));
  const bool crops = mode == "tf_crop_and_resize";
  const std::vector<double> region = numbers(node, 1);
  const std::vector<double> sizes = numbers(node, 3);
  std::vector<double> scales = sizes.empty() ? numbers(node, node.opset < 11 ? 1 : 2) : sizes;
  require(scales.size() == listed.size(), "it needs ", listed.size(), " scales or sizes");
  require(!crops || region.size() == 2 * listed.size(), "roi must have two values for each axis");
  const auto axis_at = [&](Index i) -> ResizeAxis& {
    return all[normal_axis(listed[i], count(all))];
  };
  for (Index i = 0; i < count(sizes); ++i) {
    const auto input = static_cast<double>(axis_at(i).input);
    scales[i] = sizes[i] == input ? 1 : sizes[i] / input;  // Also for an empty batch.
  }

  const std::string policy =
      sizes.empty() ? "stretch" : node.get_text("keep_aspect_ratio_policy", "stretch");
  for (Index i = 0; i < count(listed); ++i) {
    ResizeAxis& axis = axis_at(i);
    axis.scale = policy == "not_larger"    ? *std::min_element(scales.begin(), scales.end())
                 : policy == "not_smaller" ? *std::max_element(scales.begin(), scales.end())
                                           : scales[i];
    const double exact = axis.scale * static_cast<double>(axis.input);
    require(axis.scale > 0 && exact <= max_elements, "the scale ", axis.scale, " is out of range");
    // In float, as exporters mean it: 0.7f of 10 pixels is 7.
    axis.output = static_cast<Index>(sizes.empty() ? static_cast<float>(exact) : std::round(exact));
    if (axis.scale == 1) axis.output = axis.input;  // A float does not hold every length.
    if (crops) axis.start = region[i], axis.end = region[i + count(listed)];
    if (sizes.empty()) axis.precision = 0x1p-24;
  }
  return all;
}

Index nearest(const std::string& mode, const ResizeAxis& axis, Index i) {
  double at = axis.source(i);
  if (std::isnan(at)) return -1;
  // The scale is inexact, and that must not push a whole or a half to the wrong side.
  const double half = std::round(2 * at) / 2;
  if (std::abs(at - half) <= axis.precision * (std::abs(at) + 0.5)) at = half;
  const double rounded = mode == "floor"               ? std::floor(at)
                         : mode == "ceil"              ? std::ceil(at)
                         : mode == "round_prefer_ceil" ? std::floor(at + 0.5)
                                                       : std::ceil(at - 0.5);
  return std::clamp<Index>(static_cast<Index>(rounded), 0, axis.input - 1);
}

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
  site.run([=, fusion = site.node.fusion](const Context& context) {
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
      if (to != blends) return;
      const qk::Dims size{unsigned_size(down * width)};
      const qk::RequantizeParams params{qk::Quantization{fusion.a.scale[0] / one, 0},
                                        whole(fusion.y), activation(fusion.clamp)};
      check(qk::requantize({{blends, qk::Type::int32}, size},
                           {{y.data() + row * inner + column, qk_type(y.type)}, size}, params));
    });
  });
}

void prepare_resize(Site& site) {
  const Node& node = site.node;
  const Tensor& x = site.input(0);
  require(x.rank() > 0, "the input is a scalar");
  if (node.get_text("mode", "nearest") != "nearest") {
    const bool as_it_is = is_float(x.type) || (is_8bit(x.type) && blends_in_fixed_point(node));
    const DType type = as_it_is ? x.type : DType::f64;
    const Tensor y = interpolate(site, site.cast(x, type), type);
    site.outputs = {saturating_cast(site, y, x.type, std::rint)};
    return;
  }
  std::vector<AxisMap> maps;
  for (const ResizeAxis& axis : resize_axes(node)) {
    const char* fallback = node.opset >= 11 ? "round_prefer_floor"
                           : axis.scale < 1 ? "ceil"
                                            : "floor";
    const std::string rounding = node.get_text("nearest_mode", fallback);
    maps.push_back({axis.output});
    if (!axis.is_kept()) maps.back().source = [=](Index i) { return nearest(rounding, axis, i); };
  }
  remap(site, maps, nearest_scalar(node.get_float("extrapolation_value", 0), x.type));
}

}  // namespace

Operators resize_operators() {
  const char* attributes =
      "antialias:0|1 axes:ints cubic_coeff_a:float exclude_outside:0|1 extrapolation_value:float "
      "coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
      "asymmetric|"
      "tf_half_pixel_for_nn|align_corners|tf_crop_and_resize mode:nearest|linear|cubic "
      "keep_aspect_ratio_policy:stretch|not_larger|not_smaller "
      "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil";
  return {{"Resize", prepare_resize, attributes, Role::compute, {1, 2, 3}}};
}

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
