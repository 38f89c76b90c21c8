// Walking the windows of a block of output pixels: im2col, for one task's rows only.
#pragma once

#include "qk/drivers/layer.hpp"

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

// Where a piece of several windows goes: `length` values at `depth` in `count` rows from `row`.
struct WindowPiece {
  size_t row;
  size_t count;
  size_t depth;
  size_t length;
};

// Feeds a sink with sink.copy(piece, first source, step between sources) and sink.pad(piece).
// Each row's pieces come in order of depth, so a sink may write past the end of one.
template <class Sink>
class WindowWalk {
 public:
  WindowWalk(const LayerCall& call, size_t group, const Sink& sink)
      : call_(call),
        sink_(sink),
        slide_(call.placement.horizontal),
        channels_(call.layer->shape.group_inputs),
        first_channel_(group * channels_),
        pixel_stride_(call.x.strides[width_axis]),
        whole_(whole_windows(slide_, call.x.shape[width_axis])) {}

  void walk(Range pixels) const {
    if (channels_ == 0 || slide_.taps == 0) return;
    const Slide& vertical = call_.placement.vertical;
    const size_t line = slide_.taps * channels_;
    for_each_row_part(call_.y, pixels, [&](Pixel first, size_t count, size_t row) {
      const Range whole{clamped(whole_.begin, first.column, first.column + count) - first.column,
                        clamped(whole_.end, first.column, first.column + count) - first.column};
      for (size_t tap = 0; tap < vertical.taps; ++tap) {
        const WindowPiece piece{row, count, tap * line, line};
        const auto x_row = static_cast<size_t>(vertical.position(first.row, tap));
        if (x_row >= call_.x.shape[height_axis]) {
          sink_.pad(piece);
          continue;
        }
        const Byte* x = address_in(call_.x, {first.image, x_row, 0}) + first_channel_;
        if (slide_.dilation == 1 && pixel_stride_ == channels_) {
          walk_joined_taps(x, first.column, whole, piece);
        } else {
          walk_each_tap(x, first.column, piece);
        }
      }
    });
  }

 private:
  [[nodiscard]] const Byte* source(const Byte* x, ptrdiff_t column) const {
    return x + static_cast<size_t>(column) * pixel_stride_;
  }

  void walk_each_tap(const Byte* x, size_t column, const WindowPiece& line) const {
    for (size_t tap = 0; tap < slide_.taps; ++tap) {
      const size_t depth = line.depth + tap * channels_;
      const Range inside = steps_inside(slide_.position(column, tap), slide_.stride, line.count,
                                        call_.x.shape[width_axis]);
      if (inside.begin != 0) sink_.pad({line.row, inside.begin, depth, channels_});
      if (inside.size() != 0) {
        sink_.copy({line.row + inside.begin, inside.size(), depth, channels_},
                   source(x, slide_.position(column + inside.begin, tap)),
                   slide_.stride * pixel_stride_);
      }
      if (inside.end != line.count) {
        sink_.pad({line.row + inside.end, line.count - inside.end, depth, channels_});
      }
    }
  }

  // The taps of a kernel row are one run of bytes, which matters when there are few channels.
  QK_INLINE void walk_joined_taps(const Byte* x, size_t column, Range whole,
                                  const WindowPiece& line) const {
    const size_t width = call_.x.shape[width_axis];
    if (whole.size() != 0) {
      sink_.copy({line.row + whole.begin, whole.size(), line.depth, line.length},
                 source(x, slide_.position(column + whole.begin)), slide_.stride * pixel_stride_);
    }
    for (const Range& edge : {Range{0, whole.begin}, Range{whole.end, line.count}}) {
      for (size_t i = edge.begin; i < edge.end; ++i) {
        const Range taps = steps_inside(slide_.position(column + i), 1, slide_.taps, width);
        const Range depth{taps.begin * channels_, taps.end * channels_};
        if (depth.begin != 0) sink_.pad({line.row + i, 1, line.depth, depth.begin});
        if (depth.size() != 0) {
          sink_.copy({line.row + i, 1, line.depth + depth.begin, depth.size()},
                     source(x, slide_.position(column + i, taps.begin)), 0);
        }
        if (depth.end != line.length) {
          sink_.pad({line.row + i, 1, line.depth + depth.end, line.length - depth.end});
        }
      }
    }
  }

  const LayerCall& call_;
  const Sink& sink_;
  const Slide& slide_;
  size_t channels_;
  size_t first_channel_;
  size_t pixel_stride_;
  Range whole_;
};

// Reading past a short run is faster than stopping, but only x's own elements may be read.
QK_INLINE const Byte* readable_end_of(const Strided& x) {
  return x.extent == x.elements ? x.data + x.extent : nullptr;
}

QK_INLINE size_t pixel_count(const Strided& image) {
  return image.shape[batch_axis] * image.shape[height_axis] * image.shape[width_axis];
}

// Whether all output pixels, through the whole batch, are evenly spaced.
QK_INLINE bool output_is_one_row(const LayerCall& call) {
  const auto even = [](const Strided& view) {
    return view.strides[height_axis] == view.shape[width_axis] * view.strides[width_axis] &&
           view.strides[batch_axis] == view.shape[height_axis] * view.strides[height_axis];
  };
  return even(call.y) && (!call.stage->rule.has_residual || even(call.residual));
}

// Sends the sums of consecutive output pixels, counted through the whole batch, to y.
QK_INLINE void finish_range(const LayerCall& call, Range pixels, PixelSums part) {
  const std::int32_t* sums = part.sums;
  if (output_is_one_row(call)) {
    part.first = {0, 0, pixels.begin};
    part.count = pixels.size();
    return finish_pixels(call, part);
  }
  for_each_row_part(call.y, pixels, [&](Pixel first, size_t count, size_t row) {
    part.sums = sums + row * panel_width;
    part.first = first;
    part.count = count;
    finish_pixels(call, part);
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
