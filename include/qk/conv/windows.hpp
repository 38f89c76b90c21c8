// Walking the windows of a block of output pixels: im2col, for one task's rows only.
#pragma once

#include "qk/layer/algorithm.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// A row is [line of the kernel][tap of the line][input of the group], and is filled in that order.
class WindowWalk {
 public:
  WindowWalk(const LayerCall& call, size_t group, const RowSink& sink)
      : call_(call),
        sink_(sink),
        slide_(call.placement.horizontal),
        channels_(call.shape().group_inputs),
        first_channel_(group * channels_),
        pixel_stride_(call.x.strides[width_axis]),
        tap_step_(slide_.taps == 1 ? channels_ : slide_.dilation * pixel_stride_),
        line_(slide_.taps * channels_) {}

  void walk(Range pixels) const {
    const Slide& vertical = call_.placement.vertical;
    if (line_ == 0 || vertical.taps == 0) return;
    const Range whole = whole_windows(slide_, call_.x.shape[width_axis]);
    for_each_line_part(
        vertical.outputs, slide_.outputs, pixels, [&](Pixel first, size_t count, size_t row) {
          const Range lines = steps_inside(vertical.position(first.row), vertical.dilation,
                                           vertical.taps, call_.x.shape[height_axis]);
          if (lines.begin != 0) sink_.pad({row, count, 0, lines.begin * line_});
          if (lines.size() != 0) {
            const auto x_row = static_cast<size_t>(vertical.position(first.row, lines.begin));
            const PieceSource source{address_in(call_.x, {first.image, x_row, 0}) + first_channel_,
                                     slide_.stride * pixel_stride_, lines.size(),
                                     vertical.dilation * call_.x.strides[height_axis], line_};
            const RowPiece piece{row, count, lines.begin * line_, line_};
            walk_lines(source, first.column, whole, piece);
          }
          if (lines.end != vertical.taps)
            sink_.pad({row, count, lines.end * line_, (vertical.taps - lines.end) * line_});
        });
  }

 private:
  [[nodiscard]] PieceSource at_column(PieceSource source, size_t output, size_t tap) const {
    source.first += slide_.position(output, tap) * signed_size(pixel_stride_);
    return source;
  }

  // Then the taps of a line are one run of bytes, which matters when there are few channels.
  [[nodiscard]] QK_INLINE bool joins_taps() const { return tap_step_ == channels_; }

  void walk_each_tap(const PieceSource& source, size_t column, const RowPiece& piece) const {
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

  QK_INLINE void walk_lines(const PieceSource& source, size_t column, Range whole,
                            const RowPiece& piece) const {
    const size_t begin = clamped(whole.begin, column, column + piece.count) - column;
    const size_t end = clamped(whole.end, column, column + piece.count) - column;
    // Edges go pixel by pixel, and a wide dilation makes most pixels edges.
    if (slide_.dilation != 1 && 4 * (end - begin) < 3 * piece.count)
      return walk_each_tap(source, column, piece);
    // Padding over a neighbour's bytes is faster than a copy for each edge.
    const bool at_once = may_read_edges(source, column, piece.count);
    const Range copied = at_once ? Range{0, piece.count} : Range{begin, end};
    if (copied.size() != 0) {
      copy_taps({piece.row + copied.begin, copied.size(), piece.depth, line_},
                at_column(source, column + copied.begin, 0), slide_.taps);
    }
    for (size_t i = begin != 0 ? 0 : end; i < piece.count; i = i + 1 == begin ? end : i + 1)
      walk_edge(source, column + i, {piece.row + i, 1, piece.depth, line_}, !at_once);
  }

  // That many taps of each line of the source, which make up the piece's length.
  QK_INLINE void copy_taps(RowPiece piece, const PieceSource& source, size_t taps) const {
    if (joins_taps()) return sink_.copy(piece, source);
    piece.length = channels_;
    for (size_t line = 0; line < source.lines; ++line, piece.depth += line_)
      sink_.copy(piece,
                 {source.first + line * source.line_step, source.step, taps, tap_step_, channels_});
  }

  // Whether these windows lie within x's own bytes, even where they pass the ends of their lines.
  [[nodiscard]] QK_INLINE bool may_read_edges(const PieceSource& source, size_t column,
                                              size_t count) const {
    if (sink_.readable_end == nullptr) return false;
    const ptrdiff_t first = slide_.position(column) * signed_size(pixel_stride_);
    const size_t reach = (source.lines - 1) * source.line_step + (count - 1) * source.step +
                         (slide_.taps - 1) * tap_step_ + channels_;
    return first >= call_.x.data - source.first &&
           first + signed_size(reach) <= sink_.readable_end - source.first;
  }

  void walk_edge(const PieceSource& source, size_t column, RowPiece piece, bool copies) const {
    const Range taps = steps_inside(slide_.position(column), slide_.dilation, slide_.taps,
                                    call_.x.shape[width_axis]);
    const Range inside{taps.begin * channels_, taps.end * channels_};
    if (copies && inside.size() != 0)
      copy_taps({piece.row, 1, piece.depth + inside.begin, inside.size()},
                at_column(source, column, taps.begin), taps.size());
    for (size_t line = 0; line < source.lines; ++line, piece.depth += line_) {
      if (inside.begin != 0) sink_.pad({piece.row, 1, piece.depth, inside.begin});
      if (inside.end != line_)
        sink_.pad({piece.row, 1, piece.depth + inside.end, line_ - inside.end});
    }
  }

  const LayerCall& call_;
  const RowSink& sink_;
  const Slide& slide_;
  size_t channels_;
  size_t first_channel_;
  size_t pixel_stride_;
  size_t tap_step_;  // In x.
  size_t line_;      // Values in one row of the kernel.
};

inline void gather_windows(const void* call, size_t group, Range pixels, const RowSink& sink) {
  WindowWalk(*static_cast<const LayerCall*>(call), group, sink).walk(pixels);
}

// Sets the call's `gather`. Windows of one pixel each, with none skipped, need none.
inline void choose_rows(LayerCall& call) {
  const auto passes_on = [&](const Slide& slide, size_t axis) {
    return slide.taps == 1 && slide.stride == 1 && slide.origin == 0 &&
           slide.outputs == call.x.shape[axis];
  };
  const bool is_matrix = passes_on(call.placement.vertical, height_axis) &&
                         passes_on(call.placement.horizontal, width_axis) && is_one_line(call.x);
  call.gather = is_matrix ? nullptr : gather_windows;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
