// Operators that copy elements of any type.
#include "qk/copy.hpp"

#include "operators/loops.hpp"
#include "qk/remap.hpp"

namespace runner {
namespace {

// The library has no elements of 8 bytes, so it moves their halves in turn, as int32.
qk::Tensor part_of(const Tensor& tensor, Index half) {
  if (size_of(tensor.type) != 8) return qk_tensor(tensor);
  Shape strides = tensor.strides;
  for (Index& stride : strides) stride *= 2;
  return {{tensor.data() + 4 * half, qk::Type::int32}, tensor.shape, strides};
}

void prepare_concat(Site& site) {
  const Tensor& first = site.input(0);
  require(site.node.has("axis"), "the attribute 'axis' is missing");
  const Index axis = normal_axis(site.node.get_int("axis"), first.rank());
  Shape shape = first.shape;
  for (Index i = 1; i < count(site.node.inputs); ++i) {
    const Tensor& part = site.input(i, first.type);
    require(part.rank() == first.rank() &&
                sliced(part, axis, 0, 0).shape == sliced(first, axis, 0, 0).shape,
            "the shapes ", first.shape, " and ", part.shape, " differ outside axis ", axis);
    shape[axis] += part.shape[axis];
  }
  const Tensor y = site.output(first.type, shape, site.preferred_order(shape));
  for (Index i = 0, start = 0; i < count(site.node.inputs); start += site.input(i++).shape[axis]) {
    site.run_copy(sliced(y, axis, start, site.input(i).shape[axis]), site.input(i));
  }
}

Index pad_source(const std::string& mode, Index index, Index size) {
  if (index >= 0 && index < size) return index;
  if (mode == "constant") return -1;
  if (mode == "edge") return std::clamp<Index>(index, 0, size - 1);
  if (mode == "wrap") return (index % size + size) % size;
  const Index period = std::max<Index>(2 * size - 2, 1);
  const Index phase = std::abs(index) % period;
  return std::min(phase, period - phase);
}

void prepare_pad(Site& site) {
  const Tensor& x = site.input(0);
  const Shape pads = pad_amounts(site.node);
  const std::string mode = site.node.get_text("mode", "constant");
  std::vector<AxisMap> maps;
  for (Index axis = 0; axis < x.rank(); ++axis) {
    const Index before = pads[axis], after = pads[axis + x.rank()];
    AxisMap& map = maps.emplace_back(AxisMap{x.shape[axis] + before + after});
    if (before == 0 && after == 0) continue;
    // Negative pads crop first.
    const Index first = std::max<Index>(-before, 0);
    const Index kept = x.shape[axis] - first + std::min<Index>(after, 0);
    require(kept > 0 || map.length <= 0 || mode == "constant", "cannot pad an empty axis");
    map.source = [=](Index i) {
      const Index index = pad_source(mode, i - std::max<Index>(before, 0), kept);
      return index < 0 ? index : index + first;
    };
  }
  remap(site, maps,
        site.has(2) ? site.reshaped(site.input(2, x.type), {})
                    : nearest_scalar(site.node.get_float("value", 0), x.type));
}

void prepare_tile(Site& site) {
  const Shape &shape = site.input(0).shape, repeats = site.node.get_list("repeats", 1);
  require(repeats.size() == shape.size(), "repeats ", repeats, " do not fit the shape ", shape);
  std::vector<AxisMap> maps;
  for (const Index size : shape) {
    const Index times = repeats[maps.size()];
    maps.push_back({size * checked_size({times})});
    if (times != 1) maps.back().source = [=](Index i) { return i % size; };
  }
  remap(site, maps);
}

void prepare_triangle(Site& site) {
  const Tensor& x = site.input(0);
  const Tensor k = site.has(1) ? site.input(1, DType::s64) : scalar(0, DType::s64);
  require(x.rank() >= 2 && k.size() == 1, "it needs matrices, and one number for k");
  const Tensor y = site.output(x.type, x.shape);
  site.run_copy(y, x);
  site.run([=, upper = site.node.get_int("upper", 1) != 0](const Context&) {
    const Index width = y.shape.back(), height = y.shape[y.rank() - 2], size = size_of(y.type);
    const Index diagonal = std::clamp(*k.data<Index>(), -height, width);
    for (Index row = 0; row * width < y.size(); ++row) {
      char* const line = y.data() + row * width * size;
      char* const edge =
          line + size * std::clamp<Index>(row % height + diagonal + (upper ? 0 : 1), 0, width);
      std::fill(upper ? line : edge, upper ? edge : line + width * size, 0);
    }
  });
}

}  // namespace

void fast_copy(const Tensor& to, const Tensor& from, const Context& context) {
  if (to.type != from.type || size_of(to.type) == 8) return in_parts(context, copy, to, from);
  check(qk::copy(qk_tensor(from), qk_tensor(to), context));
}

void remap(Site& site, const std::vector<AxisMap>& maps, const Tensor& fill) {
  Shape shape;
  for (const AxisMap& map : maps) shape.push_back(map.length);
  const Shape order = site.preferred_order(shape);
  const Tensor x = site.packed(site.input(0), order), y = site.output(x.type, shape, order);
  const auto lists = lazily([=] {
    std::vector<std::vector<std::int32_t>> all(maps.size());
    for (Index axis = 0; axis < count(maps); ++axis) {
      for (Index i = 0; maps[axis].source && i < shape[axis]; ++i)
        all[axis].push_back(static_cast<std::int32_t>(maps[axis].source(i)));
    }
    return all;
  });
  site.run([=](const Context& context) {
    for (Index half = 0; y.size() > 0 && 4 * half < size_of(y.type); ++half) {
      qk::RemapParams params{{}, fill ? fill.data() + 4 * half : nullptr};
      for (Index axis = 0; axis < y.rank(); ++axis)
        params.sources[axis] = maps[axis].source ? lists()[axis].data() : nullptr;
      check(qk::remap(part_of(x, half), part_of(y, half), params, context));
    }
  });
}

Shape pad_amounts(const Node& node) {
  const Index rank = node.input(0)->rank();
  const Shape given = node.get_list("pads", 1);
  const Shape axes = node.get_list("axes", 3, iota(rank));
  require(given.size() == 2 * axes.size(), "pads must have two values for each axis");
  Shape pads(2 * rank);
  for (Index i = 0; i < count(given); ++i) {
    require(given[i] >= -max_elements && given[i] <= max_elements, "a pad is above the size limit");
    pads[normal_axis(axes[i % count(axes)], rank) + i / count(axes) * rank] = given[i];
  }
  return pads;
}

Operators copy_operators() {
  return {{"Concat", prepare_concat, "axis:int", Role::move},
          {"Pad",
           prepare_pad,
           "mode:constant|reflect|edge|wrap pads:ints@1 value:float@2",
           Role::move,
           {1, 3}},
          {"Tile", prepare_tile, "", Role::move, {1}},
          {"Trilu", prepare_triangle, "upper:0|1"}};
}

}  // namespace runner
