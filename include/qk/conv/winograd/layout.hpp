// The transformed weights of winograd.hpp, as panels of words:
//
//   [strip of output channels][position][pair of input channels][panel of the strip]
#pragma once

#include <cstdint>

#include "qk/layer/algorithm.hpp"
#include "qk/product/dots/word_dot_kernels.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE constexpr size_t positions_of(size_t side) { return (side + 2) * (side + 2); }

// The output channels that one product takes through a position.
QK_INLINE size_t winograd_strip_width(const LayerShape& shape, Isa isa) {
  return shape.groups == 1 && word_dot_kernels_for(isa) != nullptr ? strip_width : panel_width;
}

// With groups, the outputs of a panel, or of each half for small groups, are a band. A band may
// span several groups, with zero weights for the inputs of other groups.
struct Bands {
  size_t width;
  size_t inputs;  // That each reads.
};

inline Bands bands_of(const LayerShape& shape) {
  const size_t outputs = shape.group_outputs;
  const size_t width =
      shape.groups > 1 && outputs % panel_width != 0 ? panel_width / 2 : panel_width;
  const size_t latest_start = outputs - common_divisor(outputs, width);
  return {width,
          lesser(shape.groups, (latest_start + width - 1) / outputs + 1) * shape.group_inputs};
}

// Of the band that `output` is in.
QK_INLINE size_t first_input(const LayerShape& shape, const Bands& bands, size_t output) {
  if (shape.groups == 1) return 0;
  return lesser((output - output % bands.width) / shape.group_outputs * shape.group_inputs,
                shape.inputs - bands.inputs);
}

// Two input channels of a panel's weights at one tap or position.
struct WeightPairs {
  std::int16_t values[2 * panel_width];
};

template <size_t side>
QK_INLINE void transform_weights(const WeightPairs& a, const WeightPairs& b, const WeightPairs& c,
                                 WeightPairs (&out)[side + 2]) {
  constexpr int factors2[][3] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
  constexpr int factors4[][3] = {{6, 0, 0}, {-2, -2, -2}, {-2, 2, -2},
                                 {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
  QK_UNROLL
  for (size_t line = 0; line < side + 2; ++line) {
    const int* f = side == 2 ? factors2[line] : factors4[line];
    for (size_t i = 0; i < 2 * panel_width; ++i) {
      out[line].values[i] =
          static_cast<std::int16_t>(f[0] * a.values[i] + f[1] * b.values[i] + f[2] * c.values[i]);
    }
  }
}

template <size_t side>
void pack_transformed_weights(const PackJob& job) {
  constexpr size_t span = side + 2;
  const LayerShape& shape = job.request.shape;
  const size_t strip = winograd_strip_width(shape, job.request.isa);
  const Bands bands = bands_of(shape);
  const size_t pairs = divide_up(bands.inputs, 2);
  for (size_t first = 0; first < shape.outputs; first += panel_width) {
    const size_t width = lesser(panel_width, shape.outputs - first);
    const size_t strip_first = first / strip * strip;
    const size_t interleave = divide_up(lesser(strip, shape.outputs - strip_first), panel_width);
    WeightPairs* packed = reinterpret_cast<WeightPairs*>(job.data) +
                          (strip_first * span * span * pairs + first - strip_first) / panel_width;
    size_t own_first[panel_width];  // Where each channel's group begins among its band's inputs.
    for (size_t i = 0; i < width; ++i)
      own_first[i] = (first + i) / shape.group_outputs * shape.group_inputs -
                     first_input(shape, bands, first + i);
    for (size_t pair = 0; pair < pairs; ++pair) {
      WeightPairs taps[9] = {};
      for (size_t i = 0; i < 2 * width; ++i) {
        const size_t input = 2 * pair + i % 2 - own_first[i / 2];
        if (input >= shape.group_inputs) continue;
        const std::int8_t* from = job.weights.of(first + i / 2) + input;
        const std::int32_t zero_point = job.weights.zero_points[first + i / 2];
        QK_UNROLL
        for (size_t tap = 0; tap < 9; ++tap) {
          taps[tap].values[i] =
              static_cast<std::int16_t>(from[tap * shape.group_inputs] - zero_point);
        }
      }
      WeightPairs rows[3][span];
      for (size_t row = 0; row < 3; ++row) {
        transform_weights<side>(taps[3 * row], taps[3 * row + 1], taps[3 * row + 2], rows[row]);
      }
      for (size_t column = 0; column < span; ++column) {
        WeightPairs line[span];
        transform_weights<side>(rows[0][column], rows[1][column], rows[2][column], line);
        for (size_t row = 0; row < span; ++row)
          packed[((row * span + column) * pairs + pair) * interleave] = line[row];
      }
    }
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
