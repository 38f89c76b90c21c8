// Writing registers of codes to the rows of a tile.

// One register of codes holds this many rows of a panel.
inline constexpr size_t rows_per_vector = vector_bytes / panel_width;

QK_INLINE Ints load_some_rows(const Byte* from, size_t stride, size_t rows, size_t width) {
  if (rows >= rows_per_vector && width == panel_width) return load_rows(from, stride);
  if (rows >= rows_per_vector && width == panel_width / 2) return load_half_rows(from, stride);
  Byte bytes[vector_bytes + panel_width] = {};
  for (size_t row = 0; row < lesser(rows, rows_per_vector); ++row) {
    copy_short(bytes + row * panel_width, from + row * stride, width);
  }
  return load(bytes);
}

QK_INLINE void store_some_rows(Byte* y, size_t stride, size_t rows, size_t width, Ints codes) {
  if (rows >= rows_per_vector && width == panel_width) return store_rows(y, stride, codes);
  if (rows >= rows_per_vector && width == panel_width / 2) return store_half_rows(y, stride, codes);
  Byte bytes[vector_bytes];
  store(bytes, codes);
  for (size_t row = 0; row < lesser(rows, rows_per_vector); ++row) {
    copy_short(y + row * stride, bytes + row * panel_width, width);
  }
}

// Some rows of one panel. Strides lead from each row in a register to the next.
struct Rows {
  Byte* y;
  size_t y_stride;
  const Byte* residual;
  size_t residual_stride;
  size_t count;  // May be more than a register holds.
  size_t width;
};

// Registers of codes for one panel, from row `first` on.
struct CodeRows {
  const Ints* codes;
  size_t count;
  size_t line;
  size_t first;
  size_t column;
  size_t width;
};

// Registers of codes that wait in a buffer for store_code_rows.
inline constexpr size_t buffered_vectors = 32;
inline constexpr size_t buffered_rows = buffered_vectors * rows_per_vector;

// With `by_fours`, each four registers hold rows i and i + 4 of eight, as a transposition leaves
// them.
QK_INLINE size_t first_row_of(const CodeRows& part, size_t index, bool by_fours) {
  return part.first + (by_fours ? index / 4 * lanes + index % 4 : index * rows_per_vector);
}

QK_INLINE Rows rows_of(const Tile& tile, const CodeRows& part, size_t index, bool by_fours) {
  const size_t row = first_row_of(part, index, by_fours);
  const size_t step = by_fours ? 4 : 1;
  const size_t residual =
      part.line * tile.residual_line_stride + row * tile.residual_stride + part.column;
  return {tile.y + part.line * tile.y_line_stride + row * tile.y_stride + part.column,
          step * tile.y_stride,
          tile.residual != nullptr ? tile.residual + residual : nullptr,
          step * tile.residual_stride,
          by_fours ? divide_up(tile.rows - row, 4) : tile.rows - row,
          part.width};
}

// One copy of this serves every output stage that cannot store whole rows straight away.
QK_NOINLINE void store_plain_rows(const Tile& given, const CodeRows& part, bool by_fours) {
  const Tile tile = given;  // Stores to y cannot alias a local copy.
  for (size_t i = 0; i < part.count && first_row_of(part, i, by_fours) < tile.rows; ++i) {
    const Rows rows = rows_of(tile, part, i, by_fours);
    store_some_rows(rows.y, rows.y_stride, rows.count, rows.width, part.codes[i]);
  }
}

// What fused_output.inl does to codes on their way.
struct Fusion {
  void (*store)(const Fusion&, const Tile&, const CodeRows&, bool by_fours);
  const OutputRule* rule;
  bool a_signed;
  bool b_signed;
  bool in_registers;
  Adder adder;
};

QK_INLINE void store_code_rows(const Fusion* fusion, const Tile& tile, const CodeRows& part,
                               bool by_fours) {
  if (fusion == nullptr) return store_plain_rows(tile, part, by_fours);
  fusion->store(*fusion, tile, part, by_fours);
}

QK_INLINE Ints corrections_of(const Tile& tile, size_t column) {
  if (tile.excess == 0) return splat32(0);
  return mul32(splat32(-tile.excess), load(tile.weight_sums + tile.channel + column));
}
