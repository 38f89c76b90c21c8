// A float convolution: its windows as the rows of a product, or the depthwise loop.
#pragma once

#include <cstring>

#include "qk/core/placement.hpp"
#include "qk/float_product/float_product.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct FloatConv {
  Strided x;
  Strided weights;
  Strided y;
  Placement placement;
  size_t groups;
  FloatFinish finish;
};

// The windows of one group, whose rows count from a pixel on.
struct FloatWindows {
  const FloatConv& conv;
  size_t group;
  size_t first_pixel;
};

// Most runs are too short to pay for a call of memcpy.
QK_INLINE void copy_run(Byte* to, const Byte* from, size_t bytes) {
  if (bytes <= 32) return copy_short(to, from, bytes);
  if (bytes <= 64) return copy_both_ends<32>(to, from, bytes);
  if (bytes <= 128) return copy_both_ends<64>(to, from, bytes);
  std::memcpy(to, from, bytes);
}

// Part of one window, for pixels side by side: `length` values from `channel` of a tap on.
struct WindowRun {
  size_t down;
  size_t across;
  size_t channel;
  size_t length;
};

// The run may go on into the next taps only where they are all on the image.
inline void gather_run(const FloatConv& conv, Pixel first, size_t count, const WindowRun& run,
                       Plane to) {
  const Slide& horizontal = conv.placement.horizontal;
  const ptrdiff_t row = conv.placement.vertical.position(first.row, run.down);
  const ptrdiff_t column = horizontal.position(first.column, run.across);
  const Range inside =
      row < 0 || row >= signed_size(conv.x.shape[height_axis])
          ? Range{0, 0}
          : steps_inside(column, horizontal.stride, count, conv.x.shape[width_axis]);
  const size_t bytes = 4 * run.length;
  for (size_t i = 0; i < inside.begin; ++i) fill(to.data + i * to.row_stride, 0, bytes);
  for (size_t i = inside.end; i < count; ++i) fill(to.data + i * to.row_stride, 0, bytes);
  if (inside.size() == 0) return;
  const size_t step = horizontal.stride * conv.x.strides[width_axis];
  const Byte* from =
      address_in(conv.x, {first.image, static_cast<size_t>(row),
                          static_cast<size_t>(column) + inside.begin * horizontal.stride}) +
      4 * run.channel;
  for (size_t i = 0; i < inside.size(); ++i)
    copy_run(to.data + (inside.begin + i) * to.row_stride, from + i * step, bytes);
}

inline void gather_float_windows(const void* state, Range rows, Range depths, Plane to) {
  const FloatWindows& windows = *static_cast<const FloatWindows*>(state);
  const FloatConv& conv = windows.conv;
  const Slide& horizontal = conv.placement.horizontal;
  const size_t channels = conv.weights.shape[2];
  const Range whole = whole_windows(horizontal, conv.x.shape[width_axis]);
  const bool taps_touch = horizontal.dilation * conv.x.strides[width_axis] == 4 * channels;
  for (size_t done = 0; done < rows.size();) {
    const size_t index = windows.first_pixel + rows.begin + done;
    const size_t line = index / horizontal.outputs;
    const Pixel first{line / conv.y.shape[height_axis], line % conv.y.shape[height_axis],
                      index % horizontal.outputs};
    const bool is_whole = first.column >= whole.begin && first.column < whole.end;
    const size_t end = is_whole                     ? whole.end
                       : first.column < whole.begin ? whole.begin
                                                    : horizontal.outputs;
    const size_t count = lesser(rows.size() - done, end - first.column);
    const size_t first_tap = depths.begin / channels;
    size_t down = first_tap / horizontal.taps;
    size_t across = first_tap % horizontal.taps;
    size_t channel = depths.begin % channels;
    for (size_t depth = depths.begin; depth < depths.end; channel = 0) {
      const size_t taps = is_whole && taps_touch ? horizontal.taps - across : 1;
      const size_t length = lesser(taps * channels - channel, depths.end - depth);
      gather_run(conv, first, count, {down, across, windows.group * channels + channel, length},
                 plane_from(to, done, depth - depths.begin));
      depth += length;
      across += taps;
      if (across == horizontal.taps) across = 0, ++down;
    }
    done += count;
  }
}

// How many of the view's pixels in a row lie evenly spaced: a row, an image, or all.
inline size_t evenly_spaced_pixels(const Strided& view) {
  if (!rows_are_joined(view)) return view.shape[width_axis];
  const size_t image = view.shape[height_axis] * view.shape[width_axis];
  return view.strides[batch_axis] == image * view.strides[width_axis]
             ? view.shape[batch_axis] * image
             : image;
}

QK_INLINE bool is_pointwise(const Slide& slide, size_t input) {
  return slide.taps == 1 && slide.stride == 1 && slide.outputs == input;
}

inline Fault convolve_floats(const FloatKernels& kernels, const FloatConv& conv,
                             const Context& context) {
  const Strided& y = conv.y;
  const size_t* const kernel = conv.weights.shape;
  const size_t rows = evenly_spaced_pixels(y);
  const size_t width = kernel[3] / conv.groups;
  const FloatBatch batch{y.elements / (rows * width), rows, kernel[0] * kernel[1] * kernel[2],
                         width};
  const bool in_place = is_pointwise(conv.placement.vertical, conv.x.shape[height_axis]) &&
                        is_pointwise(conv.placement.horizontal, conv.x.shape[width_axis]) &&
                        evenly_spaced_pixels(conv.x) >= rows && batch.depth != 0;
  return split_float_products(
      kernels, batch, context, [&](size_t index, Range own_rows, Range columns, Byte* scratch) {
        const FloatWindows windows{conv, index % conv.groups, index / conv.groups * rows};
        FloatProduct product{};
        if (in_place) {
          product.a = {
              entry_address(conv.x, 3, windows.first_pixel) + 4 * windows.group * kernel[2],
              conv.x.strides[width_axis], 4};
        } else {
          product.gather = gather_float_windows;
          product.state = &windows;
        }
        if (batch.depth != 0)
          product.b = {conv.weights.data + 4 * windows.group * width, 4 * kernel[3], 4};
        product.y = {entry_address(y, 3, windows.first_pixel) + 4 * windows.group * width,
                     y.strides[width_axis], 4};
        product.depth = batch.depth;
        product.finish = conv.finish;
        if (conv.finish.bias != nullptr) product.finish.bias += windows.group * width;
        FloatWorker(kernels, product, scratch).multiply(own_rows, columns);
      });
}

inline void depthwise_float_row(const FloatKernels& kernels, const FloatConv& conv, size_t image,
                                size_t row) {
  const Slide& vertical = conv.placement.vertical;
  const Slide& horizontal = conv.placement.horizontal;
  const Strided& x = conv.x;
  const Range whole = whole_windows(horizontal, x.shape[width_axis]);
  const Range down =
      steps_inside(vertical.position(row), vertical.dilation, vertical.taps, x.shape[height_axis]);
  DepthwiseFloats run{};
  run.channels = conv.groups;
  run.x_step = horizontal.stride * x.strides[width_axis];
  run.y_step = conv.y.strides[width_axis];
  run.x_tap_steps[0] = vertical.dilation * x.strides[height_axis];
  run.x_tap_steps[1] = horizontal.dilation * x.strides[width_axis];
  run.weight_tap_steps[0] = 4 * horizontal.taps * run.channels;
  run.weight_tap_steps[1] = 4 * run.channels;
  for (size_t column = 0; column < horizontal.outputs; column += run.pixels) {
    const Range across = steps_inside(horizontal.position(column), horizontal.dilation,
                                      horizontal.taps, x.shape[width_axis]);
    run.pixels = column == whole.begin ? greater<size_t>(whole.size(), 1) : 1;
    run.taps[0] = across.size() != 0 ? down.size() : 0;
    run.taps[1] = across.size();
    if (run.taps[0] != 0) {
      run.x = address_in(x, {image, static_cast<size_t>(vertical.position(row, down.begin)),
                             static_cast<size_t>(horizontal.position(column, across.begin))});
      run.weights = conv.weights.data + down.begin * run.weight_tap_steps[0] +
                    across.begin * run.weight_tap_steps[1];
    }
    run.y = address_in(conv.y, {image, row, column});
    kernels.depthwise(run, conv.finish);
  }
}

inline void depthwise_floats(const FloatKernels& kernels, const FloatConv& conv,
                             const Context& context) {
  const size_t height = conv.y.shape[height_axis];
  const size_t cycles = capped_product(conv.y.elements / kernels.lanes,
                                       conv.weights.shape[0] * conv.weights.shape[1]);
  run_ranges(context, conv.y.shape[batch_axis] * height, cycles,
             [&](Range rows, size_t /*worker*/) {
               const QuietFloats quiet;
               for (size_t row = rows.begin; row < rows.end; ++row)
                 depthwise_float_row(kernels, conv, row / height, row % height);
             });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
