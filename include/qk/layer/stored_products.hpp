// The stored forms of the algorithms in product_algorithms.hpp.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/layer/product_algorithms.hpp"
#include "qk/layer/stored_form.hpp"
#include "qk/product/chains/stored_chains.hpp"
#include "qk/product/few_rows/stored_pairs.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The reverse of pack_panels.
inline void unpack_panels(const PackedData& packed, const PanelFormat& format,
                          const UnpackedColumns& columns) {
  const ProductShape shape = packed.product();
  for (size_t channel = 0; channel < shape.groups * shape.width; ++channel) {
    const size_t column = channel % shape.width;
    const PanelPlace place = place_of_panel(shape, format, channel / shape.width, column);
    const size_t spacing = place.interleave * panel_width;
    const size_t first = place.offset + column % panel_width * format.step * format.value_bytes;
    const std::int32_t zero_point = packed.zero_points[channel];
    Byte* const to = columns.of(channel);
    for (size_t step = 0; step < shape.depth; step += format.step) {
      for (size_t i = 0; i < lesser(format.step, shape.depth - step); ++i) {
        const size_t at = step * spacing + i;
        to[step + i] = format.value_bytes == 1
                           ? packed.data[first + at]
                           : static_cast<Byte>(packed.at<std::int16_t>(first)[at] + zero_point);
      }
    }
  }
}

inline void unpack_dots(const PackedData& packed, const UnpackedColumns& columns) {
  const Isa isa = packed.request.isa;
  unpack_panels(packed, dot_format_for(isa, packed.request.shape.depth, reads_whole_strips(isa)),
                columns);
}

template <size_t value_bytes>
void unpack_pairs(const PackedData& packed, const UnpackedColumns& columns) {
  unpack_panels(packed, pair_format(packed.request.shape.depth, value_bytes), columns);
}

inline constexpr StoredForm dots_form{&dots_algorithm, is_always_safe, unpack_dots, has_no_gaps};
inline constexpr StoredForm words_form{&words_algorithm, is_always_safe, unpack_pairs<2>,
                                       has_no_gaps};
inline constexpr StoredForm widening_form{&widening_algorithm, is_always_safe, unpack_pairs<1>,
                                          has_no_gaps};

QK_INLINE size_t end_of_byte_pairs(const ProductShape& shape) {
  return bytes_of_panels(shape, pair_format(shape.depth, 1));
}

inline bool few_rows_are_safe(const PackedData& packed) {
  const size_t end = end_of_safe_pairs(packed.product(), packed.data, packed.bytes);
  return end != 0 && end == packed.bytes;
}

inline void clear_few_rows_gaps(const PackedData& packed, Byte* copy) {
  const ProductShape shape = packed.product();
  clear_between(copy, end_of_byte_pairs(shape), heavy_pair_layout(shape).starts);
  clear_between(copy, end_of_pair_starts(shape), heavy_pair_layout(shape).pairs);
}

inline constexpr StoredForm few_rows_form{&few_rows_algorithm, few_rows_are_safe, unpack_pairs<1>,
                                          clear_few_rows_gaps};

inline bool only_chains_are_safe(const PackedData& packed) {
  return chains_are_safe(packed.product(), packed.data, packed.bytes);
}

inline void unpack_only_chains(const PackedData& packed, const UnpackedColumns& columns) {
  unpack_chains(packed.product(), packed.data, columns.values, columns.stride);
}

inline void clear_chain_gaps(const PackedData& packed, Byte* copy) {
  const ChainLayout layout = chain_layout(packed.product());
  clear_between(copy, end_of_chain_starts(packed.product(), layout), layout.chains);
}

inline constexpr StoredForm chains_form{&chains_algorithm, only_chains_are_safe, unpack_only_chains,
                                        clear_chain_gaps};

// Where the first of both forms ends, from the start of the data. Its list may be unsafe, which
// gives 0.
inline size_t end_of_first_form(const PackedData& packed) {
  const BothForms& forms = *packed.at<BothForms>(0);
  if (forms.has_heavy_pairs == 0) return sizeof forms + end_of_byte_pairs(packed.product());
  if (!few_rows_pay(packed.request)) return 0;
  const size_t end =
      end_of_safe_pairs(packed.product(), packed.data + sizeof forms, packed.bytes - sizeof forms);
  return end == 0 ? 0 : sizeof forms + end;
}

inline bool both_forms_are_safe(const PackedData& packed) {
  if (packed.bytes < sizeof(BothForms)) return false;
  const size_t chains = packed.at<BothForms>(0)->chains;
  return chains != 0 && chains == round_up(end_of_first_form(packed), cache_line) &&
         chains <= packed.bytes && only_chains_are_safe(packed.part({chains, packed.bytes}));
}

inline void unpack_both_forms(const PackedData& packed, const UnpackedColumns& columns) {
  unpack_pairs<1>(packed.part({sizeof(BothForms), packed.bytes}), columns);
}

inline void clear_both_forms_gaps(const PackedData& packed, Byte* copy) {
  const BothForms& forms = *packed.at<BothForms>(0);
  copy_without_padding(copy, forms, forms.chains, forms.has_heavy_pairs);
  if (forms.has_heavy_pairs != 0) clear_few_rows_gaps(packed, copy + sizeof forms);
  clear_between(copy, end_of_first_form(packed), forms.chains);
  clear_chain_gaps(packed, copy + forms.chains);
}

inline constexpr StoredForm both_forms_form{&both_forms_algorithm, both_forms_are_safe,
                                            unpack_both_forms, clear_both_forms_gaps};

}  // namespace QK_BUILD
}  // namespace qk::detail
