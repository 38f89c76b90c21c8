// The stage works on bundles: four registers of 32-bit sums, which pack into one register of codes.

QK_INLINE Ints add32_saturating(Ints a, Ints b) {
  const Ints sum = add32(a, b);
  const Ints overflowed = shift_right32(bit_and(bit_xor(sum, a), bit_xor(sum, b)), 31);
  const Ints limit = bit_xor(shift_right32(a, 31), splat32(INT32_MAX));
  return bit_xor(sum, bit_and(overflowed, bit_xor(sum, limit)));
}

// What cancels a block's excess, for a register of channels.
QK_INLINE Ints correction_at(const SumBlock& block, size_t channel) {
  if (block.excess == 0) return splat32(0);
  return mul32(splat32(-block.excess), load(block.weight_sums + channel));
}

// All that is added to a block's sums, if the bias cannot overflow.
QK_INLINE Ints start_at(const Stage& stage, const SumBlock& block, size_t channel) {
  return add32(load(stage.bias + channel), correction_at(block, channel));
}

QK_INLINE Floats scaled(Ints sums, Floats multipliers) { return mul(to_floats(sums), multipliers); }

QK_INLINE Floats sloped(Floats values, Floats slopes) {
  return if_less(values, splat(0.0F), mul(values, slopes), values);
}

// The factors of each register of a bundle. Those of steps that are not taken are not read.
struct BundleFactors {
  Floats multipliers[4];
  Floats offsets[4];
  Floats slopes[4];

  [[nodiscard]] QK_INLINE Floats multiplier(size_t i) const { return multipliers[i]; }
  [[nodiscard]] QK_INLINE Floats offset(size_t i) const { return offsets[i]; }
  [[nodiscard]] QK_INLINE Floats slope(size_t i) const { return slopes[i]; }
};

// The same, left in memory by a kernel that has no registers to spare. Each `across` registers of
// the bundle are a row.
template <size_t across>
struct ArrayFactors {
  const float* multipliers;
  const float* offsets;
  const float* slopes;

  [[nodiscard]] QK_INLINE Floats multiplier(size_t i) const {
    return load_floats(multipliers + i % across * lanes);
  }
  [[nodiscard]] QK_INLINE Floats offset(size_t i) const {
    return load_floats(offsets + i % across * lanes);
  }
  [[nodiscard]] QK_INLINE Floats slope(size_t i) const {
    return load_floats(slopes + i % across * lanes);
  }
};

// From steps above the zero point to stored bytes, packed by halves.
QK_INLINE Ints encode_steps(const Ints (&steps)[4], const Encoder& encoder, bool clamps) {
  const Ints codes =
      saturate_words(pack_s16(steps[0], steps[1]), pack_s16(steps[2], steps[3]), encoder);
  return clamps ? clamp_codes(codes, encoder) : codes;
}

// From sums with their bias to stored bytes, packed by halves. The stage must be bounded. Each step
// goes through all the bundles, so it is tested for once, and its latencies overlap.
template <size_t bundles, class Factors>
QK_INLINE void encode_bundles(const Floats (&sums)[4 * bundles], const Factors& factors,
                              Steps steps, const Encoder& encoder, Ints (&codes)[bundles]) {
  Floats values[4 * bundles];
  QK_UNROLL
  for (size_t i = 0; i < 4 * bundles; ++i) values[i] = mul(sums[i], factors.multiplier(i % 4));
  if (QK_RARELY(steps.offsets)) {
    QK_UNROLL
    for (size_t i = 0; i < 4 * bundles; ++i) values[i] = add(values[i], factors.offset(i % 4));
  }
  if (QK_RARELY(steps.slopes)) {
    QK_UNROLL
    for (size_t i = 0; i < 4 * bundles; ++i) values[i] = sloped(values[i], factors.slope(i % 4));
  }
  QK_UNROLL
  for (size_t bundle = 0; bundle < bundles; ++bundle) {
    Ints rounded[4];
    QK_UNROLL
    for (size_t i = 0; i < 4; ++i) rounded[i] = round_small_to_ints(values[4 * bundle + i]);
    codes[bundle] = encode_steps(rounded, encoder, /*clamps=*/false);
  }
  if (!QK_RARELY(steps.clamps)) return;
  QK_UNROLL
  for (size_t i = 0; i < bundles; ++i) codes[i] = clamp_codes(codes[i], encoder);
}

template <class Factors>
QK_INLINE Ints encode_sums(const Ints (&sums)[4], const Factors& factors, Steps steps,
                           const Encoder& encoder) {
  Ints codes[1];
  encode_bundles<1>(
      {to_floats(sums[0]), to_floats(sums[1]), to_floats(sums[2]), to_floats(sums[3])}, factors,
      steps, encoder, codes);
  return codes[0];
}
