// An output stage together with the tensors of one call. This is all that an algorithm knows of
// what happens to its sums: it opens a Region, writes blocks of sums to it, and delivers it.
// Results go straight to y if they can, and otherwise wait in scratch memory until then.
#pragma once

#include "qk/core/quiet_floats.hpp"
#include "qk/core/strided.hpp"
#include "qk/output/write_kernels.hpp"

namespace qk::detail {

inline namespace QK_BUILD {

// Where each pixel of a batch of images lies. A matrix is one line of pixels.
struct PixelGrid {
  Byte* data;
  size_t image_stride;
  size_t line_stride;
  size_t pixel_stride;

  [[nodiscard]] QK_INLINE Byte* at(Pixel pixel) const {
    return data + pixel.image * image_stride + pixel.row * line_stride +
           pixel.column * pixel_stride;
  }
};

QK_INLINE PixelGrid grid_of(const Strided& image) {
  return {image.data, image.strides[batch_axis], image.strides[height_axis],
          image.strides[width_axis]};
}

// Whether all pixels, through the whole batch, are evenly spaced.
QK_INLINE bool is_one_line(const Strided& image) {
  return rows_are_joined(image) &&
         (image.shape[batch_axis] == 1 ||
          image.strides[batch_axis] ==
              image.shape[height_axis] * image.shape[width_axis] * image.strides[width_axis]);
}

// Calls visit(first pixel, count, pixels before it) for each part of `pixels` within one line. They
// are counted through a whole batch of images of this size.
template <class Visit>
QK_INLINE void for_each_line_part(size_t height, size_t width, Range pixels, const Visit& visit) {
  Pixel at{0, 0, pixels.begin};
  if (at.column >= width) {
    const size_t line = pixels.begin / width;
    at = {line / height, line % height, pixels.begin % width};
  }
  for (size_t done = 0; done < pixels.size();) {
    const size_t count = lesser(pixels.size() - done, width - at.column);
    visit(at, count, done);
    done += count;
    at = at.row + 1 < height ? Pixel{at.image, at.row + 1, 0} : Pixel{at.image + 1, 0, 0};
  }
}

struct Output {
  const Stage* stage;
  Isa isa;
  InputScales input_scales;
  size_t height;  // Of y's images.
  size_t width;
  bool evenly_spaced;  // Whether the pixels of y, and of the residual, are like one long line.
  PixelGrid y;
  PixelGrid residual;  // Its data is null without one.
  bool residual_signed;

  [[nodiscard]] QK_INLINE bool is_fused() const { return stage->fuse != nullptr; }

  // Whether results for this many channels can wait in y itself, so that stores that miss the cache
  // hide behind the multiplies. They must be whole pixels, and y must not be the residual.
  [[nodiscard]] QK_INLINE bool waits_in_y(size_t channels) const {
    return is_fused() && evenly_spaced && y.pixel_stride == channels * size_of(stage->type) &&
           residual.data != y.data;
  }

  // The most channels, in whole strips of 64, that a region of `pixels` can keep in `bytes`.
  [[nodiscard]] QK_INLINE size_t most_waiting_channels(size_t pixels, size_t bytes) const {
    return bytes / (pixels * size_of(stage->type)) / 64 * 64;
  }

  // Applies the stage, up to its table.
  QK_INLINE void write(const SumBlock& block, Target target) const {
    const bool bounded = is_bounded(*stage, input_scales) && stage->fixed_point.rescale == nullptr;
    if (!bounded || block.transposed) return write_quietly(block, target, bounded);
    write_kernels_for(isa)->write_codes(*stage, block, target, /*rounded=*/false);
  }

  // Here floats may overflow, if only in the lanes that fill up the registers of transposed sums.
  QK_NOINLINE void write_quietly(const SumBlock& block, Target target, bool bounded) const {
    // Whole bundles of transposed sums have no such lanes.
    if (bounded && block.rows == transposed_rows && block.width >= 4)
      return stage->write_transposed_codes(*stage, block, target);
    const WriteKernels& kernels = *write_kernels_for(isa);
    const QuietFloats quiet;
    if (size_of(stage->type) == 4) return kernels.write_values(*stage, block, input_scales, target);
    if (stage->fixed_point.rescale != nullptr) {
      stage->fixed_point.rescale(*stage, block);
    } else if (!bounded) {
      kernels.write_values(*stage, block, input_scales,
                           {reinterpret_cast<Byte*>(block.sums), 4 * block.stride});
    }
    if (block.transposed) return stage->write_transposed_codes(*stage, block, target);
    kernels.write_codes(*stage, block, target, /*rounded=*/true);
  }

  // Sends waiting results, [count][channels], through the rest of the stage to pixels that lie
  // `step` apart.
  QK_NOINLINE void deliver(Byte* waiting, Pixel first, size_t step, size_t count,
                           Range channels) const {
    const size_t size = size_of(stage->type);
    const Target to{y.at(first) + channels.begin * size, step * y.pixel_stride};
    const size_t bytes = channels.size() * size;
    if (!is_fused()) return write_kernels_for(isa)->copy_rows(to, waiting, bytes, count, bytes);
    stage->fuse(*stage->fusion,
                {waiting, count, bytes, to,
                 stage->has_residual ? residual.at(first) + channels.begin * size : nullptr,
                 step * residual.pixel_stride, residual_signed});
  }
};

// Some channels of consecutive pixels, which a product counts as rows.
class RowRegion {
 public:
  QK_INLINE static bool waits(const Output& output) {
    return output.is_fused() || !output.evenly_spaced;
  }

  QK_INLINE RowRegion(const Output& output, Range rows, Range channels, Byte* waiting)
      : output_(output), rows_(rows), channels_(channels) {
    const size_t size = size_of(output.stage->type);
    target_ = waits(output) && !output.waits_in_y(channels.size())
                  ? Target{waiting, channels.size() * size}
                  : Target{output.y.at({0, 0, rows.begin}) + channels.begin * size,
                           output.y.pixel_stride};
  }

  // Of the region's first row and channel.
  [[nodiscard]] QK_INLINE Target target() const { return target_; }

  // Its rows from the one with this number on.
  QK_INLINE void deliver(size_t from = 0) const {
    if (!waits(output_)) return;
    const size_t width = output_.evenly_spaced ? rows_.end : output_.width;
    for_each_line_part(output_.height, width, {rows_.begin + from, rows_.end},
                       [&](Pixel first, size_t count, size_t done) {
                         output_.deliver(target_.data + (from + done) * target_.stride, first, 1,
                                         count, channels_);
                       });
  }

 private:
  const Output& output_;
  Range rows_;
  Range channels_;
  Target target_;
};

// `lines` lines of `count` pixels of one image, which may lie some steps apart.
struct Area {
  Pixel corner;
  size_t lines;
  size_t count;
  size_t line_step;
  size_t pixel_step;
};

// Some channels of an area.
class AreaRegion {
 public:
  QK_INLINE AreaRegion(const Output& output, const Area& area, Range channels, Byte* waiting)
      : output_(output), area_(area), channels_(channels), size_(size_of(output.stage->type)) {
    if (output.is_fused() && (area.pixel_step != 1 || !output.waits_in_y(channels.size()))) {
      target_ = {waiting, channels.size() * size_};
      line_stride_ = area.count * target_.stride;
    } else {
      target_ = {output.y.at(area.corner) + channels.begin * size_,
                 area.pixel_step * output.y.pixel_stride};
      line_stride_ = area.line_step * output.y.line_stride;
    }
  }

  [[nodiscard]] QK_INLINE const Area& area() const { return area_; }
  [[nodiscard]] QK_INLINE size_t line_stride() const { return line_stride_; }
  [[nodiscard]] QK_INLINE Target target(size_t line, size_t channel) const {
    return {target_.data + line * line_stride_ + (channel - channels_.begin) * size_,
            target_.stride};
  }

  // `block` has the sums of the first of `lines`, and those of each next one `line_rows` further.
  QK_INLINE void write(SumBlock block, Range lines, size_t line_rows) const {
    if (line_rows == area_.count && line_stride_ == area_.count * target_.stride) {
      block.rows *= lines.size();
      lines.end = lines.begin + 1;
    }
    for (size_t line = lines.begin; line < lines.end; ++line) {
      output_.write(block, target(line, block.channel));
      block.sums += line_rows * block.stride;
    }
  }

  QK_INLINE void deliver() const {
    if (!output_.is_fused()) return;
    const bool joined =
        output_.evenly_spaced && area_.count == output_.width && area_.line_step == 1;
    Pixel first = area_.corner;
    for (size_t line = 0; line < (joined ? 1 : area_.lines); ++line, first.row += area_.line_step) {
      output_.deliver(target_.data + line * line_stride_, first, joined ? 1 : area_.pixel_step,
                      area_.count * (joined ? area_.lines : 1), channels_);
    }
  }

 private:
  const Output& output_;
  Area area_;
  Range channels_;
  size_t size_;
  Target target_;
  size_t line_stride_;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
