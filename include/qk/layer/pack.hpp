// Packing a layer: bring the weights into one order, measure them, and hand them to an algorithm.
#pragma once

#include <cstdint>
#include <cstring>
#include <new>

#include "qk/core/checks.hpp"
#include "qk/core/huge_pages.hpp"
#include "qk/layer/layer.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The caller's weights. Strides count elements.
struct WeightSource {
  ConstPointer data;
  size_t group_stride;
  size_t output_stride;  // Within a group.
  size_t tap_stride;     // Taps count row by row.
  size_t input_stride;
};

// An algorithm, as packing sees it.
struct Packer {
  LayerPlan plan;
  // `weights` is int8, [output][tap][input]. It may lower plan.data_bytes to what it used, and
  // returns false if it finds that the weights do not suit it.
  bool (*pack)(PackedLayer&, const std::int8_t* weights);
  std::int64_t magnitude_limit;  // It is exact only if largest_magnitude is below this.
  size_t optional_bytes = 0;     // Room after plan.data_bytes, which `pack` may add to it.

  [[nodiscard]] QK_INLINE size_t room() const { return plan.data_bytes + optional_bytes; }
};
inline constexpr std::int64_t any_magnitude = INT64_MAX;

inline Fault make_shape(Operator op, size_t outputs, size_t inputs, size_t groups,
                        const Window& window, LayerShape& shape) {
  QK_TRY(check_window(window));
  if (groups == 0 || outputs % groups != 0 || inputs % groups != 0) {
    return invalid("groups", "must divide the input and the output channels");
  }
  const size_t depth = capped_product(inputs / groups, window.kernel.height * window.kernel.width);
  // The margin is for the algorithms' padding and wider storage.
  if (greater(outputs, inputs) >= too_large / 4096 || depth >= too_large / 4096 ||
      capped_product(outputs, depth) >= too_large / 256) {
    return invalid("weights", "their size overflows");
  }
  shape = {op, outputs, inputs, groups, outputs / groups, inputs / groups, depth, window, {}};
  return {};
}

// How a layer will be packed.
struct PackChoice {
  LayerShape shape;
  Isa isa;
  Packer first;
  Packer fallback;  // For weights that do not suit the first.
};

struct LayerOffsets {
  size_t scales;
  size_t zero_points;
  size_t weight_sums;
  size_t data;
  size_t total;
};

inline LayerOffsets layer_offsets(const LayerShape& shape, size_t data_bytes) {
  Carver carver{};
  carver.take<PackedLayer>(1);
  const size_t channels = shape.outputs + panel_width;
  return {carver.take<float>(channels), carver.take<std::int32_t>(channels),
          carver.take<std::int32_t>(channels), carver.take<Byte>(data_bytes), carver.size};
}

// Which of the two will serve depends on the weights' values, so this is enough for either.
inline size_t packed_size(const PackChoice& choice) {
  const size_t data_bytes = greater(choice.first.room(), choice.fallback.room());
  return Block::size_for(layer_offsets(choice.shape, data_bytes).total);
}

inline void reorder_weights(const WeightSource& source, const LayerShape& shape, Byte* ordered) {
  constexpr size_t piece = 128;  // Short enough that a transposed source stays in the cache.
  const auto* data = static_cast<const Byte*>(source.data.address);
  const Byte flip = source.data.type == Type::uint8 ? 0x80 : 0;
  const size_t taps = shape.window.kernel.height * shape.window.kernel.width;
  const size_t step = source.input_stride;
  for (size_t first = 0; first < shape.group_inputs; first += piece) {
    const size_t count = lesser(piece, shape.group_inputs - first);
    for (size_t output = 0; output < shape.outputs; ++output) {
      const Byte* channel = data + output / shape.group_outputs * source.group_stride +
                            output % shape.group_outputs * source.output_stride + first * step;
      for (size_t tap = 0; tap < taps; ++tap) {
        const Byte* from = channel + tap * source.tap_stride;
        Byte* to = ordered + output * shape.depth + tap * shape.group_inputs + first;
        size_t i = 0;
        for (; i + 8 <= count; i += 8) {
          Byte eight[8];  // One store in place of eight.
          QK_UNROLL
          for (size_t j = 0; j < 8; ++j) eight[j] = from[(i + j) * step];
          const std::uint64_t word =
              bits_as<std::uint64_t>(eight) ^ flip * std::uint64_t{0x0101010101010101U};
          std::memcpy(to + i, &word, 8);
        }
        for (; i < count; ++i) to[i] = from[i * step] ^ flip;
      }
    }
  }
}

inline bool is_ordered(const WeightSource& source, const LayerShape& shape) {
  return source.data.type == Type::int8 && source.output_stride == shape.depth &&
         (shape.groups == 1 || source.group_stride == shape.group_outputs * shape.depth) &&
         (shape.group_inputs == 1 || source.input_stride == 1) &&
         (shape.depth == shape.group_inputs || source.tap_stride == shape.group_inputs);
}

struct ChannelSums {
  std::int64_t positive;
  std::int64_t negative;  // As a magnitude.
};

inline ChannelSums sum_channel(const std::int8_t* weights, size_t depth, std::int32_t zero_point) {
  constexpr size_t piece = 64;  // A fixed count lets compilers vectorize at -O2.
  std::int64_t total = 0;
  std::int64_t positive = 0;
  size_t i = 0;
  for (; i + piece <= depth; i += piece) {
    std::int16_t piece_total = 0;
    std::int16_t piece_positive = 0;
    for (size_t j = 0; j < piece; ++j) {
      const auto value = static_cast<std::int16_t>(weights[i + j] - zero_point);
      piece_total = static_cast<std::int16_t>(piece_total + value);
      piece_positive = static_cast<std::int16_t>(piece_positive + greater<std::int16_t>(value, 0));
    }
    total += piece_total;
    positive += piece_positive;
  }
  for (; i < depth; ++i) {
    total += weights[i] - zero_point;
    positive += greater(weights[i] - zero_point, 0);
  }
  return {positive, positive - total};
}

QK_INLINE std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
  return hash ^ (hash >> 29U);
}

QK_INLINE float weight_scale(float scale) { return is_zero_or_subnormal(scale) ? 0.0F : scale; }

// Fills in the layer's per-channel arrays and what follows from them.
inline Fault measure_weights(const std::int8_t* weights, Type type,
                             const ChannelQuantization& quantization, PackedLayer& layer) {
  const LayerShape& shape = layer.shape;
  layer.fingerprint = mix(mix(mix(1, shape.outputs), shape.inputs), shape.groups);
  for (size_t channel = 0; channel < shape.outputs; ++channel) {
    const std::int32_t zero = quantization.zero_point[channel] - (type == Type::uint8 ? 128 : 0);
    const ChannelSums sums = sum_channel(weights + channel * shape.depth, shape.depth, zero);
    // Inputs less their zero point z lie in [-z, 255 - z], and the worst z is 0 or 255.
    layer.largest_sum = greater(layer.largest_sum, 255 * greater(sums.positive, sums.negative));
    if (layer.largest_sum > INT32_MAX) {
      return unsupported("weights", "the depth is so great that a sum could overflow int32");
    }
    layer.largest_magnitude = greater(layer.largest_magnitude, sums.positive + sums.negative);
    layer.has_zero_points = layer.has_zero_points || zero != 0;
    layer.scales[channel] = weight_scale(quantization.scale[channel]);
    layer.zero_points[channel] = zero;
    layer.weight_sums[channel] = static_cast<std::int32_t>(sums.positive - sums.negative);
    layer.fingerprint = mix(mix(layer.fingerprint, bits_of(layer.scales[channel])),
                            static_cast<std::uint64_t>(sums.positive << 32U | sums.negative));
  }
  return {};
}

inline void point_into(const Block& block, const LayerOffsets& offsets, PackedLayer& layer) {
  layer.scales = block.at<float>(offsets.scales);
  layer.zero_points = block.at<std::int32_t>(offsets.zero_points);
  layer.weight_sums = block.at<std::int32_t>(offsets.weight_sums);
  layer.data = block.at(offsets.data);
}

inline Fault pack_layer(const WeightSource& source, const ChannelQuantization& quantization,
                        const PackChoice& choice, Memory memory, Block& block) {
  const LayerShape& shape = choice.shape;
  const size_t count = shape.outputs * shape.depth;
  QK_TRY(check_8_bit("weights", source.data.type));
  if (source.data.address == nullptr && count != 0) return invalid("weights", "data is null");
  QK_TRY(check_channels("weights", quantization, source.data.type, shape.outputs,
                        AllowedScales::finite));
  if (memory.data != nullptr) {
    if (memory.size < packed_size(choice)) {
      return invalid("memory", "is smaller than its size query says");
    }
    if (spans_meet(memory.data, memory.size, source.data.address, count)) {
      return invalid("memory", "overlaps the weights");
    }
  }

  // Everything that can fail happens in a draft, which leaves the caller's memory untouched.
  const bool ordered = count != 0 && is_ordered(source, shape);
  const LayerOffsets draft_offsets = layer_offsets(shape, ordered ? 0 : count);
  Block draft;
  QK_TRY(draft.acquire("weights", draft_offsets.total));
  std::memset(draft.at(), 0, draft_offsets.data);
  PackedLayer layer{};
  layer.shape = shape;
  layer.isa = choice.isa;
  point_into(draft, draft_offsets, layer);
  if (!ordered) reorder_weights(source, shape, layer.data);
  const auto* weights = static_cast<const std::int8_t*>(ordered ? source.data.address : layer.data);
  QK_TRY(measure_weights(weights, source.data.type, quantization, layer));

  for (const Packer* packer : {&choice.first, &choice.fallback}) {
    if (layer.largest_magnitude >= packer->magnitude_limit) continue;
    layer.plan = packer->plan;
    const LayerOffsets offsets = layer_offsets(shape, packer->room());
    block = Block();
    QK_TRY(block.acquire("memory", offsets.total, memory));
    // Chains may leave a third of their room unused.
    const bool may_shrink = layer.plan.algorithm == Algorithm::chains ||
                            layer.plan.algorithm == Algorithm::gemm_and_chains;
    if (memory.data == nullptr)
      prefer_huge_pages(block.at(), may_shrink ? offsets.total / 3 * 2 : offsets.total);
    std::memcpy(block.at(), draft.at(), offsets.data);
    point_into(block, offsets, layer);
    if (!packer->pack(layer, weights)) continue;
    layer.total_bytes = Block::size_for(offsets.data + layer.plan.data_bytes);
    new (block.at()) PackedLayer(layer);
    return {};
  }
  return unsupported("algorithm", "does not suit these weights");
}

}  // namespace QK_BUILD
}  // namespace qk::detail
