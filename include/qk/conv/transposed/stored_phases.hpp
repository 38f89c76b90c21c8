// The stored forms of transposed.hpp. Each phase must lie where its plan puts it, and then the
// inner algorithm's form takes over.
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/conv/transposed/transposed.hpp"
#include "qk/layer/stored_form.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// A phase, and where its data lies in that of the whole layer.
struct StoredPhase {
  size_t index;
  Phase phase;
  size_t sums;
  Range place;
  PackedData packed;
};

template <class Visit>
void for_each_stored_phase(const StoredForm& inner, const PackedData& whole, const Visit& visit) {
  const LayerShape& shape = whole.request.shape;
  size_t sums = phase_table_bytes(shape.window);
  for (size_t index = 0; index < phase_count(shape.window); ++index) {
    const Phase phase = phase_of(shape, index);
    const LayerRequest request = request_for(phase, whole.request);
    const size_t begin = sums + phase_sums_bytes(shape);
    const Range place{begin, begin + inner.algorithm->plan(request).data_bytes};
    visit(StoredPhase{
        index, phase, sums, place, {request, whole.zero_points, whole.data + begin, place.size()}});
    sums = round_up(place.end, cache_line);
  }
}

inline bool phases_are_safe(const StoredForm& inner, const PackedData& whole) {
  bool safe = true;
  for_each_stored_phase(inner, whole, [&](const StoredPhase& own) {
    safe = safe && whole.at<std::uint64_t>(0)[own.index] == own.sums && inner.is_safe(own.packed);
  });
  return safe;
}

// The taps come out in the order of place_among_phases.
inline void unpack_phases(const StoredForm& inner, const PackedData& whole,
                          const UnpackedColumns& columns) {
  const LayerShape& shape = whole.request.shape;
  for_each_stored_phase(inner, whole, [&](const StoredPhase& own) {
    if (own.phase.shape.depth == 0) return;
    const size_t first = own.phase.first_place(shape.window.kernel.width) * shape.group_inputs;
    inner.unpack(own.packed, {columns.values + first, columns.stride});
  });
}

inline void clear_phase_gaps(const StoredForm& inner, const PackedData& whole, Byte* copy) {
  const Window& window = whole.request.shape.window;
  clear_between(copy, phase_count(window) * sizeof(std::uint64_t), phase_table_bytes(window));
  for_each_stored_phase(inner, whole, [&](const StoredPhase& own) {
    inner.clear_gaps(own.packed, copy + own.place.begin);
    clear_between(copy, own.place.end, round_up(own.place.end, cache_line));
  });
}

// Puts the taps that unpack_phases gave back in rows.
inline void order_taps_by_rows(const LayerShape& shape, const Byte* by_phase, Byte* by_rows) {
  for (size_t tap = 0; tap < shape.window.kernel.height * shape.window.kernel.width; ++tap) {
    const size_t place = place_among_phases(shape.window, tap);
    for (size_t channel = 0; channel < shape.outputs; ++channel) {
      std::memcpy(by_rows + channel * shape.depth + tap * shape.group_inputs,
                  by_phase + channel * shape.depth + place * shape.group_inputs,
                  shape.group_inputs);
    }
  }
}

template <const StoredForm& inner>
struct StoredPhasesOf {
  static bool is_safe(const PackedData& packed) { return phases_are_safe(inner, packed); }
  static void unpack(const PackedData& packed, const UnpackedColumns& columns) {
    unpack_phases(inner, packed, columns);
  }
  static void clear_gaps(const PackedData& packed, Byte* copy) {
    clear_phase_gaps(inner, packed, copy);
  }
};

template <const Algorithm& algorithm, const StoredForm& inner>
inline constexpr StoredForm phases_form{&by_phases<algorithm>, StoredPhasesOf<inner>::is_safe,
                                        StoredPhasesOf<inner>::unpack,
                                        StoredPhasesOf<inner>::clear_gaps};

}  // namespace QK_BUILD
}  // namespace qk::detail
