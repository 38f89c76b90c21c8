// Gathers and scatters. Each has a side in order and a side that indices address. The second is a
// view of the data with the first's shape, as if all indices were 0, plus an offset for each place.
#include <cmath>

#include "operators/loops.hpp"

namespace runner {
namespace {

struct Addressed {
  Tensor view, offsets;
};

// An index of an ND operator has a number for each of several axes of the data.
Addressed address(Site& site, const Tensor& data) {
  require(!is_float(site.input(1).type), "the indices must be integers");
  const Tensor indices = site.packed(site.cast(site.input(1), DType::s64));
  const bool tuples = site.node.op.back() == 'D', elements = site.node.op.back() == 's';
  const Index axis = normal_axis(site.node.get_int(tuples ? "batch_dims" : "axis"), data.rank());
  Shape places = indices.shape;
  const Index shared = tuples ? axis : 0, axes = tuples && count(places) > axis ? places.back() : 1;
  bool fits = elements ? count(places) == data.rank() : !tuples || count(places) > axis;
  for (Index i = 0; fits && i < (elements ? data.rank() : shared); ++i)
    fits = tuples ? places[i] == data.shape[i] : i == axis || places[i] <= data.shape[i];
  require(fits && axis + axes <= data.rank(), "the indices ", places, " do not fit the data ",
          data.shape);
  if (tuples) places.pop_back();
  Tensor view = data;
  const auto replace_axes = [&](Shape& list, const Shape& with) {
    list.insert(list.erase(list.begin() + axis, list.begin() + axis + axes), with.begin() + shared,
                with.end());
  };
  if (elements) {
    view.shape = places;
    view.strides[axis] = 0;
  } else {
    replace_axes(view.shape, places);
    replace_axes(view.strides, Shape(places.size()));
    places.insert(places.end(), data.rank() - axis - axes, 1);
  }
  const Tensor offsets = site.temporary(DType::s64, places);
  site.run([=](const Context&) {
    const Index* index = indices.data<Index>();
    std::generate_n(offsets.data<Index>(), offsets.size(), [&] {
      Index offset = 0;
      for (Index i = axis; i < axis + axes; ++i, ++index) {
        const Index size = data.shape[i];
        require(*index >= -size && *index < size, "index ", *index, " is outside a dimension of ",
                size);
        offset += (*index < 0 ? *index + size : *index) * data.strides[i];
      }
      return offset;
    });
  });
  return {view, offsets};
}

// Calls move(in order, addressed) on each pair of elements.
template <class T, class Move>
void move_elements(const Tensor& ordered, const Tensor& view, const Tensor& offsets,
                   const Move& move) {
  for (Rows rows{&ordered, &view, &offsets}; rows.next();) {
    T *own = rows.row<T>(0), *data = rows.row<T>(1);
    const Index* offset = rows.row<Index>(2);
    const auto loop = [&, length = rows.length()](Index step, const auto& offset_at) {
      for (Index i = 0; i < length; ++i) move(own[i], data[i * step + offset_at(i)]);
    };
    // Whole rows, as of an embedding, get a loop that vectorizes.
    rows.stride(1) == 1 && rows.stride(2) == 0
        ? loop(1, [same = *offset](Index) { return same; })
        : loop(rows.stride(1), [&](Index i) { return offset[i * rows.stride(2)]; });
  }
}

void prepare_gather(Site& site) {
  const Addressed from = address(site, site.input(0));
  const Tensor y = site.output(from.view.type, from.view.shape);
  with_type(y.type, [&](auto zero) {
    using T = decltype(zero);
    const auto part = [](const auto&... tensors) {
      move_elements<T>(tensors..., [](T& own, T data) { own = data; });
    };
    site.run([=](const Context& context) { in_parts(context, part, y, from.view, from.offsets); });
  });
}

// On one thread, since indices may repeat.
Tensor scatter(Site& site, const Tensor& start, const Tensor& updates, const std::string& how) {
  Tensor y = site.temporary(start.type, start.shape);
  const Addressed to = address(site, y);
  require(updates.shape == to.view.shape, "the updates have the shape ", updates.shape, ", not ",
          to.view.shape);
  site.run_copy(y, start);
  with_type(y.type, [&](auto zero) {
    using T = decltype(zero);
    using Join = T (*)(T, T);
    const std::map<std::string, Join> joins{
        {"none", [](T /*old*/, T update) { return update; }},
        {"add", [](T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); }},
        {"mul",
         [](T a, T b) { return static_cast<T>(std::multiplies<>{}(wrapping(a), wrapping(b))); }},
        {"max", [](T a, T b) { return std::max(a, b); }},
        {"min", [](T a, T b) { return std::min(a, b); }}};
    site.run([=, joined = joins.at(how)](const Context&) {
      move_elements<T>(updates, to.view, to.offsets,
                       [&](T own, T& data) { data = joined(data, own); });
    });
  });
  return y;
}

void prepare_scatter(Site& site) {
  const Tensor &x = site.input(0), &updates = site.input(2, x.type);
  const std::string how = site.node.get_text("reduction", "none");
  if (how != "mean") return site.outputs.push_back(scatter(site, x, site.packed(updates), how));
  const auto sum = [&](const Tensor& start, const Tensor& terms) {
    return scatter(site, site.cast(broadcast(start, x.shape), DType::f64),
                   site.packed(site.cast(broadcast(terms, updates.shape), DType::f64)), "add");
  };
  const Tensor sums = sum(x, updates), counts = sum(scalar(1), scalar(1));
  site.outputs = {saturating_cast(site, arithmetic(site, "Div", sums, counts), x.type, std::floor)};
}

}  // namespace

Operators index_operators() {
  const std::string reduction = "reduction:none|add|mul|max|min|mean";
  return {{"Gather", prepare_gather, "axis:int", Role::move},
          {"GatherElements", prepare_gather, "axis:int", Role::move},
          {"GatherND", prepare_gather, "batch_dims:int", Role::move},
          {"ScatterElements", prepare_scatter, "axis:int " + reduction},
          {"ScatterND", prepare_scatter, reduction}};
}

}  // namespace runner
