// Cutting a pool's output into runs of pixels whose windows have the same shape.
#pragma once

#include "qk/core/checks.hpp"
#include "qk/core/parallel.hpp"
#include "qk/core/placement.hpp"
#include "qk/core/strided.hpp"
#include "qk/pool/fixed_pool.hpp"
#include "qk/pool/pool_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct PoolCall {
  Strided x;
  Strided y;
  PoolFactors factors;
  FixedPoint multiplier;  // In a fixed-point rounding.
};

inline Fault begin_pool(const ConstImage& x, const Image& y, const UnaryParams& params,
                        Size2 output, PoolCall& call) {
  QK_TRY(check_unary(params, x.data.type, y.data.type));
  if (params.multiplier != nullptr)
    QK_TRY(check_fixed_point("multiplier", *params.multiplier, params.rounding));
  if (y.batch != x.batch) return invalid("y", "has % images, and x has %", y.batch, x.batch);
  if (y.height != output.height || y.width != output.width) {
    return invalid("y", "is % by % pixels, and the pool gives % by %", y.height, y.width,
                   output.height, output.width);
  }
  if (y.channels != x.channels) {
    return invalid("y", "has % channels, and x has %", y.channels, x.channels);
  }
  QK_TRY(resolve("x", x, call.x));
  QK_TRY(resolve("y", y, call.y));
  QK_TRY(check_writable("y", call.y));
  QK_TRY(check_apart(call.y, call.x));
  PoolFactors& factors = call.factors;
  factors.x = input_codes(x.data.type, params.x.zero_point);
  factors.x_scale = params.x.scale;
  factors.y_scale = params.y.scale;
  factors.multiplier = scale_ratio(params.x.scale, params.y.scale);
  factors.divisor = 1.0F;
  factors.codes = output_codes(y.data.type, params.y, params.activation, params.rounding);
  factors.same_steps = is_one(factors.multiplier) && factors.x.zero == factors.codes.zero;
  if (params.rounding == Rounding::ort) return {};
  call.multiplier = params.multiplier != nullptr
                        ? *params.multiplier
                        : fixed_point_of(wide_ratio(params.x.scale, params.y.scale));
  factors.same_steps = is_one(call.multiplier) && factors.x.zero == factors.codes.zero;
  return {};
}

// Taps within the padded input. Only ceil_mode puts any beyond it.
QK_INLINE size_t padded_taps(const Slide& slide, size_t output) {
  return steps_inside(signed_size(output * slide.stride), slide.dilation, slide.taps,
                      slide.padded_size)
      .size();
}

inline void pool_row(const PoolCall& call, const Placement& placement, bool count_padding,
                     PoolKernels::Kernel kernel, size_t image, size_t row) {
  const Slide& down = placement.vertical;
  const Slide& across = placement.horizontal;
  const size_t width = call.x.shape[width_axis];
  const size_t pixel_stride = call.x.strides[width_axis];
  const Range rows =
      steps_inside(down.position(row), down.dilation, down.taps, call.x.shape[height_axis]);
  const Range whole = whole_windows(across, width);
  PoolFactors factors = call.factors;
  for (size_t column = 0; column < across.outputs;) {
    const size_t pixels = column == whole.begin ? greater<size_t>(whole.size(), 1) : 1;
    const Range columns =
        steps_inside(across.position(column), across.dilation, across.taps, width);
    const size_t inside = rows.size() * columns.size();
    const size_t counted =
        count_padding ? padded_taps(down, row) * padded_taps(across, column) : inside;
    factors.divisor = static_cast<float>(greater<size_t>(counted, 1));
    if (factors.fixed.needs.doubles) set_fixed_count(factors.fixed, inside, counted);
    const Byte* x =
        inside == 0
            ? call.x.data
            : address_in(call.x, {image, static_cast<size_t>(down.position(row, rows.begin)),
                                  static_cast<size_t>(across.position(column, columns.begin))});
    kernel(factors, {x, rows.size(), down.dilation * call.x.strides[height_axis], columns.size(),
                     across.dilation * pixel_stride, pixels, across.stride * pixel_stride,
                     address_in(call.y, {image, row, column}), call.y.strides[width_axis],
                     call.y.shape[channel_axis]});
    column += pixels;
  }
}

inline void pool_windows(const PoolCall& call, const Placement& placement, bool count_padding,
                         PoolKernels::Kernel kernel, const Context& context) {
  if (call.y.elements == 0) return;
  const size_t height = placement.vertical.outputs;
  const size_t cycles =
      capped_product(call.y.elements, placement.vertical.taps * placement.horizontal.taps) / 32;
  run_ranges(context, call.y.shape[batch_axis] * height, cycles,
             [&](Range rows, size_t /*worker*/) {
               for (size_t row = rows.begin; row < rows.end; ++row) {
                 pool_row(call, placement, count_padding, kernel, row / height, row % height);
               }
             });
}

inline Fault pool_globally(PoolCall& call, Rounding rounding, Isa isa, const Context& context) {
  constexpr size_t most_pixels = size_t{1} << 23U;  // Times 255, this still fits int32.
  if (call.y.elements == 0) return {};
  const Strided& x = call.x;
  const size_t pixels = x.shape[height_axis] * x.shape[width_axis];
  if (pixels == 0) return invalid("x", "has no pixels to average");
  if (pixels > most_pixels)
    return unsupported("x", "has % pixels to average, more than 2^23", pixels);
  call.factors.multiplier = scale_ratio(
      call.factors.x_scale, exact_multiply(call.factors.y_scale, static_cast<float>(pixels)));
  PoolKernels::Kernel kernel = pool_kernels_for(isa)->global_average;
  if (rounding != Rounding::ort) {
    QK_TRY(prepare_fixed_mean(call.multiplier, rounding, pixels, call.factors));
    kernel = fixed_pool_kernels_for(isa)->sum;
  }
  PoolRun run{nullptr,
              x.shape[height_axis],
              x.strides[height_axis],
              x.shape[width_axis],
              x.strides[width_axis],
              1,
              0,
              nullptr,
              0,
              0};
  if (x.shape[width_axis] == 1 || rows_are_joined(x)) {
    run.column_step = x.strides[x.shape[width_axis] == 1 ? height_axis : width_axis];
    run.columns = pixels;
    run.rows = 1;
  }
  constexpr size_t slice = 128;  // Channels in one unit of work.
  const size_t slices = divide_up(x.shape[channel_axis], slice);
  run_ranges(context, x.shape[batch_axis] * slices, x.elements / 24,
             [&](Range units, size_t /*worker*/) {
               PoolRun part = run;
               for (size_t unit = units.begin; unit < units.end; ++unit) {
                 const size_t channel = unit % slices * slice;
                 part.x = address_in(x, {unit / slices, 0, 0}) + channel;
                 part.y = address_in(call.y, {unit / slices, 0, 0}) + channel;
                 part.channels = lesser(slice, x.shape[channel_axis] - channel);
                 kernel(call.factors, part);
               }
             });
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
