// Unpacked weights as floats, for activations that are not quantized.

// The factors of an unpacked block, for a register of channels.
struct Dequantizer {
  Floats scale;
  Floats shift;
  bool has_offsets;

  QK_INLINE void take(const BlockKind& kind, const float* factors) {
    scale = load_floats(factors);
    shift = kind.shift == Shift::none ? splat(kind.centre) : load_floats(factors + strip_width);
    has_offsets = kind.shift == Shift::offset;
  }
  // Of each lane's lowest byte.
  [[nodiscard]] QK_INLINE Floats weights(Ints codes) const {
    const Floats code = to_floats(bit_and(codes, splat32(0xFF)));
    return has_offsets ? add(mul(code, scale), shift) : mul(sub(code, shift), scale);
  }
};

// The load is offset so that this depth's code is the lowest byte of each lane. It reads up to
// three bytes past the codes.
QK_INLINE Ints codes_at(const Byte* block, size_t depth) {
  return load(block + depth / 4 * strip_bytes + depth % 4);
}

inline void dequantize(const BlockLayout& given, const UnpackedBlocks& weights, size_t depth,
                       float* to) {
  const BlockLayout layout = given;
  for (size_t index = 0, first = 0; first < depth; ++index, first += layout.block) {
    const Byte* const codes = weights.codes + index * layout.padded_block() * strip_width;
    Dequantizer each[strip_vectors];
    QK_UNROLL
    for (size_t v = 0; v < strip_vectors; ++v)
      each[v].take(layout.kind, weights.factors + 2 * index * strip_width + v * lanes);
    for (size_t i = 0, count = lesser(layout.block, depth - first); i < count;
         ++i, to += strip_width) {
      QK_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v)
        store(to + v * lanes, each[v].weights(codes_at(codes + v * vector_bytes, i)));
    }
  }
}

// Each sum waits for its last multiply-add, and the dequantizing fits in that time.
inline void multiply_float_row(const BlockLayout& given, const UnpackedBlocks& weights,
                               size_t depth, const Byte* x, float* results) {
  const BlockLayout layout = given;
  Floats sums[strip_vectors];
  QK_UNROLL
  for (size_t v = 0; v < strip_vectors; ++v) sums[v] = load_floats(results + v * lanes);
  for (size_t index = 0, first = 0; first < depth; ++index, first += layout.block) {
    const Byte* const codes = weights.codes + index * layout.padded_block() * strip_width;
    Dequantizer each[strip_vectors];
    QK_UNROLL
    for (size_t v = 0; v < strip_vectors; ++v)
      each[v].take(layout.kind, weights.factors + 2 * index * strip_width + v * lanes);
    for (size_t i = 0, count = lesser(layout.block, depth - first); i < count; ++i, x += 4) {
      QK_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v) {
        sums[v] = add_product(sums[v], as_floats(splat_from(x)),
                              each[v].weights(codes_at(codes + v * vector_bytes, i)));
      }
    }
  }
  QK_UNROLL
  for (size_t v = 0; v < strip_vectors; ++v) store(results + v * lanes, sums[v]);
}
