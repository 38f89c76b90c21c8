// Operators that change only a tensor's shape, strides and offset, wherever the strides allow.
#include "operators/operators.hpp"

namespace runner {
namespace {

void prepare_identity(Site& site) { site.outputs = {site.input(0)}; }

void prepare_dropout(Site& site) {
  const bool training = site.has(2) && site.node.get_list("training_mode", 2) != Shape{0};
  require(!training, "training mode is not supported");
  prepare_identity(site);
}

// A Reshape that has to copy writes channels last if its readers want that, or if its input's
// fastest axis becomes part of the channels, as in a channel shuffle.
bool copies_to_image(const Site& site, const Tensor& x, const Shape& shape) {
  if (try_reshape(x, shape) || count(shape) < 3) return false;
  Shape order = memory_order(x);
  while (x.shape[order.back()] == 1) order.pop_back();
  const bool in_channels = product(x.shape, order.back() + 1) >= product(shape, 2);
  const Layout wanted = site.node.output()->wanted;
  return (wanted == Layout::any ? in_channels : wanted == Layout::channels_last) &&
         try_reshape(placeholder(x.type, shape, with_axis_last(count(shape), 1)), x.shape);
}

void prepare_reshape(Site& site) {
  const Tensor& x = site.input(0);
  require(site.has(1) || site.node.has("shape"), "the shape is missing");
  Shape shape = site.node.get_list("shape", 1);
  for (Index axis = 0; axis < std::min(count(shape), x.rank()); ++axis) {
    if (shape[axis] == 0 && !site.node.is_set("allowzero")) shape[axis] = x.shape[axis];
  }
  if (const auto open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    // An empty batch that both shapes have cancels out.
    Shape from = x.shape, to = shape;
    for (Shape* each : {&from, &to}) {
      if (checked_size(shape) == 0) std::replace(each->begin(), each->end(), 0, 1);
    }
    *open = product(from) / checked_size(to);
  }
  if (!copies_to_image(site, x, shape)) return site.outputs.push_back(site.reshaped(x, shape));
  const Tensor y = site.output(x.type, shape, with_axis_last(count(shape), 1));
  site.reorder(try_reshape(y, x.shape), x, y);
}

void prepare_flatten(Site& site) {
  const Tensor& x = site.input(0);
  Index axis = site.node.get_int("axis", 1);
  if (axis != x.rank()) axis = normal_axis(axis, x.rank());
  site.outputs = {site.reshaped(x, {product(x.shape, 0, axis), product(x.shape, axis)})};
}

void prepare_squeeze(Site& site) {
  const Tensor& x = site.input(0);
  Shape axes = site.node.get_list("axes", 1);
  for (Index& axis : axes) axis = normal_axis(axis, x.rank());
  Shape shape;
  for (Index axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.shape[axis] != 1 : !contains(axes, axis)) shape.push_back(x.shape[axis]);
  }
  site.outputs = {site.reshaped(x, shape)};
}

void prepare_unsqueeze(Site& site) {
  Shape shape = site.input(0).shape;
  Shape axes = site.node.get_list("axes", 1);
  checked_size(Shape(shape.size() + axes.size()));
  for (Index& axis : axes) axis = normal_axis(axis, count(shape) + count(axes));
  std::sort(axes.begin(), axes.end());
  require(std::adjacent_find(axes.begin(), axes.end()) == axes.end(), "an axis is repeated");
  for (const Index axis : axes) shape.insert(shape.begin() + axis, 1);
  site.outputs = {site.reshaped(site.input(0), shape)};
}

void prepare_transpose(Site& site) {
  const Tensor& x = site.input(0);  // Checked before the order reads its rank.
  site.outputs = {permuted(x, transpose_order(site.node))};
}

void prepare_expand(Site& site) {
  const Tensor& x = site.input(0);
  site.outputs = {broadcast(x, broadcast_shapes(x.shape, site.node.get_list("shape", 1)))};
}

void prepare_split(Site& site) {
  const Tensor& x = site.input(0);
  const Index axis = normal_axis(site.node.get_int("axis"), x.rank());
  const Index parts = count(site.node.outputs);
  require(site.node.get_int("num_outputs", parts) == parts, "num_outputs is not its ", parts,
          " outputs");
  Shape lengths = site.node.get_list("split", 1);
  if (lengths.empty()) {
    lengths.assign(parts, (x.shape[axis] + parts - 1) / parts);
    lengths.back() = x.shape[axis] - (parts - 1) * lengths[0];
  }
  Index start = 0;
  for (const Index length : lengths) {
    if (length < 0 || length > x.shape[axis] - start) break;
    site.outputs.push_back(sliced(x, axis, start, length));
    start += length;
  }
  require(count(lengths) == parts && count(site.outputs) == parts && start == x.shape[axis],
          "cannot split a dimension of ", x.shape[axis], " into ", parts, " parts of ", lengths);
}

void prepare_slice(Site& site) {
  const Tensor& x = site.input(0);
  const Shape starts = site.node.get_list("starts", 1);
  const Shape ends = site.node.get_list("ends", 2);
  const Shape axes = site.node.get_list("axes", 3, iota(count(starts)));
  const Shape steps = site.node.get_list("steps", 4, Shape(starts.size(), 1));
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "starts, ends, axes and steps differ in length");
  const bool reverses = !all_of(steps, [](Index step) { return step >= 0; });
  Tensor view = x;
  std::vector<AxisMap> maps;
  for (const Index length : x.shape) maps.push_back({length});
  for (Index i = 0; i < count(axes); ++i) {
    const Index axis = normal_axis(axes[i], x.rank());
    require(steps[i] != 0 && view.shape[axis] == x.shape[axis],
            "a step is 0, or an axis is repeated");
    const Index size = x.shape[axis];
    const Index step = std::clamp(steps[i], -max_elements, max_elements);
    const Index back = step < 0 ? 1 : 0;
    const auto place = [&](Index index, Index least) {
      return std::min(std::max(index < 0 ? index + size : index, least), size - back);
    };
    const Index start = place(starts[i], 0);
    const Index distance = (place(ends[i], -back) - start) * (1 - 2 * back);
    const Index length = std::max<Index>((distance + std::abs(step) - 1) / std::abs(step), 0);
    view = sliced(view, axis, start, length, step);
    maps[axis] = {length, [=](Index index) { return start + index * step; }};
  }
  if (reverses) return remap(site, maps);  // The library takes no negative strides.
  site.outputs = {view};
}

void prepare_depth_to_space(Site& site) {
  const Tensor& x = site.input(0);
  const Index b = site.node.get_int("blocksize");
  require(x.rank() == 4 && b > 0 && b <= x.shape[1], "blocksize ", b, " does not fit ", x.shape);
  const Index n = x.shape[0], c = x.shape[1] / (b * b), h = x.shape[2], w = x.shape[3];
  const Tensor blocks = site.node.get_text("mode", "DCR") == "DCR"
                            ? permuted(site.reshaped(x, {n, b, b, c, h, w}), {0, 3, 4, 1, 5, 2})
                            : permuted(site.reshaped(x, {n, c, b, b, h, w}), {0, 1, 4, 2, 5, 3});
  const Shape shape{n, c, h * b, w * b};
  site.run_copy(try_reshape(site.output(x.type, shape, site.preferred_order(shape)), blocks.shape),
                blocks);
}

}  // namespace

Shape transpose_order(const Node& node) {
  const Shape axes = iota(node.input(0)->rank());
  Shape order = node.get_ints("perm", Shape(axes.rbegin(), axes.rend()));
  // Stands for a perm that depends on the rank, which is unknown when QOperators are expanded.
  if (node.has("qk.channels_first") && axes.size() > 2) {
    order = axes;
    const bool first = node.get_int("qk.channels_first") != 0;
    std::rotate(order.begin() + 1, first ? order.end() - 1 : order.begin() + 2, order.end());
  }
  require(std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()), "perm ", order,
          " does not fit rank ", axes.size());
  return order;
}

Operators view_operators() {
  return {
      {"DepthToSpace", prepare_depth_to_space, "blocksize:int mode:DCR|CRD", Role::move},
      {"Dropout", prepare_dropout, "ratio:float seed:int", Role::move, {2}},
      {"Expand", prepare_expand, "", Role::move, {1}},
      {"Flatten", prepare_flatten, "axis:int", Role::move},
      {"Identity", prepare_identity, "", Role::move},
      {"Reshape", prepare_reshape, "allowzero:0|1 shape:ints@1", Role::move, {1}},
      {"Slice", prepare_slice, "starts:ints@1 ends:ints@2 axes:ints@3", Role::move, {1, 2, 3, 4}},
      {"Split", prepare_split, "axis:int num_outputs:int split:ints@1", Role::move, {1}},
      {"Squeeze", prepare_squeeze, "axes:ints@1", Role::move, {1}},
      {"Transpose", prepare_transpose, "perm:ints", Role::move},
      {"Unsqueeze", prepare_unsqueeze, "axes:ints@1", Role::move, {1}}};
}

}  // namespace runner
