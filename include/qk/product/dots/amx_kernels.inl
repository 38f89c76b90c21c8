// The product of dots.hpp on AMX. Sixteen groups of a panel are one tile of weights, and sixteen
// rows of its sums are one tile of sums. Tiles 0 to 3 hold sums, 4 and 5 inputs, and 6 and 7
// weights.

template <bool two_rows, bool two_panels>
QK_NOINLINE void multiply_in_tiles(const DotProduct& p, size_t panel) {
  const size_t stride = p.row_stride;
  const size_t panel_bytes = p.depth * panel_width;
  const Byte* weights = p.panels + panel * panel_bytes;
  _tile_zero(0);
  if (two_panels) _tile_zero(1);
  if (two_rows) _tile_zero(2);
  if (two_rows && two_panels) _tile_zero(3);
  for (const Byte *a = p.rows, *end = a + p.depth; a != end;
       a += tile_row_bytes, weights += tile_height * tile_row_bytes) {
    _tile_loadd(4, a, stride);
    _tile_loadd(6, weights, tile_row_bytes);
    _tile_dpbusd(0, 4, 6);
    if (two_panels) {
      _tile_loadd(7, weights + panel_bytes, tile_row_bytes);
      _tile_dpbusd(1, 4, 7);
    }
    if (two_rows) {
      _tile_loadd(5, a + tile_height * stride, stride);
      _tile_dpbusd(2, 5, 6);
      if (two_panels) _tile_dpbusd(3, 5, 7);
    }
  }
  std::int32_t* upper = p.sums + panel * p.sums_panel_step;
  std::int32_t* lower = upper + tile_height * panel_width;
  _tile_stored(0, upper, tile_row_bytes);
  if (two_panels) _tile_stored(1, upper + p.sums_panel_step, tile_row_bytes);
  if (two_rows) _tile_stored(2, lower, tile_row_bytes);
  if (two_rows && two_panels) _tile_stored(3, lower + p.sums_panel_step, tile_row_bytes);
}

inline void multiply_tiles(const DotProduct& p) {
  if (p.row_count < least_tile_rows) return avx512_vnni::multiply_dots(p);
  if (!*p.holds_tiles) configure_tiles();
  *p.holds_tiles = true;
  publish_memory(p.rows);
  for (size_t panel = 0; panel < p.panel_count; panel += 2) {
    const bool two_panels = panel + 1 < p.panel_count;
    if (p.row_count > tile_height) {
      (two_panels ? multiply_in_tiles<true, true> : multiply_in_tiles<true, false>)(p, panel);
    } else {
      (two_panels ? multiply_in_tiles<false, true> : multiply_in_tiles<false, false>)(p, panel);
    }
  }
}

inline size_t in_whole_tiles(size_t depth) {
  return depth <= deepest_without_tiles ? avx512_vnni::in_whole_steps(depth)
                                        : round_up(depth, tile_row_bytes);
}

inline constexpr DotKernels tile_kernels{{4, 1, 1, false, 8}, 2 * tile_height, true,         1,
                                         in_whole_tiles,      multiply_tiles,  release_tiles};
