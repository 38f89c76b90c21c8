// The fewest nested loops that visit some views of one shape together.
#pragma once

#include "qk/core/strided.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Axes run from the fastest in one view's memory to the slowest, and there are at least two. Those
// of length 1 are dropped, and neighbours that every view steps through as one are joined.
template <size_t views>
struct MergedAxes {
  size_t rank = 0;
  size_t shape[max_rank];
  size_t strides[max_rank][views];

  // `given` has each view's strides for the axes of `lead`. The axis `skipped`, if any, is left
  // out.
  QK_INLINE MergedAxes(const Strided& lead, const size_t* const (&given)[views],
                       size_t skipped = max_rank) {
    size_t order[max_rank];
    size_t used = 0;
    for (size_t axis = lead.rank; axis-- > 0;) {
      if (lead.shape[axis] == 1 || axis == skipped) continue;
      size_t at = used++;
      for (; at > 0 && lead.strides[order[at - 1]] > lead.strides[axis]; --at)
        order[at] = order[at - 1];
      order[at] = axis;
    }
    for (size_t at = 0; at < used; ++at) {
      const size_t axis = order[at];
      bool joins = rank != 0;
      for (size_t i = 0; i < views && joins; ++i)
        joins = given[i][axis] == strides[rank - 1][i] * shape[rank - 1];
      if (joins) {
        shape[rank - 1] *= lead.shape[axis];
        continue;
      }
      for (size_t i = 0; i < views; ++i) strides[rank][i] = given[i][axis];
      shape[rank++] = lead.shape[axis];
    }
    for (; rank < 2; ++rank) {
      shape[rank] = 1;
      for (size_t& stride : strides[rank]) stride = 0;
    }
  }

  void swap(size_t a, size_t b) {
    const auto exchange = [](size_t& first, size_t& second) {
      const size_t kept = first;
      first = second;
      second = kept;
    };
    exchange(shape[a], shape[b]);
    for (size_t i = 0; i < views; ++i) exchange(strides[a][i], strides[b][i]);
  }

  // The number of entries that the axes from `first` on have.
  [[nodiscard]] size_t entries(size_t first) const {
    size_t count = 1;
    for (size_t axis = first; axis < rank; ++axis) count *= shape[axis];
    return count;
  }

  // Each view's offset to one of those entries.
  void locate(size_t first, size_t entry, size_t (&offsets)[views]) const {
    for (size_t& offset : offsets) offset = 0;
    for (size_t axis = first; entry != 0; entry /= shape[axis++]) {
      for (size_t i = 0; i < views; ++i) offsets[i] += entry % shape[axis] * strides[axis][i];
    }
  }
};

}  // namespace QK_BUILD
}  // namespace qk::detail
