// A convolution of a small image, tap by tap, without multiplying its padding. At 7 by 7, that is
// 18% of a 3x3 layer.
//
// Each tap is a product of its own, of the outputs for which it falls inside the image, and they
// all add to the same sums. These are the outputs for the top left tap, and for the top middle one:
//
//   . . . .      . . . .
//   . x x x      x x x x      Lines as wide as the image
//   . x x x      x x x x      join into one run of rows.
//
// The weights are the panels of "dots", which takes the calls that do not suit, and then the sums
// of each tap's weights, [tap][output channel].
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/layer/product_algorithms.hpp"
#include "qk/layer/weight_source.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline constexpr size_t most_tap_pixels = 128;

QK_INLINE size_t taps_of(const LayerShape& shape) {
  return shape.window.kernel.height * shape.window.kernel.width;
}

QK_INLINE size_t tap_sums_offset(const LayerShape& shape, Isa isa) {
  return round_up(bytes_of_panels(product_shape(shape), dot_format_for(isa, shape.depth)),
                  cache_line);
}

struct TapScratch {
  size_t pixel_stride;
  size_t image;
  size_t sums;
  size_t total;
};

QK_INLINE TapScratch tap_scratch(const LayerShape& shape) {
  const size_t stride = spread_stride(shape.inputs + run_slack, 1);
  Carver carver{waiting_bytes};
  return {stride, carver.take<Byte>(most_tap_pixels * stride),
          carver.take<std::int32_t>(most_tap_pixels * strip_width), carver.size};
}

// The outputs for which this tap reads the image, which is as large as they are.
QK_INLINE Range outputs_inside(const Slide& slide, size_t tap) {
  return steps_inside(slide.position(0, tap), 1, slide.outputs, slide.outputs);
}

class TapRun {
 public:
  explicit TapRun(const LayerCall& call)
      : call_(call),
        shape_(call.shape()),
        kernels_(*dot_kernels_for(call.layer.isa)),
        format_(dot_format_for(call.layer.isa, shape_.depth, reads_whole_strips(call.layer.isa))),
        at_(tap_scratch(shape_)),
        pixels_(call.output.height * call.output.width),
        shift_(kernels_.format.signed_inputs ? 0x80 : 0),
        excess_(call.zero_points.at(0, 0).zero - shift_) {}

  // A unit is one strip of one image.
  void run(Range units, Byte* scratch) const {
    const size_t strips = divide_up(shape_.outputs, strip_width);
    for (size_t unit = units.begin; unit < units.end; ++unit) {
      const size_t image = unit / strips;
      const size_t first = unit % strips * strip_width;
      if (unit == units.begin || first == 0) copy_image(image, scratch + at_.image);
      const SumBlock block{reinterpret_cast<std::int32_t*>(scratch + at_.sums),
                           strip_width,
                           pixels_,
                           first,
                           lesser(strip_width, shape_.outputs - first),
                           excess_,
                           call_.layer.weight_sums};
      std::memset(block.sums, 0, pixels_ * strip_width * sizeof *block.sums);
      for (size_t tap = 0; tap < taps_of(shape_); ++tap) add_tap(tap, scratch + at_.image, block);
      const RowRegion region(call_.output, {image * pixels_, (image + 1) * pixels_},
                             {first, first + block.width}, scratch);
      call_.output.write(block, region.target());
      region.deliver();
    }
  }

 private:
  // With the codes that the kernels take, and pixels that share no cache set.
  void copy_image(size_t image, Byte* to) const {
    const Strided& x = call_.x;
    const size_t width = call_.output.width;
    run_kernels_for(call_.layer.isa)
        ->copy(
            {address_in(x, {image, 0, 0}), x.strides[width_axis], to, at_.pixel_stride, width,
             shape_.inputs, call_.output.height, x.strides[height_axis], width * at_.pixel_stride,
             InputCodes{0, static_cast<Byte>(flip_of(x.type) ^ shift_)}, /*readable_end=*/nullptr});
  }

  void add_tap(size_t tap, const Byte* image, const SumBlock& block) const {
    const Placement& placement = call_.placement;
    const size_t width = call_.output.width;
    const size_t down = tap / placement.horizontal.taps;
    const size_t across = tap % placement.horizontal.taps;
    const Range lines = outputs_inside(placement.vertical, down);
    const Range columns = outputs_inside(placement.horizontal, across);
    const size_t joined = columns.size() == width ? lines.size() : 1;
    const size_t runs = lines.size() == 0 || columns.size() == 0 ? 0 : lines.size() / joined;

    StripProduct p{};
    aim_at_panels(p, call_.layer.data, product_shape(shape_), format_, 0, block.channel);
    const size_t tap_bytes = shape_.inputs * panel_width * p.interleave;
    p.panels += tap * tap_bytes;
    p.row_stride = at_.pixel_stride;
    p.row_count = joined * columns.size();
    p.row_bytes = shape_.inputs;
    p.width = block.width;
    p.starts_stride = p.sums_stride = strip_width;
    p.ahead = address_of(p.panels) + tap_bytes;
    p.ahead_bytes = format_.interleaved && runs != 0 ? tap_bytes / runs : 0;
    size_t done = 0;
    for (size_t run = 0; run < runs; ++run, p.ahead += p.ahead_bytes) {
      const size_t line = lines.begin + run;
      const size_t first = line * width + columns.begin;
      const auto input =
          static_cast<size_t>(placement.vertical.position(line, down) * signed_size(width) +
                              placement.horizontal.position(columns.begin, across));
      add_padding(tap, {done, first}, block);
      p.rows = image + input * at_.pixel_stride;
      p.starts = p.sums = block.sums + first * strip_width;
      multiply_strip(kernels_, p);
      done = first + p.row_count;
    }
    add_padding(tap, {done, pixels_}, block);
  }

  // What multiplying the zero point would have added, since the output stage takes it off.
  void add_padding(size_t tap, Range pixels, const SumBlock& block) const {
    if (excess_ == 0) return;
    const auto* tap_sums = reinterpret_cast<const std::int32_t*>(
        call_.layer.data + tap_sums_offset(shape_, call_.layer.isa));
    const std::int32_t factor = -excess_;
    for (size_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      std::int32_t* sums = block.sums + pixel * strip_width;
      zero_point_kernels_for(call_.layer.isa)
          ->subtract({sums, sums, 0, 1, block.width, &factor,
                      tap_sums + tap * shape_.outputs + block.channel});
    }
  }

  const LayerCall& call_;
  const LayerShape& shape_;
  const DotKernels& kernels_;
  PanelFormat format_;
  TapScratch at_;
  size_t pixels_;
  Byte shift_;
  std::int32_t excess_;
};

// A tap's inputs must be whole steps of the panels.
inline bool taps_apply(const LayerRequest& request) {
  const LayerShape& shape = request.shape;
  const DotKernels* kernels = best_dot_kernels(request.isa);
  return kernels != nullptr && !kernels->is_amx() && shape.groups == 1 && shape.inputs != 0 &&
         shape.outputs != 0 && shape.inputs % kernels->tiles->step_bytes == 0 &&
         taps_of(shape) > 1 && shape.window.stride.height * shape.window.stride.width == 1;
}

// A run that ends inside a tile wastes about a row of it.
inline size_t tap_rows(const Placement& placement, size_t tile_rows) {
  size_t total = 0;
  for (size_t down = 0; down < placement.vertical.taps; ++down) {
    const size_t lines = outputs_inside(placement.vertical, down).size();
    for (size_t across = 0; across < placement.horizontal.taps && lines != 0; ++across) {
      const size_t columns = outputs_inside(placement.horizontal, across).size();
      const size_t joined = columns == placement.horizontal.outputs ? lines : 1;
      total += lines / joined * (joined * columns + (joined * columns % tile_rows != 0 ? 1 : 0));
    }
  }
  return total;
}

QK_INLINE bool suits_taps(Size2 input, const Placement& placement) {
  return input.height == placement.vertical.outputs &&
         input.width == placement.horizontal.outputs &&
         capped_product(input.height, input.width) <= most_tap_pixels;
}

inline size_t cost_of_taps(const LayerRequest& request) {
  constexpr size_t restart_depth = 48;  // Loading and storing a row's sums costs as much as this.
  constexpr size_t tap_cycles = 1000;   // To start its products.
  const LayerShape& shape = request.shape;
  Placement placement;
  if (place(shape.window, request.typical_output, false, placement) ||
      !suits_taps(request.typical_output, placement))
    return never;
  const size_t rows = tap_rows(placement, dot_kernels_for(request.isa)->largest_tile.rows);
  return capped_product(rows * round_up(shape.outputs, panel_width), shape.inputs + restart_depth) /
             dot_rate(request.isa) +
         request.typical_rows() * shape.outputs / 4 + taps_of(shape) * tap_cycles +
         weight_fetch_cycles(tap_sums_offset(shape, request.isa));
}

inline LayerPlan plan_taps(const LayerRequest& request) {
  const LayerShape& shape = request.shape;
  LayerPlan plan = plan_dots(request);
  plan.data_bytes = tap_sums_offset(shape, request.isa) +
                    (taps_of(shape) * shape.outputs + channel_slack) * sizeof(std::int32_t);
  plan.scratch_bytes = greater(plan.scratch_bytes, tap_scratch(shape).total);
  return plan;
}

inline bool pack_taps(const PackJob& job, LayerPlan& plan) {
  if (job.facts.has_zero_points) return false;
  const LayerShape& shape = job.request.shape;
  auto* tap_sums =
      reinterpret_cast<std::int32_t*>(job.data + tap_sums_offset(shape, job.request.isa));
  for (size_t channel = 0; channel < shape.outputs; ++channel) {
    for (size_t tap = 0; tap < taps_of(shape); ++tap) {
      const ChannelSums sums =
          sum_channel(job.weights.of(channel) + tap * shape.inputs, shape.inputs, 0);
      tap_sums[tap * shape.outputs + channel] =
          static_cast<std::int32_t>(sums.positive - sums.negative);
    }
  }
  std::memset(tap_sums + taps_of(shape) * shape.outputs, 0, channel_slack * sizeof *tap_sums);
  return pack_dots(job, plan);
}

inline void run_taps(const LayerCall& call) {
  const LayerShape& shape = call.shape();
  const Context& context = *call.workers.context;
  const size_t units = call.x.shape[batch_axis] * divide_up(shape.outputs, strip_width);
  const size_t cycles =
      capped_product(call.pixels() * shape.outputs, shape.depth) / dot_rate(call.layer.isa);
  const size_t workers = useful_workers(context, cycles);
  // The product can cut itself into more tasks, and so keep more workers busy.
  const bool shares_evenly = units % workers == 0 || units >= 8 * workers;
  if (!shares_evenly ||
      !suits_taps({call.x.shape[height_axis], call.x.shape[width_axis]}, call.placement))
    return run_dots(call);
  const TapRun taps(call);
  run_ranges(context, units, cycles,
             [&](Range own, size_t worker) { taps.run(own, call.workers.scratch_of(worker)); });
}

inline constexpr Algorithm taps_algorithm{"taps",
                                          /*takes_any_weights=*/false,
                                          /*enlarges=*/false,
                                          taps_apply,
                                          cost_of_taps,
                                          plan_taps,
                                          pack_taps,
                                          run_taps};

}  // namespace QK_BUILD
}  // namespace qk::detail
