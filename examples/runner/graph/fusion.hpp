// What the rewrites attach to a node: the library kernel that runs it, and all that it absorbed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "base/types.hpp"
#include "qk/core/quantization.hpp"

namespace runner {

enum class Kernel {
  onnx,  // Not rewritten: the operator's plain implementation.
  quantize,
  dequantize,
  requantize,
  dense,
  conv,
  conv_transpose,
  channelwise,  // An output stage alone, up to its clamp: no table and no residual.
  matmul,
  add,
  sub,
  mul,
  average_pool,
  mean,
  softmax,
  interpolate,
  lookup,
  pair_lookup,
};

// Whether the kernel ends in the library's output stage.
inline bool is_layer(Kernel kernel) {
  return kernel == Kernel::dense || kernel == Kernel::conv || kernel == Kernel::conv_transpose ||
         kernel == Kernel::channelwise;
}

// The inputs of layers and of matmul. Scales and zero points are inputs only if computed at run
// time.
namespace slot {
enum : Index {
  x,
  weights,
  x_scale,
  x_zero_point,
  weights_scale,
  weights_zero_point,
  residual,
  end
};
}

// real = scale * (code - zero_point), with one pair for the tensor or one for each index of `axis`.
struct Quant {
  std::vector<float> scale{1.0F};
  std::vector<std::int32_t> zero_point{0};
  Index axis = 0;

  [[nodiscard]] bool per_tensor() const { return scale.size() == 1; }
  [[nodiscard]] float scale_at(Index c) const { return scale[per_tensor() ? 0 : c]; }
  [[nodiscard]] std::int32_t zero_point_at(Index c) const {
    return zero_point[per_tensor() ? 0 : c];
  }
  [[nodiscard]] float real_of(std::int32_t code, Index c = 0) const {
    return static_cast<float>(code - zero_point_at(c)) * scale_at(c);
  }
  bool operator==(const Quant& other) const {
    return scale == other.scale && zero_point == other.zero_point && axis == other.axis;
  }
};

// Bounds in real units.
struct Clamp {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  [[nodiscard]] bool is_open() const { return min == Clamp{}.min && max == Clamp{}.max; }
  [[nodiscard]] float apply(float value) const { return std::min(std::max(value, min), max); }
  [[nodiscard]] Clamp then(const Clamp& next) const { return {next.apply(min), next.apply(max)}; }
};

struct Residual {
  Quant result, addend, sum;  // `result` is the layer's, as the add reads it.
  Clamp clamp;
  bool addend_first;
};

// The members are in the order in which they apply. Empty vectors do nothing.
struct Fusion {
  Quant a, b;                      // Of inputs 0 and 1.
  Index channel_axis = 0;          // Of the result. The next four have a value per channel.
  std::vector<std::int32_t> bias;  // At the scale of the sums.
  std::vector<float> gain, shift, slope;
  Clamp clamp;
  Quant y;                          // If the result is 8-bit.
  std::vector<std::uint8_t> table;  // Indexed by the byte of a code, or by two for pair_lookup.
  std::optional<Residual> residual;
  qk::Rounding rounding = qk::Rounding::ort;
};

}  // namespace runner
