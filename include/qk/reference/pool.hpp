// Max, average and global average pooling.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "qk/pool.hpp"
#include "qk/reference/arithmetic.hpp"
#include "qk/reference/elements.hpp"
#include "qk/reference/fixed_point.hpp"
#include "qk/reference/geometry.hpp"

namespace qk::detail::reference {

inline std::int32_t code_at(const ConstImage& x, Pixel pixel, std::size_t channel) {
  return read_code(x.data, offset_in(x, pixel.batch, pixel.row, pixel.column) + channel);
}

// Fills y with code_of(pixel, channel).
template <class CodeOf>
void fill_image(const Image& y, CodeOf code_of) {
  visit_pixels(y.batch, {y.height, y.width}, [&](Pixel out) {
    const std::size_t to = offset_in(y, out.batch, out.row, out.column);
    for (std::size_t c = 0; c < y.channels; ++c) write_code(y.data, to + c, code_of(out, c));
  });
}

template <class Params>
FixedPoint pool_multiplier(const Params& params) {
  if (params.multiplier != nullptr) return *params.multiplier;
  return to_fixed_point(ratio_in_double(params.x.scale, params.y.scale));
}

// TVM averages codes that are already y's, but not yet clamped.
template <class Params>
std::int64_t tvm_tap(std::int32_t code, FixedPoint by, const Params& params) {
  return times(code - params.x.zero_point, by, params.rounding) + params.y.zero_point;
}

inline void max_pool(const ConstImage& x, const Image& y, const PoolParams& params) {
  const WindowAxes axes = sliding_axes(params.window, {x.height, x.width}, params.ceil_mode);
  const CodeRange range = allowed_codes(y.data.type, params.y, params.activation, params.rounding);
  fill_image(y, [&](Pixel out, std::size_t channel) {
    std::optional<std::int32_t> best;
    visit_taps(axes, out, [&](std::size_t /*tap*/, Pixel in) {
      const std::int32_t code = code_at(x, in, channel);
      best = (std::max)(best.value_or(code), code);
    });
    return best ? requantize_code(*best, params.x, params.y, range, params.rounding,
                                  pool_multiplier(params))
                : range.lowest;
  });
}

// What TFLite's MEAN multiplies a sum of `count` values by.
inline FixedPoint mean_multiplier(FixedPoint by, std::int64_t count) {
  if (by.shift < -31) return by;
  const int bits = (std::min)(std::ilogb(static_cast<double>(count)), 31 + (std::min)(by.shift, 1));
  return {static_cast<std::int32_t>(by.multiplier * power_of_two(bits) / count), by.shift - bits};
}

inline void fixed_global_average(const ConstImage& x, const Image& y, const UnaryParams& params) {
  const CodeRange range = allowed_codes(y.data.type, params.y, params.activation, params.rounding);
  const auto count = static_cast<std::int64_t>(x.height * x.width);
  const FixedPoint by = pool_multiplier(params);
  fill_image(y, [&](Pixel out, std::size_t channel) {
    std::int64_t sum = 0;
    visit_pixels(1, {x.height, x.width}, [&](Pixel in) {
      const std::int32_t code = code_at(x, {out.batch, in.row, in.column}, channel);
      sum += of_tflite(params.rounding) ? code - params.x.zero_point : tvm_tap(code, by, params);
    });
    if (!of_tflite(params.rounding)) return saturated(sum / count, range);
    return saturated(times(sum, mean_multiplier(by, count), params.rounding) + params.y.zero_point,
                     range);
  });
}

inline void global_average_pool(const ConstImage& x, const Image& y, const UnaryParams& params) {
  if (params.rounding != Rounding::ort) return fixed_global_average(x, y, params);
  const CodeRange range = allowed_codes(y.data.type, params.y, params.activation, params.rounding);
  const auto count = static_cast<float>(x.height * x.width);
  const float multiplier = limited(params.x.scale / f32(params.y.scale * count));
  fill_image(y, [&](Pixel out, std::size_t channel) {
    std::int32_t sum = 0;
    visit_pixels(1, {x.height, x.width}, [&](Pixel in) {
      sum += code_at(x, {out.batch, in.row, in.column}, channel) - params.x.zero_point;
    });
    return round_to_code(static_cast<float>(sum) * multiplier, params.y.zero_point, range);
  });
}

// What ceil_mode lets hang beyond the padding is never counted.
inline std::size_t counted_taps(const WindowAxis& axis, std::size_t out, bool count_padding) {
  std::size_t count = 0;
  for (std::size_t tap = 0; tap < static_cast<std::size_t>(axis.kernel); ++tap) {
    const std::int64_t at = axis.position(out, tap);
    if (count_padding ? at < axis.input + axis.after : axis.in_input(at)) ++count;
  }
  return count;
}

inline bool covers_input(const WindowAxis& axis) {
  return axis.kernel == axis.input && axis.span() == axis.input && axis.before == 0 &&
         axis.after == 0;
}

// Counted padding holds the zero point for TFLite, which pads beforehand, and code 0 for TVM.
inline void fixed_average(const ConstImage& x, const Image& y, const WindowAxes& axes,
                          const PoolParams& params) {
  const CodeRange range = allowed_codes(y.data.type, params.y, params.activation, params.rounding);
  const FixedPoint by = pool_multiplier(params);
  const bool tflite = of_tflite(params.rounding);
  fill_image(y, [&](Pixel out, std::size_t channel) {
    const auto count =
        static_cast<std::int64_t>(counted_taps(axes.down, out.row, params.count_padding) *
                                  counted_taps(axes.across, out.column, params.count_padding));
    if (count == 0) return saturated(params.y.zero_point, range);
    std::int64_t sum = tflite ? count * params.x.zero_point : 0;
    visit_taps(axes, out, [&](std::size_t /*tap*/, Pixel in) {
      const std::int32_t code = code_at(x, in, channel);
      sum += tflite ? code - params.x.zero_point : tvm_tap(code, by, params);
    });
    if (tflite) sum += sum < 0 ? -count / 2 : count / 2;
    return saturated(sum / count, range);
  });
}

inline void average_pool(const ConstImage& x, const Image& y, const PoolParams& params) {
  const WindowAxes axes = sliding_axes(params.window, {x.height, x.width}, params.ceil_mode);
  if (params.rounding != Rounding::ort) return fixed_average(x, y, axes, params);
  if (covers_input(axes.down) && covers_input(axes.across)) {
    return reference::global_average_pool(x, y, {params.x, params.y, params.activation});
  }
  const CodeRange range = allowed_codes(y.data.type, params.y, params.activation, params.rounding);
  fill_image(y, [&](Pixel out, std::size_t channel) {
    float sum = 0.0F;
    visit_taps(axes, out, [&](std::size_t /*tap*/, Pixel in) {
      sum = f32(sum + dequantize_value(code_at(x, in, channel), params.x));
    });
    const std::size_t count = counted_taps(axes.down, out.row, params.count_padding) *
                              counted_taps(axes.across, out.column, params.count_padding);
    const float mean = count != 0 ? f32(sum / static_cast<float>(count)) : 0.0F;
    return round_to_code(f32(mean / params.y.scale) + static_cast<float>(params.y.zero_point), 0,
                         range);
  });
}

}  // namespace qk::detail::reference
