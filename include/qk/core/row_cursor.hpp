// Stepping through the rows of some tensors together, without a division for each.
#pragma once

#include "qk/core/strided.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// A row lies along the last axis. The first view has the shape, and is not empty. The others have
// its rank, or are zeros.
template <size_t views>
class RowCursor {
 public:
  QK_INLINE RowCursor(const Strided* const (&given)[views], size_t row) : lead_(*given[0]) {
    for (size_t i = 0; i < views; ++i) views_[i] = given[i];
    for (size_t axis = lead_.rank - 1; axis-- > 0 && row != 0; row /= lead_.shape[axis]) {
      index_[axis] = row % lead_.shape[axis];
      for (size_t i = 0; i < views; ++i) offsets_[i] += index_[axis] * given[i]->strides[axis];
    }
  }

  [[nodiscard]] QK_INLINE Byte* row(size_t view) const {
    return views_[view]->data + offsets_[view];
  }
  [[nodiscard]] QK_INLINE size_t index(size_t axis) const { return index_[axis]; }

  QK_INLINE void advance() {
    for (size_t axis = lead_.rank - 1; axis-- > 0;) {
      const bool wraps = ++index_[axis] == lead_.shape[axis];
      const size_t steps = wraps ? 1 - lead_.shape[axis] : 1;
      QK_UNROLL
      for (size_t i = 0; i < views; ++i) offsets_[i] += steps * views_[i]->strides[axis];
      if (!wraps) return;
      index_[axis] = 0;
    }
  }

 private:
  const Strided& lead_;
  const Strided* views_[views];
  size_t offsets_[views] = {};
  size_t index_[max_rank] = {};
};

inline Fault check_last_axis(const char* name, const Strided& view) {
  if (view.rank == 0) return invalid(name, "is a scalar, and needs an axis");
  const size_t stride = view.strides[view.rank - 1] / size_of(view.type);
  if (stride == 1 || view.shape[view.rank - 1] <= 1 || view.elements == 0) return {};
  return unsupported(name, "its last axis has stride %, and must be contiguous", stride);
}

// Gives `view` the shape of `target`, if it broadcasts to that.
inline Fault broadcast_over(const char* name, Strided& view, const Strided& target) {
  if (view.rank > target.rank)
    return invalid(name, "has rank %, and may have % at most", view.rank, target.rank);
  for (size_t axis = 0; axis < view.rank; ++axis) {
    const size_t wanted = target.shape[target.rank - view.rank + axis];
    if (view.shape[axis] != 1 && view.shape[axis] != wanted)
      return invalid(name, "axis % has length %, and needs 1 or %", axis, view.shape[axis], wanted);
  }
  stretch(view, target);
  return {};
}

// An int32 for each row of x, from 0 to `most`: a tensor that broadcasts to x's other axes.
inline Fault resolve_row_numbers(const char* name, const ConstTensor& numbers, const Strided& x,
                                 ptrdiff_t most, Strided& view) {
  if (numbers.data.type != Type::int32) return invalid(name, "type must be int32");
  QK_TRY(resolve(name, numbers, view));
  for (size_t i = 0; i < view.elements; ++i) {
    const std::int32_t number = read_int32(entry_address(view, view.rank, i));
    if (number < 0 || number > most)
      return invalid(name, "element % is %, and must be from 0 to %", i, number, most);
  }
  Strided rows = x;
  --rows.rank;
  return broadcast_over(name, view, rows);
}

QK_INLINE bool is_present(const ConstTensor& tensor) {
  return tensor.data.address != nullptr || tensor.shape.size() != 0;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
