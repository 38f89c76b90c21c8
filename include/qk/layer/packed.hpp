// The packed form of a dense layer or a convolution. It holds offsets and no pointers:
//
//   | PackedLayer | scales | zero points | sums of weights | the algorithm's data |
//
// Each part starts on a cache line. The arrays have a value for each output channel, and
// channel_slack zeros more.
//
// Stored weights hold this block. A change to it, or to an algorithm's data, needs a new
// packed_revision in stored/forms.hpp.
#pragma once

#include <cstdint>

#include "qk/core/block.hpp"
#include "qk/core/window.hpp"
#include "qk/cpu/isa_list.hpp"
#include "qk/output/stage.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

enum class Operator : size_t { dense, conv, conv_transpose };

// A dense layer is a 1x1 convolution.
struct LayerShape {
  Operator op;
  size_t outputs;
  size_t inputs;
  size_t groups;
  size_t group_outputs;
  size_t group_inputs;
  size_t depth;  // Weights per output channel.
  Window window;
  Size2 output_padding;
};

// An algorithm's decisions, which follow from the shape alone.
struct LayerPlan {
  size_t most_rows;        // Pixels or patches in a worker's scratch at once.
  size_t data_bytes;       // The most that packing may use.
  size_t sure_data_bytes;  // If it may use less, the least. Otherwise 0.
  size_t scratch_bytes;    // For each worker.
};

// What the values of the weights allow.
struct WeightFacts {
  std::int64_t largest_sum;        // In magnitude, over all inputs and input zero points.
  std::int64_t largest_magnitude;  // Of the channels' sums of |weight - zero point|.
  bool has_zero_points;
};

struct LayerOffsets {
  size_t scales;
  size_t zero_points;  // As for int8 weights.
  size_t weight_sums;  // Of weight - zero point.
  size_t data;
};

struct PackedLayer {
  LayerShape shape;
  LayerPlan plan;
  Isa isa;
  char algorithm[28];         // Its name.
  size_t algorithm_row;       // In the operator's table.
  size_t bytes;               // Of all parts.
  std::uint64_t fingerprint;  // Of all that an output stage is derived from.
  WeightFacts facts;
  LayerOffsets offsets;
  Size2 hint;  // These two are as the caller gave them, to pack again on another CPU.
  bool compact;
  bool is_stored;  // Whether this block lies in stored bytes.

  template <class T>
  [[nodiscard]] QK_INLINE const T* at(size_t offset) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const Byte*>(this) + offset);
  }
  [[nodiscard]] QK_INLINE const float* scales() const { return at<float>(offsets.scales); }
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// A layer as its algorithm runs it. A phase of a transposed convolution is one too.
struct LayerView {
  const LayerShape* shape;
  size_t most_rows;
  Isa isa;
  const std::int32_t* zero_points;  // Null if all are 0.
  const std::int32_t* weight_sums;
  const Byte* data;
};

QK_INLINE LayerView view_of(const PackedLayer& layer) {
  return {&layer.shape,
          layer.plan.most_rows,
          layer.isa,
          layer.facts.has_zero_points ? layer.at<std::int32_t>(layer.offsets.zero_points) : nullptr,
          layer.at<std::int32_t>(layer.offsets.weight_sums),
          layer.at<Byte>(layer.offsets.data)};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
