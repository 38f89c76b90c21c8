inline void multiply_in_fixed_point(const FixedPointMultiply& given, const Byte* a, const Byte* b,
                                    Byte* y, size_t count) {
  const FixedPointMultiply m = given;  // Stores to y cannot alias a local copy.
  const Rescaler by = rescaler_for(m.rescale);
  const Encoder encoder = encoder_for(m.codes);
  const Ints zero = splat32(0);
  for (size_t at = 0; at < count; at += vector_bytes) {
    const Ints a8 = bit_xor(load_some(a + at, count - at), splat8(m.a.flip));
    const Ints b8 = bit_xor(load_some(b + at, count - at), splat8(m.b.flip));
    Ints steps[4];
    QK_UNROLL
    for (size_t half = 0; half < 2; ++half) {
      const Ints a16 =
          sub16(half == 0 ? zip_low8(a8, zero) : zip_high8(a8, zero), splat16(m.a.zero));
      const Ints b16 =
          sub16(half == 0 ? zip_low8(b8, zero) : zip_high8(b8, zero), splat16(m.b.zero));
      const Ints low = mul16(a16, b16);
      const Ints high = mul16_high(a16, b16);
      steps[2 * half] = rescaled(zip_low16(low, high), by, m.needs.lift, m.needs.sign);
      steps[2 * half + 1] = rescaled(zip_high16(low, high), by, m.needs.lift, m.needs.sign);
    }
    store_some(y + at, encode_by_halves(steps, encoder), count - at);
  }
}

inline constexpr FixedPointMultiplyKernels fixed_point_multiply_kernels{multiply_in_fixed_point};
