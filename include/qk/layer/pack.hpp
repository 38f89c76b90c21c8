// Packing a layer: rank the algorithms by cost, and give the weights to the first that takes them.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/huge_pages.hpp"
#include "qk/layer/algorithm.hpp"
#include "qk/layer/weight_source.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline Fault make_shape(Operator op, size_t outputs, size_t inputs, size_t groups,
                        const Window& window, LayerShape& shape) {
  QK_TRY(check_window(window));
  if (groups == 0 || outputs % groups != 0 || inputs % groups != 0) {
    return invalid("groups", "is %, which does not divide both % input and % output channels",
                   groups, inputs, outputs);
  }
  const size_t depth = capped_product(inputs / groups, window.kernel.height * window.kernel.width);
  // The margins are for the algorithms' padding and wider storage. Real layers would meet such wide
  // ones in 32 bits, so there a plan's bytes may reach too_large, and its memory is then refused.
  constexpr size_t too_many_channels = too_large / (sizeof(size_t) == 8 ? 4096 : 1024);
  constexpr size_t too_many_weights = too_large / (sizeof(size_t) == 8 ? 256 : 4);
  if (greater(outputs, inputs) >= too_many_channels || depth >= too_large / 4096 ||
      capped_product(outputs, depth) >= too_many_weights) {
    return invalid("weights", "their size overflows");
  }
  shape = {op, outputs, inputs, groups, outputs / groups, inputs / groups, depth, window, {}};
  return {};
}

// The algorithms that may get a layer's weights, in the order that they are asked.
struct Candidates {
  AlgorithmTable table;
  size_t count;
  size_t rows[most_algorithms];
  LayerPlan plans[most_algorithms];
};

inline size_t cost_for(const Algorithm& algorithm, const LayerRequest& request) {
  if (!algorithm.applies(request)) return never;
  if (request.forced != nullptr)
    return std::strcmp(request.forced, algorithm.name) == 0 ? 0 : never;
  return request.compact && algorithm.enlarges ? never : algorithm.cost(request);
}

// By cost, up to the first that takes any weights.
inline Fault rank_algorithms(AlgorithmTable table, const LayerRequest& request,
                             Candidates& ranked) {
  size_t costs[most_algorithms];
  for (size_t row = 0; row < table.count; ++row) costs[row] = cost_for(*table.rows[row], request);
  ranked.table = table;
  ranked.count = 0;
  for (bool may_refuse = true; may_refuse;) {
    size_t best = 0;
    for (size_t row = 1; row < table.count; ++row) best = costs[row] < costs[best] ? row : best;
    if (costs[best] == never) break;
    costs[best] = never;
    ranked.rows[ranked.count] = best;
    ranked.plans[ranked.count++] = table.rows[best]->plan(request);
    may_refuse = !table.rows[best]->takes_any_weights;
  }
  return ranked.count == 0 ? unsupported("algorithm", "does not fit this layer") : Fault{};
}

QK_INLINE LayerOffsets layer_offsets(const LayerShape& shape) {
  Carver carver{};
  carver.take<PackedLayer>(1);
  const size_t channels = shape.outputs + channel_slack;
  return {carver.take<float>(channels), carver.take<std::int32_t>(channels),
          carver.take<std::int32_t>(channels), carver.size};
}

// Which candidate will serve depends on the weights' values, so this is enough for each.
inline size_t packed_size(const LayerShape& shape, const Candidates& candidates) {
  size_t data_bytes = 0;
  for (size_t i = 0; i < candidates.count; ++i)
    data_bytes = greater(data_bytes, candidates.plans[i].data_bytes);
  return Block::size_for(layer_offsets(shape).data + data_bytes);
}

inline Result<size_t> packed_size(AlgorithmTable table, const LayerRequest& request) {
  Candidates candidates;
  QK_TRY(rank_algorithms(table, request, candidates));
  return packed_size(request.shape, candidates);
}

inline Fault pack_layer(AlgorithmTable table, const LayerRequest& request,
                        const WeightSource& source, const ChannelQuantization& quantization,
                        Memory memory, Block& block) {
  const LayerShape& shape = request.shape;
  const size_t count = shape.outputs * shape.depth;
  Candidates candidates;
  QK_TRY(rank_algorithms(table, request, candidates));
  QK_TRY(check_8_bit("weights", source.data.type));
  if (source.data.address == nullptr && count != 0) return invalid("weights", "data is null");
  QK_TRY(check_channels("weights", quantization, source.data.type, shape.outputs,
                        AllowedScales::finite));
  if (memory.data != nullptr) {
    if (const size_t needed = packed_size(shape, candidates); memory.size < needed)
      return invalid("memory", "has % bytes, and its size query says %", memory.size, needed);
    if (spans_meet(memory.data, memory.size, source.data.address, count))
      return invalid("memory", "overlaps the weights");
  }

  // Everything that can fail happens in a draft, which leaves the caller's memory untouched.
  const LayerOffsets offsets = layer_offsets(shape);
  const bool ordered = count != 0 && is_ordered(source, shape);
  Block draft;
  QK_TRY(draft.acquire("weights", offsets.data + (ordered ? 0 : count)));
  std::memset(draft.at(), 0, offsets.data);
  PackedLayer& layer = *draft.at<PackedLayer>();
  layer.shape = shape;
  layer.isa = request.isa;
  layer.offsets = offsets;
  layer.hint = request.hint;
  layer.compact = request.compact;
  if (!ordered && count != 0) reorder_weights(source, shape, draft.at(offsets.data));
  const PlainColumns weights{ordered ? static_cast<const std::int8_t*>(source.data.address)
                                     : draft.at<std::int8_t>(offsets.data),
                             shape.depth, draft.at<std::int32_t>(offsets.zero_points)};
  QK_TRY(measure_weights(weights.values, source.data.type, quantization, draft, layer));

  for (size_t i = 0; i < candidates.count; ++i) {
    const Algorithm& algorithm = *table.rows[candidates.rows[i]];
    LayerPlan& plan = layer.plan = candidates.plans[i];
    block = Block();
    QK_TRY(block.acquire("memory", offsets.data + plan.data_bytes, memory));
    if (memory.data == nullptr) {
      prefer_huge_pages(block.at(), offsets.data + (plan.sure_data_bytes != 0 ? plan.sure_data_bytes
                                                                              : plan.data_bytes));
    }
    if (!algorithm.pack({request, layer.facts, weights, block.at(offsets.data)}, plan)) continue;
    std::memcpy(layer.algorithm, algorithm.name,
                lesser(std::strlen(algorithm.name), sizeof layer.algorithm - 1));
    layer.algorithm_row = candidates.rows[i];
    layer.bytes = offsets.data + plan.data_bytes;
    std::memcpy(block.at(), draft.at(), offsets.data);
    return {};
  }
  return unsupported("algorithm", "does not suit these weights");
}

}  // namespace QK_BUILD
}  // namespace qk::detail
