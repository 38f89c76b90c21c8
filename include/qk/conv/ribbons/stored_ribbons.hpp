// The stored forms of ribbons.hpp. The RibbonLayout must be the one that the shape gives, but for
// its span of digits. The shuffles read from scratch, so their places are checked too.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/ribbons/ribbons.hpp"
#include "qk/layer/stored_form.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline void copy_ribbon_layout(const RibbonLayout& from, Byte* to) {
  copy_without_padding(to, from, from.method.grouped, from.method.in_threes, from.method.slots,
                       from.down, from.across, from.runs, from.halo, from.sliding_side,
                       from.has_digits, from.flat, from.ribbon_bytes, from.block_width,
                       from.pixel_bytes, from.period_pixels, from.ribbons, from.cells,
                       from.tap_cells, from.digit_span, from.planes, from.sources, from.input_bytes,
                       from.most_pixels, from.shuffles, from.data_bytes, from.scratch);
}

inline bool shuffles_are_safe(const PackedData& packed, const RibbonLayout& layout) {
  // A load from here ends within the staged pixels, or in the planes that follow them.
  const size_t last_place = layout.input_bytes + layout.planes * layout.method.slots;
  for (size_t at = layout.shuffles; at < layout.data_bytes; at += sizeof(Shuffle)) {
    const Shuffle& shuffle = *packed.at<Shuffle>(at);
    for (const std::uint32_t place : shuffle.places) {
      if (place > last_place) return false;
    }
    for (const Byte index : shuffle.order) {
      if (index >= 16 && index != Shuffle::no_byte) return false;
    }
  }
  return true;
}

template <class Kind>
bool ribbons_are_safe(const PackedData& packed) {
  RibbonLayout layout = ribbon_layout(Kind::method, packed.request);
  if (layout.has_digits) {
    layout.digit_span = packed.at<RibbonLayout>(0)->digit_span;
    if (layout.digit_span == 0 || layout.digit_span > layout.cells) return false;
  }
  Byte expected[sizeof layout];
  copy_ribbon_layout(layout, expected);
  return std::memcmp(expected, packed.data, sizeof expected) == 0 &&
         shuffles_are_safe(packed, layout);
}

// The reverse of pack_digits.
inline void unpack_digits(const PackedData& packed, size_t channel, size_t place, size_t block,
                          Byte* to) {
  const RibbonLayout& layout = *packed.at<RibbonLayout>(0);
  const size_t ribbon = layout.ribbon_bytes;
  const size_t own = place % ribbon;
  const size_t first = block + (place / ribbon * layout.cells * 4 + own % 16 / 8 * 2) * ribbon +
                       own / 16 * 16 + own % 8 * 2;
  for (size_t tap = 0; tap < packed.request.shape.depth; ++tap) {
    const Byte* digits = packed.data + first + tap / 2 * 4 * ribbon + tap % 2;
    to[tap] =
        static_cast<Byte>(digit_base * digits[0] + digits[ribbon] + packed.zero_points[channel]);
  }
}

// The reverse of pack_output. The low byte of a word is enough, since the weight fits a byte.
inline void unpack_output(const PackedData& packed, size_t channel, size_t place, size_t block,
                          Byte* to) {
  const LayerShape& shape = packed.request.shape;
  const RibbonLayout& layout = *packed.at<RibbonLayout>(0);
  const bool grouped = layout.method.grouped;
  const size_t slots = layout.method.slots;
  const size_t ribbon = layout.ribbon_bytes;
  const Byte* first = packed.data + block + first_cell_of(layout, place);
  const size_t skipped = skipped_inputs(shape, layout.method, channel);
  const size_t tap_slots = layout.tap_cells * slots;
  for (size_t tap = 0, taps = shape.depth / shape.group_inputs; tap < taps; ++tap) {
    size_t slot = grouped                    ? tap * tap_slots + skipped
                  : layout.sliding_side != 0 ? sliding_place(slots, layout.sliding_side, tap)
                                             : tap;
    for (size_t input = 0; input < shape.group_inputs; ++input, ++slot) {
      *to++ = static_cast<Byte>(first[slot / slots * 4 * ribbon + slot % slots * (4 / slots)] +
                                packed.zero_points[channel]);
    }
  }
}

inline void unpack_ribbons(const PackedData& packed, const UnpackedColumns& columns) {
  const RibbonLayout& layout = *packed.at<RibbonLayout>(0);
  for (size_t channel = 0; channel < packed.request.shape.outputs; ++channel) {
    (layout.has_digits ? unpack_digits : unpack_output)(
        packed, channel, channel % layout.block_width,
        sizeof layout + channel / layout.block_width * layout.block_weight_bytes(),
        columns.of(channel));
  }
}

inline void clear_ribbon_gaps(const PackedData& packed, Byte* copy) {
  copy_ribbon_layout(*packed.at<RibbonLayout>(0), copy);
}

template <class Kind>
constexpr StoredForm ribbon_form(const Algorithm& algorithm) {
  return {&algorithm, ribbons_are_safe<Kind>, unpack_ribbons, clear_ribbon_gaps};
}

inline constexpr StoredForm depthwise_quads_form =
    ribbon_form<Ribbons<false, 4>>(depthwise_quads_algorithm);
inline constexpr StoredForm depthwise_pairs_form =
    ribbon_form<Ribbons<false, 2>>(depthwise_pairs_algorithm);
inline constexpr StoredForm grouped_quads_form =
    ribbon_form<Ribbons<true, 4>>(grouped_quads_algorithm);
inline constexpr StoredForm grouped_pairs_form =
    ribbon_form<Ribbons<true, 2>>(grouped_pairs_algorithm);
inline constexpr StoredForm quads_in_threes_form =
    ribbon_form<Ribbons<true, 4, true>>(quads_in_threes_algorithm);
inline constexpr StoredForm pairs_in_threes_form =
    ribbon_form<Ribbons<true, 2, true>>(pairs_in_threes_algorithm);

}  // namespace QK_BUILD
}  // namespace qk::detail
