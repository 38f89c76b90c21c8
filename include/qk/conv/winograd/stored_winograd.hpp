// The stored form of winograd.hpp. Its weights were scaled to whole numbers and fit int16, so four
// of a line's transformed values give back its three weights exactly:
//
//   F(2,3)   2a    a + b + c       a - b + c              2c
//   F(4,3)   6a   -2(a + b + c)   -2(a - b + c)   .   .   6c
#pragma once

#include <cstdint>

#include "qk/conv/winograd/winograd.hpp"
#include "qk/layer/stored_form.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

template <size_t side>
QK_INLINE void restore_line(int first, int sum, int difference, int last, int (&weights)[3]) {
  weights[0] = first / (side == 2 ? 2 : 6);
  weights[1] = (sum - difference) / (side == 2 ? 2 : -4);
  weights[2] = last / (side == 2 ? 2 : 6);
}

// Writes one kernel's nine taps. Its positions lie `step` apart.
template <size_t side>
void restore_kernel(const std::int16_t* positions, size_t step, std::int32_t zero_point, Byte* to,
                    size_t tap_step) {
  constexpr size_t span = side + 2;
  constexpr size_t needed[] = {0, 1, 2, span - 1};
  int rows[4][3];
  for (size_t i = 0; i < 4; ++i) {
    const std::int16_t* row = positions + needed[i] * span * step;
    restore_line<side>(row[0], row[step], row[2 * step], row[(span - 1) * step], rows[i]);
  }
  for (size_t column = 0; column < 3; ++column) {
    int taps[3];
    restore_line<side>(rows[0][column], rows[1][column], rows[2][column], rows[3][column], taps);
    for (size_t row = 0; row < 3; ++row)
      to[(3 * row + column) * tap_step] = static_cast<Byte>(taps[row] + zero_point);
  }
}

template <size_t side>
void unpack_transformed_weights(const PackedData& packed, const UnpackedColumns& columns) {
  constexpr size_t pair_values = 2 * panel_width;
  const LayerShape& shape = packed.request.shape;
  const size_t strip = winograd_strip_width(shape, packed.request.isa);
  const Bands bands = bands_of(shape);
  const size_t pairs = divide_up(bands.inputs, 2);
  for (size_t channel = 0; channel < shape.outputs; ++channel) {
    const size_t strip_first = channel / strip * strip;
    const size_t pair_step =
        divide_up(lesser(strip, shape.outputs - strip_first), panel_width) * pair_values;
    const std::int16_t* lane =
        packed.at<std::int16_t>(0) +
        2 * (strip_first * positions_of(side) * pairs + channel - strip_first);
    const size_t own_first =
        channel / shape.group_outputs * shape.group_inputs - first_input(shape, bands, channel);
    for (size_t input = 0; input < shape.group_inputs; ++input) {
      const size_t place = own_first + input;
      restore_kernel<side>(lane + place / 2 * pair_step + place % 2, pairs * pair_step,
                           packed.zero_points[channel], columns.of(channel) + input,
                           shape.group_inputs);
    }
  }
}

inline constexpr StoredForm winograd2_form{&winograd2_algorithm, is_always_safe,
                                           unpack_transformed_weights<2>, has_no_gaps};
inline constexpr StoredForm winograd4_form{&winograd4_algorithm, is_always_safe,
                                           unpack_transformed_weights<4>, has_no_gaps};

}  // namespace QK_BUILD
}  // namespace qk::detail
