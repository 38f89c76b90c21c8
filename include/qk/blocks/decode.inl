// Reading a packed panel into registers.

// A row that streams a panel must ask for as much as memory delivers within its latency. Unpacking
// takes turns at several panels, which add up to that.
inline constexpr size_t streaming_distance = 8192;
inline constexpr size_t unpacking_distance = 2048;

using PanelFloats = Floats[panel_vectors];

template <size_t code_bits, size_t slice_steps, bool looks_up = false>
struct Codes {
  static constexpr size_t steps = slice_steps;
  static constexpr size_t lines = steps * code_bits / 8;
  static constexpr bool is_wide = code_bits == 8 || looks_up;
  static constexpr size_t planes = adds_in_words && is_wide ? 2 : 1;

  Ints table;

  // `slice` points to a register's lanes in the first line.
  [[nodiscard]] QK_INLINE Ints step(const Byte* slice, size_t index) const {
    Ints codes = splat32(0);
    QK_UNROLL
    for (size_t i = 0; i < most_code_parts; ++i) {
      const CodeBits part = part_of_step(code_bits, index, i);
      if (part.count == 0) continue;
      Ints bits = load(slice + part.line * line_bytes);
      if (part.from != part.to) bits = shift_right32(bits, static_cast<Byte>(part.from - part.to));
      if (part.count != 8) bits = bit_and(bits, splat32(static_cast<std::int32_t>(part.mask())));
      codes = i == 0 ? bits : bit_or(codes, bits);
    }
    return looks_up ? shuffle8(table, codes) : codes;
  }

  // What add_codes takes.
  QK_INLINE static Ints plane(Ints codes, size_t index) {
    if (planes == 2) return bit_and(index == 0 ? codes : shift_right32(codes, 4), splat8(0x0F));
    return signed_codes && is_wide ? bit_xor(codes, splat8(0x80)) : codes;
  }

  QK_INLINE static void fetch_ahead(const Byte* slice, size_t distance) {
    QK_UNROLL
    for (size_t line = 0; line < lines; ++line)
      prefetch(address_of(slice) + distance + line * line_bytes);
  }
};

QK_INLINE void load_stored(PanelFloats& to, Stored type, const Byte* from) {
  if (type == Stored::float16) {
    QK_UNROLL
    for (size_t v = 0; v < panel_vectors; ++v) to[v] = load_halves(from + 2 * v * lanes);
  } else if (type == Stored::uint8) {
    QK_UNROLL
    for (size_t v = 0; v < panel_vectors; ++v) to[v] = to_floats(load_u8_as32(from + v * lanes));
  } else if (type == Stored::float32) {
    QK_UNROLL
    for (size_t v = 0; v < panel_vectors; ++v) to[v] = load_floats(from + v * vector_bytes);
  } else if (type == Stored::int8) {
    QK_UNROLL
    for (size_t v = 0; v < panel_vectors; ++v) to[v] = to_floats(load_s8_as32(from + v * lanes));
  } else {
    QK_UNROLL
    for (size_t v = 0; v < panel_vectors; ++v) {
      // The second form is the greater only for the two subnormal powers.
      const Ints exponent = load_u8_as32(from + v * lanes);
      to[v] = as_floats(max32(shift_left32(sub32(exponent, splat32(1)), 23),
                              shift_left32(add32(exponent, splat32(1)), 21)));
    }
  }
}

// Goes through the blocks of a panel.
struct BlockCursor {
  const Byte* block;
  const Byte* multipliers;
  size_t left;  // In the group, which never ends if there are no multipliers.

  QK_INLINE BlockCursor(const BlockLayout& layout, const Byte* panel, size_t first)
      : block(panel + layout.block_at(first)),
        multipliers(layout.kind.has_multipliers ? panel + layout.multipliers_at(first) : nullptr),
        left(layout.kind.has_multipliers ? layout.group_blocks - first % layout.group_blocks
                                         : too_large) {}

  QK_INLINE void advance(const BlockLayout& layout, size_t distance) {
    prefetch(address_of(block) + distance);
    block += layout.block_bytes;
    if (--left != 0) return;
    left = layout.group_blocks;
    multipliers = block;
    prefetch(address_of(block) + distance);
    // The block after the last is never read, but its address must stay within the weights' memory.
    block = bits_as<const Byte*>(address_of(block) + line_bytes);
  }

  QK_INLINE void multiply(PanelFloats& factors, size_t which) const {
    if (multipliers == nullptr) return;
    QK_UNROLL
    for (size_t v = 0; v < panel_vectors; ++v)
      factors[v] =
          mul(load_halves(multipliers + which * line_bytes / 2 + 2 * v * lanes), factors[v]);
  }
  QK_INLINE void load_scales(const BlockLayout& layout, PanelFloats& scales) const {
    load_stored(scales, layout.kind.scale, block);
    multiply(scales, 0);
  }
  QK_INLINE void load_shifts(const BlockLayout& layout, PanelFloats& shifts) const {
    load_stored(shifts, layout.kind.stored_shift, block + layout.scale_bytes);
    multiply(shifts, 1);
  }
};

// Turns a shift into what the sum of a block's activations is multiplied by.
QK_INLINE void centre_shifts(const BlockKind& kind, const PanelFloats& scales,
                             PanelFloats& shifts) {
  const Floats centre = splat(kind.centre);
  QK_UNROLL
  for (size_t v = 0; v < panel_vectors; ++v) {
    shifts[v] = kind.shift == Shift::offset ? add(mul(centre, scales[v]), shifts[v])
                                            : sub(centre, shifts[v]);
  }
}
