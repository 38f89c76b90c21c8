// The parameters that several operators share.
#pragma once

#include "qk/core/quantization.hpp"

namespace qk {

struct UnaryParams {
  Quantization x{};
  Quantization y{};
  Activation activation{};
  Rounding rounding = Rounding::ort;
};

struct BinaryParams {
  Quantization a{};
  Quantization b{};
  Quantization y{};
  Activation activation{};
  Rounding rounding = Rounding::ort;
};

}  // namespace qk
