/// @file
/// What integer codes mean.
#pragma once

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "qk/core/config.hpp"
#include "qk/core/views.hpp"

namespace qk {

/// Whose arithmetic to reproduce, bit for bit. All but the first are fixed-point roundings.
enum class Rounding {
  ort,            ///< ONNX Runtime on x86-64.
  tflite,         ///< The reference kernels of LiteRT, or TensorFlow Lite.
  tflite_single,  ///< The same, built with TFLITE_SINGLE_ROUNDING.
  tvm_upward,     ///< TVM's Relay QNN in int64, with its default rounding.
  tvm_nearest,    ///< The same, with TONEAREST.
};

/// `real = scale * (code - zero_point)`
struct Quantization {
  float scale = 1.0F;           ///< Finite and positive.
  std::int32_t zero_point = 0;  ///< A value of the codes' type.
};

namespace detail {
inline namespace QK_RELEASE {
template <class Container, class T>
using IfContainerOf = std::enable_if_t<
    std::is_convertible_v<decltype(std::declval<const Container&>().data()), const T*>>;

// For the Container that a Container&& deduces: no reference, so the argument is a temporary.
template <class Container, class T>
using IfTemporaryOf = std::enable_if_t<!std::is_reference_v<Container> &&
                                           owns_elements<std::remove_const_t<Container>>,
                                       IfContainerOf<Container, T>>;

// A temporary that is assigned to a view is gone before any call can read it. Clang's attribute
// misses assignments and GCC has none, so an assignment from one resolves to a deprecated function.
#define QK_DANGLES [[deprecated("the temporary container dies here, and leaves a dangling view")]]

struct TemporaryScales {
  template <class Container, class = IfTemporaryOf<Container, float>>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): it takes only containers.
  QK_DANGLES QK_INLINE TemporaryScales(Container&& values)
      : data(values.data()), size(values.size()) {}

  const float* data;
  std::size_t size;
};
}  // namespace QK_RELEASE
}  // namespace detail

/// One value for all channels, or a view of one value for each. An array of one serves all
/// channels. Arrays are read during the call that takes them, and never kept. The view copies
/// nothing, so its container must live until then: a temporary will do only among the call's own
/// arguments.
/// @snippet basics.cpp PerChannel
template <class T>
class PerChannel {
 public:
  /// One value, which is copied.
  QK_INLINE PerChannel(T value) : value_(value) {}
  /// A view of `count` values.
  QK_INLINE PerChannel(const T* values QK_VIEWED, std::size_t count)
      : values_(values), size_(values != nullptr ? count : 0) {}
  /// A view of an array.
  template <std::size_t count>
  QK_INLINE PerChannel(QK_VIEWED const T (&values)[count]) : PerChannel(values, count) {}
  /// A view of a container with `data()` and `size()`.
  template <class Container, class = detail::IfContainerOf<Container, T>,
            detail::IfOwner<Container> = 0>
  QK_INLINE PerChannel(const Container& values QK_VIEWED)
      : PerChannel(values.data(), values.size()) {}
  /// A view of what a span views.
  template <class Span, class = detail::IfContainerOf<Span, T>, detail::IfView<Span> = 0>
  QK_INLINE PerChannel(const Span& values) : PerChannel(values.data(), values.size()) {}
  template <class Container, class = detail::IfTemporaryOf<Container, T>>
  QK_DANGLES QK_INLINE PerChannel& operator=(Container&& values) {
    *this = PerChannel(values);
    return *this;
  }

  /// How many values it has.
  [[nodiscard]] QK_INLINE std::size_t size() const { return size_; }
  /// The first of them.
  [[nodiscard]] QK_INLINE const T* data() const { return values_ != nullptr ? values_ : &value_; }
  /// The value that serves this channel.
  QK_INLINE T operator[](std::size_t channel) const { return data()[size_ > 1 ? channel : 0]; }

 private:
  const T* values_ = nullptr;
  std::size_t size_ = 1;
  T value_{};
};

/// Scales and zero points, each per tensor or per channel. The scales of weights may also be zero
/// or negative.
struct ChannelQuantization {
  PerChannel<float> scale;
  PerChannel<std::int32_t> zero_point;

  /// Scale 1 and zero point 0.
  QK_INLINE ChannelQuantization() : scale(1.0F), zero_point(0) {}
  /// Per tensor.
  QK_INLINE ChannelQuantization(Quantization all) : scale(all.scale), zero_point(all.zero_point) {}
  /// As in `{0.5F, 128}`, `{scales}` or `{scales, zero_points}`.
  QK_INLINE ChannelQuantization(PerChannel<float> scales QK_VIEWED,
                                PerChannel<std::int32_t> zero_points QK_VIEWED = 0)
      : scale(scales), zero_point(zero_points) {}
  // Only so that `= {temporary}` warns. `= {}` comes here too.
  QK_INLINE ChannelQuantization& operator=(std::initializer_list<detail::TemporaryScales> list) {
    *this = ChannelQuantization();
    for (const detail::TemporaryScales& scales : list) scale = {scales.data, scales.size};
    return *this;
  }
};

/// `multiplier * 2^(shift - 31)`, as TFLite and TVM hold a ratio of scales. The multiplier is zero
/// or at least 2^30, and a negative shift goes right. The default is 1.
struct FixedPoint {
  std::int32_t multiplier = 1 << 30;
  std::int32_t shift = 1;
};

/// A `FixedPoint` per tensor or per channel.
struct ChannelFixedPoint {
  PerChannel<std::int32_t> multiplier = 1 << 30;
  PerChannel<std::int32_t> shift = 1;
};

/// A fused ReLU, ReLU6 or Clip, in real units. An 8-bit result is clamped to the codes that the
/// bounds quantize to, so ReLU's lower bound is the output's zero point. Bounds may be infinite,
/// and the defaults, the largest finite floats, mean no bound too.
struct Activation {
  float min = -FLT_MAX;
  float max = FLT_MAX;
};
/// Clamps at zero.
inline constexpr Activation relu{0.0F};
/// Clamps at zero and at six.
inline constexpr Activation relu6{0.0F, 6.0F};

}  // namespace qk
