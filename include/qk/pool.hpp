/// @file
/// Max, average and global average pooling of NHWC images, in any mix of int8 and uint8.
#pragma once

#include "qk/isa.hpp"
#include "qk/pool/whole_image.hpp"
#include "qk/pool/windows.hpp"

namespace qk {

/// A pool's window, and the quantization of its input and output.
struct PoolParams {
  Window window{};
  Quantization x{};
  Quantization y{};
  Activation activation{};
  bool ceil_mode = false;      ///< Keep a partial last window, unless it starts past the input.
  bool count_padding = false;  ///< In an average's divisor.
  Rounding rounding = Rounding::ort;
  const FixedPoint* multiplier = nullptr;  ///< In place of `x.scale / y.scale`.
};

namespace detail {
inline namespace QK_BUILD {

inline Fault place_pool(const PoolParams& params, Size2 input, Placement& placement) {
  QK_TRY(check_window(params.window));
  return place(params.window, input, params.ceil_mode, placement);
}

inline Fault begin_window_pool(const ConstImage& x, const Image& y, const PoolParams& params,
                               Placement& placement, PoolCall& call) {
  QK_TRY(place_pool(params, {x.height, x.width}, placement));
  return begin_pool(x, y,
                    {params.x, params.y, params.activation, params.rounding, params.multiplier},
                    output_size(placement), call);
}

QK_INLINE bool covers_input(const Slide& slide, size_t input) {
  return slide.taps == input && slide.reach() == input && slide.padded_size == input;
}

QK_INLINE bool covers_input(const Placement& placement, const ConstImage& x) {
  return covers_input(placement.vertical, x.height) && covers_input(placement.horizontal, x.width);
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// The height and width of y, for `max_pool` or `average_pool` of an image of this size.
/// @snippet pools.cpp max_pool
inline Result<Size2> pool_output_size(const PoolParams& params, Size2 input) {
  detail::Placement placement{};
  QK_TRY(detail::place_pool(params, input, placement));
  return detail::output_size(placement);
}

/// The largest value in each window of x `[batch, height, width, channels]`. y has x's batch and
/// channels, and the size that `pool_output_size` gives. A window that lies wholly in the padding
/// gives the lowest code that the activation allows.
/// @snippet pools.cpp max_pool
inline Status max_pool(const ConstImage& x, const Image& y, const PoolParams& params,
                       const Context& context = {}) {
  using namespace detail;
  Placement placement{};
  PoolCall call{};
  QK_TRY(begin_window_pool(x, y, params, placement, call));
  const bool rescales = params.rounding != Rounding::ort && !call.factors.same_steps;
  if (rescales) prepare_fixed_point_maximum(call.multiplier, params.rounding, call.factors);
  if (call.factors.same_steps) call.factors.multiplier = 1.0F;
  const Isa isa = isa_for_windows(active_isa(), call.x, placement);
  const PoolKernels& kernels =
      rescales ? *fixed_point_pool_kernels_for(isa) : *pool_kernels_for(isa);
  if (call.y.elements != 0 && covers_input(placement, x)) {
    WholeImagePool(call, PoolKind::maximum, kernels).run(context);
  } else {
    WindowPool(call, placement, PoolKind::maximum, false, kernels).run(context);
  }
  return {};
}

/// The mean of each window, with the shapes of `max_pool`. A window with nothing to count gives
/// real zero.
/// @snippet pools.cpp average_pool
inline Status average_pool(const ConstImage& x, const Image& y, const PoolParams& params,
                           const Context& context = {}) {
  using namespace detail;
  Placement placement{};
  PoolCall call{};
  QK_TRY(begin_window_pool(x, y, params, placement, call));
  const Isa isa = isa_for_windows(active_isa(), call.x, placement);
  const bool fixed_point = params.rounding != Rounding::ort;
  const size_t taps = capped_product(placement.vertical.taps, placement.horizontal.taps);
  if (fixed_point)
    QK_TRY(prepare_fixed_point_average(call.multiplier, params.rounding, taps, call.factors));
  const PoolKernels& kernels =
      fixed_point ? *fixed_point_pool_kernels_for(isa) : *pool_kernels_for(isa);
  if (call.y.elements == 0 || !covers_input(placement, x)) {
    WindowPool(call, placement, PoolKind::average, params.count_padding, kernels).run(context);
    return {};
  }
  if (!fixed_point) return average_whole_images(call, params.rounding, isa, context);
  set_fixed_point_count(call.factors.fixed_point, taps, taps);
  WholeImagePool(call, PoolKind::average, kernels).run(context);
  return {};
}

/// The mean of each channel of x `[batch, height, width, channels]`, over at most 2^23 pixels. y is
/// `[batch, 1, 1, channels]`. Viewing x as `[outer, n, 1, inner]` gives the mean over any axis.
/// @snippet pools.cpp global_average_pool
inline Status global_average_pool(const ConstImage& x, const Image& y, const UnaryParams& params,
                                  const Context& context = {}) {
  using namespace detail;
  PoolCall call{};
  QK_TRY(begin_pool(x, y, params, {1, 1}, call));
  return average_whole_images(call, params.rounding, active_isa(), context);
}

}  // namespace QK_BUILD
}  // namespace qk
