// The right operand of a product, in panels.
//
// A register of sums holds neighbouring columns of one row, and a multiply adds a few consecutive
// depths of each column into its lane. So a panel is sixteen columns, cut into steps of those few
// depths, in the order that the inner loop reads them. With four to a step:
//
//              column 0      column 1            column 15
//   step 0   | 0  1  2  3  | 0  1  2  3  | ... | 0  1  2  3  |     64 bytes
//   step 1   | 4  5  6  7  | 4  5  6  7  | ... | 4  5  6  7  |
//    ...
//
// Depths past the last and columns past the last are zero. Panels follow each other, and each group
// of columns starts a new one.
//
// A kernel that reads four panels at once may have them interleaved step by step, so that a strip
// is one stream of memory and not four short ones:
//
//   | step 0 of panels 0, 1, 2, 3 | step 1 of panels 0, 1, 2, 3 | ... | the next strip
#pragma once

#include <cstdint>
#include <cstring>

#include "qk/simd/common.hpp"

namespace qk::detail {
inline namespace QK_RELEASE {

// Products take up to this many panels, a strip, through the depth at once.
inline constexpr size_t strip_panels = 4;
inline constexpr size_t strip_width = strip_panels * panel_width;

// Groups are independent products. Each has its own part of the rows, and its own columns.
struct ProductShape {
  size_t depth;  // Of one group.
  size_t groups;
  size_t width;  // Columns in one group.
};

struct PanelFormat {
  size_t step;          // Consecutive depths of a column that lie together.
  size_t value_bytes;   // 1 for int8, or 2 for int16 less the zero point.
  size_t padded_depth;  // A multiple of `step`.
  bool interleaved = false;
};

// Arrays have a value for each channel, which is a column counted through all groups.
struct Panels {
  ProductShape shape;
  const Byte* data;                 // In the form that the way of multiplying asks for.
  const std::int32_t* sums;         // Of value - zero point, over the depth.
  const std::int32_t* zero_points;  // Null if they are 0, or already taken off the values.
  bool interleaved = false;
};

// int8 values, [channel][depth], as packing gets them.
struct PlainColumns {
  const std::int8_t* values;
  size_t stride;
  const std::int32_t* zero_points;

  [[nodiscard]] QK_INLINE const std::int8_t* of(size_t channel) const {
    return values + channel * stride;
  }
};

}  // namespace QK_RELEASE

inline namespace QK_BUILD {

QK_INLINE size_t panels_in_group(const ProductShape& shape) {
  return divide_up(shape.width, panel_width);
}

QK_INLINE size_t bytes_of_panel(const PanelFormat& format) {
  return format.padded_depth * format.value_bytes * panel_width;
}

QK_INLINE size_t bytes_of_panels(const ProductShape& shape, const PanelFormat& format) {
  return capped_product(shape.groups * panels_in_group(shape), bytes_of_panel(format));
}

// Where a panel begins, and how many take turns in its strip.
struct PanelPlace {
  size_t offset;
  size_t interleave;
};

QK_INLINE PanelPlace place_of_panel(const ProductShape& shape, const PanelFormat& format,
                                    size_t group, size_t column) {
  const size_t panel = column / panel_width;
  const size_t within = format.interleaved ? panel % strip_panels : 0;
  return {(group * panels_in_group(shape) + panel - within) * bytes_of_panel(format) +
              within * format.step * panel_width,
          format.interleaved ? lesser(strip_panels, panels_in_group(shape) - (panel - within)) : 1};
}

// The format of the 16-bit products, which store either words or bytes to widen.
QK_INLINE PanelFormat pair_format(size_t depth, size_t value_bytes) {
  return {2, value_bytes, round_up(depth, 2)};
}

// `spacing` is the columns between one step and the next.
template <size_t step>
inline void place_bytes(const std::int8_t* values, size_t depth, size_t spacing, Byte* column) {
  size_t i = 0;
  for (; i + step <= depth; i += step) std::memcpy(column + i * spacing, values + i, step);
  if (i != depth) std::memcpy(column + i * spacing, values + i, depth - i);
}

inline void place_words(const std::int8_t* values, size_t depth, std::int32_t zero_point,
                        std::int16_t* column) {
  for (size_t i = 0; i < depth; ++i)
    column[i / 2 * 2 * panel_width + i % 2] = static_cast<std::int16_t>(values[i] - zero_point);
}

inline void pack_panels(const ProductShape& shape, const PanelFormat& format,
                        const PlainColumns& columns, Byte* data) {
  const size_t step = format.step;
  const auto place = step == 2 ? place_bytes<2> : step == 4 ? place_bytes<4> : place_bytes<8>;
  for (size_t group = 0; group < shape.groups && shape.width != 0; ++group) {
    for (size_t column = 0; column < shape.width; ++column) {
      const PanelPlace at = place_of_panel(shape, format, group, column);
      const size_t spacing = at.interleave * panel_width;
      if (column % (format.interleaved ? strip_width : panel_width) == 0)
        std::memset(data + at.offset, 0, at.interleave * bytes_of_panel(format));
      const size_t channel = group * shape.width + column;
      Byte* first = data + at.offset + column % panel_width * step * format.value_bytes;
      if (format.value_bytes == 2) {
        place_words(columns.of(channel), shape.depth, columns.zero_points[channel],
                    reinterpret_cast<std::int16_t*>(first));
      } else {
        place(columns.of(channel), shape.depth, spacing, first);
      }
    }
  }
}

}  // namespace QK_BUILD
}  // namespace qk::detail
