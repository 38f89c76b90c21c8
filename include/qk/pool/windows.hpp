// Pooling over windows: the output is cut into runs of pixels whose windows have the same shape.
#pragma once

#include "qk/core/parallel.hpp"
#include "qk/pool/pool_call.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// For a window with `inside` taps on the input. If its result can reach 256 * u steps, each
// rounding of a float errs by at most u units of the estimate. The convention has inside + 3 such
// roundings: its products together, its sums, two divisions and the zero point. The estimate has
// three more. The zero point, the half step and the conversion add less than a unit each.
inline AverageEstimate average_estimate(const PoolFactors& factors, size_t inside) {
  const auto moderate = [](float scale) { return scale > 0x1p-60F && scale < 0x1p60F; };
  if (inside > 257 || !moderate(factors.x_scale) || !moderate(factors.y_scale)) return {};
  const double slope =
      wide_ratio(factors.x_scale, exact_multiply<double>(factors.divisor, factors.y_scale));
  const auto taps = static_cast<double>(inside);
  const double margin = (taps + 6.0) * taps * slope + 4.0;
  if (margin > 256.0 || slope > 64.0) return {};
  return {static_cast<float>(slope * 65536.0), static_cast<std::int32_t>(margin)};
}

// A pixel that fills half a register of AVX-512, and cannot share it, is quicker in one of AVX2.
QK_INLINE Isa isa_for_windows(Isa isa, const Strided& x, const Placement& placement) {
  return x.shape[channel_axis] == 32 && placement.horizontal.stride > 1 ? base_of(isa) : isa;
}

class WindowPool {
 public:
  WindowPool(const PoolCall& call, const Placement& placement, PoolKind kind, bool count_padding,
             const PoolKernels& kernels)
      : call_(call),
        down_(placement.vertical),
        across_(placement.horizontal),
        averages_(kind == PoolKind::average),
        count_padding_(count_padding),
        kernels_(kernels),
        kernel_(averages_ ? kernels.average : kernels.maximum) {}

  void run(const Context& context) const {
    const Strided& y = call_.y;
    if (y.elements == 0) return;
    const size_t rows = y.shape[batch_axis] * down_.outputs;
    const size_t pixels = rows * across_.outputs;
    const size_t cycles = capped_product(pixels * divide_up(y.shape[channel_axis], 32),
                                         down_.taps * across_.taps + 2);
    // Tasks take pixels and not rows, since a 1-D signal has one row.
    run_ranges(context, pixels, cycles, [&](Range own, size_t /*worker*/) {
      for (size_t row = own.begin / across_.outputs; row * across_.outputs < own.end; ++row) {
        const size_t first = row * across_.outputs;
        run_row(row / down_.outputs, row % down_.outputs,
                {greater(own.begin, first) - first, lesser(own.end - first, across_.outputs)});
      }
    });
  }

 private:
  // Taps within the padded input. Only ceil_mode puts any beyond it.
  QK_INLINE static size_t padded_taps(const Slide& slide, size_t output) {
    return steps_inside(signed_size(output * slide.stride), slide.dilation, slide.taps,
                        slide.padded_size)
        .size();
  }

  void run_row(size_t image, size_t row, Range outputs) const {
    const Strided& x = call_.x;
    const size_t width = x.shape[width_axis];
    const Range rows =
        steps_inside(down_.position(row), down_.dilation, down_.taps, x.shape[height_axis]);
    const Range whole = whole_windows(across_, width);
    PoolFactors factors = call_.factors;
    PoolRun run{};
    run.rows = rows.size();
    run.row_step = down_.dilation * x.strides[height_axis];
    run.column_step = across_.dilation * x.strides[width_axis];
    run.x_pixel_step = across_.stride * x.strides[width_axis];
    run.y_pixel_step = call_.y.strides[width_axis];
    run.channels = x.shape[channel_axis];
    for (size_t column = outputs.begin; column < outputs.end; column += run.pixels) {
      const Range columns =
          steps_inside(across_.position(column), across_.dilation, across_.taps, width);
      const size_t inside = rows.size() * columns.size();
      if (averages_)
        set_counts(
            factors, inside,
            count_padding_ ? padded_taps(down_, row) * padded_taps(across_, column) : inside);
      run.pixels =
          column >= whole.begin && column < whole.end ? lesser(whole.end, outputs.end) - column : 1;
      run.columns = columns.size();
      run.x = inside == 0
                  ? x.data
                  : address_in(x, {image, static_cast<size_t>(down_.position(row, rows.begin)),
                                   static_cast<size_t>(across_.position(column, columns.begin))});
      run.y = address_in(call_.y, {image, row, column});
      const bool packed = x.strides[width_axis] == run.channels && inside != 0;
      if (packed && run.channels % kernels_.register_bytes != 0) {
        run_across_pixels(factors, run);
      } else {
        kernel_(factors, run);
      }
    }
  }

  static void set_counts(PoolFactors& factors, size_t inside, size_t counted) {
    if (factors.fixed_point.needs.doubles)
      return set_fixed_point_count(factors.fixed_point, inside, counted);
    factors.divisor = static_cast<float>(greater<size_t>(counted, 1));
    factors.estimate = average_estimate(factors, inside);
    factors.total_of_zeros =
        factors.estimate.margin != 0 ? static_cast<std::int32_t>(inside) * factors.x.zero : 0;
  }

  // For packed pixels that do not fill whole registers. Every channel is pooled alike, so a stretch
  // of the row can pass for one wide pixel. That pools at stride 1, and a larger stride keeps some:
  //
  //   x        a0 b0 a1 b1 a2 b2 a3 b3 a4 b4 a5 b5      two channels
  //   pooled   A0 B0 A1 B1 A2 B2 A3 B3 A4 B4
  //   y        A0 B0       A2 B2       A4 B4            at stride 2
  void run_across_pixels(const PoolFactors& factors, PoolRun run) const {
    constexpr size_t buffer_bytes = 2048;
    const size_t channels = run.channels;
    const size_t full = kernels_.register_bytes;
    const size_t step = run.x_pixel_step;
    PoolRun wide = run;
    if (step == channels && run.y_pixel_step == channels && run.pixels * channels >= full) {
      wide.channels = run.pixels * channels;
      wide.pixels = 1;
      return kernel_(factors, wide);
    }
    const bool stretches =
        run.pixels > 1 && (kernels_.masks_tails ? 2 * step <= full : step < full);
    if (channels > full || (kernels_.masks_tails && !stretches)) return kernel_(factors, run);

    // Otherwise each pixel takes a whole register, and so reads on into its neighbours.
    const size_t pitch = stretches ? step : full;
    const size_t reach = (run.rows - 1) * run.row_step + (run.columns - 1) * run.column_step;
    size_t readable = (run.pixels - 1) * step + channels;
    if (has_no_gaps())
      readable = call_.x.extent - static_cast<size_t>(run.x - call_.x.data) - reach;
    alignas(cache_line) Byte buffer[buffer_bytes + cache_line];
    wide.y = buffer;
    wide.y_pixel_step = full;
    while (readable >= full) {
      const size_t count = lesser(lesser(run.pixels, buffer_bytes / pitch),
                                  stretches ? run.pixels : (readable - full) / step + 1);
      wide.x = run.x;
      wide.pixels = stretches ? 1 : count;
      wide.channels = stretches ? greater(full, (count - 1) * step + channels) : full;
      kernel_(factors, wide);
      keep_pixels(run, buffer, pitch, count);
      if ((run.pixels -= count) == 0) return;
      run.x += count * step;
      run.y += count * run.y_pixel_step;
      readable -= count * step;
    }
    kernel_(factors, run);
  }

  [[nodiscard]] bool has_no_gaps() const {
    const Strided& x = call_.x;
    return rows_are_joined(x) &&
           (x.shape[batch_axis] == 1 || x.strides[batch_axis] * x.shape[batch_axis] == x.elements);
  }

  static void keep_pixels(const PoolRun& run, const Byte* pooled, size_t pitch, size_t count) {
    const size_t channels = run.channels;
    const size_t step = run.y_pixel_step;
    Byte* const y = run.y;
    size_t i = 0;
    // In packed pixels, what a copy of 16 bytes spills is overwritten by the next.
    if (step == channels && channels <= 16) {
      for (; i * step + 16 <= count * step; ++i) std::memcpy(y + i * step, pooled + i * pitch, 16);
    }
    for (; i < count; ++i) {
      for (size_t first = 0; first < channels; first += 32)
        copy_short(y + i * step + first, pooled + i * pitch + first,
                   lesser<size_t>(32, channels - first));
    }
  }

  const PoolCall& call_;
  const Slide& down_;
  const Slide& across_;
  bool averages_;
  bool count_padding_;
  const PoolKernels& kernels_;
  PoolKernels::Windows kernel_;
};

}  // namespace QK_BUILD
}  // namespace qk::detail
