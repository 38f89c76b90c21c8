namespace bytes {

template <size_t vectors, bool /*plain*/>
struct FixedPointEnding {
  QuarterRescaler by[vectors];
  Encoder encoder;
  bool clamps;

  QK_INLINE FixedPointEnding(const TileOutput& output, size_t first)
      : encoder(encoder_for(output.stage->codes)), clamps(!only_saturates(output.stage->codes)) {
    const RescalePlanes planes = output.stage->fixed_point.planes;
    QK_UNROLL
    for (size_t v = 0; v < vectors; ++v) {
      by[v] = quarter_rescaler_at<true>(
          {planes.data + output.channel + first + v * lanes, planes.stride});
    }
  }

  QK_INLINE static Ints begin(Ints sums) { return shift_left32(sums, 2); }

  template <size_t count>
  QK_INLINE void write(const Ints (&quarters)[count], TileRows& rows) const {
    QK_UNROLL
    for (size_t first = 0; first < count; first += 4) {
      Ints steps[4];
      QK_UNROLL
      for (size_t i = 0; i < 4; ++i)
        steps[i] = rescaled_quarters(quarters[first + i], by[i % vectors], true);
      rows.write_codes<vectors>(encode_steps(steps, encoder, QK_RARELY(clamps)));
    }
  }
};

// For a stage with slopes, or else with offsets.
template <bool has_slopes>
struct SlopeOrOffsetEnding : FloatSteps<4, false> {
  QK_INLINE SlopeOrOffsetEnding(const TileOutput& output, size_t first)
      : FloatSteps(output, first) {}

  QK_INLINE void write(const Floats (&sums)[4], TileRows& rows) const {
    Ints codes[1];
    encode_bundles<1>(sums, factors, {!has_slopes || steps.offsets, has_slopes, steps.clamps},
                      encoder, codes);
    rows.write_codes<4>(codes[0]);
  }
};

// The codes go through the arithmetic of qadd, so the bytes are its.
template <bool residual_first>
struct ResidualEnding : FloatSteps<4, true> {
  Adder adder;
  bool sum_clamps;

  QK_INLINE ResidualEnding(const TileOutput& output, size_t first) : FloatSteps(output, first) {
    const Fusion& fusion = *output.stage->fusion;
    sum_clamps = !only_saturates(fusion.add_factors.codes);
    adder =
        adder_for(fusion.add_factors, residual_first ? output.residual_signed : fusion.codes_signed,
                  residual_first ? fusion.codes_signed : output.residual_signed);
  }

  QK_INLINE void write(const Floats (&sums)[4], TileRows& rows) const {
    Ints codes[1];
    encode(sums, codes);
    // The next strip comes to this line soon, and its stride is too long for the CPU to guess.
    prefetch(address_of(rows.residual.data) + cache_line);
    const Ints own = unscramble(codes[0]);
    const Ints other = load(rows.residual.data);
    Ints sum[4];
    add_to_steps(adder, residual_first ? other : own, residual_first ? own : other, sum);
    store(rows.y.data,
          QK_RARELY(sum_clamps) ? encode_by_halves(sum, adder.encoder) : saturate_by_halves(sum));
    rows.residual.data += rows.residual.stride;
    rows.y.data += rows.y.stride;
  }
};

}  // namespace bytes

inline constexpr OptionKernels option_kernels{
    &bytes::finishing_tiles<bytes::FixedPointEnding>,
    bytes::finish_overlapped<bytes::SlopeOrOffsetEnding<false>>,
    bytes::finish_overlapped<bytes::SlopeOrOffsetEnding<true>>,
    {bytes::finish_overlapped<bytes::ResidualEnding<false>>,
     bytes::finish_overlapped<bytes::ResidualEnding<true>>}};
