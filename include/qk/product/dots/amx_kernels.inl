// The product of dot_kernels.hpp on AMX. Sixteen steps of a panel are one of its tile registers:
//
//                  [ 6 ][ 7 ]    weights of two panels
//   16 rows [ 4 ]  [ 0 ][ 1 ]
//   16 rows [ 5 ]  [ 2 ][ 3 ]    sums

template <bool two_rows, bool two_panels>
QK_NOINLINE void multiply_in_tiles(const StripProduct& p, size_t row, size_t column) {
  const size_t stride = p.row_stride;
  const size_t weight_stride = tile_row_bytes * p.interleave;
  const Byte* weights = p.panels + column / panel_width * p.panel_bytes;
  const std::int32_t* upper_starts = p.starts + row * p.starts_stride + column;
  const std::int32_t* lower_starts = upper_starts + tile_height * p.starts_stride;
  _tile_loadd(0, upper_starts, 4 * p.starts_stride);
  if (two_panels) _tile_loadd(1, upper_starts + panel_width, 4 * p.starts_stride);
  if (two_rows) _tile_loadd(2, lower_starts, 4 * p.starts_stride);
  if (two_rows && two_panels) _tile_loadd(3, lower_starts + panel_width, 4 * p.starts_stride);
  for (const Byte *a = p.rows + row * stride, *end = a + p.row_bytes; a != end;
       a += tile_row_bytes, weights += tile_height * weight_stride) {
    _tile_loadd(4, a, stride);
    _tile_loadd(6, weights, weight_stride);
    _tile_dpbusd(0, 4, 6);
    if (two_panels) {
      _tile_loadd(7, weights + p.panel_bytes, weight_stride);
      _tile_dpbusd(1, 4, 7);
    }
    if (two_rows) {
      _tile_loadd(5, a + tile_height * stride, stride);
      _tile_dpbusd(2, 5, 6);
      if (two_panels) _tile_dpbusd(3, 5, 7);
    }
  }
  std::int32_t* upper = p.sums + row * p.sums_stride + column;
  std::int32_t* lower = upper + tile_height * p.sums_stride;
  _tile_stored(0, upper, 4 * p.sums_stride);
  if (two_panels) _tile_stored(1, upper + panel_width, 4 * p.sums_stride);
  if (two_rows) _tile_stored(2, lower, 4 * p.sums_stride);
  if (two_rows && two_panels) _tile_stored(3, lower + panel_width, 4 * p.sums_stride);
}

inline void multiply_on_amx(const StripProduct& p) {
  publish_memory(p.rows);
  for (size_t row = 0; row < p.row_count; row += 2 * tile_height) {
    for (size_t column = 0; column < p.width; column += 2 * panel_width) {
      const bool two_panels = p.width - column > panel_width;
      if (p.row_count - row > tile_height) {
        (two_panels ? multiply_in_tiles<true, true> : multiply_in_tiles<true, false>)(p, row,
                                                                                      column);
      } else {
        (two_panels ? multiply_in_tiles<false, true> : multiply_in_tiles<false, false>)(p, row,
                                                                                        column);
      }
    }
  }
}

inline size_t in_whole_tiles(size_t depth) {
  return depth <= deepest_without_amx ? avx512_vnni::bytes::in_whole_steps(depth)
                                      : round_up(depth, tile_row_bytes);
}

inline constexpr DotKernels amx_kernels{DotFormat{4, 1, 1, false, 8},
                                        TileShape{2 * tile_height, 2},
                                        /*output_unit=*/1,
                                        in_whole_tiles,
                                        /*tiles=*/nullptr,
                                        /*code_tiles=*/nullptr,
                                        multiply_on_amx,
                                        configure_tiles,
                                        release_tiles};
