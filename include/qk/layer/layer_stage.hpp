// The output stage of a layer, with what its calls are checked against.
#pragma once

#include <cstdint>

#include "qk/core/status.hpp"
#include "qk/layer/packed.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Its arrays follow it in one block.
struct LayerStage {
  Stage stage;  // It points to kernels of `isa`.
  Isa isa;
  Stage for_other_sets;       // For the same weights, packed for another instruction set.
  std::uint64_t fingerprint;  // Of the weights that it was made for.
  size_t channels;            // Stored weights could claim any fingerprint.
  bool has_int32_bias;
  bool dynamic;
  const std::int32_t* input_zero_points;  // By output channel.
  std::int32_t lowest_input_zero_point;
  std::int32_t highest_input_zero_point;
  std::int32_t residual_zero_point;
  size_t bytes;  // Of the block.
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

QK_INLINE Fault check_packed(const PackedLayer* layer) {
  return layer == nullptr ? invalid("weights", "are empty") : Fault{};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
