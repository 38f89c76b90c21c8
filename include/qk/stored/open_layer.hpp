// Opening a stored 8-bit layer. The header goes through the checks of packing. The packed block is
// used only if it is what this release would make of that header on this CPU, in all but the values
// of the weights. Any other block is no error: the plain part is then packed anew.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/stored/layer_format.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct StoredLayer {
  Envelope envelope;
  LayerRequest request;
  LayerParts parts;

  [[nodiscard]] QK_INLINE const Byte* packed() const { return envelope.data + parts.packed; }
  [[nodiscard]] QK_INLINE size_t packed_bytes() const { return parts.end - parts.packed; }
};

// As packing would, for the active instruction set.
inline Fault read_layer_request(const Envelope& envelope, LayerRequest& request) {
  size_t fields[layer_shape_fields];
  for (size_t i = 0; i < layer_shape_fields; ++i)
    fields[i] = read_size(envelope.data + layer_shape_at + 8 * i);
  const Window window{{fields[3], fields[4]},
                      {fields[5], fields[6]},
                      {fields[7], fields[8]},
                      {fields[9], fields[10], fields[11], fields[12]},
                      static_cast<PadMode>(lesser<size_t>(fields[13], INT32_MAX))};
  const ConvDesc desc{fields[0], fields[1], window, {}, fields[2]};
  const Size2 hint{read_size(envelope.data + layer_hint_at),
                   read_size(envelope.data + layer_hint_at + 8)};
  const PackOptions options{
      {}, read_size(envelope.data + layer_compact_at) != 0, hint, hint.height};
  if (envelope.info.kind == StoredKind::dense)
    return dense_request({desc.output_channels, desc.input_channels}, options, request);
  if (envelope.info.kind == StoredKind::conv)
    return conv_request(Operator::conv, desc, options, request);
  return transposed_request({desc, {fields[14], fields[15]}}, options, request);
}

inline Fault read_stored_layer(const Envelope& envelope, StoredLayer& stored) {
  if (envelope.info.kind == StoredKind::blocks)
    return invalid("data", "holds block-scaled weights, which are for open_block_weights");
  stored.envelope = envelope;
  QK_TRY(read_layer_request(envelope, stored.request));
  Byte shape[8 * layer_shape_fields];
  write_layer_shape(stored.request.shape, shape);
  if (std::memcmp(shape, envelope.data + layer_shape_at, sizeof shape) != 0)
    return invalid("data", "is damaged: its shape is not that of a layer of kind %",
                   envelope.info.kind);
  stored.parts = layer_parts(stored.request.shape, read_size(envelope.data + packed_bytes_at));
  return check_length(envelope, stored.parts.end);
}

// An output stage is made from these, and relies on what packing checks of them. Fills in the
// facts.
inline bool channels_are_safe(const PackedLayer& given, PackedLayer& expected) {
  WeightFacts& facts = expected.facts;
  const auto* scales = given.at<float>(expected.offsets.scales);
  const auto* zero_points = given.at<std::int32_t>(expected.offsets.zero_points);
  for (size_t channel = 0; channel < expected.shape.outputs; ++channel) {
    const float scale = scales[channel];
    if (!is_finite(scale) || bits_of(scale) != bits_of(weight_scale(scale))) return false;
    if (zero_points[channel] < -128 || zero_points[channel] > 127) return false;
    facts.has_zero_points = facts.has_zero_points || zero_points[channel] != 0;
  }
  // Only the weights could confirm these two. Wrong ones give wrong results, and nothing worse.
  facts.largest_sum = clamped<std::int64_t>(given.facts.largest_sum, 0, INT32_MAX);
  facts.largest_magnitude = clamped<std::int64_t>(given.facts.largest_magnitude, 0, INT32_MAX);
  return true;
}

inline bool suits_algorithm(const StoredLayer& stored, size_t row, const Algorithm& algorithm) {
  const LayerRequest& request = stored.request;
  const LayerOffsets offsets = layer_offsets(request.shape);
  if (!algorithm.applies(request) || stored.packed_bytes() < offsets.data) return false;
  const size_t data_bytes = stored.packed_bytes() - offsets.data;
  LayerPlan plan = algorithm.plan(request);
  if (plan.sure_data_bytes == 0 ? data_bytes != plan.data_bytes : data_bytes > plan.data_bytes)
    return false;
  plan.data_bytes = data_bytes;

  const auto& given = *reinterpret_cast<const PackedLayer*>(stored.packed());
  PackedLayer expected{request.shape,
                       plan,
                       request.isa,
                       {},
                       row,
                       stored.packed_bytes(),
                       given.fingerprint,
                       {},
                       offsets,
                       request.hint,
                       request.compact,
                       /*is_stored=*/true};
  std::memcpy(expected.algorithm, algorithm.name,
              lesser(std::strlen(algorithm.name), sizeof expected.algorithm - 1));
  if (!channels_are_safe(given, expected)) return false;
  Byte bytes[sizeof expected];
  copy_packed_layer(expected, bytes);
  return std::memcmp(bytes, stored.packed(), sizeof bytes) == 0 &&
         stored_form_of(&algorithm)
             ->is_safe({request, given.at<std::int32_t>(offsets.zero_points),
                        given.at<Byte>(offsets.data), data_bytes});
}

// Whether the packed block can run as it is.
inline bool suits_this_cpu(const StoredLayer& stored) {
  if (!stored.envelope.is_aligned()) return false;
  const AlgorithmTable table = algorithms_of(stored.request.shape.op);
  for (size_t row = 0; row < table.count; ++row) {
    const PackedTag tag = packed_tag(stored.request.isa, *table.rows[row]);
    if (std::memcmp(&tag, stored.envelope.data + packed_tag_at, sizeof tag) == 0)
      return suits_algorithm(stored, row, *table.rows[row]);
  }
  return false;
}

inline Fault pack_plain_part(const StoredLayer& stored, Memory memory, Block& block) {
  const LayerShape& shape = stored.request.shape;
  const Byte* const data = stored.envelope.data;
  // Packing takes aligned arrays, and zero points of 32 bits.
  Carver carver{};
  const size_t scales = carver.take<float>(shape.outputs);
  const size_t zero_points = carver.take<std::int32_t>(shape.outputs);
  Block arrays;
  QK_TRY(arrays.acquire("data", carver.size));
  std::memcpy(arrays.at(scales), data + stored.parts.scales, sizeof(float) * shape.outputs);
  for (size_t channel = 0; channel < shape.outputs; ++channel) {
    arrays.at<std::int32_t>(zero_points)[channel] =
        (data[stored.parts.zero_points + channel] ^ 0x80) - 0x80;
  }
  WeightSource source =
      conv_source({data + stored.parts.weights, Type::int8}, shape, ConvLayout::ohwi);
  if (shape.op == Operator::conv_transpose) source.place_of_tap = place_among_phases;
  return pack_layer(algorithms_of(shape.op), stored.request, source,
                    {{arrays.at<float>(scales), shape.outputs},
                     {arrays.at<std::int32_t>(zero_points), shape.outputs}},
                    memory, block);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
