// Walking the tensors of an element-wise operator, whatever their strides and broadcasts.
//
// Kernels see contiguous arrays only. So the two fastest axes are cut into chunks of some rows by
// some columns, and each tensor's part of a chunk is either used where it lies or goes through a
// buffer:
//
//   packed          xxxxxxxxxxxx            in place, and all rows are one array
//   long rows       xxxx..xxxx..xxxx        in place, a row at a time
//   short rows      xx..xx..xx              buffered, to make one array
//   broadcast       xxxx, again and again   buffered once; chunk after chunk finds it there
//   crossed         rows and columns swapped, as in NCHW against NHWC; transposed through the
//   buffer
//
// The walk follows the tensor with the largest elements, so that it is bytes that get transposed.
#pragma once

#include "qk/core/merged_axes.hpp"
#include "qk/core/parallel.hpp"
#include "qk/elementwise/strided_copy.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Which channel each element of a chunk has: first + row * row_step + column * column_step. At most
// one step is 1, and the others are 0.
struct ChunkChannels {
  size_t first;
  size_t row_step;
  size_t column_step;
};

// Each tensor's rows are contiguous here.
template <size_t tensors>
struct Chunk {
  Byte* data[tensors];
  size_t strides[tensors];
  size_t rows;
  size_t columns;
  bool packed;  // In every tensor, each row follows the last.
  ChunkChannels channels;

  [[nodiscard]] QK_INLINE Byte* row(size_t tensor, size_t index) const {
    return data[tensor] + index * strides[tensor];
  }
};

struct WalkOptions {
  bool writes_first = true;  // The other tensors are only read.
  size_t channel_axis = max_rank;
  size_t most_channels = too_large;  // Along a row of a chunk.
};

// Over views of one shape, which is not empty.
template <size_t tensors>
class Walk {
 public:
  Walk(const Strided* const (&views)[tensors], Isa isa, const WalkOptions& options = {})
      : axes_(axes_of(views, options.channel_axis)),
        isa_(isa),
        writes_first_(options.writes_first) {
    bool flat = axes_.shape[1] == 1 && axes_.strides[0][tensors] == 0;
    for (size_t i = 0; i < tensors; ++i) {
      data_[i] = views[i]->data;
      sizes_[i] = size_of(views[i]->type);
      flat = flat && has_rows(i);
    }
    flat_ = flat;
    chunks_ = divide_up(axes_.shape[0], buffer_bytes);
    if (!flat) cut(options.most_channels);
  }

  [[nodiscard]] size_t chunks() const { return chunks_; }

  // Calls visit(chunk) for what the chunks in `range` hold.
  template <class Visit>
  QK_INLINE void run(Range range, const Visit& visit) const {
    const auto call = [](const void* state, const Chunk<tensors>& chunk) {
      (*static_cast<const Visit*>(state))(chunk);
    };
    if (!flat_) return run_chunks(range, call, &visit);
    const size_t first = range.begin * buffer_bytes;
    Chunk<tensors> all{{},   {}, 1, lesser(range.end * buffer_bytes, axes_.shape[0]) - first,
                       true, {}};
    for (size_t i = 0; i < tensors; ++i) all.data[i] = data_[i] + first * sizes_[i];
    visit(all);
  }

 private:
  static constexpr size_t buffer_bytes = 4096;
  using Axes = MergedAxes<tensors + 1>;  // The last view counts channels.

  struct Buffer {
    alignas(cache_line) Byte data[buffer_bytes + cache_line];
    const Byte* source = nullptr;
    size_t rows = 0;
    size_t columns = 0;
  };

  QK_INLINE static Axes axes_of(const Strided* const (&views)[tensors], size_t axis) {
    size_t channel_strides[max_rank + 1] = {};
    channel_strides[axis] = 1;
    const size_t* strides[tensors + 1];
    const Strided* lead = views[0];
    for (size_t i = 0; i < tensors; ++i) {
      strides[i] = views[i]->strides;
      if (size_of(views[i]->type) > size_of(lead->type)) lead = views[i];
    }
    strides[tensors] = channel_strides;
    return {*lead, strides};
  }

  [[nodiscard]] QK_INLINE bool has_rows(size_t i) const {
    return axes_.strides[0][i] == sizes_[i] || axes_.shape[0] == 1;
  }

  // Makes the rows the axis along which a crossed tensor is contiguous, if there is one.
  bool find_crossing() {
    for (size_t i = 0; i < tensors; ++i) {
      for (size_t axis = 1; axis < axes_.rank && sizes_[i] == 1 && axes_.strides[0][i] > 1;
           ++axis) {
        if (axes_.strides[axis][i] != 1) continue;
        axes_.swap(1, axis);
        return true;
      }
    }
    return false;
  }

  QK_NOINLINE void cut(size_t most_channels) {
    constexpr size_t long_row_bytes = 256;  // Worth a call of the kernel for itself.
    crossed_ = find_crossing();
    const size_t columns = axes_.shape[0];
    const size_t rows = axes_.shape[1];
    size_t largest_size = 1;
    for (const size_t size : sizes_) largest_size = greater(largest_size, size);
    size_t capacity = 4 * buffer_bytes;
    for (size_t i = 0; i < tensors; ++i) {
      const size_t stride = axes_.strides[1][i];
      const bool apart = rows != 1 && stride != columns * sizes_[i];
      buffered_[i] =
          !has_rows(i) ||
          (apart && columns * largest_size < (stride == 0 ? buffer_bytes / 2 : long_row_bytes));
      if (buffered_[i]) capacity = lesser(capacity, buffer_bytes / sizes_[i]);
    }
    const bool by_channel = axes_.strides[0][tensors] != 0;
    size_t widest = by_channel ? lesser(capacity, most_channels) : capacity;
    if (crossed_)
      widest = lesser(widest, greater(cache_line, capacity / (rows <= 64 ? rows : 32) / cache_line *
                                                      cache_line));
    width_ = lesser(columns, widest);
    height_ = capacity / width_;
    // Whole cache lines spare the kernels their tails.
    const size_t whole = cache_line / common_divisor(width_, cache_line);
    if (height_ < rows && height_ >= whole) height_ -= height_ % whole;
    across_ = divide_up(columns, width_);
    down_ = divide_up(rows, height_);
    chunks_ = across_ * down_ * axes_.entries(2);
    // That keeps the same channels' constants, or a crossed tensor's cache lines, at hand.
    downwards_ = crossed_ || by_channel;
  }

  QK_NOINLINE void run_chunks(Range range, void (*visit)(const void*, const Chunk<tensors>&),
                              const void* state) const {
    const CopyKernels& kernels = *copy_kernels_for(isa_);
    Buffer buffers[tensors];
    for (size_t index = range.begin; index < range.end; ++index) {
      size_t offsets[tensors + 1];
      axes_.locate(2, index / (across_ * down_), offsets);
      const size_t within = index % (across_ * down_);
      const size_t column = (downwards_ ? within / down_ : within % across_) * width_;
      const size_t down = downwards_ ? within % down_ : within / across_;
      // A short last chunk could be too thin to transpose.
      const Range rows = crossed_
                             ? share_of(axes_.shape[1], down_, down)
                             : Range{down * height_, lesser((down + 1) * height_, axes_.shape[1])};
      for (size_t i = 0; i <= tensors; ++i)
        offsets[i] += rows.begin * axes_.strides[1][i] + column * axes_.strides[0][i];

      Chunk<tensors> chunk{
          {},          {},
          rows.size(), lesser(width_, axes_.shape[0] - column),
          true,        {offsets[tensors], axes_.strides[1][tensors], axes_.strides[0][tensors]}};
      for (size_t i = 0; i < tensors; ++i) {
        const Plane own = plane(i, offsets);
        Buffer& buffer = buffers[i];
        chunk.data[i] = buffered_[i] ? buffer.data : own.data;
        chunk.strides[i] = buffered_[i] ? chunk.columns * sizes_[i] : own.row_stride;
        chunk.packed = chunk.packed && chunk.strides[i] == chunk.columns * sizes_[i];
        if (!buffered_[i] || (i == 0 && writes_first_)) continue;
        if (buffer.source == own.data && buffer.columns == chunk.columns &&
            buffer.rows >= chunk.rows)
          continue;
        buffer.source = own.data;
        buffer.rows = chunk.rows;
        buffer.columns = chunk.columns;
        pack_elements(kernels, buffer.data, own, sizes_[i], chunk.rows, chunk.columns);
      }
      visit(state, chunk);
      if (!buffered_[0] || !writes_first_) continue;
      const Plane results{chunk.data[0], chunk.strides[0], sizes_[0]};
      if (sizes_[0] == 1) {
        copy_bytes(kernels, plane(0, offsets), results, chunk.rows, chunk.columns);
      } else {
        copy_elements<4>(plane(0, offsets), results, chunk.rows, chunk.columns);
      }
    }
  }

  [[nodiscard]] QK_INLINE Plane plane(size_t i, const size_t* offsets) const {
    return {data_[i] + offsets[i], axes_.strides[1][i], axes_.strides[0][i]};
  }

  Axes axes_;
  Isa isa_;
  bool writes_first_;
  bool flat_;  // Every tensor is one array, and nothing after chunks_ is used.
  Byte* data_[tensors];
  size_t sizes_[tensors];
  size_t chunks_;
  bool crossed_ = false;
  bool downwards_ = false;  // The order of the chunks.
  bool buffered_[tensors] = {};
  size_t width_ = 0;  // Of a chunk.
  size_t height_ = 0;
  size_t across_ = 0;  // The numbers of chunks.
  size_t down_ = 0;
};

// Calls visit(row, count) for each of a chunk's longest arrays.
template <size_t tensors, class Visit>
QK_INLINE void for_each_array(const Chunk<tensors>& chunk, const Visit& visit) {
  const size_t together = chunk.packed ? chunk.rows : 1;
  for (size_t row = 0; row < chunk.rows; row += together) visit(row, together * chunk.columns);
}

// Calls kernel(x, y, count) on contiguous arrays. An object of type Scope lives through each task.
template <class Scope = char, class Kernel>
void map_unary(const Strided& x, const Strided& y, Isa isa, const Context& context,
               const Kernel& kernel) {
  if (y.elements == 0) return;
  const Walk<2> walk({&y, &x}, isa);
  run_ranges(context, walk.chunks(), y.elements / 4, [&](Range range, size_t /*worker*/) {
    [[maybe_unused]] const Scope scope{};
    walk.run(range, [&](const Chunk<2>& chunk) {
      for_each_array(chunk, [&](size_t row, size_t count) {
        kernel(chunk.row(1, row), chunk.row(0, row), count);
      });
    });
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
