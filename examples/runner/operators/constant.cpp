// Operators whose results are known once the inputs' shapes are. They never become steps.
#include <cmath>

#include "operators/operators.hpp"

namespace runner {
namespace {

void prepare_constant(Site& site) {
  require(site.node.attributes.size() == 1, "it must have one attribute");
  const auto& [key, value] = *site.node.attributes.begin();
  Tensor y = value.tensor;
  if (key == "value_int") y = from_vector(value.ints, {});
  if (key == "value_ints") y = from_vector(value.ints, {count(value.ints)});
  if (key == "value_float") y = from_vector(value.floats, {});
  if (key == "value_floats") y = from_vector(value.floats, {count(value.floats)});
  require(y.has_data(), "attribute ", key, " is not supported");
  site.outputs = {y};
}

void prepare_constant_of_shape(Site& site) {
  const Tensor value = site.node.has("value") ? site.node.attributes.at("value").tensor : scalar(0);
  require(value && value.size() == 1, "the value must be a tensor of one element");
  const Shape shape = to_vector<Index>(site.input(0, DType::s64));
  site.outputs = {broadcast(try_reshape(value, {}), shape)};
}

void prepare_shape(Site& site) {
  const Shape& shape = site.input(0).shape;
  const auto place = [&](const char* key, Index fallback) {
    const Index axis = site.node.get_int(key, fallback);
    return shape.begin() +
           std::clamp<Index>(axis < 0 ? axis + count(shape) : axis, 0, count(shape));
  };
  const Shape part(place("start", 0), std::max(place("start", 0), place("end", max_rank)));
  site.outputs = {from_vector(part, {count(part)})};
}

void prepare_size(Site& site) { site.outputs = {from_vector<Index>({site.input(0).size()}, {})}; }

void prepare_range(Site& site) {
  const auto number = [&](Index i) {
    return to_vector<double>(site.reshaped(site.input(i), {}))[0];
  };
  const double start = number(0);
  const double step = number(2);
  const double length = std::ceil((number(1) - start) / step);
  require(step != 0 && length <= max_elements, "the range is above the size limit");
  std::vector<double> values(static_cast<std::size_t>(std::max(length, 0.0)));
  for (Index i = 0; i < count(values); ++i) values[i] = start + static_cast<double>(i) * step;
  site.outputs = {converted(from_vector(values, {count(values)}), site.input(0).type)};
}

}  // namespace

Operators constant_operators() {
  return {{"Constant", prepare_constant},
          {"ConstantOfShape", prepare_constant_of_shape, Role::compute, {0}},
          {"Range", prepare_range, Role::compute, {0, 1, 2}},
          {"Shape", prepare_shape},
          {"Size", prepare_size}};
}

}  // namespace runner
