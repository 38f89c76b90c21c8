// Filling a tensor from lists of indices. In y's memory order, the fastest axes that have no list
// and no gaps form a block, which moves as one. The next axis is the row, and the rest count rows.
//
//   sources   -1  0  1  2  3 -1       long stretches, as in padding, are one copy or one fill each
//   sources    0  0  1  1  2  2       short ones, as in resizing, go an element at a time
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/parallel.hpp"
#include "qk/core/strided.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline Fault check_sources(const std::int32_t* const* sources, const Strided& x, const Strided& y) {
  for (size_t axis = 0; axis < y.rank; ++axis) {
    const size_t length = y.shape[axis];
    if (sources[axis] == nullptr && length != x.shape[axis]) {
      return invalid("sources", "axis % has none, but length % in y and % in x", axis, length,
                     x.shape[axis]);
    }
    if (sources[axis] == nullptr || y.elements == 0) continue;
    if (spans_meet(sources[axis], 4 * length, y.data, y.extent))
      return invalid("sources", "those of axis % overlap y", axis);
    for (size_t i = 0; i < length; ++i) {
      const std::int32_t source = sources[axis][i];
      if (source == -1 || (source >= 0 && static_cast<size_t>(source) < x.shape[axis])) continue;
      return invalid("sources", "axis % has the index %, and x has length %", axis, source,
                     x.shape[axis]);
    }
  }
  return {};
}

class Remapping {
 public:
  // y is not empty.
  Remapping(const Strided& x, const Strided& y, const std::int32_t* const* sources,
            const void* fill)
      : x_(x.elements != 0 ? x.data : nullptr), y_(y.data), size_(size_of(y.type)), block_(size_) {
    if (fill != nullptr) std::memcpy(fill_, fill, size_);
    for (size_t axis = 0; axis < y.rank; ++axis) {
      if (y.shape[axis] == 1 && sources[axis] == nullptr) continue;
      const size_t step = y.shape[axis] == 1 ? ~size_t{0} : y.strides[axis];
      size_t at = rank_++;
      for (; at > 0 && axes_[at - 1].y_step > step; --at) axes_[at] = axes_[at - 1];
      axes_[at] = {y.shape[axis], x.strides[axis], step, sources[axis]};
    }
    for (; row_ < rank_ && axes_[row_].sources == nullptr && is_dense(axes_[row_]); ++row_)
      block_ *= axes_[row_].length;
    if (row_ == rank_) axes_[rank_++] = {1, 0, 0, nullptr};
  }

  void run(const Context& context) const {
    size_t rows = 1;
    for (size_t axis = row_ + 1; axis < rank_; ++axis) rows *= axes_[axis].length;
    const size_t length = axes_[row_].length;
    run_ranges(context, rows, rows * length * block_ / 8, [&](Range own, size_t /*worker*/) {
      for (size_t first = 0; first < length; first += most_stretches)
        write_rows(own, {first, lesser(first + most_stretches, length)});
    });
  }

 private:
  static constexpr size_t most_stretches = 256;
  static constexpr size_t nowhere = ~size_t{0};

  struct Axis {
    size_t length;
    size_t x_step;  // In bytes.
    size_t y_step;
    const std::int32_t* sources;

    // The offset in x of what index i takes.
    [[nodiscard]] QK_INLINE size_t source(size_t i) const {
      if (sources == nullptr) return i * x_step;
      return sources[i] < 0 ? nowhere : static_cast<size_t>(sources[i]) * x_step;
    }
  };

  // In bytes from the start of a row.
  struct Stretch {
    size_t to;
    size_t from;
    size_t size;
  };

  [[nodiscard]] bool is_dense(const Axis& axis) const {
    return axis.x_step == block_ && axis.y_step == block_;
  }

  // Returns their number.
  size_t find_stretches(Range part, Stretch* found) const {
    const Axis& row = axes_[row_];
    size_t count = 0;
    for (size_t i = part.begin; i < part.end; ++i) {
      const size_t from = row.source(i);
      if (count != 0 && row.y_step == block_) {
        Stretch& last = found[count - 1];
        if (from == (last.from == nowhere ? nowhere : last.from + last.size)) {
          last.size += block_;
          continue;
        }
      }
      found[count++] = {i * row.y_step, from, block_};
    }
    return count;
  }

  void write_rows(Range rows, Range part) const {
    Stretch stretches[most_stretches];
    const size_t count = find_stretches(part, stretches);
    const bool by_element = block_ == size_ && 4 * count > part.size();
    const size_t begin = part.begin * axes_[row_].y_step;
    const Byte* last_from = nullptr;
    const Byte* last_to = nullptr;
    size_t index[max_rank + 1] = {};
    for (size_t axis = row_ + 1, rest = rows.begin; axis < rank_; rest /= axes_[axis++].length)
      index[axis] = rest % axes_[axis].length;
    for (size_t left = rows.size(); left != 0; --left) {
      const Byte* from = x_;
      Byte* to = y_;
      for (size_t axis = row_ + 1; axis < rank_; ++axis) {
        const size_t offset = axes_[axis].source(index[axis]);
        from = from == nullptr || offset == nowhere ? nullptr : from + offset;
        to += index[axis] * axes_[axis].y_step;
      }
      if (!by_element || from == nullptr) {
        for (size_t i = 0; i < count; ++i) write(stretches[i], from, to);
      } else if (from == last_from && axes_[row_].y_step == size_) {
        std::memcpy(to + begin, last_to + begin, part.size() * size_);
      } else if (size_ == 1) {
        write_elements<1>(part, from, to);
      } else {
        write_elements<4>(part, from, to);
      }
      last_from = from;
      last_to = to;
      for (size_t axis = row_ + 1; axis < rank_ && ++index[axis] == axes_[axis].length; ++axis)
        index[axis] = 0;
    }
  }

  // `from` is null if all of the row is fill.
  QK_INLINE void write(const Stretch& stretch, const Byte* from, Byte* row) const {
    Byte* const to = row + stretch.to;
    if (from != nullptr && stretch.from != nowhere) {
      if (stretch.size <= 32) return copy_short(to, from + stretch.from, stretch.size);
      std::memcpy(to, from + stretch.from, stretch.size);
    } else if (size_ == 1) {
      fill(to, fill_[0], stretch.size);
    } else {
      const std::int32_t value = read_int32(fill_);
      for (size_t i = 0, end = stretch.size; i < end; i += 4) std::memcpy(to + i, &value, 4);
    }
  }

  template <size_t size>
  void write_elements(Range part, const Byte* from, Byte* to) const {
    const Axis row = axes_[row_];  // Stores to y cannot alias a local copy.
    for (size_t i = part.begin; i < part.end; ++i) {
      const size_t offset = row.source(i);
      std::memcpy(to + i * row.y_step, offset == nowhere ? fill_ : from + offset, size);
    }
  }

  const Byte* x_;
  Byte* y_;
  size_t size_;  // Of an element, and of a block, in bytes.
  size_t block_;
  Byte fill_[4] = {};
  Axis axes_[max_rank + 1] = {};  // The fastest first.
  size_t rank_ = 0;
  size_t row_ = 0;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
