// What the rewrites attach to a node: the library kernel that runs it, and all that it absorbed.
#pragma once

#include <limits>
#include <optional>

#include "base/types.hpp"
#include "qk/output_stage.hpp"

namespace runner {

class Site;

enum class StepKind { integer, floating, convert, layout };

// A call of the library. kernels/ defines each one, with the function that prepares its step.
struct Kernel {
  constexpr Kernel(const char* step_name, StepKind step_kind, void (*function)(Site&)) noexcept
      : name(step_name), kind(step_kind), prepare(function) {}
  bool operator==(const Kernel& other) const { return name == other.name; }
  bool operator!=(const Kernel& other) const { return name != other.name; }

  const char* name;
  StepKind kind;
  void (*prepare)(Site&);

  static const Kernel onnx;  // Not rewritten: the operator's plain implementation.
  static const Kernel quantize, quantize_rows, dequantize, requantize, lookup, pair_lookup;
  static const Kernel dense, conv, conv_transpose, matmul, add, sub, mul;
  static const Kernel channelwise;  // An output stage alone, up to its clamp.
  static const Kernel average_pool, mean, softmax, interpolate;
  static const Kernel float_step, layer_norm, rms_norm, attention, qattention;
  static const Kernel block_dense, block_dense_in_float, block_rows;
};

// The inputs of layers and of matmul. Scales and zero points are among them only if not constant.
namespace slot {
enum : Index { x, weights, x_scale, x_zero_point, weights_scale, weights_zero_point, residual };
}

// real = scale * (code - zero_point), with one pair for the tensor or one for each index of `axis`.
struct Quant {
  Floats scale{1.0F};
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
  Floats gain, shift, slope;
  Clamp clamp;
  Quant y;                          // If the result is 8-bit.
  std::vector<std::uint8_t> table;  // Indexed by the byte of a code, or by two for pair_lookup.
  std::optional<Residual> residual;
  qk::FloatStep step;  // If the result is float.
  qk::Rounding rounding = qk::Rounding::ort;
};

}  // namespace runner
