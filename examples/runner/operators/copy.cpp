// Operators that copy elements of any type.
#include <cstring>

#include "operators/operators.hpp"

namespace runner {
namespace {

// `x` and `y` are in memory order. From axis maps.size() on they are alike, and move as one block.
void remap_axis(const Tensor& x, const Tensor& y, const std::vector<Shape>& maps, Index axis,
                const char* from, char* to) {
  const Index width = size_of(y.type);
  const Index block = product(y.shape, axis + 1) * width;
  for (const Index source : maps[axis]) {
    if (source >= 0) {
      const char* part = from + source * x.strides[axis] * width;
      if (axis + 1 == count(maps)) {
        std::memcpy(to, part, block);
      } else {
        remap_axis(x, y, maps, axis + 1, part, to);
      }
    }
    to += block;
  }
}

void prepare_concat(Site& site) {
  const Tensor& first = site.input(0);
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
  require(size > 0, "cannot pad an empty axis");
  if (mode == "edge") return std::clamp<Index>(index, 0, size - 1);
  if (mode == "wrap") return (index % size + size) % size;
  require(mode == "reflect", "the mode '", mode, "' is not supported");
  const Index period = std::max<Index>(2 * size - 2, 1);
  const Index phase = std::abs(index) % period;
  return std::min(phase, period - phase);
}

void prepare_pad(Site& site) {
  const Tensor& x = site.input(0);
  const Shape pads = pad_amounts(site.node);
  const std::string mode = site.node.get_text("mode", "constant");
  Shape shape = x.shape;
  for (Index axis = 0; axis < x.rank(); ++axis) shape[axis] += pads[axis] + pads[axis + x.rank()];
  checked_size(shape);
  std::vector<Shape> maps;
  for (Index axis = 0; axis < x.rank(); ++axis) {
    // Negative pads crop first.
    const Index first = std::max<Index>(-pads[axis], 0);
    const Index kept = x.shape[axis] - first + std::min<Index>(pads[axis + x.rank()], 0);
    for (Index& index : maps.emplace_back(iota(shape[axis]))) {
      index = pad_source(mode, index - std::max<Index>(pads[axis], 0), kept);
      if (index >= 0) index += first;
    }
  }
  remap(site, maps,
        site.has(2) ? site.reshaped(site.input(2, x.type), {})
                    : scalar(site.node.get_float("value", 0), x.type));
}

void prepare_gather(Site& site) {
  const Tensor x = site.packed(site.input(0));
  require(!is_float(site.input(1).type), "the indices must be integers");
  const Tensor indices = site.packed(site.cast(site.input(1), DType::s64));
  const Index axis = normal_axis(site.node.get_int("axis"), x.rank());
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  const Tensor y = site.output(x.type, shape);
  site.run([=](const qk::Context&) {
    const Index size = x.shape[axis];
    const Index block = product(x.shape, axis + 1) * size_of(x.type);
    char* to = y.data();
    for (Index outer = 0; outer < product(x.shape, 0, axis); ++outer) {
      for (Index i = 0; i < indices.size(); ++i, to += block) {
        const Index index = indices.data<Index>()[i];
        require(index >= -size && index < size, "index ", index, " is outside a dimension of ",
                size);
        std::memcpy(to, x.data() + (outer * size + (index + size) % size) * block, block);
      }
    }
  });
}

}  // namespace

void remap(Site& site, const std::vector<Shape>& maps, const Tensor& fill) {
  Shape shape;
  for (const Shape& map : maps) shape.push_back(count(map));
  const Shape order = site.preferred_order(shape);
  const Tensor x = permuted(site.packed(site.input(0), order), order);
  const Tensor y = permuted(site.output(x.type, shape, order), order);
  std::vector<Shape> ordered;
  for (const Index axis : order) ordered.push_back(maps[axis]);
  while (!ordered.empty() && ordered.back() == iota(x.shape[ordered.size() - 1]))
    ordered.pop_back();
  if (ordered.empty()) return site.run_copy(y, x);
  if (fill) site.run_copy(y, fill);
  site.run([=](const qk::Context&) { remap_axis(x, y, ordered, 0, x.data(), y.data()); });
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
  return {{"Concat", prepare_concat, Role::move},
          {"Gather", prepare_gather, Role::move},
          {"Pad", prepare_pad, Role::move, {1, 3}}};
}

}  // namespace runner
