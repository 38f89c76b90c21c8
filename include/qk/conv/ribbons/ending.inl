// The output stage of a ribbon, on the four registers of its sums.

QK_INLINE const float* factors_of(const Byte* factors, RibbonFactor factor) {
  return reinterpret_cast<const float*>(factors + factor * bundle_bytes);
}

QK_INLINE void store_codes(Byte* y, Ints codes, size_t count) {
  if (has_masks || count >= vector_bytes) return store_some(y, codes, count);
  if (count == 16) return static_cast<void>(std::memcpy(y, &codes, 16));
  store_some(y, codes, count);
}

enum class Results { sums, scaled, rescaled };

// What becomes of a ribbon's sums.
struct Ending {
  Encoder encoder;
  Results results;
  Steps steps;
  std::int32_t less_if_negative;  // In the addend of a QuarterRescaler.

  QK_INLINE void write(const Ints (&sums)[4], const Byte* factors, Byte* y, size_t count) const {
    if (results == Results::scaled) return store_codes(y, scale(sums, factors), count);
    if (results == Results::rescaled) return store_codes(y, rescale(sums, factors), count);
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) store_rows(y + 16 * i, 64, sums[i]);
  }

  // For sums in the order of groups, of which `parts` registers have outputs.
  template <size_t parts>
  QK_INLINE void write_grouped(Ints (&sums)[4], const Byte* factors, Byte* y, size_t count) const {
    if (results == Results::sums) {
      alignas(cache_line) Byte by_lane[bundle_bytes];
      transpose_fours(sums);
      write(sums, factors, parts == 4 ? y : by_lane, 0);
      for (size_t lane = 0; parts == 3 && lane < lanes; ++lane)
        std::memcpy(y + 12 * lane, by_lane + 16 * lane, 16);
      return;
    }
    static constexpr Byte orders[2][16] = {{0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11},
                                           {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
    const Ints codes =
        shuffle8(results == Results::scaled ? scale(sums, factors) : rescale(sums, factors),
                 load_rows(orders[parts - 3], 0));
    if (parts == 4) return store_codes(y, codes, count);
    const Ints closed = close_up_threes(codes);
    if (!has_masks && count >= 3 * lanes)
      return static_cast<void>(std::memcpy(y, &closed, 3 * lanes));
    store_some(y, closed, lesser(count, 3 * lanes));
  }

  QK_INLINE Ints scale(const Ints (&sums)[4], const Byte* factors) const {
    const ArrayFactors<4> bundle{factors_of(factors, ribbon_multipliers),
                                 factors_of(factors, ribbon_offsets),
                                 factors_of(factors, ribbon_slopes)};
    return encode_sums(sums, bundle, steps, encoder);
  }

  QK_INLINE Ints rescale(const Ints (&sums)[4], const Byte* factors) const {
    factors = forgotten(factors);
    Ints rounded[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      const Ints less = bit_and(shift_right32(sums[i], 31), splat32(less_if_negative));
      const QuarterRescaler by{
          wide_factors(load(factors_of(factors, ribbon_multipliers) + i * lanes)),
          load(factors_of(factors, ribbon_rights) + i * lanes),
          sub32(load(factors_of(factors, ribbon_addends) + i * lanes), less), splat32(0)};
      rounded[i] = rescaled_quarters(shift_left32(sums[i], 2), by, /*sign=*/false);
    }
    return encode_steps(rounded, encoder, steps.clamps);
  }
};

QK_INLINE bool is_plain(const Stage* stage) {
  return stage != nullptr && !stage->has_offsets && stage->slopes == nullptr &&
         stage->fixed_point.rescale == nullptr;
}

template <bool plain = false>
QK_INLINE Ending ending_for(const Stage* stage) {
  if (!plain && stage == nullptr) return {encoder_for({}), Results::sums, {}, 0};
  const Encoder encoder = encoder_for(stage->codes);
  if (plain) return {encoder, Results::scaled, {false, false, !only_saturates(stage->codes)}, 0};
  return {encoder, stage->fixed_point.rescale != nullptr ? Results::rescaled : Results::scaled,
          steps_of(*stage), stage->fixed_point.needs.sign ? 2 : 0};
}
