// Resize, one axis at a time.
#include <cmath>

#include "operators/operators.hpp"

namespace runner {
namespace {

struct Axis {
  Index input, output;
  double scale = 1;
  double start = 0, end = 1;  // The region of interest.
  double precision = 1e-14;   // Of the scale, relative.
};

std::vector<double> numbers(const Node& node, Index i) {
  return node.input(i) != nullptr ? to_vector<double>(node.input(i)->constant)
                                  : std::vector<double>{};
}

std::string transformation(const Node& node) {
  return node.get_text("coordinate_transformation_mode",
                       node.opset < 11 ? "asymmetric" : "half_pixel");
}

std::vector<Axis> read_axes(const Node& node) {
  const Shape& shape = node.input(0)->shape;
  std::vector<Axis> all;
  for (const Index length : shape) all.push_back({length, length});
  const Shape listed = node.get_ints("axes", iota(count(shape)));
  const bool crops = transformation(node) == "tf_crop_and_resize";
  const std::vector<double> region = numbers(node, 1);
  const std::vector<double> sizes = numbers(node, 3);
  std::vector<double> scales = sizes.empty() ? numbers(node, node.opset < 11 ? 1 : 2) : sizes;
  require(scales.size() == listed.size(), "it needs ", listed.size(), " scales or sizes");
  require(!crops || region.size() == 2 * listed.size(), "roi must have two values for each axis");
  const auto axis_at = [&](Index i) -> Axis& { return all[normal_axis(listed[i], count(all))]; };
  for (Index i = 0; i < count(sizes); ++i) scales[i] /= static_cast<double>(axis_at(i).input);

  const std::string policy =
      sizes.empty() ? "stretch" : node.get_text("keep_aspect_ratio_policy", "stretch");
  Shape resized;
  for (Index i = 0; i < count(listed); ++i) {
    Axis& axis = axis_at(i);
    axis.scale = policy == "not_larger"    ? *std::min_element(scales.begin(), scales.end())
                 : policy == "not_smaller" ? *std::max_element(scales.begin(), scales.end())
                                           : scales[i];
    const double exact = axis.scale * static_cast<double>(axis.input);
    require(axis.scale > 0 && exact <= max_elements, "the scale ", axis.scale, " is out of range");
    // In float, as exporters mean it: 0.7f of 10 pixels is 7.
    axis.output = static_cast<Index>(sizes.empty() ? static_cast<float>(exact) : std::round(exact));
    resized.push_back(axis.output);
    if (crops) axis = {axis.input, axis.output, axis.scale, region[i], region[i + count(listed)]};
  }
  checked_size(resized);
  for (Axis& axis : all) axis.precision = sizes.empty() ? 0x1p-24 : axis.precision;
  return all;
}

// Where output index i lies in the input. NaN if it is to be extrapolated.
double source(const std::string& mode, const Axis& axis, Index i) {
  const auto x = static_cast<double>(i);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  const double centred = (x + 0.5) / axis.scale - 0.5;
  if (mode == "half_pixel") return centred;
  if (mode == "half_pixel_symmetric") return centred + (input - output / axis.scale) / 2;
  if (mode == "pytorch_half_pixel") return output > 1 ? centred : 0;
  if (mode == "tf_half_pixel_for_nn") return axis.scale == 1 ? x : centred + 0.5;
  if (mode == "asymmetric") return x / axis.scale;
  if (mode == "align_corners") return output > 1 ? x * (input - 1) / (output - 1) : 0;
  require(mode == "tf_crop_and_resize", "coordinate_transformation_mode is '", mode, "'");
  const double span = (axis.end - axis.start) * (input - 1);
  const double at = axis.start * (input - 1) + (output > 1 ? x * span / (output - 1) : span / 2);
  return at >= 0 && at <= input - 1 ? at : std::nan("");
}

Index nearest(const std::string& mode, double at, const Axis& axis) {
  if (std::isnan(at)) return -1;
  // The scale is inexact, and that must not push a whole or a half to the wrong side.
  const double half = std::round(2 * at) / 2;
  if (std::abs(at - half) <= axis.precision * (std::abs(at) + 0.5)) at = half;
  require(mode == "floor" || mode == "ceil" || mode == "round_prefer_floor" ||
              mode == "round_prefer_ceil",
          "nearest_mode is '", mode, "'");
  const double rounded = mode == "floor"               ? std::floor(at)
                         : mode == "ceil"              ? std::ceil(at)
                         : mode == "round_prefer_ceil" ? std::floor(at + 0.5)
                                                       : std::ceil(at - 0.5);
  return std::clamp<Index>(static_cast<Index>(rounded), 0, axis.input - 1);
}

using Taps = std::vector<std::pair<Index, double>>;  // Indices and weights. None: extrapolate.

Taps taps_at(const Node& node, const Axis& axis, double at) {
  if (std::isnan(at)) return {};
  const bool cubic = node.get_text("mode", "") == "cubic";
  const double a = node.get_float("cubic_coeff_a", -0.75F);
  const double stretch = node.get_int("antialias") != 0 ? std::min(axis.scale, 1.0) : 1;
  const double reach = (cubic ? 2 : 1) / stretch;
  Taps taps;
  double total = 0;
  for (auto i = static_cast<Index>(std::floor(at - reach)) + 1; static_cast<double>(i) < at + reach;
       ++i) {
    if (node.get_int("exclude_outside") != 0 && (i < 0 || i >= axis.input)) continue;
    const double d = std::abs(static_cast<double>(i) - at) * stretch;
    const double weight = !cubic   ? 1 - d
                          : d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1
                                   : (((d - 5) * d + 8) * d - 4) * a;
    taps.emplace_back(std::clamp<Index>(i, 0, axis.input - 1), weight);
    total += weight;
  }
  if (total == 0) return {};  // exclude_outside left nothing that counts.
  for (auto& tap : taps) tap.second /= total;
  return taps;
}

// `x` and `y` are packed, and differ along `axis`.
template <class T>
void blend(const Tensor& x, const Tensor& y, Index axis, const std::vector<Taps>& all_taps,
           T outside) {
  constexpr int weight_bits = 24;  // For int32.
  const Index inner = product(x.shape, axis + 1);
  T* to = y.data<T>();
  for (Index outer = 0; outer < product(x.shape, 0, axis); ++outer) {
    for (const Taps& taps : all_taps) {
      std::fill_n(to, inner, taps.empty() ? outside : 0);
      for (const auto& [index, weight] : taps) {
        const T* from = x.data<T>() + (outer * x.shape[axis] + index) * inner;
        if constexpr (std::is_integral_v<T>) {
          const Index factor = std::llround(weight * (1 << weight_bits));
          for (Index i = 0; i < inner; ++i)
            to[i] = static_cast<T>(to[i] + from[i] * factor / (1 << weight_bits));
        } else {
          for (Index i = 0; i < inner; ++i) to[i] += from[i] * static_cast<T>(weight);
        }
      }
      to += inner;
    }
  }
}

void prepare_resize(Site& site) {
  const Node& node = site.node;
  const Tensor& x = site.input(0);
  const std::string mode = node.get_text("mode", "nearest");
  require(mode == "nearest" || mode == "linear" || mode == "cubic", "the mode is '", mode, "'");
  if (mode != "nearest") {
    site.outputs = {site.cast(interpolate(site, site.cast(x, DType::f32)), x.type)};
    return;
  }
  const std::string coordinates = transformation(node);
  std::vector<Shape> maps;
  for (const Axis& axis : read_axes(node)) {
    const char* fallback = node.opset >= 11 ? "round_prefer_floor"
                           : axis.scale < 1 ? "ceil"
                                            : "floor";
    const std::string rounding = node.get_text("nearest_mode", fallback);
    for (Index& i : maps.emplace_back(iota(axis.output)))
      i = nearest(rounding, source(coordinates, axis, i), axis);
  }
  const bool crops = coordinates == "tf_crop_and_resize";
  remap(site, maps, crops ? scalar(node.get_float("extrapolation_value", 0), x.type) : Tensor{});
}

}  // namespace

Tensor interpolate(Site& site, Tensor x) {
  const std::vector<Axis> axes = read_axes(site.node);
  const std::string coordinates = transformation(site.node);
  const float outside = site.node.get_float("extrapolation_value", 0);
  const Shape order = memory_order(x);
  x = site.packed(x, order);
  for (Index place = 0; place < x.rank(); ++place) {
    const Axis& axis = axes[order[place]];
    if (axis.scale == 1 && axis.start == 0 && axis.end == 1) continue;
    std::vector<Taps> taps(axis.output);
    for (Index i = 0; i < axis.output; ++i)
      taps[i] = taps_at(site.node, axis, source(coordinates, axis, i));
    Shape shape = x.shape;
    shape[order[place]] = axis.output;
    const Tensor from = permuted(x, order);
    x = site.temporary(x.type, shape, order);
    site.run([=, to = permuted(x, order)](const qk::Context&) {
      to.type == DType::f32 ? blend(from, to, place, taps, outside)
                            : blend(from, to, place, taps, 0);
    });
  }
  return x;
}

Operators resize_operators() { return {{"Resize", prepare_resize, Role::compute, {1, 2, 3}}}; }

}  // namespace runner
