// Operators that copy elements of any type.
#include "operators/loops.hpp"
#include "operators/operators.hpp"

namespace runner {
namespace {

// How to remap a tensor in memory order. The last axis with a map and all after it form a row.
struct Remapping {
  struct Run {
    Index target, source, length;
  };
  std::vector<Shape> outer;  // The sources of each index, for the axes before the row.
  std::vector<Run> runs;     // The row, as stretches of consecutive elements or of fill.
  std::vector<std::pair<std::int32_t, std::int32_t>> singles;  // Short ones: targets and sources.
  Index length = 0;                                            // Of the row.

  Remapping(const std::vector<AxisMap>& maps, Index block) {
    for (const AxisMap& map : maps) {
      for (Index& i : outer.emplace_back(iota(map.length))) i = map.source ? map.source(i) : i;
    }
    std::vector<Run> all;
    for (const Index index : outer.back()) {
      const Index source = index < 0 ? -1 : index * block;
      if (all.empty() || source != source_at(all.back(), all.back().length))
        all.push_back({length, source, 0});
      all.back().length += block;
      length += block;
    }
    for (const Run& run : all) {
      if (run.length >= 8) runs.push_back(run);
      for (Index i = 0; run.length < 8 && i < run.length; ++i)
        singles.emplace_back(run.target + i, source_at(run, i));
    }
    outer.pop_back();
  }

  static Index source_at(const Run& run, Index i) { return run.source < 0 ? -1 : run.source + i; }

  template <class T>
  T* apply(const Tensor& x, const Tensor& y, Index axis, const T* from, T* to, T fill) const {
    const auto write_row = [&](const T* row, T* __restrict into) {
      for (const auto [target, source, size] : runs)
        source < 0 ? std::fill_n(into + target, size, fill)
                   : std::copy_n(row + source, size, into + target);
      for (const auto& [target, source] : singles) into[target] = source < 0 ? fill : row[source];
      return into + length;
    };
    if (outer.empty()) return write_row(from, to);
    const Index block = product(y.shape, axis + 1);
    Index previous = -1;
    for (const Index source : outer[axis]) {
      to = source < 0           ? std::fill_n(to, block, fill)
           : source == previous ? std::copy_n(to - block, block, to)
           : axis + 1 == count(outer)
               ? write_row(from + source * x.strides[axis], to)
               : apply(x, y, axis + 1, from + source * x.strides[axis], to, fill);
      previous = source;
    }
    return to;
  }
};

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

}  // namespace

void remap(Site& site, const std::vector<AxisMap>& maps, const Tensor& fill) {
  Shape shape;
  for (const AxisMap& map : maps) shape.push_back(map.length);
  const Shape order = site.preferred_order(shape);
  const Tensor y = permuted(site.output(site.input(0).type, shape, order), order);
  const Tensor x = permuted(site.packed(site.input(0), order), order);
  std::vector<AxisMap> ordered;
  for (const Index axis : order) ordered.push_back(maps[axis]);
  while (!ordered.empty() && !ordered.back().source) ordered.pop_back();
  if (ordered.empty()) return site.run_copy(y, x);
  const auto table = lazily([=] { return Remapping(ordered, product(y.shape, count(ordered))); });
  with_type(y.type, [&](auto zero) {
    using T = decltype(zero);
    site.run([=](const qk::Context&) {
      if (y.size() > 0)
        table().apply(x, y, 0, x.data<T>(), y.data<T>(), fill ? *fill.data<T>() : zero);
    });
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
          {"Tile", prepare_tile, "", Role::move, {1}}};
}

}  // namespace runner
