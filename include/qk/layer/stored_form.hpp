// What storing and opening must know of an algorithm's data. It is apart from Algorithm, so that a
// file that only packs and runs does not compile it. stored/forms.hpp has the table.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qk/layer/algorithm.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// What an algorithm's `pack` wrote, or bytes that claim to be that. They start on a cache line.
struct PackedData {
  const LayerRequest& request;  // The algorithm applies to it. Only its shape and set matter.
  const std::int32_t* zero_points;
  const Byte* data;
  size_t bytes;

  template <class T>
  [[nodiscard]] QK_INLINE const T* at(size_t offset) const {
    return reinterpret_cast<const T*>(data + offset);
  }
  [[nodiscard]] QK_INLINE PackedData part(Range range) const {
    return {request, zero_points, data + range.begin, range.size()};
  }
  [[nodiscard]] QK_INLINE ProductShape product() const { return product_shape(request.shape); }
};

// Room for the weights that `pack` was given. It starts as zeros.
struct UnpackedColumns {
  Byte* values;
  size_t stride;

  [[nodiscard]] QK_INLINE Byte* of(size_t channel) const { return values + channel * stride; }
};

struct StoredForm {
  const Algorithm* algorithm;
  // Whether every offset, count and index in the data keeps `run` and `unpack` inside the data and
  // the scratch. The weights' values may be anything. If the plan has no sure_data_bytes, the data
  // is known to have the plan's size.
  bool (*is_safe)(const PackedData&);
  // The reverse of `pack`, for a layer that has weights.
  void (*unpack)(const PackedData&, const UnpackedColumns&);
  // In a copy of the data at any address, zeros what `pack` left undefined.
  void (*clear_gaps)(const PackedData&, Byte* copy);
};

// For data that is only weights.
inline bool is_always_safe(const PackedData& /*packed*/) { return true; }
inline void has_no_gaps(const PackedData& /*packed*/, Byte* /*copy*/) {}

QK_INLINE void clear_between(Byte* bytes, size_t begin, size_t end) {
  if (begin < end) std::memset(bytes + begin, 0, end - begin);
}

// Copies a struct, given all its members, with zeros for its padding.
template <class Whole, class... Members>
void copy_without_padding(Byte* to, const Whole& whole, const Members&... members) {
  static_assert((std::has_unique_object_representations_v<Members> && ...));
  std::memset(to, 0, sizeof whole);
  (std::memcpy(to + (address_of(&members) - address_of(&whole)), &members, sizeof members), ...);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
