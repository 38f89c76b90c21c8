/// @file
/// The public types that describe an output stage.
#pragma once

#include <cstddef>

#include "qk/core/context.hpp"
#include "qk/core/float_step.hpp"
#include "qk/core/lookup_table.hpp"
#include "qk/core/params.hpp"
#include "qk/core/status.hpp"
#include "qk/output/stage.hpp"

namespace qk {

/// One value per output channel, or none. An int32 bias is at the scale of input times weight, and
/// is added with saturation. A float bias is in real units.
struct Bias {
  ConstPointer data;
  std::size_t size = 0;

  QK_INLINE Bias() = default;
  /// A view of `count` values.
  QK_INLINE Bias(ConstPointer values QK_VIEWED, std::size_t count) : data(values), size(count) {}
  /// A view of an array.
  template <class T, std::size_t count>
  QK_INLINE Bias(QK_VIEWED const T (&values)[count]) : Bias(&values[0], count) {}
  /// A view of a container with `data()` and `size()`.
  template <class Container, class = typename Container::value_type, detail::IfOwner<Container> = 0>
  QK_INLINE Bias(const Container& values QK_VIEWED) : Bias(values.data(), values.size()) {}
  /// A view of what a span views.
  template <class Span, class = typename Span::value_type, detail::IfView<Span> = 0>
  QK_INLINE Bias(const Span& values) : Bias(values.data(), values.size()) {}
  template <class Container, class = detail::IfTemporaryOf<Container, void>>
  QK_DANGLES QK_INLINE Bias& operator=(Container&& values) {
    *this = Bias(values);
    return *this;
  }
};

/// A fused `qadd` of the layer's result and a tensor given with each call, byte for byte.
struct ResidualAdd {
  Quantization residual{};                        ///< Of that tensor.
  Quantization sum{};                             ///< Of y.
  Activation activation{};                        ///< After the add.
  bool residual_first = false;                    ///< The order of the operands can decide a tie.
  const BinaryFixedPoint* multipliers = nullptr;  ///< As `qadd` takes them.
};

/// A float step for a stage. Make it with `stage_step`, whose header brings its kernels.
struct StageStep {
  FloatStep step{};
  detail::Fault (*detail_prepare)(const FloatStep&, Isa, detail::Fusion&, detail::Stage&) = nullptr;
};

/// The optional steps of `output_stage`, in the order that they apply. Everything is copied. For
/// 8-bit output, a fixed-point rounding takes no float bias, gain, shift or slope.
struct StageOptions {
  Rounding rounding = Rounding::ort;
  const ChannelFixedPoint* multipliers = nullptr;  ///< In place of the three scales.
  /// `real = gain * (sum + bias) + shift`, as in a batch normalization.
  PerChannel<float> gain = 1.0F;
  PerChannel<float> shift = 0.0F;
  PerChannel<float> slope = 1.0F;      ///< For negative values, as in PRelu. Before the activation.
  const LookupTable* table = nullptr;  ///< After rounding. Both of its types are y's.
  const ResidualAdd* residual = nullptr;  ///< Each call then brings the tensor.
  Memory memory{};         ///< At least `output_stage_size`. It must outlive the stage.
  StageStep float_step{};  ///< For float output, after the activation.
  bool dynamic = false;    ///< Each call must bring its input's quantization.
};

}  // namespace qk
