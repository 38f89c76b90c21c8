namespace bytes {

template <size_t vectors, bool /*plain*/>
struct FloatEnding {
  ArrayFactors<vectors> factors;
  float low;
  float high;

  QK_INLINE FloatEnding(const TileOutput& output, size_t first)
      : factors{output.multipliers + first, output.stage->offsets + output.channel + first,
                /*slopes=*/nullptr},
        low(output.stage->float_low),
        high(output.stage->float_high) {}

  QK_INLINE static Floats begin(Ints sums) { return to_floats(sums); }

  template <size_t count>
  QK_INLINE void write(const Floats (&sums)[count], TileRows& rows) const {
    const FloatEnding own = *this;  // Stores cannot alias a local copy.
    const size_t last_bytes = 4 * rows.width - (vectors - 1) * vector_bytes;
    QK_UNROLL
    for (size_t i = 0; i < count; ++i) {
      const Floats real = add(mul(sums[i], own.factors.multiplier(i)), own.factors.offset(i));
      const bool ends_row = (i + 1) % vectors == 0;
      store_some(rows.y.data + i % vectors * vector_bytes,
                 clamp(real, splat(own.low), splat(own.high)),
                 has_masks && ends_row ? last_bytes : vector_bytes);
      if (ends_row) rows.y.data += rows.y.stride;
    }
  }
};

}  // namespace bytes

inline constexpr FinishingTiles float_tiles = bytes::finishing_tiles<bytes::FloatEnding>;
