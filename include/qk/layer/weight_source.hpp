// Bringing the caller's weights into one order, and finding what their values allow.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/core/checks.hpp"
#include "qk/layer/packed.hpp"
#include "qk/output/prepare.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The caller's weights. Strides count elements.
struct WeightSource {
  ConstPointer data;
  size_t group_stride;
  size_t output_stride;  // Within a group.
  size_t tap_stride;     // Taps count row by row.
  size_t input_stride;
  // Where a tap goes among the ordered ones. Null if they keep their order.
  size_t (*place_of_tap)(const Window&, size_t tap) = nullptr;
};

// To int8, [output][tap][input].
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
        const size_t place =
            source.place_of_tap != nullptr ? source.place_of_tap(shape.window, tap) : tap;
        Byte* to = ordered + output * shape.depth + place * shape.group_inputs + first;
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
  return source.data.type == Type::int8 && source.place_of_tap == nullptr &&
         source.output_stride == shape.depth &&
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

// Fills in the arrays by channel that follow `layer`, and what is known from them.
inline Fault measure_weights(const std::int8_t* weights, Type type,
                             const ChannelQuantization& quantization, const Block& block,
                             PackedLayer& layer) {
  const LayerShape& shape = layer.shape;
  WeightFacts& facts = layer.facts;
  layer.fingerprint = mix(mix(mix(1, shape.outputs), shape.inputs), shape.groups);
  for (size_t channel = 0; channel < shape.outputs; ++channel) {
    const std::int32_t zero = quantization.zero_point[channel] - (type == Type::uint8 ? 128 : 0);
    const ChannelSums sums = sum_channel(weights + channel * shape.depth, shape.depth, zero);
    // Inputs less their zero point z lie in [-z, 255 - z], and the worst z is 0 or 255.
    facts.largest_sum = greater(facts.largest_sum, 255 * greater(sums.positive, sums.negative));
    if (facts.largest_sum > INT32_MAX) {
      return unsupported("weights",
                         "at a depth of %, a sum of output channel % could overflow int32",
                         shape.depth, channel);
    }
    facts.largest_magnitude = greater(facts.largest_magnitude, sums.positive + sums.negative);
    facts.has_zero_points = facts.has_zero_points || zero != 0;
    const float scale = weight_scale(quantization.scale[channel]);
    block.at<float>(layer.offsets.scales)[channel] = scale;
    block.at<std::int32_t>(layer.offsets.zero_points)[channel] = zero;
    block.at<std::int32_t>(layer.offsets.weight_sums)[channel] =
        static_cast<std::int32_t>(sums.positive - sums.negative);
    layer.fingerprint = mix(mix(layer.fingerprint, bits_of(scale)),
                            static_cast<std::uint64_t>(sums.positive << 32U | sums.negative));
  }
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
