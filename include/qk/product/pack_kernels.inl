// The file that includes this one defines `step`, as in PanelFormat.

// Each round zips register i with register i + count / 2, in units of `unit` bytes. That moves the
// top bit of a unit's register number to the bottom of its place. By halves.
template <size_t unit, class Vector, size_t count>
QK_INLINE void interleave(Vector (&v)[count]) {
  QK_UNROLL
  for (size_t round = 1; round < count; round *= 2) {
    Vector zipped[count];
    QK_UNROLL
    for (size_t i = 0; i < count / 2; ++i) {
      Vector low = v[i];
      Vector high = v[i + count / 2];
      if constexpr (unit == 8) swap_halves(low, high);
      zipped[2 * i] = low;
      zipped[2 * i + 1] = high;
      if constexpr (unit == 1)
        zipped[2 * i] = zip_low8(low, high), zipped[2 * i + 1] = zip_high8(low, high);
      if constexpr (unit == 2)
        zipped[2 * i] = zip_low16(low, high), zipped[2 * i + 1] = zip_high16(low, high);
      if constexpr (unit == 4)
        zipped[2 * i] = zip_low32(low, high), zipped[2 * i + 1] = zip_high32(low, high);
    }
    QK_UNROLL
    for (size_t i = 0; i < count; ++i) v[i] = zipped[i];
  }
}

// Each 16 bytes of a register go to a panel of their own.
inline void from_rows(const PanelCopy& given) {
  const PanelCopy p = given;  // Stores cannot alias a local copy.
  const Ints flip = splat8(p.flip);
  for (size_t depth = 0; depth < p.depth; depth += step) {
    const Byte* from = p.from + depth * p.stride;
    Byte* to = p.panels + depth * panel_width;
    for (size_t column = 0; column < p.width;
         column += vector_bytes, to += lanes / 4 * p.panel_bytes) {
      Ints v[step];
      QK_UNROLL
      for (size_t i = 0; i < step; ++i) {
        v[i] = depth + i < p.depth
                   ? bit_xor(load_some(from + i * p.stride + column, p.width - column), flip)
                   : splat32(0);
      }
      // With the right order of lanes, each register comes out as a whole step of one panel.
      constexpr bool has_whole_steps = lanes == panel_width && step == 4;
      QK_UNROLL
      for (size_t i = 0; i < step && has_whole_steps; ++i) v[i] = unscramble(v[i]);
      interleave<1>(v);
      QK_UNROLL
      for (size_t i = 0; i < step; ++i)
        has_whole_steps ? store(to + i * p.panel_bytes, v[i])
                        : store_rows(to + 16 * i, p.panel_bytes, v[i]);
    }
  }
}

// Sixteen depths of sixteen columns, of which `depth` are wanted.
QK_INLINE void transpose_square(const Byte* from, size_t stride, Ints flip, size_t depth,
                                Byte* to) {
  constexpr size_t count = 16 / step;
  QK_UNROLL
  for (size_t column = 0; column < panel_width; column += vector_bytes / step) {
    Ints v[count];
    QK_UNROLL
    for (size_t i = 0; i < count; ++i)
      v[i] = bit_xor(load_rows(from + (column + i) * stride, count * stride), flip);
    interleave<step>(v);
    QK_UNROLL
    for (size_t i = 0; i < count; ++i) {
      if (i * step < depth) store(to + (i * panel_width + column) * step, v[i]);
    }
  }
}

inline void from_columns(const PanelCopy& given) {
  const PanelCopy p = given;
  const Ints flip = splat8(p.flip);
  for (size_t column = 0; column < p.width; column += panel_width) {
    const size_t width = lesser(panel_width, p.width - column);
    const Byte* from = p.from + column * p.stride;
    Byte* to = p.panels + column / panel_width * p.panel_bytes;
    for (size_t depth = 0; depth < p.depth; depth += 16, to += 16 * panel_width) {
      const size_t left = lesser<size_t>(16, p.depth - depth);
      const bool whole = left == 16 && width == panel_width;
      Byte edge[16 * panel_width];
      if (!whole) {
        std::memset(edge, p.flip, sizeof edge);
        for (size_t i = 0; i < width; ++i)
          copy_short(edge + 16 * i, from + i * p.stride + depth, left);
      }
      transpose_square(whole ? from + depth : edge, whole ? p.stride : 16, flip, left, to);
    }
  }
}
