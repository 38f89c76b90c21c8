// Walking a conversion whose constants vary along one axis, whichever axis that is.
//
// A long row of one channel is converted like a whole tensor. Otherwise each constant is spread
// into an array with a value for each element, and those arrays are kept while the channels repeat:
//
//   channels along the columns    0 1 2 0 1 2 0 1 2     spread once, for every row
//   channels along the rows       0 0 0 1 1 1 2 2 2     spread again for the next rows
#pragma once

#include "qk/core/quiet_floats.hpp"
#include "qk/elementwise/walk.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// Each task makes a Converter from `arguments`. It has:
//
//   capacity                             the length of its arrays of constants
//   long_row                             the fewest elements that are worth convert_channel
//   convert_channel(channel, x, y, count)
//   spread(channels, rows, columns)      fills the arrays
//   convert_spread(x, y, count)
template <class Converter, class... Arguments>
void convert_by_channel(const Strided& x, const Strided& y, size_t axis, Isa isa,
                        const Context& context, const Arguments&... arguments) {
  WalkOptions options;
  options.channel_axis = axis;
  options.most_channels = Converter::capacity;
  const Walk<2> walk({&y, &x}, isa, options);
  run_ranges(context, walk.chunks(), y.elements / 3, [&](Range range, size_t /*worker*/) {
    const QuietFloats quiet;
    Converter converter(arguments...);
    size_t held_first = 0;
    size_t held_rows = 0;
    walk.run(range, [&](const Chunk<2>& chunk) {
      ChunkChannels channels = chunk.channels;
      if (channels.column_step == 0 && channels.row_step == 0) {
        return for_each_array(chunk, [&](size_t row, size_t count) {
          converter.convert_channel(channels.first, chunk.row(1, row), chunk.row(0, row), count);
        });
      }
      if (channels.column_step == 0 && (chunk.columns >= Converter::long_row || !chunk.packed)) {
        for (size_t row = 0; row < chunk.rows; ++row)
          converter.convert_channel(channels.first + row, chunk.row(1, row), chunk.row(0, row),
                                    chunk.columns);
        return;
      }
      size_t together = chunk.packed ? Converter::capacity / chunk.columns : 1;
      const size_t whole = cache_line / common_divisor(chunk.columns, cache_line);
      if (together >= whole) together -= together % whole;
      for (size_t row = 0; row < chunk.rows; row += together) {
        const size_t rows = lesser(together, chunk.rows - row);
        channels.first = chunk.channels.first + row * channels.row_step;
        if (channels.first != held_first || rows > held_rows || channels.column_step == 0) {
          converter.spread(channels, rows, chunk.columns);
          held_first = channels.first;
          held_rows = rows;
        }
        converter.convert_spread(chunk.row(1, row), chunk.row(0, row), rows * chunk.columns);
      }
    });
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
