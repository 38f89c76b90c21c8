// An algorithm is a way to pack and run a layer. Each operator has a table of them, and the code
// that chooses, packs and calls knows them only as its rows.
#pragma once

#include <cstdint>

#include "qk/core/parallel.hpp"
#include "qk/core/placement.hpp"
#include "qk/layer/packed.hpp"
#include "qk/output/output.hpp"
#include "qk/product/panels.hpp"
#include "qk/product/rows.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// The cost of an algorithm that is not to be chosen, unless a test names it.
inline constexpr size_t never = ~size_t{0};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

// All that is known of a layer before its weights are.
struct LayerRequest {
  LayerShape shape;
  Isa isa;
  bool compact;
  Size2 typical_output;  // From the caller's hint, or else a guess. A dense layer's is 1 by rows.
  bool has_hint;
  const char* forced;  // The name of the one algorithm to try, or null.
  Size2 hint;          // As given: a convolution's image, or a dense layer's rows and 0.

  [[nodiscard]] QK_INLINE size_t typical_rows() const {
    return typical_output.height * typical_output.width;
  }
};

struct PackJob {
  const LayerRequest& request;
  const WeightFacts& facts;
  PlainColumns weights;  // An output channel's are [tap][input of its group].
  Byte* data;
};

// One call, with all its arguments checked, and not empty.
struct LayerCall {
  LayerView layer;
  Strided x;
  RowZeroPoints zero_points;  // Of x.
  Placement placement;
  // Copies windows, given this call as its state. Null if x is the matrix of windows as it stands.
  void (*gather)(const void* call, size_t group, Range pixels, const RowSink&);
  Output output;
  Workers workers;

  [[nodiscard]] QK_INLINE const LayerShape& shape() const { return *layer.shape; }
  [[nodiscard]] QK_INLINE size_t pixels() const {
    return x.shape[batch_axis] * output.height * output.width;
  }
};

struct Algorithm {
  const char* name;
  bool takes_any_weights;  // If not, `pack` may refuse them, and the next cheapest gets its turn.
  bool enlarges;           // So it is not for compact weights.
  bool (*applies)(const LayerRequest&);  // Whether it can compute such a layer at all.
  size_t (*cost)(const LayerRequest&);   // An estimate of the cycles of a typical call.
  LayerPlan (*plan)(const LayerRequest&);
  bool (*pack)(const PackJob&, LayerPlan&);  // It may lower data_bytes to what it used.
  void (*run)(const LayerCall&);
};

struct AlgorithmTable {
  const Algorithm* const* rows;
  size_t count;
};

inline constexpr size_t most_algorithms = 16;

template <size_t count>
QK_INLINE constexpr AlgorithmTable table_of(const Algorithm* const (&rows)[count]) {
  static_assert(count <= most_algorithms);
  return {rows, count};
}

QK_INLINE ProductShape product_shape(const LayerShape& shape) {
  return {shape.depth, shape.groups, shape.group_outputs};
}

// The part of their fetching that multiplying does not hide. Few layers find their weights in a
// near cache, since the rest of a network comes between two calls.
QK_INLINE size_t weight_fetch_cycles(size_t bytes) { return bytes / 32; }

}  // namespace QK_BUILD
}  // namespace qk::detail
