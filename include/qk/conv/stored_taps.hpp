// The stored form of taps.hpp: that of "dots", and sums that are only ever added.
#pragma once

#include "qk/conv/taps.hpp"
#include "qk/layer/stored_products.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

inline void clear_tap_gaps(const PackedData& packed, Byte* copy) {
  const LayerRequest& request = packed.request;
  clear_between(copy,
                bytes_of_panels(packed.product(), dot_format_for(request.isa, request.shape.depth)),
                tap_sums_offset(request.shape, request.isa));
}

inline constexpr StoredForm taps_form{&taps_algorithm, is_always_safe, unpack_dots, clear_tap_gaps};

}  // namespace QK_BUILD
}  // namespace qk::detail
