/// @file
/// The parameters that several operators share.
#pragma once

#include "qk/core/quantization.hpp"

namespace qk {

/// For `lookup_table` and `global_average_pool`: the quantization of the input and the output.
struct UnaryParams {
  Quantization x{};
  Quantization y{};
  Activation activation{};
  Rounding rounding = Rounding::ort;
  const FixedPoint* multiplier = nullptr;  ///< For a pool, in place of `x.scale / y.scale`.
};

/// In place of the ratios of scales. TFLite's add has all three, with a left shift of 20 before a's
/// and b's. TVM's add has a's and b's, and a product has y's.
struct BinaryFixedPoint {
  FixedPoint a{};
  FixedPoint b{};
  FixedPoint y{};
};

/// For `qadd`, `qsub` and `qmul`: the quantization of the operands and the result.
struct BinaryParams {
  Quantization a{};
  Quantization b{};
  Quantization y{};
  Activation activation{};
  Rounding rounding = Rounding::ort;
  const BinaryFixedPoint* multipliers = nullptr;
};

}  // namespace qk
