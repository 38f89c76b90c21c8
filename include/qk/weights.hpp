/// @file
/// Weights in the form that the kernels read.
#pragma once

#include <cstddef>

#include "qk/core/block.hpp"
#include "qk/core/window.hpp"
#include "qk/isa.hpp"
#include "qk/layer/packed.hpp"

namespace qk {

/// How to pack a dense layer or a convolution.
struct PackOptions {
  Memory memory{};       ///< At least the size query's answer. It must outlive the weights.
  bool compact = false;  ///< Use no algorithm that enlarges the weights.
  /// A convolution's image. This hint chooses the algorithm, and can halve the packed size. Any
  /// other size still runs.
  Size2 typical_input{};
  std::size_t typical_rows = 0;  ///< Likewise, a dense layer's rows per call.
};

/// Immutable, so any number of threads may use it at once. Its form depends on the CPU and on qk's
/// version, so save it with `store_weights`, and never as its raw memory.
/// @snippet layers.cpp pack_dense
class PackedWeights {
 public:
  QK_INLINE PackedWeights() = default;
  QK_INLINE explicit PackedWeights(detail::Block block)
      : block_(static_cast<detail::Block&&>(block)) {}
  QK_INLINE PackedWeights(PackedWeights&&) noexcept = default;
  QK_INLINE PackedWeights& operator=(PackedWeights&&) noexcept = default;
  QK_INLINE ~PackedWeights() = default;

  /// The instruction set whose kernels run them.
  [[nodiscard]] QK_INLINE Isa isa() const {
    return detail_layer() != nullptr ? detail_layer()->isa : Isa::portable;
  }
  /// The channels of a layer's y.
  [[nodiscard]] QK_INLINE std::size_t output_channels() const {
    return detail_layer() != nullptr ? detail_layer()->shape.outputs : 0;
  }
  /// The memory that they take, as the size query gave it.
  [[nodiscard]] QK_INLINE std::size_t size_bytes() const {
    return detail_layer() != nullptr ? detail::Block::size_for(detail_layer()->bytes) : 0;
  }
  /// The algorithm's name, for logs and profiles. The names may change.
  [[nodiscard]] QK_INLINE const char* algorithm() const {
    return detail_layer() != nullptr ? detail_layer()->algorithm : "";
  }
  /// Whether `open_weights` left them in the stored bytes, which must then outlive them.
  [[nodiscard]] QK_INLINE bool in_place() const {
    return detail_layer() != nullptr && detail_layer()->is_stored;
  }

  // Not public API. Null if empty.
  [[nodiscard]] QK_INLINE const detail::PackedLayer* detail_layer() const {
    return block_.at<const detail::PackedLayer>();
  }

 private:
  detail::Block block_;
};

}  // namespace qk
