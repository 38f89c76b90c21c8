// Resize: where each output lies in the input, and the nearest mode.
#include "operators/resize.hpp"

#include <cmath>

#include "operators/operators.hpp"

namespace runner {
namespace {

std::vector<double> numbers(const Node& node, Index i) {
  if (node.input(i) == nullptr) return {};
  require(node.input(i)->size() <= 2 * max_rank, "input ", i, " has too many values");
  return to_vector<double>(node.input(i)->constant);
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

std::vector<ResizeAxis> resize_axes(const Node& node) {
  const Shape& shape = node.input(0)->shape;
  const std::string mode = node.get_text("coordinate_transformation_mode",
                                         node.opset < 11 ? "asymmetric" : "half_pixel");
  std::vector<ResizeAxis> all;
  for (const Index length : shape) {
    all.push_back({length, length, mode, node.get_text("mode", "") == "cubic",
                   node.get_int("antialias") != 0, node.get_int("exclude_outside") != 0,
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

double ResizeAxis::source(Index i) const {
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

}  // namespace runner
