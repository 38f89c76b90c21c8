// Pooling each image to one pixel. Sums and maxima of codes are exact in any order, so the pixels
// can be regrouped to fill registers, and shared among threads.
#pragma once

#include <atomic>

#include "qk/core/parallel.hpp"
#include "qk/pool/pool_call.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

class WholeImagePool {
 public:
  WholeImagePool(const PoolCall& call, PoolKind kind, const PoolKernels& kernels)
      : call_(call), kernels_(kernels), sums_(kind == PoolKind::average) {
    const Strided& x = call.x;
    const bool one_column = x.shape[width_axis] == 1;
    const bool one_row = one_column || rows_are_joined(x);
    window_.rows = one_row ? 1 : x.shape[height_axis];
    window_.row_step = x.strides[height_axis];
    window_.columns = x.shape[width_axis] * (one_row ? x.shape[height_axis] : 1);
    window_.column_step = x.strides[one_column ? height_axis : width_axis];
  }

  // A slice is up to most_totals channels of one image.
  void run(const Context& context) const {
    const size_t slices = call_.x.shape[batch_axis] * slices_of_image();
    const size_t cycles = call_.x.elements / 24;
    if (const size_t parts = useful_workers(context, cycles / slices); parts > slices) {
      for (size_t slice = 0; slice < slices; ++slice)
        run_in_parts(window_of(slice), parts, context);
      return;
    }
    run_ranges(context, slices, cycles, [&](Range own, size_t /*worker*/) {
      for (size_t slice = own.begin; slice < own.end; ++slice) {
        const PoolRun window = window_of(slice);
        Totals totals;
        reduce(window, totals);
        kernels_.encode_totals(call_.factors, totals.of, window.y, window.channels);
      }
    });
  }

 private:
  struct Totals {
    alignas(cache_line) std::int32_t of[most_totals];
  };

  [[nodiscard]] size_t slices_of_image() const {
    return divide_up(call_.x.shape[channel_axis], most_totals);
  }

  [[nodiscard]] PoolRun window_of(size_t slice) const {
    const Pixel corner{slice / slices_of_image(), 0, 0};
    const size_t channel = slice % slices_of_image() * most_totals;
    PoolRun window = window_;
    window.x = address_in(call_.x, corner) + channel;
    window.y = address_in(call_.y, corner) + channel;
    window.channels = lesser(most_totals, call_.x.shape[channel_axis] - channel);
    return window;
  }

  // The sums of rescaled taps may wrap on the way, as the kernel's do.
  [[nodiscard]] QK_INLINE std::int32_t combine(std::int32_t a, std::int32_t b) const {
    return sums_ ? bits_as<std::int32_t>(static_cast<std::uint32_t>(a) +
                                         static_cast<std::uint32_t>(b))
                 : greater(a, b);
  }

  // Narrow packed pixels are taken several at a time, as one wide pixel, and folded afterwards.
  void reduce(const PoolRun& window, Totals& totals) const {
    const PoolKernels::Totals kernel = sums_ ? kernels_.sum : kernels_.largest;
    const size_t channels = window.channels;
    const size_t full = kernels_.register_bytes;
    const bool narrow = window.column_step == channels && channels < 2 * full;
    const size_t together =
        narrow ? lesser(full / common_divisor(channels, full), most_totals / channels) : 1;
    if (together == 1 || window.columns < 4 * together)
      return kernel(call_.factors, window, totals.of);

    const size_t rest = window.columns % together;
    PoolRun wide = window;
    wide.columns = window.columns / together;
    wide.column_step = wide.channels = together * channels;
    kernel(call_.factors, wide, totals.of);
    fold(totals.of, totals.of + channels, together - 1, channels);
    if (rest == 0) return;
    Totals last;
    wide.x += (window.columns - rest) * channels;
    wide.columns = 1;
    wide.channels = rest * channels;
    kernel(call_.factors, wide, last.of);
    fold(totals.of, last.of, rest, channels);
  }

  void fold(std::int32_t* totals, const std::int32_t* others, size_t pixels,
            size_t channels) const {
    for (size_t channel = 0; channel < channels; ++channel) {
      std::int32_t total = totals[channel];
      for (size_t pixel = 0; pixel < pixels; ++pixel)
        total = combine(total, others[pixel * channels + channel]);
      totals[channel] = total;
    }
  }

  void run_in_parts(const PoolRun& window, size_t workers, const Context& context) const {
    const bool by_rows = window.rows > window.columns;
    const size_t length = by_rows ? window.rows : window.columns;
    const size_t parts = lesser(workers, length);
    // No maximum of unsigned codes is below zero.
    std::atomic<std::int32_t> shared[most_totals] = {};
    run_tasks(context, parts, parts, [&](size_t index, size_t /*worker*/) {
      const Range own = share_of(length, parts, index);
      PoolRun part = window;
      part.x += own.begin * (by_rows ? window.row_step : window.column_step);
      (by_rows ? part.rows : part.columns) = own.size();
      Totals totals;
      reduce(part, totals);
      for (size_t i = 0; i < window.channels; ++i) {
        constexpr auto relaxed = std::memory_order_relaxed;
        std::int32_t seen = shared[i].load(relaxed);
        while (
            !shared[i].compare_exchange_weak(seen, combine(seen, totals.of[i]), relaxed, relaxed)) {
        }
      }
    });
    Totals totals{};
    for (size_t i = 0; i < window.channels; ++i)
      totals.of[i] = shared[i].load(std::memory_order_relaxed);
    kernels_.encode_totals(call_.factors, totals.of, window.y, window.channels);
  }

  const PoolCall& call_;
  const PoolKernels& kernels_;
  bool sums_;
  PoolRun window_{};
};

inline Fault average_whole_images(PoolCall& call, Rounding rounding, Isa isa,
                                  const Context& context) {
  constexpr size_t most_pixels = size_t{1} << 23U;  // Times 255, this still fits int32.
  if (call.y.elements == 0) return {};
  const size_t pixels = call.x.shape[height_axis] * call.x.shape[width_axis];
  if (pixels == 0) return invalid("x", "has no pixels to average");
  if (pixels > most_pixels)
    return unsupported("x", "has % pixels to average, more than 2^23", pixels);
  PoolFactors& factors = call.factors;
  factors.multiplier =
      scale_ratio(factors.x_scale, exact_multiply(factors.y_scale, static_cast<float>(pixels)));
  factors.total_of_zeros = static_cast<std::int32_t>(pixels) * factors.x.zero;
  const bool fixed_point = rounding != Rounding::ort;
  if (fixed_point) QK_TRY(prepare_fixed_point_mean(call.multiplier, rounding, pixels, factors));
  WholeImagePool(call, PoolKind::average,
                 fixed_point ? *fixed_point_pool_kernels_for(isa) : *pool_kernels_for(isa))
      .run(context);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
