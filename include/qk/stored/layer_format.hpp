// A stored 8-bit layer: its layout, and writing it.
//
//   header   | ... | shape | hints | the packed block's size and tag | ... |
//   body     | scales | zero points | weights | the packed block |
//            '--------- the plain part -------'
//
// Every release can pack the plain part anew. The packed block is that of layer/packed.hpp, and
// means something only to a reader that would have written the same tag.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/stored/envelope.hpp"
#include "qk/stored/forms.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Offsets in the header.
inline constexpr size_t layer_shape_at = description_at;
inline constexpr size_t layer_hint_at = 160;
inline constexpr size_t layer_compact_at = 176;
inline constexpr size_t packed_bytes_at = 184;
inline constexpr size_t packed_tag_at = 192;

inline constexpr size_t layer_shape_fields = 16;

// The format has these numbers.
static_assert(PadMode{1} == PadMode::same_upper && PadMode{2} == PadMode::same_lower);

// Names are padded with zeros.
struct PackedTag {
  std::uint32_t revision;
  std::uint32_t pointer_bytes;
  char isa[16];
  char algorithm[32];
};
static_assert(packed_tag_at + sizeof(PackedTag) == header_checksum_at);

// Offsets from the start of the header.
struct LayerParts {
  size_t scales;
  size_t zero_points;
  size_t weights;
  size_t packed;
  size_t end;
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

QK_INLINE LayerParts layer_parts(const LayerShape& shape, size_t packed_bytes) {
  LayerParts parts{};
  parts.scales = stored_header_bytes;
  parts.zero_points = parts.scales + sizeof(float) * shape.outputs;
  parts.weights = parts.zero_points + shape.outputs;
  parts.packed = round_up(parts.weights + shape.outputs * shape.depth, stored_alignment);
  parts.end = parts.packed + lesser(packed_bytes, too_large);
  return parts;
}

QK_INLINE size_t stored_layer_length(const PackedLayer& layer) {
  return stored_length(layer_parts(layer.shape, layer.bytes).end);
}

inline PackedTag packed_tag(Isa isa, const Algorithm& algorithm) {
  PackedTag tag{packed_revision, sizeof(size_t), {}, {}};
  std::memcpy(tag.isa, isa_name(isa), lesser(std::strlen(isa_name(isa)), sizeof tag.isa));
  std::memcpy(tag.algorithm, algorithm.name,
              lesser(std::strlen(algorithm.name), sizeof tag.algorithm));
  return tag;
}

inline void write_layer_shape(const LayerShape& shape, Byte* to) {
  const Window& window = shape.window;
  const std::uint64_t fields[layer_shape_fields] = {shape.outputs,
                                                    shape.inputs,
                                                    shape.groups,
                                                    window.kernel.height,
                                                    window.kernel.width,
                                                    window.stride.height,
                                                    window.stride.width,
                                                    window.dilation.height,
                                                    window.dilation.width,
                                                    window.padding.top,
                                                    window.padding.left,
                                                    window.padding.bottom,
                                                    window.padding.right,
                                                    static_cast<std::uint64_t>(window.pad_mode),
                                                    shape.output_padding.height,
                                                    shape.output_padding.width};
  std::memcpy(to, fields, sizeof fields);
}

// As stored bytes have it.
inline void copy_packed_layer(PackedLayer from, Byte* to) {
  from.is_stored = true;
  const LayerShape& shape = from.shape;
  const Window& window = shape.window;
  copy_without_padding(to, from, shape.op, shape.outputs, shape.inputs, shape.groups,
                       shape.group_outputs, shape.group_inputs, shape.depth, window.kernel,
                       window.stride, window.dilation, window.padding, window.pad_mode,
                       shape.output_padding, from.plan, from.isa, from.algorithm,
                       from.algorithm_row, from.bytes, from.fingerprint, from.facts.largest_sum,
                       from.facts.largest_magnitude, from.facts.has_zero_points, from.offsets,
                       from.hint, from.compact, from.is_stored);
}

inline void write_plain_part(const PackedLayer& layer, const StoredForm& form,
                             const PackedData& packed, const LayerParts& parts, Byte* to) {
  const LayerShape& shape = layer.shape;
  std::memcpy(to + parts.scales, layer.scales(), sizeof(float) * shape.outputs);
  for (size_t channel = 0; channel < shape.outputs; ++channel)
    to[parts.zero_points + channel] = static_cast<Byte>(packed.zero_points[channel]);
  if (shape.outputs * shape.depth == 0) return;
  if (shape.op != Operator::conv_transpose)
    return form.unpack(packed, {to + parts.weights, shape.depth});
  // The packed block's place is still free, and has at least a byte for each weight.
  form.unpack(packed, {to + parts.packed, shape.depth});
  order_taps_by_rows(shape, to + parts.packed, to + parts.weights);
}

inline Fault store_layer(const PackedLayer& layer, Memory memory) {
  const Operator op = layer.shape.op;
  const LayerParts parts = layer_parts(layer.shape, layer.bytes);
  const size_t length = stored_length(parts.end);
  QK_TRY(begin_storing(memory, length, &layer, layer.bytes));
  auto* const to = static_cast<Byte*>(memory.data);
  const StoredForm& form = *stored_form_of(algorithms_of(op).rows[layer.algorithm_row]);
  write_layer_shape(layer.shape, to + layer_shape_at);
  write_value<std::uint64_t>(to + layer_hint_at, layer.hint.height);
  write_value<std::uint64_t>(to + layer_hint_at + 8, layer.hint.width);
  write_value<std::uint64_t>(to + layer_compact_at, layer.compact ? 1 : 0);
  write_value<std::uint64_t>(to + packed_bytes_at, layer.bytes);
  write_value(to + packed_tag_at, packed_tag(layer.isa, *form.algorithm));

  LayerRequest request{};
  request.shape = layer.shape;
  request.isa = layer.isa;
  const PackedData packed{request, layer.at<std::int32_t>(layer.offsets.zero_points),
                          layer.at<Byte>(layer.offsets.data), layer.plan.data_bytes};
  write_plain_part(layer, form, packed, parts, to);
  std::memcpy(to + parts.packed, layer.at<Byte>(0), layer.bytes);
  copy_packed_layer(layer, to + parts.packed);
  form.clear_gaps(packed, to + parts.packed + layer.offsets.data);
  seal(to,
       op == Operator::dense  ? StoredKind::dense
       : op == Operator::conv ? StoredKind::conv
                              : StoredKind::conv_transpose,
       length);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk::detail
