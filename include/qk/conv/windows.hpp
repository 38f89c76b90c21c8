// Walking the windows of a block of output pixels: im2col, for one task's rows only.
#pragma once

#include "qk/layer/layer.hpp"
#include "qk/product/row_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Calls visit(first pixel, count, rows before it) for each part of `pixels` within one image row.
template <class Visit>
QK_INLINE void for_each_row_part(const Strided& y, Range pixels, const Visit& visit) {
  const size_t width = y.shape[width_axis];
  const size_t height = y.shape[height_axis];
  Pixel at{0, 0, pixels.begin};
  if (at.column >= width) {
    const size_t row = pixels.begin / width;
    at = {row / height, row % height, pixels.begin % width};
  }
  for (size_t done = 0; done < pixels.size();) {
    const size_t count = lesser(pixels.size() - done, width - at.column);
    visit(at, count, done);
    done += count;
    at = at.row + 1 < height ? Pixel{at.image, at.row + 1, 0} : Pixel{at.image + 1, 0, 0};
  }
}

// A piece of several windows: `length` values at `depth`, in `count` rows from `row`.
struct WindowPiece {
  size_t row;
  size_t count;
  size_t depth;
  size_t length;
};

// Where a piece comes from. It repeats for `lines` rows of the kernel, `line_depth` further each
// time.
struct PieceSource {
  const Byte* first;
  size_t step;
  size_t lines = 1;
  size_t line_step = 0;
  size_t line_depth = 0;
};

// Rows of `element_size` bytes to a value, whose kernel copies runs of codes into them.
struct RowSink {
  void (*kernel)(const Runs&);
  Byte* rows;
  size_t row_stride;  // In bytes.
  size_t element_size;
  InputCodes codes;
  Byte padding;
  const Byte* readable_end;

  QK_INLINE void copy(const WindowPiece& piece, const PieceSource& source) const {
    kernel({source.first, source.step, rows + piece.row * row_stride + piece.depth * element_size,
            row_stride, piece.count, piece.length, source.lines, source.line_step,
            source.line_depth * element_size, codes, readable_end});
  }

  QK_INLINE void pad(const WindowPiece& piece) const {
    for (size_t row = piece.row; row < piece.row + piece.count; ++row) {
      fill(rows + row * row_stride + piece.depth * element_size, padding,
           piece.length * element_size);
    }
  }
};

// A copy may write past the end of its piece, since all that lies deeper in its rows comes later.
class WindowWalk {
 public:
  WindowWalk(const LayerCall& call, size_t group, const RowSink& sink)
      : call_(call),
        sink_(sink),
        slide_(call.placement.horizontal),
        channels_(call.layer->shape.group_inputs),
        first_channel_(group * channels_),
        pixel_stride_(call.x.strides[width_axis]),
        line_(slide_.taps * channels_) {}

  void walk(Range pixels) const {
    const Slide& vertical = call_.placement.vertical;
    if (line_ == 0 || vertical.taps == 0) return;
    const Range whole = whole_windows(slide_, call_.x.shape[width_axis]);
    for_each_row_part(call_.y, pixels, [&](Pixel first, size_t count, size_t row) {
      const Range lines = steps_inside(vertical.position(first.row), vertical.dilation,
                                       vertical.taps, call_.x.shape[height_axis]);
      if (lines.begin != 0) sink_.pad({row, count, 0, lines.begin * line_});
      if (lines.size() != 0) {
        const auto x_row = static_cast<size_t>(vertical.position(first.row, lines.begin));
        const PieceSource source{address_in(call_.x, {first.image, x_row, 0}) + first_channel_,
                                 slide_.stride * pixel_stride_, lines.size(),
                                 vertical.dilation * call_.x.strides[height_axis], line_};
        const WindowPiece piece{row, count, lines.begin * line_, line_};
        if (slide_.taps == 1 || (slide_.dilation == 1 && pixel_stride_ == channels_)) {
          walk_joined_taps(source, first.column, whole, piece);
        } else {
          walk_each_tap(source, first.column, piece);
        }
      }
      if (lines.end != vertical.taps)
        sink_.pad({row, count, lines.end * line_, (vertical.taps - lines.end) * line_});
    });
  }

 private:
  [[nodiscard]] PieceSource at_column(PieceSource source, size_t output, size_t tap) const {
    source.first += static_cast<size_t>(slide_.position(output, tap)) * pixel_stride_;
    return source;
  }

  void walk_each_tap(const PieceSource& source, size_t column, const WindowPiece& piece) const {
    for (size_t line = 0; line < source.lines; ++line) {
      for (size_t tap = 0; tap < slide_.taps; ++tap) {
        const size_t depth = piece.depth + line * line_ + tap * channels_;
        const Range inside = steps_inside(slide_.position(column, tap), slide_.stride, piece.count,
                                          call_.x.shape[width_axis]);
        if (inside.begin != 0) sink_.pad({piece.row, inside.begin, depth, channels_});
        if (inside.size() != 0) {
          sink_.copy({piece.row + inside.begin, inside.size(), depth, channels_},
                     at_column({source.first + line * source.line_step, source.step},
                               column + inside.begin, tap));
        }
        if (inside.end != piece.count)
          sink_.pad({piece.row + inside.end, piece.count - inside.end, depth, channels_});
      }
    }
  }

  // The taps of a kernel row are one run of bytes, which matters when there are few channels.
  QK_INLINE void walk_joined_taps(const PieceSource& source, size_t column, Range whole,
                                  const WindowPiece& piece) const {
    const size_t begin = clamped(whole.begin, column, column + piece.count) - column;
    const size_t end = clamped(whole.end, column, column + piece.count) - column;
    if (begin != end)
      sink_.copy({piece.row + begin, end - begin, piece.depth, line_},
                 at_column(source, column + begin, 0));
    for (size_t i = 0; i < begin; ++i) walk_edge(source, column + i, piece.row + i, piece.depth);
    for (size_t i = end; i < piece.count; ++i)
      walk_edge(source, column + i, piece.row + i, piece.depth);
  }

  void walk_edge(const PieceSource& source, size_t column, size_t row, size_t depth) const {
    const Range taps =
        steps_inside(slide_.position(column), 1, slide_.taps, call_.x.shape[width_axis]);
    const Range inside{taps.begin * channels_, taps.end * channels_};
    if (inside.size() != 0)
      sink_.copy({row, 1, depth + inside.begin, inside.size()},
                 at_column(source, column, taps.begin));
    for (size_t line = 0; line < source.lines; ++line, depth += line_) {
      if (inside.begin != 0) sink_.pad({row, 1, depth, inside.begin});
      if (inside.end != line_) sink_.pad({row, 1, depth + inside.end, line_ - inside.end});
    }
  }

  const LayerCall& call_;
  const RowSink& sink_;
  const Slide& slide_;
  size_t channels_;
  size_t first_channel_;
  size_t pixel_stride_;
  size_t line_;  // Values in one row of the kernel.
};

inline void gather_windows(const LayerCall& call, size_t group, Range pixels, const RowSink& sink) {
  WindowWalk(call, group, sink).walk(pixels);
}

inline void gather_rows(const LayerCall& call, size_t /*group*/, Range pixels,
                        const RowSink& sink) {
  const LayerShape& shape = call.layer->shape;
  if (shape.depth == 0) return;
  sink.copy({0, pixels.size(), 0, shape.depth},
            {address_in(call.x, {0, 0, pixels.begin}), call.x.strides[width_axis]});
}

// A phase of a transposed convolution has fewer taps than its layer.
QK_INLINE size_t depth_of(const LayerCall& call) {
  return call.placement.vertical.taps * call.placement.horizontal.taps *
         call.layer->shape.group_inputs;
}

// Reading past a short run is faster than stopping, but only x's own elements may be read.
QK_INLINE const Byte* readable_end_of(const Strided& x) {
  return x.extent == x.elements ? x.data + x.extent : nullptr;
}

QK_INLINE size_t pixel_count(const Strided& image) {
  return image.shape[batch_axis] * image.shape[height_axis] * image.shape[width_axis];
}

// Whether all pixels, through the whole batch, are evenly spaced.
QK_INLINE bool is_one_row(const Strided& view) {
  return view.strides[height_axis] == view.shape[width_axis] * view.strides[width_axis] &&
         view.strides[batch_axis] == view.shape[height_axis] * view.strides[height_axis];
}

QK_INLINE bool output_is_one_row(const LayerCall& call) {
  return is_one_row(call.y) && (!call.stage->rule.has_residual || is_one_row(call.residual));
}

QK_NOINLINE void finish_row_by_row(const LayerCall& call, Range pixels, PixelSums part) {
  std::int32_t* const sums = part.sums;
  for_each_row_part(call.y, pixels, [&](Pixel first, size_t count, size_t row) {
    part.sums = sums + row * panel_width;
    part.first = first;
    part.count = count;
    finish_pixels(call, part);
  });
}

// Sends the sums of consecutive output pixels, counted through the whole batch, to y.
QK_INLINE void finish_range(const LayerCall& call, Range pixels, PixelSums part) {
  if (!output_is_one_row(call)) return finish_row_by_row(call, pixels, part);
  part.first = {0, 0, pixels.begin};
  part.count = pixels.size();
  finish_pixels(call, part);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
