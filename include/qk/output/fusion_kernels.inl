// For the adds that Fusion's registers cannot do. The sums replace the codes.
inline void add_apart(const Fusion& fusion, Byte* codes, const Byte* residual, size_t count) {
  const OutputRule& rule = *fusion.rule;
  const AddOperands in{rule.residual_first ? residual : codes,
                       rule.residual_first ? codes : residual, fusion.a_signed, fusion.b_signed};
  if (rule.fixed.add == nullptr) return add_one_by_one(rule.residual_factors, in, codes, count);
  rule.fixed.add(*rule.fixed.residual, in, codes, count);
}

// It fuses with the kernels of qlookup and qadd, so the bytes are theirs.
inline void store_fused_rows(const Fusion& fusion, const Tile& given, const CodeRows& part,
                             bool by_fours) {
  const Tile tile = given;            // Stores to y cannot alias a local copy.
  Ints waiting[2][buffered_vectors];  // Codes and residuals for add_apart.
  size_t waiting_count = 0;
  for (size_t i = 0; i < part.count && first_row_of(part, i, by_fours) < tile.rows; ++i) {
    const Rows rows = rows_of(tile, part, i, by_fours);
    Ints codes = part.codes[i];
    if (fusion.rule->table != nullptr) codes = look_up(fusion.rule->table, codes);
    if (fusion.rule->has_residual) {
      const Ints residual =
          load_some_rows(rows.residual, rows.residual_stride, rows.count, rows.width);
      if (!fusion.in_registers) {
        waiting[0][waiting_count] = codes;
        waiting[1][waiting_count++] = residual;
        continue;
      }
      const bool first = fusion.rule->residual_first;
      codes = add_vector<false>(fusion.adder, first ? residual : codes, first ? codes : residual);
    }
    store_some_rows(rows.y, rows.y_stride, rows.count, rows.width, codes);
  }
  if (waiting_count == 0) return;
  add_apart(fusion, reinterpret_cast<Byte*>(waiting[0]), reinterpret_cast<const Byte*>(waiting[1]),
            waiting_count * vector_bytes);
  store_plain_rows(
      given, {waiting[0], waiting_count, part.line, part.first, part.column, part.width}, by_fours);
}

QK_NOINLINE void finish_fused(const OutputRule& rule, const Tile& tile) {
  const bool own_signed = rule.type == Type::int8;
  Fusion fusion;
  fusion.store = store_fused_rows;
  fusion.rule = &rule;
  fusion.a_signed = rule.residual_first ? tile.residual_signed : own_signed;
  fusion.b_signed = rule.residual_first ? own_signed : tile.residual_signed;
  fusion.in_registers = suits_adder(rule.residual_factors);
  fusion.adder = adder_for(rule.residual_factors, fusion.a_signed, fusion.b_signed);
  finish_with(rule, tile, &fusion);
}

inline void finish_fused_wide(const OutputRule& rule, const Tile& tile) {
  finish_by_panel(rule, tile, 0, finish_fused);
}

inline constexpr OutputKernels fused_output_kernels{finish_fused, finish_fused_wide};
