// Operators whose results are known once the inputs' shapes are. They never become steps.
#include <cmath>

#include "operators/operators.hpp"

namespace runner {
namespace {

void prepare_constant(Site& site) {
  const auto first = site.node.attributes.lower_bound("value");
  require(std::distance(first, site.node.attributes.end()) == 1, "it must have one value");
  const auto& [key, value] = *first;
  Tensor y = value.tensor;
  if (key == "value_int") y = from_vector(value.ints, {});
  if (key == "value_ints") y = from_vector(value.ints, {count(value.ints)});
  if (key == "value_float") y = from_vector(value.floats, {});
  if (key == "value_floats") y = from_vector(value.floats, {count(value.floats)});
  site.outputs = {y};
}

void prepare_constant_of_shape(Site& site) {
  const Tensor value = site.node.has("value") ? site.node.attributes.at("value").tensor : scalar(0);
  require(value && value.size() == 1, "the value must be a tensor of one element");
  site.input(0, DType::s64);
  const Shape shape = site.node.get_list("shape", 0);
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

// T is double, or Index for integers, which a double cannot all hold.
template <class T>
void fill_range(Site& site) {
  const DType type = site.input(0).type;
  const auto number = [&](Index i) {
    return to_vector<T>(site.reshaped(site.input(i, type), {}))[0];
  };
  const T start = number(0), limit = number(1), step = number(2);
  require(step != 0, "the step is 0");
  const auto sign = wrapping<T>(step < 0 ? -1 : 1);
  const auto span = sign * (wrapping(limit) - wrapping(start)), stride = sign * wrapping(step);
  const auto steps = std::is_integral_v<T> ? (span - 1) / stride + 1 : span / stride;
  const double length = (step < 0 ? limit >= start : limit <= start) ? 0 : std::ceil(steps);
  require(length <= max_elements, "the range is above the size limit");
  const Tensor y = site.temporary(dtype_of<T>, {static_cast<Index>(length)});
  site.run([=](const Context&) {
    for (Index i = 0; i < y.shape[0]; ++i)
      y.data<T>()[i] =
          static_cast<T>(wrapping(start) + wrapping(static_cast<T>(i)) * wrapping(step));
  });
  site.outputs = {site.cast(y, type)};
}

void prepare_range(Site& site) {
  is_float(site.input(0).type) ? fill_range<double>(site) : fill_range<Index>(site);
}

}  // namespace

Operators constant_operators() {
  return {{"Constant", prepare_constant,
           "value:tensor value_float:float value_floats:floats value_int:int value_ints:ints"},
          {"ConstantOfShape", prepare_constant_of_shape, "value:tensor", Role::compute, {0}},
          {"Range", prepare_range, "stash_type:int", Role::compute, {0, 1, 2}},
          {"Shape", prepare_shape, "start:int end:int"},
          {"Size", prepare_size}};
}

}  // namespace runner
