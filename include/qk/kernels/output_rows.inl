// Writing registers of codes to the rows of a tile, with the table and the residual add on the way.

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

struct Fusion {
  const OutputRule* rule;
  bool a_signed;
  bool b_signed;
  bool in_registers;
  Adder adder;
};

inline void prepare_fusion(const OutputRule& rule, const Tile& tile, Fusion& fusion) {
  const bool own_signed = rule.type == Type::int8;
  fusion.rule = &rule;
  fusion.a_signed = rule.residual_first ? tile.residual_signed : own_signed;
  fusion.b_signed = rule.residual_first ? own_signed : tile.residual_signed;
  fusion.in_registers = suits_adder(rule.residual_factors);
  fusion.adder = adder_for(rule.residual_factors, fusion.a_signed, fusion.b_signed);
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

// `step` is the distance between the rows in a register.
QK_INLINE Rows rows_of(const Tile& tile, size_t line, size_t row, size_t step, size_t column,
                       size_t width) {
  const size_t residual = line * tile.residual_line_stride + row * tile.residual_stride + column;
  return {tile.y + line * tile.y_line_stride + row * tile.y_stride + column,
          step * tile.y_stride,
          tile.residual != nullptr ? tile.residual + residual : nullptr,
          step * tile.residual_stride,
          divide_up(tile.rows - row, step),
          width};
}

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

// For the adds that Fusion's registers cannot do. The sums replace the codes.
inline void add_apart(const Fusion& fusion, Byte* codes, const Byte* residual, size_t count) {
  const OutputRule& rule = *fusion.rule;
  const AddOperands in{rule.residual_first ? residual : codes,
                       rule.residual_first ? codes : residual, fusion.a_signed, fusion.b_signed};
  if (rule.fixed.add == nullptr) return add_one_by_one(rule.residual_factors, in, codes, count);
  rule.fixed.add(*rule.fixed.residual, in, codes, count);
}

// With `by_fours`, each four registers hold rows i and i + 4 of eight, as a transposition leaves
// them. One copy of this serves every output stage that cannot store whole rows straight away.
// It fuses with the kernels of qlookup and qadd, so the bytes are theirs.
QK_NOINLINE void store_code_rows(const Fusion* fusion, const Tile& given, const CodeRows& part,
                                 bool by_fours) {
  const Tile tile = given;            // Stores to y cannot alias a local copy.
  Ints waiting[2][buffered_vectors];  // Codes and residuals for add_apart.
  size_t waiting_count = 0;
  for (size_t i = 0; i < part.count; ++i) {
    const size_t row = part.first + (by_fours ? i / 4 * lanes + i % 4 : i * rows_per_vector);
    if (row >= tile.rows) break;
    const Rows rows = by_fours ? rows_of(tile, part.line, row, 4, part.column, part.width)
                               : rows_of(tile, part.line, row, 1, part.column, part.width);
    Ints codes = part.codes[i];
    if (fusion != nullptr && fusion->rule->table != nullptr)
      codes = look_up(fusion->rule->table, codes);
    if (fusion != nullptr && fusion->rule->has_residual) {
      const Ints residual =
          load_some_rows(rows.residual, rows.residual_stride, rows.count, rows.width);
      if (!fusion->in_registers) {
        waiting[0][waiting_count] = codes;
        waiting[1][waiting_count++] = residual;
        continue;
      }
      const bool first = fusion->rule->residual_first;
      codes = add_vector<false>(fusion->adder, first ? residual : codes, first ? codes : residual);
    }
    store_some_rows(rows.y, rows.y_stride, rows.count, rows.width, codes);
  }
  if (waiting_count == 0) return;
  add_apart(*fusion, reinterpret_cast<Byte*>(waiting[0]), reinterpret_cast<const Byte*>(waiting[1]),
            waiting_count * vector_bytes);
  store_code_rows(nullptr, given,
                  {waiting[0], waiting_count, part.line, part.first, part.column, part.width},
                  by_fours);
}

QK_INLINE Ints corrections_of(const Tile& tile, size_t column) {
  if (tile.excess == 0) return splat32(0);
  return mul32(splat32(-tile.excess), load(tile.weight_sums + tile.channel + column));
}
