// Float convolutions whose groups have too few outputs to fill a register. Each output channel gets
// its own copy of its group's inputs, and then the depthwise kernel takes those inputs as more
// taps. With two inputs and two outputs in each group:
//
//   a pixel of x    a0 a1 b0 b1 c0 c1        becomes    a0 a0 b0 b0 c0 c0
//                                                       a1 a1 b1 b1 c1 c1
#pragma once

#include <cstring>

#include "qk/float_product/float_windows.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The copies are made for a patch of outputs at a time, with its padding.
class NarrowGroups {
 public:
  NarrowGroups(const FloatKernels& kernels, const FloatConv& conv)
      : kernels_(kernels),
        conv_(conv),
        vertical_(conv.placement.vertical),
        horizontal_(conv.placement.horizontal),
        inputs_(conv.weights.shape[2]),
        outputs_(conv.weights.shape[3] / conv.groups),
        columns_(divide_up(horizontal_.outputs, divide_up(horizontal_.outputs, 30))),
        pixel_(inputs_ * most_channels),
        line_(capped_product(reach_of(horizontal_, columns_), pixel_)) {}

  [[nodiscard]] bool applies() const {
    return conv_.groups > 1 && inputs_ != 0 && inputs_ <= 8 && 2 * outputs_ <= kernels_.lanes &&
           horizontal_.dilation == 1 && float_span_values / line_ >= vertical_.reach();
  }

  [[nodiscard]] Fault run(const Context& context) const {
    Block workspace;
    QK_TRY(acquire_float_scratch(context, workspace));
    const size_t rows =
        lesser<size_t>(16, (float_span_values / line_ - vertical_.reach()) / vertical_.stride + 1);
    const size_t bands = divide_up(vertical_.outputs, rows);
    const size_t channels = conv_.y.shape[channel_axis];
    const size_t parts = divide_up(channels, most_channels);
    run_ranges(context, conv_.y.shape[batch_axis] * bands * parts, 2 * inputs_ * conv_.y.elements,
               [&](Range tasks, size_t worker) {
                 const QuietFloats quiet;
                 for (size_t task = tasks.begin; task < tasks.end; ++task) {
                   const size_t channel = task % parts * most_channels;
                   const size_t row = task / parts % bands * rows;
                   for (size_t column = 0; column < horizontal_.outputs; column += columns_) {
                     convolve({{task / parts / bands, row, column},
                               lesser(rows, vertical_.outputs - row),
                               lesser(columns_, horizontal_.outputs - column),
                               {channel, lesser(channel + most_channels, channels)}},
                              workspace.at<FloatScratch>()[worker].strips);
                   }
                 }
               });
    return {};
  }

 private:
  static constexpr size_t most_channels = 32;

  struct Patch {
    Pixel corner;
    size_t rows;
    size_t columns;
    Range channels;
  };

  QK_INLINE static size_t reach_of(const Slide& slide, size_t outputs) {
    return (outputs - 1) * slide.stride + slide.reach();
  }

  // For channels that want the same input `repeats` times in a row.
  template <size_t repeats>
  QK_INLINE static void copy_each(float* to, const Byte* from, const size_t* offsets) {
    QK_UNROLL
    for (size_t i = 0; i < most_channels; i += repeats) {
      std::int32_t same[repeats];
      for (std::int32_t& value : same) value = read_int32(from + offsets[i]);
      std::memcpy(to + i, same, sizeof same);
    }
  }

  void copy_inputs(const Patch& patch, float* copies) const {
    const Strided& x = conv_.x;
    size_t offsets[most_channels];
    for (size_t i = 0; i < most_channels; ++i)
      offsets[i] =
          lesser(patch.channels.begin + i, patch.channels.end - 1) / outputs_ * inputs_ * 4;
    const size_t height = reach_of(vertical_, patch.rows);
    const size_t width = reach_of(horizontal_, patch.columns);
    for (size_t down = 0; down < height; ++down) {
      for (size_t across = 0; across < width; ++across) {
        // A negative position wraps around, and so lies outside too.
        const Pixel pixel{patch.corner.image,
                          static_cast<size_t>(vertical_.position(patch.corner.row)) + down,
                          static_cast<size_t>(horizontal_.position(patch.corner.column)) + across};
        float* to = copies + down * line_ + across * pixel_;
        if (pixel.row >= x.shape[height_axis] || pixel.column >= x.shape[width_axis]) {
          std::memset(to, 0, 4 * pixel_);
          continue;
        }
        const Byte* from = address_in(x, pixel);
        for (const Byte* end = from + 4 * inputs_; from != end; from += 4, to += most_channels) {
          if (outputs_ % 4 == 0) {
            copy_each<4>(to, from, offsets);
          } else {
            copy_each<1>(to, from, offsets);
          }
        }
      }
    }
  }

  void convolve(const Patch& patch, float* copies) const {
    copy_inputs(patch, copies);
    DepthwiseFloats run{};
    run.weights = conv_.weights.data + 4 * patch.channels.begin;
    run.pixels = patch.columns;
    run.channels = patch.channels.size();
    run.x_step = 4 * horizontal_.stride * pixel_;
    run.y_step = conv_.y.strides[width_axis];
    run.taps[0] = vertical_.taps;
    run.taps[1] = horizontal_.taps * inputs_;
    run.x_tap_steps[0] = 4 * vertical_.dilation * line_;
    run.x_tap_steps[1] = 4 * most_channels;
    run.weight_tap_steps[1] = 4 * conv_.y.shape[channel_axis];
    run.weight_tap_steps[0] = run.taps[1] * run.weight_tap_steps[1];
    FloatFinish finish = conv_.finish;
    if (finish.bias != nullptr) finish.bias += patch.channels.begin;
    for (size_t row = 0; row < patch.rows; ++row) {
      run.x = reinterpret_cast<const Byte*>(copies + row * vertical_.stride * line_);
      run.y =
          address_in(conv_.y, {patch.corner.image, patch.corner.row + row, patch.corner.column}) +
          4 * patch.channels.begin;
      kernels_.depthwise(run, finish);
    }
  }

  const FloatKernels& kernels_;
  const FloatConv& conv_;
  const Slide& vertical_;
  const Slide& horizontal_;
  size_t inputs_;  // Of a group.
  size_t outputs_;
  size_t columns_;  // Of a patch.
  size_t pixel_;    // These two count the floats of the copies.
  size_t line_;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
