/// @file
/// The description of a float step, which runs alone or in an output stage.
#pragma once

#include "qk/core/quantization.hpp"

namespace qk {

/// The function of a `FloatStep`.
enum class FloatFunction {
  identity,
  gelu,       ///< `x * (1 + erf(x / sqrt(2))) / 2`
  gelu_tanh,  ///< Its approximation with tanh, as in GPT-2.
  silu,       ///< `x * sigmoid(x)`
  sigmoid,
  tanh,
  exp,
  erf,
};

/// What a step does with a second tensor.
enum class FloatCombine {
  none,
  add,       ///< A residual.
  multiply,  ///< Gating: with silu, this is SwiGLU.
};

/// `y = activation(combine(function(x), the second tensor))`
struct FloatStep {
  FloatFunction function = FloatFunction::identity;
  FloatCombine combine = FloatCombine::none;
  Activation activation{};
};

}  // namespace qk
